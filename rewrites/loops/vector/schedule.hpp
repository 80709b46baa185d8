#pragma once

#include <cstdint>
#include <vector>

#include "ir/nest.hpp"
#include "ir/reduction.hpp"
#include "rewrites/axis_set.hpp"
#include "rewrites/pass.hpp"

namespace fw::rewrites {

/// Whether `value` is a `cast` of a bool.
bool is_boolean_cast(const ir::Function& kernel, ir::ValueId value);

/// One traversal of the reduced axes, or of all axes in a nest without reductions.
struct LoopPhase {
  std::vector<ir::OpId> ops;         ///< The operations that it computes, in order.
  std::vector<ir::OpId> reductions;  ///< The reductions that it accumulates.
  std::vector<ir::OpId> stores;
  std::vector<ir::OpId> ordered_stores;  ///< Its `store_at` and `append` operations.
  ir::Values saved;                      ///< Written to scratch memory for a later phase.
  ir::Values restored;                   ///< Read from scratch memory.
};

/// The loop level, the loop phase and the vector width of the operations of a kernel-level nest.
struct Schedule {
  Schedule(const ir::Function& kernel, const TargetFeatures& features);

  [[nodiscard]] AxisSet get_axes(ir::ValueId value) const { return value_axes[to_index(value)]; }
  [[nodiscard]] AxisSet get_axes(const ir::Op& op) const { return get_axes(op.result()); }
  [[nodiscard]] bool is_banded() const { return !band_axes.empty(); }
  [[nodiscard]] bool has_looped_reduction() const { return !reduced_axes.empty(); }

  /// The `index` operand of an argmin or argmax along the vectorised axis, or null. Because it ascends, the
  /// loop only tracks an offset into the block, whose dtype can be as narrow as that of the values.
  [[nodiscard]] const ir::Op* find_ascending_index(const ir::Function& kernel, const ir::Op& reduction) const;
  /// Whether `reduction` is an integer sum of bools along the vectorised axis. Its accumulator is a scalar,
  /// to which each iteration adds the population count of a mask.
  [[nodiscard]] bool is_mask_count(const ir::Function& kernel, const ir::Op& reduction) const;

  TargetFeatures target;
  ir::Nest nest;
  ir::RegionId region{};
  AxisSet unrolled_axes;
  AxisSet band_axes;                                   ///< The unroll-and-jam axis, if any.
  AxisSet reduced_axes;                                ///< Looped axes only.
  ir::ReductionOrder order = ir::ReductionOrder::any;  ///< Of the float sums and products.
  /// The vector loop does not visit a block's terms in reduction order, so they are reordered in a buffer.
  bool buffers_terms = false;
  bool is_sequential = false;  ///< It has sequential axes, or an ordered store.
  /// A short compile time matters more than speed, so an elementwise phase has only the tail loop.
  bool is_small_piece = false;
  /// For each value, the axes that it depends on. It is hoisted out of the loops over all other axes.
  std::vector<AxisSet> value_axes;
  /// For each value, the number of reduction phases that must finish before it is available.
  std::vector<int> required_phase_counts;

  std::vector<LoopPhase> reduction_phases;
  LoopPhase elementwise_phase;     ///< Stores the arrays of full shape, after the reductions.
  LoopPhase reduced_result_phase;  ///< Stores the arrays of reduced shape, last.

  /// The stencil loads of one row are shuffles of its first and last load.
  bool shuffles_stencil_loads = false;
  std::int64_t native_lane_count = 0;  ///< Of one register of the widest dtype; the masked tail loop uses it.
  std::int64_t main_loop_lane_count = 0;
};

}  // namespace fw::rewrites
