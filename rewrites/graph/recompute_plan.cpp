#include "rewrites/graph/recompute_plan.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

ViewedArray ViewedArray::resolve(const Function& function, ValueId value, const ViewMap& view) {
  ViewedArray viewed{value, view};
  while (const Op* op = function.get_producer(viewed.array, Opcode::view)) {
    viewed = {op->operands[0], get_view_map(function, *op).compose(viewed.view)};
  }
  return viewed;
}

Values get_yields(const Function& function, const Values& results) {
  Values yields;
  for (const ValueId result : results) {
    yields.push_back(function[function.get_producer(result)->regions[0]].yields[function[result].index]);
  }
  return yields;
}

ValueId get_group_result(const Function& function, ValueId value) {
  if (function[value].region == body_region) return value;
  const Region& region = function[function[value].region];
  return function[region.owner].results[std::ranges::find(region.yields, value) - region.yields.begin()];
}

namespace {

bool contains(const Values& values, ValueId value) {
  return std::ranges::find(values, value) != values.end();
}
double count_elements(const Shape& shape) { return static_cast<double>(shape.product()); }

/// Whether `op` is neither an `if` or a `while` nor nested in one.
bool is_straight_line(const Function& function, const Op& op) {
  return op.regions.empty() && function[function[op.parent].owner].code == Opcode::fused;
}

class RecomputePlanner {
 public:
  RecomputePlanner(const Function& function, const CostModel& cost_model)
      : function_(function),
        cost_model_(cost_model),
        orders_(function),
        fallible_(find_fallible_values(function)),
        must_store_(function.values.size()),
        slice_(function),
        remaining_slice_(function),
        operation_budget_(CostModel::recompute_growth_factor *
                          (std::ssize(function.ops) + CostModel::max_kernel_instructions)) {}

  /// Visits the groups in reverse, so that all uses of a result are known when its group is reached.
  std::vector<Recomputation> run() {
    for (const ValueId value : function_.body().yields)
      must_store_[to_index(get_view_source(function_, value))] = true;
    for (const OpId id : std::views::reverse(function_.body().ops)) {
      if (function_[id].code == Opcode::fused) plan_group(id);
      if (!is_update(function_[id].code)) continue;
      for (const ValueId operand : function_[id].operands)
        must_store_[to_index(get_view_source(function_, operand))] = true;
    }
    return std::move(plan_);
  }

 private:
  struct Kernel {
    Shape domain;
    Dims order;  // innermost first, numbered from the last axis
    CodeSize size;
    Values arrays;
  };
  struct Read {
    OpId reader;
    ViewMap view;
  };
  /// The cost of one recomputation decision, and the state of the readers after it.
  struct RecomputeCandidate {
    std::vector<Recomputation> recomputations;
    std::unordered_map<OpId, Kernel> readers;
    double cycles = 0;
    std::int64_t operation_count = 0;
    bool is_free = true;  // at most a few instructions, on broadcast operands
  };

  [[nodiscard]] bool is_defined_outside(ValueId value) const {
    return function_[value].region == body_region;
  }

  void record_read(OpId reader, ValueId value, const ViewMap& view) {
    const ViewedArray viewed = ViewedArray::resolve(function_, value, view);
    Values& arrays = kernels_[reader].arrays;
    if (function_.shape(viewed.array).product() > 1 && !contains(arrays, viewed.array))
      arrays.push_back(viewed.array);
    if (is_column_view(function_, value) && !contains(arrays, value)) arrays.push_back(value);
    if (function_.get_producer(viewed.array, Opcode::fused) == nullptr) return;
    if (!can_clone_through(viewed.view)) must_store_[to_index(viewed.array)] = true;
    // The reads of one reader are adjacent. A missed duplicate only overestimates the cost of recomputation.
    std::vector<Read>& reads = reads_[viewed.array];
    for (const Read& read : std::views::reverse(reads)) {
      if (read.reader != reader) break;
      if (read.view == viewed.view) return;
    }
    reads.push_back({reader, viewed.view});
  }

