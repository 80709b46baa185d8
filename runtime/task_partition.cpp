#include "runtime/task_partition.hpp"

#include <algorithm>
#include <numeric>

#include "abi/alignment.hpp"

namespace fw::runtime {

using abi::divide_up;
using abi::round_up;

TaskPartition::TaskPartition(const abi::Nest& nest, double cycles, bool has_data_dependent_cost,
                             int thread_count)
    : block_shape(nest.tile), block_counts(nest.tile) {
  using Costs = abi::LaunchCosts;
  constexpr double max_task_count = 1e9;
  const double max_task_cycles = has_data_dependent_cost && thread_count > 1
                                     ? Costs::max_data_dependent_task_cycles
                                     : Costs::max_task_cycles;
  const auto useful_thread_count =
      static_cast<std::int64_t>(std::clamp<double>(2 * cycles / Costs::min_parallel_cycles, 1, thread_count));
  const double balancing_task_count =
      thread_count > 1 ? std::min(cycles / Costs::min_task_cycles, Costs::tasks_per_thread * thread_count)
                       : 1;
  const auto min_task_count = static_cast<std::int64_t>(
      std::clamp(std::max(balancing_task_count, cycles / max_task_cycles), 1.0, max_task_count));
  const std::int64_t target_task_count = round_up(min_task_count, useful_thread_count);

  for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
    block_counts[axis] = divide_up(nest.extents[axis], block_shape[axis]);
    block_count *= block_counts[axis];
  }
  // Outer axes are split first, and each only as far as is needed for tasks of nearly equal size.
  const std::size_t vector_axis = nest.get_vector_axis();
  // Threads that took strips of the same rows would share cache lines in each of them.
  const std::int64_t strip_count = nest.band != 0 ? block_counts[vector_axis] : 1;
  block_count /= strip_count;
  for (std::size_t axis = 0; axis <= vector_axis && block_count % target_task_count != 0 &&
                             block_count < Costs::min_balanced_blocks_per_task * target_task_count;
       ++axis) {
    if (nest.reduced[axis] != 0 || nest.is_sequential(axis)) continue;
    block_count /= axis == vector_axis ? block_counts[axis] / strip_count : block_counts[axis];
    const std::int64_t part_count =
        round_up(block_counts[axis], target_task_count / std::gcd(target_task_count, block_count));
    const std::int64_t extent = nest.extents[axis];
    const bool splits_evenly = axis == vector_axis || extent % part_count == 0 ||
                               extent >= Costs::min_balanced_blocks_per_task * part_count;
    const std::int64_t granularity = axis == vector_axis       ? abi::max_band_lanes
                                     : nest.is_band_axis(axis) ? abi::band_rows
                                                               : 1;
    block_shape[axis] =
        splits_evenly ? std::min(block_shape[axis], round_up(divide_up(extent, part_count), granularity))
                      : granularity;
    block_counts[axis] = divide_up(extent, block_shape[axis]);
    block_count *= block_counts[axis];
    if (splits_evenly) break;
  }
  block_count = block_counts.product();
  task_count = std::min(target_task_count, block_count);
}

}  // namespace fw::runtime
