#include "rewrites/loops/vector/schedule.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <ranges>

#include "ir/analysis.hpp"
#include "ir/vector.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/scan_analysis.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

class ScheduleBuilder {
 public:
  ScheduleBuilder(const Function& kernel, Schedule& schedule)
      : kernel_(kernel),
        schedule_(schedule),
        ops_(kernel[schedule.region].ops),
        vector_axis_(schedule.nest.get_vector_axis()),
        free_values_(kernel.ops.size()),
        recompute_cycles_(kernel.values.size()),
        first_phases_(kernel.values.size(), nullptr) {}

  void assign_phases() {
    for (const OpId id : ops_) {
      const Op& op = kernel_[id];
      free_values_[to_index(id)] = find_free_values(kernel_, op);
      AxisSet axes = find_intrinsic_axes(op);
      int phase_count = 0;
      double cycles = op.code == Opcode::load ? 0 : estimate_cycles(kernel_, op);
      for (const ValueId value : free_values_[to_index(id)]) {
        axes |= schedule_.get_axes(value);
        phase_count = std::max(phase_count, schedule_.required_phase_counts[to_index(value)]);
        if (schedule_.get_axes(value).contains(vector_axis_)) cycles += recompute_cycles_[to_index(value)];
      }
      if (op.code == Opcode::scan) check_scan_axes(op, axes);
      if (is_reduction(op.code)) {
        // A looped reduction is available only inside all non-reduced loops, whatever its operand depends on.
        if (schedule_.has_looped_reduction()) axes |= AxisSet::make_prefix(vector_axis_ + 1);
        for (const std::int64_t axis : get_reduced_axes(op)) axes.erase(axis);
        if (schedule_.has_looped_reduction()) {
          std::vector<LoopPhase>& phases = schedule_.reduction_phases;
          phases.resize(std::max<std::size_t>(phases.size(), ++phase_count));
          phases[phase_count - 1].reductions.push_back(id);
        }
      }
      for (const ValueId result : op.results) {
        schedule_.value_axes[to_index(result)] = axes;
        schedule_.required_phase_counts[to_index(result)] = phase_count;
        recompute_cycles_[to_index(result)] = cycles;
      }
      if (op.code == Opcode::store)
        (stores_full_shape(op) ? schedule_.elementwise_phase : schedule_.reduced_result_phase)
            .stores.push_back(id);
      if (op.code == Opcode::store_at || op.code == Opcode::append) {
        schedule_.elementwise_phase.ordered_stores.push_back(id);
        schedule_.is_sequential = true;
      }
    }
    for (LoopPhase& phase : schedule_.reduction_phases) collect_phase_ops(phase, phase.reductions);
    std::vector<OpId> stores = schedule_.elementwise_phase.stores;
    std::ranges::copy(schedule_.elementwise_phase.ordered_stores, std::back_inserter(stores));
    collect_phase_ops(schedule_.elementwise_phase, stores);
    collect_phase_ops(schedule_.reduced_result_phase, schedule_.reduced_result_phase.stores);
  }