  void plan_group(OpId id) {
    const Op& group = function_[id];
    kernels_[id] = {Domain::of(function_, group).shape,
                    orders_.get_axes_innermost_first(find_layout_value(function_, group)),
                    CodeSize::measure_with_regions(function_, group)};
    function_.walk(group.regions[0], [&](OpId inner) {
      const Op& op = function_[inner];
      if (op.code == Opcode::gather) must_store_[to_index(get_view_source(function_, op.operands[0]))] = true;
    });

    stored_ = group.results;
    std::erase_if(stored_,
                  [&](ValueId value) { return !must_store_[to_index(value)] && !reads_.contains(value); });
    // A kernel is eliminated only if all of its results are recomputed.
    const Values candidates = stored_;
    if (candidates.size() < 2 || !try_recomputing(id, candidates)) {
      for (const ValueId result : std::views::reverse(candidates)) try_recomputing(id, {result});
    }
    remaining_slice_.trace(get_yields(function_, stored_),
                           [&](ValueId value) { return is_defined_outside(value); });
    for (const ValueId leaf : remaining_slice_.get_leaves())
      record_read(id, leaf, ViewMap::identity(function_.shape(leaf)));
  }

  bool try_recomputing(OpId group, const Values& results) {
    if (std::ranges::any_of(results, [&](ValueId value) { return must_store_[to_index(value)]; }))
      return false;
    Values remaining_results = stored_;
    std::erase_if(remaining_results, [&](ValueId value) { return contains(results, value); });
    const Values remaining_yields = get_yields(function_, remaining_results);
    const SliceBoundary is_in_memory = [&](ValueId value) {
      return is_defined_outside(value) || contains(remaining_yields, value);
    };
    slice_.trace(get_yields(function_, results), is_in_memory);
    if (std::ranges::any_of(slice_.get_ops(), [&](OpId id) {
          return is_reduction(function_[id].code) || function_[id].code == Opcode::scan;
        }))
      return false;
    remaining_slice_.trace(remaining_yields, [&](ValueId value) { return is_defined_outside(value); });
    if (may_lose_error(results)) return false;

    const double saved_cycles = estimate_materialization_cycles(kernels_[group], results) +
                                (remaining_results.empty() ? CostModel::kernel_overhead_cycles : 0);
    RecomputeCandidate candidate{.recomputations = list_recomputations(results)};
    for (Recomputation& recomputation : candidate.recomputations) {
      slice_.trace(get_yields(function_, recomputation.results), is_in_memory);
      recomputation.leaves = slice_.get_leaves();
      if (!add_recomputation(candidate, recomputation) ||
          (!candidate.is_free && candidate.cycles >= saved_cycles))
        return false;
    }
    stored_ = std::move(remaining_results);
    commit_candidate(std::move(candidate));
    return true;
  }

  /// Whether an element that can fail, and is currently computed, might no longer be computed.
  bool may_lose_error(const Values& results) {
    const auto may_raise_error = [&](OpId id) {
      const Op& op = function_[id];
      return op.code == Opcode::stack ? fallible_[to_index(op.result())] : can_fail(function_, op);
    };
    const auto is_fully_read = [&](ValueId result) {
      return std::ranges::any_of(reads_[result], [&](const Read& read) {
        return selects_all_elements(read.view, function_.shape(result)) &&
               kernels_[read.reader].domain.product() > 0;
      });
    };
    return std::ranges::any_of(slice_.get_ops(), may_raise_error) &&
           !std::ranges::all_of(results, is_fully_read);
  }

  /// One entry per reader and view, so that operations common to several results are counted once.
  std::vector<Recomputation> list_recomputations(const Values& results) {
    std::vector<Recomputation> recomputations;
    std::unordered_map<OpId, std::vector<std::size_t>> by_reader;
    for (const ValueId result : results) {
      for (const Read& read : reads_[result]) {
        std::vector<std::size_t>& indices = by_reader[read.reader];
        const auto duplicate = std::ranges::find_if(indices, [&](std::size_t k) {
          return recomputations[k].view == read.view &&
                 function_.shape(recomputations[k].results[0]) == function_.shape(result);
        });
        if (duplicate == indices.end()) {
          indices.push_back(recomputations.size());
          recomputations.push_back({read.reader, {result}, read.view});
        } else if (!contains(recomputations[*duplicate].results, result)) {
          recomputations[*duplicate].results.push_back(result);
        }
      }
    }
    return recomputations;
  }

  [[nodiscard]] double estimate_transfer_cycles(ValueId array, const Shape& accessed_shape) const {
    return cost_model_.estimate_transfer_cycles(function_.type(array), accessed_shape.product());
  }

