#pragma once

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/dependency_graph.hpp"
#include "frontend/frontend.hpp"
#include "frontend/value.hpp"

namespace fw::frontend {

struct Function;

inline constexpr std::size_t max_source_bytes = std::size_t{1} << 20;
inline constexpr int max_nesting_depth = 200;
inline constexpr int max_operation_count = 20'000;
inline constexpr std::size_t max_input_count = 1024;

/// An index into one of the tables of `Tree`.
using Index = std::uint32_t;
inline constexpr Index no_index = UINT32_MAX;

/// One instruction of a stack machine. Operands precede their operation, so an expression of any length is a
/// flat list, and only control flow nests.
struct Node {
  enum class Kind : std::uint8_t {
    constant,          ///< Pushes `constants[index]`.
    load,              ///< Pushes variable `index`.
    store,             ///< Pops into variable `index`.
    update,            ///< A `store` for an augmented assignment such as `+=`.
    store_subscript,   ///< Pops a key, an array and a value, and stores the value in the array.
    update_subscript,  ///< Like `store_subscript` for `+=`. Pops the new and the old value, a key and an
                       ///< array.
    discard,           ///< Pops the result of a call that is a statement.
    store_temporary,   ///< Copies the top of the stack into the unnamed variable `index`.
    load_temporary,    ///< Pushes the unnamed variable `index`.
    duplicate,         ///< Pushes a copy of the top `index` values of the stack.
    tuple,             ///< Packs `index` values into a tuple.
    list,              ///< Packs `index` values into a list.
    slice,             ///< Packs a start, a stop and a step.
    unpack,            ///< Replaces a tuple by its `index` items, the first on top.
    operator_,         ///< Applies the `Operator` whose value is `index`.
    is_none,
    subscript,
    call,    ///< Runs `calls[index]`.
    and_,    ///< Pops the left operand; block `index` gives the right one.
    or_,     ///< Has the same operands as `and_`.
    branch,  ///< Runs `branches[index]`.
    loop,    ///< Runs `loops[index]`. A `for` pops its start, stop and step.
    break_,  ///< This kind and the following ones are block terminators.
    continue_,
    return_,
  };

  Kind kind = Kind::constant;
  Index index = 0;
  ir::SourceOffset source_offset = ir::no_source_offset;
};

struct Block {
  std::vector<Index> nodes;
  std::vector<Index> assigned;       ///< The variables that it stores to, at any depth.
  std::vector<Index> rebound;        ///< Those of them that it stores to other than by `+=`.
  bool has_subscript_store = false;  ///< At any depth.
};

/// An `if` statement or a conditional expression.
struct Branch {
  struct Arm {
    Index condition = no_index;  ///< A block. The last arm, the `else`, has none.
    Index body = no_index;
  };
  std::vector<Arm> arms;
  bool is_expression = false;
};

struct Loop {
  Index condition = no_index;  ///< A block. A `for` has none, and its body begins by storing the counter.
  Index body = no_index;
};

/// The qualifier of a function name.
enum class Prefix : std::uint8_t { none, numpy, math, special, method, attribute };

struct Call {
  struct Argument {
    std::string_view keyword;
    ir::SourceOffset source_offset = ir::no_source_offset;
    Index root = no_index;  ///< Its last node; set only by the parser.
  };

  std::string_view name;
  Prefix prefix = Prefix::none;
  std::vector<Argument> arguments;

  // Set by `resolve_names`.
  const Function* function = nullptr;
  Index helper = no_index;
  std::vector<Index> binding;  ///< For each parameter, its argument or `no_index`.
  bool is_ufunc = false;
  // The arguments `out`, `where` and `casting`, which are not parameters in the function table.
  Index output = no_index;
  Index mask = no_index;
  Index casting = no_index;
};

struct Parameter {
  std::string_view name;
  bool optional = false;
  bool keyword_only = false;
};

/// A `def`, or the module scope. Helpers do not recurse, so one table holds every variable.
struct Scope {
  std::string_view name;
  ir::SourceOffset source_offset = 0;
  Index parent = no_index;
  Index body = no_index;
  std::vector<Parameter> parameters;
  std::vector<Index> defaults;   ///< For each parameter, a block or `no_index`.
  std::vector<Index> variables;  ///< The parameters first.
};
inline constexpr Index outermost_scope = 0;

struct Variable {
  std::string_view name;
  Index scope = outermost_scope;
  ir::SourceOffset source_offset = 0;  ///< Of its first occurrence.
  Index last_load = 0;                 ///< The last node that reads it; `no_index` if another scope does.
};

struct Tree {
  std::string source;
  std::deque<std::string> owned_strings;  ///< Storage for names that are not substrings of `source`.

  std::vector<Node> nodes;  ///< In the order of the text.
  std::vector<Block> blocks;
  std::vector<Value> constants;
  std::vector<Call> calls;
  std::vector<Branch> branches;
  std::vector<Loop> loops;
  std::vector<Scope> scopes;
  std::vector<Variable> variables;
  /// The `def` that is the formula, or the outermost scope.
  Index formula = outermost_scope;

  /// An update gives the new array and modifies nothing, as in an `Expr`.
  bool has_pure_updates = false;

  // Set by `resolve_names`.
  std::vector<Index> input_variables;
  std::vector<std::string> input_names;
  bool has_updates = false;
  std::vector<std::size_t>
      updated_inputs;  ///< The indices of the inputs that the formula may update, ascending.

  // Set by `analyze_dependencies`.
  DependencyGraph dependencies;
  std::vector<Dependency> results;
  ResultContainer result_container = ResultContainer::none;
  bool is_shape_independent = false;
};

inline constexpr std::string_view unused_value_message =
    "this value is not used; assign it to a name, or `return` it";

using Message = std::initializer_list<std::string_view>;

/// Throws an `Error` with the concatenated parts of `message`, the source line of `source_offset` and a
/// caret.
[[noreturn]] void throw_error_at(const Tree& tree, ir::SourceOffset source_offset, Error::Kind kind,
                                 Message message);
[[noreturn]] void throw_nesting_error(const Tree& tree, ir::SourceOffset source_offset);

}  // namespace fw::frontend