  /// Interleaving independent vectors hides latency, up to the limits on register pressure and compile time.
  void choose_lane_counts(const TargetFeatures& target) {
    std::vector<int> use_counts = count_uses(kernel_);
    for (const OpId id : ops_) {
      if (const Op* index = schedule_.find_ascending_index(kernel_, kernel_[id]))
        --use_counts[to_index(index->result())];
      if (schedule_.is_mask_count(kernel_, kernel_[id])) --use_counts[to_index(kernel_[id].operands[0])];
    }
    std::int64_t max_element_bytes = 1;
    std::int64_t instruction_count = 0;
    std::int64_t access_count = 0;
    double split_accesses_per_lane = 0;
    kernel_.walk(schedule_.region, [&](OpId id) {
      const Op& op = kernel_[id];
      if (op.results.empty() && !writes_buffer(op.code)) return;
      const Type& type = kernel_.type(get_accessed_value(op));
      if (op.code == Opcode::store_at) max_element_bytes = size_of(DType::int64);  // of its addresses
      if (op.code == Opcode::append) max_element_bytes = std::max(max_element_bytes, size_of(type.dtype));
      if (!varies_along(type.shape, vector_axis_) ||
          ((op.code == Opcode::index || op.code == Opcode::cast) && use_counts[to_index(op.result())] == 0))
        return;
      const std::int64_t instance_count = count_instances(type.shape);
      instruction_count += instance_count;
      if (op.code == Opcode::load || op.code == Opcode::store) access_count += instance_count;
      // Rare code counts toward the compile time, but should not slow the common path much.
      split_accesses_per_lane += static_cast<double>(instance_count) *
                                 estimate_split_accesses_per_lane(op, size_of(type.dtype), target) *
                                 (is_in_rare_branch(op) ? CostModel::rare_access_weight : 1);
      if (!is_rare(kernel_[kernel_[op.parent].owner]))
        max_element_bytes = std::max(max_element_bytes, size_of(type.dtype));
    });
    const std::int64_t native_lane_count =
        std::min(target.vector_bytes / max_element_bytes,
                 split_accesses_per_lane > 0 ? CostModel::max_split_access_lanes : max_lane_count);
    const double live_vectors =
        static_cast<double>(compute_peak_live_bytes() * native_lane_count) / target.vector_bytes;
    const double max_live_vectors = (schedule_.is_banded() ? CostModel::max_band_live_vectors_per_register
                                                           : CostModel::max_live_vectors_per_register) *
                                    target.vector_registers;

    const bool has_divergent_branch = std::ranges::any_of(ops_, [&](OpId id) {
      const Op& op = kernel_[id];
      return op.code == Opcode::if_ && !is_rare(op) && schedule_.get_axes(op).contains(vector_axis_);
    });
    std::int64_t factor = has_divergent_branch ? CostModel::max_branching_loop_bytes / target.vector_bytes
                                               : CostModel::max_interleave_factor;
    // Scalar accesses wait for their lane buffer once per iteration, and dependent fetches once each.
    const bool has_fetch_chain = has_dependent_fetches(target);
    if (has_fetch_chain ||
        std::ranges::contains(ops_, Opcode::store_at, [&](OpId id) { return kernel_[id].code; }))
      factor = std::max(factor, CostModel::indexed_access_lanes / native_lane_count);
    const double max_split_accesses = has_fetch_chain ? CostModel::max_chained_accesses_per_iteration
                                                      : CostModel::max_split_accesses_per_iteration;
    const std::int64_t max_lanes =
        schedule_.is_small_piece ? native_lane_count : find_max_main_loop_lanes(native_lane_count);
    while (factor > 1 &&
           (live_vectors * static_cast<double>(factor) > max_live_vectors ||
            instruction_count * factor > CostModel::max_loop_body_instructions ||
            native_lane_count * factor > max_lanes ||
            split_accesses_per_lane * static_cast<double>(native_lane_count * factor) > max_split_accesses)) {
      factor /= 2;
    }

    // A load as wide as a cache line nearly always spans two lines, which matters unless the loop is
    // compute-bound.
    schedule_.shuffles_stencil_loads =
        target.vector_bytes == cache_line_bytes &&
        instruction_count <= CostModel::max_load_bound_instructions_per_access * access_count;
    schedule_.native_lane_count = native_lane_count;
    // The accumulators of a band's sums would rotate between registers in a narrower loop.
    if (schedule_.is_banded() && schedule_.has_looped_reduction()) factor = max_lane_count;
    schedule_.main_loop_lane_count =
        std::min(native_lane_count * factor, schedule_.is_banded() ? schedule_.nest.band : max_lane_count);
  }

