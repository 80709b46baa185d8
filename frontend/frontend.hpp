#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/scalar_program.hpp"
#include "fusewise/labels.hpp"
#include "ir/function.hpp"

namespace fw {
class Expr;
}

namespace fw::frontend {

/// The untyped syntax tree of a formula. It is immutable, so threads can share it.
struct Tree;

std::shared_ptr<const Tree> parse(std::string_view source);
std::shared_ptr<const Tree> build_tree_from_expressions(const std::vector<Expr>& results);

/// Returns the source text, which is empty for a tree built from `Expr`.
const std::string& get_source(const Tree& tree);
const std::vector<std::string>& get_input_names(const Tree& tree);
/// Returns the inputs that the formula may update, as ascending indices into `get_input_names`.
const std::vector<std::size_t>& get_updated_inputs(const Tree& tree);
std::size_t get_result_count(const Tree& tree);
ResultContainer get_result_container(const Tree& tree);
/// Whether every operation is elementwise, so that type inference does not depend on the arrays' common
/// shape.
bool is_shape_independent(const Tree& tree);
/// Returns the inputs that `results` depend on, as ascending indices into `get_input_names`.
std::vector<std::size_t> find_required_inputs(const Tree& tree, std::span<const std::size_t> results);

struct InputType {
  ir::Type type;
  Dims strides;
  bool weak = false;             ///< A Python number: bool, int64, float64, or uint64 from 2**63 up.
  std::optional<Number> number;  ///< The value, if the argument is a number and not an array.
  Labels labels;
};

struct Request {
  /// In `inputs`, an argument that the formula does not name.
  static constexpr std::size_t unused_input = SIZE_MAX;

  /// Indices into `get_input_names`: all of them, or the result of `find_required_inputs`. The index of an
  /// `input` operation refers to this list.
  std::span<const std::size_t> inputs;
  /// One for each of `inputs`, and then for each result of the probes so far.
  std::span<const InputType> input_types;
  std::span<const std::size_t> results;
  /// Empty, or for each result the type of the caller's output, if any, to which it is cast ("same_kind") and
  /// broadcast.
  std::span<const std::optional<ir::Type>> outputs;
  std::int64_t max_turns = 0;
  bool is_differentiated = false;  ///< The results become operands of a derivative.
};

struct TypedFormula {
  /// Contains no dead code. A result may be any value: an input, a constant, a view, or another result.
  ir::Function graph;
  /// Computes the graph's extra inputs, which follow those of the request.
  ScalarProgram scalars;
  LabelTrace labels;
  /// The graph computes further arguments, in place of the formula's results. See `Prober`.
  bool is_probe = false;
  /// For each result, the argument that holds its length, if its type has only an upper bound. May be empty.
  std::vector<std::optional<std::size_t>> length_arguments;
};

/// Infers types by NumPy's rules, and builds the graph IR.
TypedFormula type_formula(const Tree& tree, const Request& request);

/// Returns the NFKC form of `name`, by which Python compares identifiers.
std::string normalize_identifier(std::string_view name);

/// Returns an error whose message shows the source line of `source_offset`, with a caret.
Error make_error_at(const Tree& tree, ir::SourceOffset source_offset, Error::Kind kind,
                    std::string_view message);

}  // namespace fw::frontend
