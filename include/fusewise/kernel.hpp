#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fusewise/array.hpp"

namespace fw {

class Expr;

namespace driver {
struct Formula;
struct Plan;
struct ProbeResults;
}  // namespace driver

namespace explain {
struct Explanation;
}  // namespace explain

/// The instruction set to generate code for. A level above the host's is rejected.
enum class CpuLevel : std::uint8_t { host, avx2, avx512 };

struct Options {
  /// If false, every operation is a separate kernel, which is the baseline for measuring fusion.
  bool fuse = true;
  /// Optional passes to skip, by the names that `optional_passes()` lists.
  std::vector<std::string> disable;
  CpuLevel cpu = CpuLevel::host;
  /// The iteration limit of one loop for one element.
  std::int64_t max_turns = 1'000'000;
  /// Verify the IR after every pass. The environment variable FUSEWISE_VERIFY=1 does so for every kernel.
  bool verify = false;
  /// Allows `a * b + c` to round once, and a division by a scalar to multiply by its reciprocal. NaN and
  /// infinity keep their meaning, and results still depend on neither the index nor the thread count.
  bool fast_math = false;
};

FUSEWISE_API std::span<const std::string_view> optional_passes();

/// The container in which a formula's `return` statement holds its results.
enum class ResultContainer : std::uint8_t { none, tuple, list };

/// Polled periodically during a long call, on the calling thread only. Returning true cancels the call with
/// `Error::Kind::cancelled`, unless it has begun to overwrite an input.
struct Cancel {
  bool (*requested)(void* context) = nullptr;
  void* context = nullptr;
};

/// The compiler's decisions for a formula and its arguments, with their reasons.
class FUSEWISE_API Report {
 public:
  explicit Report(std::shared_ptr<const explain::Explanation> explanation)
      : explanation_(std::move(explanation)) {}

  [[nodiscard]] int kernels() const;
  [[nodiscard]] std::int64_t temporary_bytes() const;
  /// The name and rewrite count of each pass, in pipeline order.
  [[nodiscard]] std::vector<std::pair<std::string, int>> rewrites() const;
  [[nodiscard]] std::string text() const;
  /// The IR after the named pass; "frontend" is the graph before any pass, and "" is the final program.
  [[nodiscard]] std::string ir(std::string_view after = "") const;
  [[nodiscard]] std::string llvm() const;
  [[nodiscard]] std::string assembly() const;
  /// A Graphviz drawing of the fused groups.
  [[nodiscard]] std::string dot() const;

 private:
  std::shared_ptr<const explain::Explanation> explanation_;
};

/// A call that is planned but has not run, for callers that allocate results themselves. The arguments and
/// outputs that it was bound to must outlive it.
class FUSEWISE_API Call {
 public:
  [[nodiscard]] std::size_t result_count() const;
  /// The dtype, shape and strides of a result. Its `data` is null if the caller is to provide dense memory
  /// for it, and otherwise points to the given output or into a donated argument.
  [[nodiscard]] View result(std::size_t index) const;
  /// Dense memory from fusewise's pool for such a result.
  [[nodiscard]] Array allocate(std::size_t index) const;
  /// Whether `run` has nothing to compile and will take only microseconds.
  [[nodiscard]] bool brief() const;
  /// Runs the call. `results` holds the address of each result.
  void run(std::span<void* const> results, Cancel cancel = {}) const;

 private:
  friend class Kernel;
  Call() = default;

  std::shared_ptr<const driver::Plan> plan_;
  std::span<const Argument> arguments_;
  std::span<const View> outputs_;
  const View* flat_view_ = nullptr;
  std::vector<std::uint64_t> scalars_;
  std::shared_ptr<const driver::ProbeResults> probe_results_;  // owns `arguments_`, if it is not null
};

/// A compiled formula. It is cheap to copy, and any number of threads may call it at once.
class FUSEWISE_API Kernel {
 public:
  explicit Kernel(std::shared_ptr<const driver::Formula> formula) : formula_(std::move(formula)) {}