 private:
  [[nodiscard]] bool is_in_rare_branch(const Op& op) const {
    const Op& owner = kernel_[kernel_[op.parent].owner];
    if (owner.code == Opcode::nest) return false;
    return (is_rare(owner) && owner.regions[0] == op.parent) || is_in_rare_branch(owner);
  }

  /// The limit that scans and appends set on the lanes of the main loop.
  [[nodiscard]] std::int64_t find_max_main_loop_lanes(std::int64_t native_lane_count) const {
    std::int64_t max_lanes = max_lane_count;
    for (const OpId id : ops_) {
      const Op& op = kernel_[id];
      if (op.code == Opcode::append) max_lanes = std::min(max_lanes, max_mask_bits);
      if (!is_scan_along(kernel_, op, vector_axis_)) continue;
      // The carry of a log-step scan is one register, in both loops.
      if (find_associative_step(kernel_, op)) return native_lane_count;
      // The lanes of a serial scan should be unrolled, with each result in a register.
      const std::int64_t instance_count = count_instances(kernel_.shape(op.result()));
      const std::int64_t operation_count = std::max<std::int64_t>(count_scan_step_operations(kernel_, op), 1);
      max_lanes =
          std::min({max_lanes, CostModel::max_lane_loop_operations / (instance_count * operation_count),
                    schedule_.target.vector_registers / (instance_count * std::ssize(op.results))});
    }
    return max_lanes;
  }

  /// Whether the index of a fetch for each lane depends on another such fetch, as in a binary search.
  [[nodiscard]] bool has_dependent_fetches(const TargetFeatures& target) const {
    std::vector<bool> depends_on_fetch(kernel_.values.size());
    for (const OpId id : ops_) {
      const Op& op = kernel_[id];
      const bool is_dependent = std::ranges::any_of(
          free_values_[to_index(id)], [&](ValueId value) { return depends_on_fetch[to_index(value)]; });
      const bool fetches_each_lane = op.code == Opcode::fetch &&
                                     varies_along(kernel_.shape(op.operands[1]), vector_axis_) &&
                                     !has_register_table(kernel_, op, target.vector_bytes);
      if (is_dependent && fetches_each_lane) return true;
      for (const ValueId result : op.results)
        depends_on_fetch[to_index(result)] = is_dependent || fetches_each_lane;
    }
    return false;
  }

  /// The loads or stores, each with its shuffle, that a non-contiguous access expands to; 0 for any other
  /// `op`.
  [[nodiscard]] double estimate_split_accesses_per_lane(const Op& op, std::int64_t element_bytes,
                                                        const TargetFeatures& target) const {
    if (has_register_table(kernel_, op, target.vector_bytes)) return 0;
    if (op.code == Opcode::fetch && varies_along(kernel_.shape(op.operands[1]), vector_axis_)) return 1;
    if (op.code != Opcode::load && op.code != Opcode::store && op.code != Opcode::fetch) return 0;
    if (schedule_.is_banded() && op.code == Opcode::load) return 0;
    const std::optional<std::int64_t> stride = find_static_stride(get_access(op), vector_axis_);
    if (!stride) return 1;
    const double shuffle_bytes = get_shuffle_bytes(element_bytes, target.vector_bytes);
    return std::abs(*stride) <= element_bytes
               ? 0
               : std::min(static_cast<double>(std::abs(*stride)) / shuffle_bytes, 1.0);
  }

  /// A scan across rows keeps one row, so no other loop that it depends on may be inside that of its axis.
  void check_scan_axes(const Op& scan, AxisSet axes) const {
    const auto axis = static_cast<std::size_t>(get_scan_axis(scan));
    if (!is_scan_along(kernel_, scan, axis)) return;
    if (axes.intersects(AxisSet::make_prefix(vector_axis_) - AxisSet::make_prefix(axis + 1)))
      throw_internal_error("a scan's axis is more than one loop outside the vectorised axis");
    if (axis <= vector_axis_ && !schedule_.nest.is_sequential(axis))
      throw_internal_error("a scan's axis is not sequential");
  }

