#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fusewise/kernel.hpp"
#include "tests/harness/engine/memory.hpp"

namespace fw::harness {

using Names = std::vector<std::string>;

/// The iteration limit. It is low, so that a non-terminating loop fails quickly.
inline constexpr std::int64_t max_turns = 40;

struct Input {
  std::string name;
  Array values;
  Layout layout;
  bool weak = false;
  bool donated = false;
};

/// The accuracy that the language guarantees for a statement.
enum class Precision : std::uint8_t {
  exact,
  math,           ///< One math function: close to the reference, bit-identical in every compiled variant.
  math_in_block,  ///< Math functions inside a block: only bit-identical in every compiled variant.
  sum,            ///< An inexact float sum: only close to the reference, so no statement may use it.
};

/// One or more lines that assign to `names`. It also compiles alone, with its free variables as inputs.
struct Statement {
  Names names;
  std::string text;
  Precision precision = Precision::exact;
  /// The tolerance against the reference is `ulps`, plus epsilon times the formula `error_scale`, if any.
  int ulps = 0;
  std::string error_scale;

  [[nodiscard]] Kernel compile_kernel() const;
  [[nodiscard]] bool has_condition() const;
};

/// The memory that the caller provides for a result.
struct Output {
  enum class Overlap : std::uint8_t { in_place, shifted, reversed, transposed };

  std::string aliased_input;  ///< The input whose memory is reused, if its shape and dtype match.
  Overlap overlap = Overlap::in_place;
  std::int64_t shift = 0;  ///< In bytes.
  Layout layout;           ///< Like the next two, applies only if no input is aliased.
  std::optional<DType> dtype;
  bool extra_axis = false;

  friend bool operator==(const Output&, const Output&) = default;
};

/// A formula with its arguments and outputs.
struct Case {
  std::vector<Input> inputs;
  std::vector<Statement> statements;
  Names results;
  Names unselected;             ///< Additional results, which `Kernel::select` drops.
  std::vector<Output> outputs;  ///< Empty, or one per result.

  [[nodiscard]] std::string get_formula() const;
  /// The formula, and the arguments' types, layouts and first values.
  [[nodiscard]] std::string describe() const;
  /// Whether some, but not all, of the names that a statement assigns are live.
  [[nodiscard]] bool has_dead_variable() const;
  /// Removes the statements and inputs that no result depends on.
  void remove_dead_code();
};

/// Maps names to values, to be passed as a formula's arguments.
class Scope {
 public:
  void define(const Input& input, const View& memory, bool donate = false);
  void define(const Names& names, const std::vector<Array>& values);

  [[nodiscard]] View operator[](const std::string& name) const;
  [[nodiscard]] bool contains(const std::string& name) const { return arguments_.contains(name); }
  /// Throws `Error::Kind::type` if an input of `kernel` is undefined.
  [[nodiscard]] std::vector<Argument> get_arguments(const Kernel& kernel) const;

 private:
  std::map<std::string, Argument> arguments_;
  std::vector<Array> owned_arrays_;
};

std::string join_names(const Names& names);

}  // namespace fw::harness