  /// The evaluations of a value of `shape` in `kernel`, in units of one vectorised element.
  [[nodiscard]] static double count_evaluations(const Kernel& kernel, const Shape& shape) {
    AxisSet unrolled = kernel.size.stacked_axes;
    if (kernel.order.size() > 1 &&
        count_elements_along(kernel.domain, AxisSet::make_single(kernel.order[0])) <=
            CostModel::recompute_max_unrolled_extent) {
      unrolled.insert(kernel.order[0]);
    }
    const AxisSet invariant_axes = get_broadcast_axes(shape, kernel.domain);
    AxisSet inner;  // the loops out of which it is hoisted
    for (const std::int64_t axis : kernel.order) {
      if (unrolled.contains(axis)) continue;
      if (!invariant_axes.contains(axis)) break;
      inner.insert(axis);
    }
    const auto invariant_length = static_cast<double>(count_elements_along(kernel.domain, inner));
    const auto invariant_instances =
        static_cast<double>(count_elements_along(kernel.domain, invariant_axes & unrolled));
    const double count = count_elements(kernel.domain) / std::max(1.0, invariant_instances);
    return invariant_length > CostModel::scalar_slowdown
               ? count / invariant_length * CostModel::scalar_slowdown
               : count;
  }

  [[nodiscard]] double estimate_load_cycles(const Kernel& kernel, ValueId value,
                                            const Shape& accessed_shape) const {
    if (function_.constant_bits(value)) return 0;
    return count_evaluations(kernel, accessed_shape) * static_cast<double>(size_of(function_.dtype(value))) /
           CostModel::l1_bytes_per_cycle;
  }

  [[nodiscard]] double estimate_compute_cycles(const Kernel& kernel, const Op& op,
                                               const Shape& accessed_shape) const {
    const double element_cycles =
        op.regions.empty() ? estimate_cycles(function_, op) : CostModel::control_flow_cycles;
    return is_straight_line(function_, op)
               ? element_cycles * count_evaluations(kernel, accessed_shape)
               : element_cycles * estimate_execution_count(function_, op) * count_elements(kernel.domain);
  }

  /// The cycles saved if `results` are not materialised: their stores and loads, and the operations that only
  /// they need.
  double estimate_materialization_cycles(const Kernel& kernel, const Values& results) {
    double cycles = 0;
    for (const OpId id : slice_.get_ops()) {
      if (!remaining_slice_.contains(id))
        cycles += estimate_compute_cycles(kernel, function_[id], function_.shape(function_[id].result()));
    }
    Values transferred;
    for (const ValueId leaf : remaining_slice_.get_leaves())
      transferred.push_back(get_view_source(function_, leaf));
    for (const ValueId leaf : slice_.get_leaves()) {
      if (remaining_slice_.contains(leaf)) continue;
      cycles += estimate_load_cycles(kernel, leaf, function_.shape(leaf));
      if (contains(transferred, get_view_source(function_, leaf))) continue;
      transferred.push_back(get_view_source(function_, leaf));
      cycles += estimate_transfer_cycles(transferred.back(), function_.shape(leaf));
    }
    for (const ValueId result : results) {
      cycles += CostModel::loads_per_store * estimate_transfer_cycles(result, function_.shape(result));
      OpId previous = no_op;
      for (const Read& read : reads_[result]) {
        cycles += estimate_load_cycles(kernels_[read.reader], result, read.view.shape);
        if (std::exchange(previous, read.reader) != read.reader)
          cycles += estimate_transfer_cycles(result, read.view.shape);
      }
    }
    return cycles;
  }

  [[nodiscard]] CodeSize measure_through_view(const Kernel& kernel, const Op& op, const ViewMap& view) const {
    CodeSize size = CodeSize::measure_op(function_, op);
    if (op.code == Opcode::stack) {
      const std::int64_t axis = view.axis[get_stack_axis(op)];
      size.stacked_axes = axis < 0 ? AxisSet{} : AxisSet::make_single(std::ssize(view.shape) - 1 - axis);
    } else if (kernel.size.stacked_axes.is_subset_of(get_broadcast_axes(view.shape, kernel.domain))) {
      size.invariant_instructions = std::exchange(size.unrolled_instructions, 0);
    }
    return size;
  }