  /// The axes that `op` depends on regardless of its operands.
  [[nodiscard]] AxisSet find_intrinsic_axes(const Op& op) const {
    AxisSet axes;
    if (op.code == Opcode::stack) axes.insert(get_stack_axis(op));
    if (op.code == Opcode::scan && is_scan_along(kernel_, op, get_scan_axis(op)))
      axes.insert(get_scan_axis(op));
    for (const RegionId region : op.regions) {
      for (const OpId inner : kernel_[region].ops) axes |= find_intrinsic_axes(kernel_[inner]);
    }
    if (!find_access_index(op.code)) return axes;
    const Access access = get_access(op);
    for (std::size_t axis = 0; axis < access.strides.size(); ++axis) {
      if (find_static_stride(access, axis) != 0) axes.insert(axis);
    }
    return axes;
  }

  [[nodiscard]] bool stores_full_shape(const Op& store) const {
    return !schedule_.has_looped_reduction() || find_intrinsic_axes(store).intersects(schedule_.reduced_axes);
  }

  /// The number of unrolled instances of a value of this shape.
  [[nodiscard]] std::int64_t count_instances(const Shape& shape) const {
    std::int64_t count = schedule_.is_banded() && varies_along(shape, vector_axis_ - 1) ? band_rows : 1;
    for (std::size_t axis = vector_axis_ + 1; axis < shape.size(); ++axis) count *= shape[axis];
    return count;
  }

  /// Computes the backward slice of `roots`. An expensive value that an earlier phase computes is saved there
  /// and restored in `phase`, instead of recomputed.
  void collect_phase_ops(LoopPhase& phase, const std::vector<OpId>& roots) {
    std::vector<bool> needed(kernel_.values.size());
    for (const OpId root : roots) {
      for (const ValueId value : kernel_[root].operands) needed[to_index(value)] = true;
    }
    for (const OpId id : std::views::reverse(ops_)) {
      const Op& op = kernel_[id];
      const auto is_needed = [&](ValueId value) { return needed[to_index(value)]; };
      if (std::ranges::none_of(op.results, is_needed) ||
          (is_reduction(op.code) && schedule_.has_looped_reduction()))
        continue;
      LoopPhase*& first_phase = first_phases_[to_index(op.result())];
      const bool varies_in_reduced_row =
          (schedule_.get_axes(op) & schedule_.reduced_axes).contains(vector_axis_);
      if (first_phase != nullptr && varies_in_reduced_row &&
          recompute_cycles_[to_index(op.result())] > CostModel::save_and_restore_cycles_per_element) {
        for (const ValueId value : op.results | std::views::filter(is_needed)) {
          if (!std::ranges::contains(first_phase->saved, value)) first_phase->saved.push_back(value);
          phase.restored.push_back(value);
        }
        continue;
      }
      if (first_phase == nullptr) first_phase = &phase;
      phase.ops.push_back(id);
      for (const ValueId value : free_values_[to_index(id)]) needed[to_index(value)] = true;
    }
    std::ranges::reverse(phase.ops);
  }

