#pragma once

#include <vector>

#include "driver/resizable_plan.hpp"
#include "driver/signature.hpp"

namespace fw::driver {

/// The outcome of full planning for one set of shapes, in a form that can be compared and interpolated.
struct PlanSample : ResizablePlan {
  /// Throws what `make_plan` throws.
  PlanSample(const std::shared_ptr<const Formula>& formula, const Operands& operands);

  /// Whether a template can represent the graph and the plan. Otherwise only `plan` and `sums` are valid.
  bool is_supported = true;
  /// Equal for samples whose graphs and plans differ only in `numbers`.
  Key structure;
  /// The plan's parameters, and then the extents in the graph. All must be polynomials.
  std::vector<std::int64_t> numbers;
  std::size_t parameter_count = 0;
  std::vector<Dims> shapes;  ///< Of the graph's values.
  /// The extents of slices are polynomials only within one residue class modulo this.
  std::int64_t modulus = 1;
};

/// Whether `error` is independent of the shapes that were planned.
inline bool is_transient(const Error& error) {
  return error.kind() == Error::Kind::cancelled || error.kind() == Error::Kind::memory;
}

/// Appends the values of the parameters of `resizable` to `numbers`, and all else to `structure`.
void describe_plan(ResizablePlan& resizable, Key& structure, std::vector<std::int64_t>& numbers);

}  // namespace fw::driver