  /// Adds `slice_` to the reader of `recomputation`. Returns false if that exceeds a size limit.
  bool add_recomputation(RecomputeCandidate& candidate, const Recomputation& recomputation) {
    Kernel& kernel =
        candidate.readers.try_emplace(recomputation.reader, kernels_[recomputation.reader]).first->second;
    CodeSize size;
    double instructions = -1;  // the load that is replaced
    for (const OpId id : slice_.get_ops()) {
      const Op& op = function_[id];
      const ViewMap view = get_operand_view(recomputation.view, function_.shape(op.result()));
      size += measure_through_view(kernel, op, view);
      candidate.cycles += estimate_compute_cycles(kernel, op, view.shape);
      if (view.shape.product() > 1 || !is_straight_line(function_, op)) {
        instructions += get_op_info(op.code).cost * estimate_execution_count(function_, op);
      }
    }
    const std::size_t arrays_before = kernel.arrays.size();
    std::erase_if(kernel.arrays, [&](ValueId array) { return contains(recomputation.results, array); });
    for (const ValueId leaf : recomputation.leaves) {
      const ValueId array = get_view_source(function_, get_group_result(function_, leaf));
      const Shape accessed_shape = is_gather_table(leaf)
                                       ? function_.shape(leaf)
                                       : get_operand_view(recomputation.view, function_.shape(leaf)).shape;
      if (!is_gather_table(leaf)) candidate.cycles += estimate_load_cycles(kernel, leaf, accessed_shape);
      if (!is_gather_table(leaf) && accessed_shape.product() > 1) ++instructions;
      if (is_column_view(function_, leaf) && !contains(kernel.arrays, leaf)) kernel.arrays.push_back(leaf);
      if (function_.shape(array).product() <= 1 || contains(kernel.arrays, array)) continue;
      kernel.arrays.push_back(array);
      candidate.cycles += estimate_transfer_cycles(array, accessed_shape);
    }
    const bool is_broadcast = recomputation.view.shape.product() == 1 ||
                              !have_same_extents(recomputation.view.shape, kernel.domain);
    candidate.is_free = candidate.is_free && is_broadcast && instructions <= CostModel::max_free_instructions;
    candidate.operation_count += std::ssize(slice_.get_ops());

    const bool fits = kernel.size.fits_size_limit(size, kernel.domain) &&
                      candidate.operation_count <= operation_budget_ &&
                      kernel.arrays.size() <= std::max(arrays_before, CostModel::max_kernel_arrays);
    kernel.size += size;
    return fits;
  }

  /// Whether a leaf of `slice_` is the table of a gather, so that its shape need not broadcast.
  [[nodiscard]] bool is_gather_table(ValueId leaf) const {
    return must_store_[to_index(get_view_source(function_, leaf))] &&
           std::ranges::any_of(slice_.get_ops(), [&](OpId id) {
             return function_[id].code == Opcode::gather && function_[id].operands[0] == leaf;
           });
  }

  void commit_candidate(RecomputeCandidate candidate) {
    operation_budget_ -= candidate.operation_count;
    for (auto& [reader, kernel] : candidate.readers) kernels_[reader] = std::move(kernel);
    for (Recomputation& recomputation : candidate.recomputations) {
      for (const ValueId leaf : recomputation.leaves) {
        const ValueId value = get_group_result(function_, leaf);
        if (must_store_[to_index(get_view_source(function_, value))]) continue;
        record_read(recomputation.reader, value,
                    get_operand_view(recomputation.view, function_.shape(value)));
      }
      plan_.push_back(std::move(recomputation));
    }
  }

  const Function& function_;
  CostModel cost_model_;
  MemoryOrders orders_;
  std::vector<bool> fallible_;
  std::vector<bool> must_store_;   // must be materialised regardless of cost
  BackwardSlice slice_;            // the operations to recompute
  BackwardSlice remaining_slice_;  // the operations that remain in the producer group
  std::int64_t operation_budget_;  // keeps the growth of the function linear
  std::unordered_map<OpId, Kernel> kernels_;
  std::unordered_map<ValueId, std::vector<Read>> reads_;
  Values stored_;  // the materialised results of the current group
  std::vector<Recomputation> plan_;
};

}  // namespace

std::vector<Recomputation> plan_recomputation(const Function& function, const CostModel& cost_model) {
  return RecomputePlanner(function, cost_model).run();
}

}  // namespace fw::rewrites