  /// The peak size of the live values in one lane, by backward liveness analysis.
  [[nodiscard]] std::int64_t compute_peak_live_bytes() const {
    std::vector<bool> is_live(kernel_.values.size());
    std::int64_t live_bytes = 0;
    std::int64_t peak_bytes = 0;
    const auto get_lane_bytes = [&](ValueId value) {
      const Type& type = kernel_.type(value);
      return varies_along(type.shape, vector_axis_) ? size_of(type.dtype) * count_instances(type.shape) : 0;
    };
    const auto record_uses = [&](const Values& values) {
      for (const ValueId value : values) {
        if (!is_live[to_index(value)] && kernel_.get_producer(value, Opcode::stage) == nullptr)
          live_bytes += get_lane_bytes(value);
        is_live[to_index(value)] = true;
      }
      peak_bytes = std::max(peak_bytes, live_bytes);
    };
    const auto record_definitions = [&](const Values& values) {
      for (const ValueId value : values) live_bytes -= is_live[to_index(value)] ? get_lane_bytes(value) : 0;
    };
    const auto visit_region = [&](const auto& self, RegionId region) -> void {
      record_uses(kernel_[region].yields);
      for (const OpId id : std::views::reverse(kernel_[region].ops)) {
        const Op& op = kernel_[id];
        record_definitions(op.results);
        for (const RegionId inner : std::span(op.regions).subspan(is_rare(op) ? 1 : 0)) self(self, inner);
        record_uses(op.operands);
      }
      record_definitions(kernel_[region].arguments);
    };
    visit_region(visit_region, schedule_.region);
    return peak_bytes;
  }

  const Function& kernel_;
  Schedule& schedule_;
  const std::vector<OpId>& ops_;
  std::size_t vector_axis_;
  std::vector<Values> free_values_;       // for each operation
  std::vector<double> recompute_cycles_;  // for each value, starting from the loads
  std::vector<LoopPhase*> first_phases_;  // for each value, the first phase that computes it
};

}  // namespace

bool is_boolean_cast(const Function& kernel, ValueId value) {
  const Op* cast = kernel.get_producer(value, Opcode::cast);
  return cast != nullptr && kernel.dtype(cast->operands[0]) == DType::boolean;
}

bool Schedule::is_mask_count(const Function& kernel, const Op& reduction) const {
  return reduction.code == Opcode::reduce_sum && is_integer(kernel.dtype(reduction.result())) &&
         is_boolean_cast(kernel, reduction.operands[0]) && reduced_axes.contains(nest.get_vector_axis()) &&
         !buffers_terms;
}

const Op* Schedule::find_ascending_index(const Function& kernel, const Op& reduction) const {
  if (reduction.code != Opcode::reduce_argmin && reduction.code != Opcode::reduce_argmax) return nullptr;
  const auto is_unrolled = [&](std::int64_t axis) { return nest.unrolled[axis] != 0; };
  if (!reduced_axes.contains(nest.get_vector_axis()) || buffers_terms ||
      std::ranges::any_of(get_reduced_axes(reduction), is_unrolled))
    return nullptr;
  return kernel.get_producer(reduction.operands[1], Opcode::index);
}

Schedule::Schedule(const Function& kernel, const TargetFeatures& features)
    : target(features), value_axes(kernel.values.size()), required_phase_counts(kernel.values.size()) {
  const Op& op = get_nest_op(kernel);
  nest = Nest::decode(op.attributes);
  region = op.regions[0];
  is_sequential = nest.sequential_axes != 0;
  is_small_piece = op.piece != 0;
  for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
    if (nest.is_band_axis(axis)) {
      band_axes = AxisSet::make_single(axis);
    } else if (nest.unrolled[axis] != 0) {
      unrolled_axes.insert(axis);
    } else if (nest.reduced[axis] != 0) {
      reduced_axes.insert(axis);
    }
  }
  for (const OpId id : kernel[region].ops) {
    if (is_reduction(kernel[id].code)) order = std::max(order, get_reduction_order(kernel[id]));
  }
  const std::size_t vector_axis = nest.get_vector_axis();
  const bool has_unrolled_terms = std::ranges::contains(std::span(nest.reduced).subspan(vector_axis + 1), 1);
  buffers_terms = nest.reduced[vector_axis] != 0 &&
                  (std::cmp_not_equal(nest.block_axis, vector_axis) || order == ReductionOrder::sequential ||
                   (order == ReductionOrder::interleaved && has_unrolled_terms));
  ScheduleBuilder builder(kernel, *this);
  builder.assign_phases();
  builder.choose_lane_counts(target);
}

}  // namespace fw::rewrites