  /// The formula's inputs, in the order in which calls take them.
  [[nodiscard]] const std::vector<std::string>& input_names() const;
  /// The index of the input with this name. Names are compared as in Python, by their NFKC forms.
  [[nodiscard]] std::optional<std::size_t> find_input(std::string_view name) const;
  [[nodiscard]] std::size_t result_count() const;
  /// The indices of the inputs that the formula may update. The caller's array changes only if it is an
  /// output.
  [[nodiscard]] std::vector<std::size_t> list_updated_inputs() const;
  [[nodiscard]] ResultContainer get_result_container() const;
  /// The text that it was compiled from; empty for one built from `Expr`.
  [[nodiscard]] const std::string& source() const;
  [[nodiscard]] const Options& options() const;
  /// The indices of the source's results that this kernel returns.
  [[nodiscard]] const std::vector<std::size_t>& selection() const;

  /// For internal use.
  [[nodiscard]] const driver::Formula& formula() const { return *formula_; }

  /// Computes the results into new arrays.
  template <class... Arguments>
  std::vector<Array> operator()(Arguments&&... arguments) const {
    return call({Argument(std::forward<Arguments>(arguments))...});
  }
  [[nodiscard]] std::vector<Array> call(std::span<const Argument> arguments, Cancel cancel = {}) const;
  [[nodiscard]] std::vector<Array> call(std::initializer_list<Argument> arguments, Cancel cancel = {}) const {
    return call(std::span(arguments), cancel);
  }

  /// Computes the results into `outputs`, which may overlap the arguments in any way. As with NumPy's `out=`,
  /// a result is broadcast to its output's shape, and cast to its dtype under the rule "same_kind".
  void run(std::span<const Argument> arguments, std::span<const View> outputs, Cancel cancel = {}) const;
  void run(std::initializer_list<Argument> arguments, std::initializer_list<View> outputs,
           Cancel cancel = {}) const {
    run(std::span(arguments), std::span(outputs), cancel);
  }

  /// Whether a shape depends on the data of `arguments`, so that `bind` and `explain` run loops to compute
  /// it.
  [[nodiscard]] bool needs_probe(std::span<const Argument> arguments) const;
  /// Plans a call. `outputs` is empty or has one view for each result, which may be `View()` to omit it.
  /// `cancel` is polled before a long probe, and periodically while a large formula is planned.
  [[nodiscard]] Call bind(std::span<const Argument> arguments, std::span<const View> outputs = {},
                          Cancel cancel = {}) const;

  /// Computes the results one whole-array operation at a time, with no rewrite and no generated code.
  [[nodiscard]] std::vector<Array> reference(std::span<const Argument> arguments) const;
  [[nodiscard]] std::vector<Array> reference(std::initializer_list<Argument> arguments) const {
    return reference(std::span(arguments));
  }

  /// A kernel with only these results, and only the inputs that they need.
  template <class... Indices>
    requires(std::is_integral_v<Indices> && ...)
  [[nodiscard]] Kernel select(Indices... results) const {
    return select(std::vector<std::size_t>{static_cast<std::size_t>(results)...});
  }
  [[nodiscard]] Kernel select(const std::vector<std::size_t>& results) const;

  [[nodiscard]] Report explain(std::span<const Argument> arguments, std::span<const View> outputs = {}) const;
  [[nodiscard]] Report explain(std::initializer_list<Argument> arguments,
                               std::initializer_list<View> outputs = {}) const {
    return explain(std::span(arguments), std::span(outputs));
  }

 private:
  std::shared_ptr<const driver::Formula> formula_;
};

/// Parses a formula. Machine code is generated by the first large call, or by the second call.
FUSEWISE_API Kernel compile(std::string_view source, const Options& options = {});
/// The formula whose results are these expressions. Its inputs are ordered by first appearance.
FUSEWISE_API Kernel compile(const std::vector<Expr>& results, const Options& options = {});

}  // namespace fw
