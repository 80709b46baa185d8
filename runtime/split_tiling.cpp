#include "runtime/split_tiling.hpp"

#include <algorithm>

#include "abi/alignment.hpp"
#include "abi/launch_costs.hpp"

namespace fw::runtime {
namespace {

/// A longer time block saves no more memory traffic.
constexpr std::int64_t max_time_block_length = 64;
/// An axis gets no more segments than leave a time block so long.
constexpr std::int64_t min_time_block_length = 2;
/// Further segments compensate for a slower core, if the time blocks keep their length.
constexpr std::int64_t max_segments_per_thread = 4;

/// The most segments whose growing trapezoids do not meet in `iteration_count` iterations.
std::int64_t count_possible_segments(const AxisSplit& split, std::int64_t iteration_count) {
  const abi::SkewedAxis& axis = *split.axis;
  const std::int64_t skew = (iteration_count - 1) * axis.skew_per_iteration + split.max_step_skew;
  return std::max<std::int64_t>(1,
                                axis.extent / std::max(2 * skew + axis.alignment, axis.min_segment_extent));
}

/// The inverse of `count_possible_segments`.
std::int64_t count_possible_iterations(const AxisSplit& split) {
  const abi::SkewedAxis& axis = *split.axis;
  if (split.count_phases() == 1) return INT64_MAX;
  const std::int64_t max_skew = (axis.extent / split.segment_count - axis.alignment) / 2;
  return axis.skew_per_iteration == 0 ? INT64_MAX
                                      : (max_skew - split.max_step_skew) / axis.skew_per_iteration + 1;
}

/// Divides the axes among `thread_count` threads, and returns the longest time block that this allows.
std::int64_t split_axes(std::array<AxisSplit, 2>& splits, const abi::TimeLoop& loop, double iteration_cycles,
                        std::int64_t thread_count) {
  std::int64_t block_length = std::min(loop.trip_count, max_time_block_length);
  const double block_cycles = iteration_cycles * static_cast<double>(block_length);
  const auto long_task_count = static_cast<std::int64_t>(
      std::min<double>(block_cycles / abi::LaunchCosts::max_task_cycles, INT32_MAX));
  for (std::size_t index = 0; index < splits.size(); ++index) {
    AxisSplit& split = splits[index] = {&loop.axes[index]};
    split.max_step_skew = std::ranges::max(split.axis->placements, {}, &abi::StepPlacement::skew).skew;
    if (thread_count > 1) {
      const std::int64_t max_factor =
          std::min(count_possible_segments(split, 4 * block_length), long_task_count) / thread_count;
      split.segment_count =
          std::min(count_possible_segments(split, min_time_block_length),
                   thread_count * std::clamp<std::int64_t>(max_factor, 1, max_segments_per_thread));
      thread_count = std::max<std::int64_t>(1, thread_count / split.segment_count);
    }
    block_length = std::min(block_length, count_possible_iterations(split));
  }
  return block_length;
}

}  // namespace

std::int64_t Trapezoid::count_tiles(std::int64_t max_skew) const {
  return abi::divide_up(base.end + (growth + 1) * max_skew - base.begin, tile_extent);
}

std::int64_t AxisSplit::count_phases() const {
  const bool has_boundaries = segment_count > 1 || (axis->is_periodic && !is_whole());
  return has_boundaries && axis->skew_per_iteration + max_step_skew > 0 ? 2 : 1;
}

Trapezoid AxisSplit::get_trapezoid(std::int64_t phase, std::int64_t segment) const {
  const auto get_boundary = [&](std::int64_t index) {
    return index == segment_count ? axis->extent
                                  : axis->extent * index / segment_count / axis->alignment * axis->alignment;
  };
  const std::int64_t begin = get_boundary(segment);
  if (phase == 1) return {{begin, begin}, 1, axis->tile_extent};
  return {{begin, get_boundary(segment + 1)}, count_phases() == 2 ? -1 : 0, axis->tile_extent};
}

SplitTiling::SplitTiling(const abi::Plan& plan, const abi::TimeLoop& loop, int thread_count) {
  double iteration_cycles = 0;
  for (std::size_t index = loop.first_step; index < loop.end_step; ++index)
    iteration_cycles += plan.steps[index].cycles;
  // More segments shorten the time blocks, each of which must still outweigh its synchronisation.
  for (std::int64_t used_thread_count = thread_count;;
       used_thread_count = abi::divide_up(used_thread_count, 2)) {
    block_length = split_axes(splits, loop, iteration_cycles, used_thread_count);
    const double task_cycles =
        iteration_cycles * static_cast<double>(block_length) / static_cast<double>(count_tasks());
    if (used_thread_count == 1 || task_cycles >= 2 * abi::LaunchCosts::min_parallel_cycles) break;
  }
  block_length = abi::divide_up(loop.trip_count, abi::divide_up(loop.trip_count, block_length));
}

}  // namespace fw::runtime
