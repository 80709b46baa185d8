#pragma once

#include <optional>
#include <vector>

#include "driver/plan.hpp"
#include "ir/reduction.hpp"

// Each field of a plan is of one of four kinds, with respect to the extents of the call:
//
// - *Structure* is constant: the kernels, their buffers and their error sites.
// - A *parameter* is a polynomial: an extent, an offset, a stride, a temporary's bytes or a mean's divisor.
// - A *capacity* stays valid for smaller extents: the layout of staged copies and of partial results.
// - A *derived* field is computed from the others: the blocks of a sum, the tiles and the estimated cycles.
namespace fw::driver {

/// A float sum or product of the graph.
struct SumShape {
  ir::ReductionOrder order = ir::ReductionOrder::any;
  Dims extents;  ///< Of its reduced axes other than those of extent 1, outermost first.

  friend bool operator==(const SumShape&, const SumShape&) = default;
};

/// How the derived fields of a step are computed.
struct StepRule {
  /// The sum whose blocks span several axes, so that the step's `block_length` depends on their extents.
  std::optional<std::size_t> sum_index;
  /// The reduced axis that has several tiles. The next step combines their partial results.
  std::optional<std::size_t> split_axis;
  /// In that next step, the axis that counts those tiles.
  std::optional<std::size_t> tile_count_axis;
};

/// A field of a plan that holds a positive integer as a `dtype`, or any int64.
struct PlanParameter {
  /// Nothing for a float that is not an exact, positive integer.
  [[nodiscard]] std::optional<std::int64_t> read_value() const;
  void write_value(std::int64_t value) const;

  std::int64_t* field = nullptr;
  DType dtype = DType::int64;
};

/// A plan with what it takes to change its extents.
struct ResizablePlan {
  /// Sets `rules` from the other members. Returns false if no rule describes one of the steps.
  [[nodiscard]] bool infer_rules();

  /// Plans with equal structure have corresponding parameters.
  void append_structure(Key& structure) const;
  [[nodiscard]] std::vector<PlanParameter> list_parameters();

  /// Whether the partial results of this plan fit in those results of `smallest` that hold them.
  [[nodiscard]] bool has_capacity_in(const Plan& smallest) const;
  /// Computes the derived fields after a change of parameters. The capacities are those of `largest`.
  void derive_fields(const Plan& largest);

  Plan plan;
  std::vector<SumShape> sums;
  std::vector<StepRule> rules;  ///< One for each step.
};

}  // namespace fw::driver
