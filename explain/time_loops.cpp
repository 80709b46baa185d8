#include "explain/time_loops.hpp"

#include <algorithm>
#include <format>
#include <vector>

#include "ir/strings.hpp"
#include "runtime/parallel_for.hpp"
#include "runtime/split_tiling.hpp"

namespace fw::explain {
namespace {

std::string describe_time_tiling(const abi::Plan& plan, const abi::TimeLoop& loop) {
  const int thread_count = runtime::get_available_threads();
  const runtime::SplitTiling tiling(plan, loop, thread_count);
  std::vector<std::string> axes;
  for (const abi::SkewedAxis& axis : loop.axes) {
    if (axis.extent > 1)
      axes.push_back(std::format("{} of {}{}", std::min(axis.tile_extent, axis.extent), axis.extent,
                                 axis.is_periodic ? " (periodic)" : ""));
  }
  return std::format("; tiled in time: {} iterations on {}; threads: {}", tiling.block_length,
                     ir::join(axes, " x "), std::min<std::int64_t>(tiling.count_tasks(), thread_count));
}

}  // namespace

std::string describe_time_loops(const abi::Plan& plan, std::size_t step_index) {
  std::string text;
  for (const abi::TimeLoop& loop : plan.loops) {
    if (loop.first_step != step_index || loop.end_step == step_index) continue;
    text += std::format("time loop: {} iterations of kernels {} to {}{}\n", loop.trip_count, loop.first_step,
                        loop.end_step - 1, loop.axes.empty() ? "" : describe_time_tiling(plan, loop));
  }
  return text;
}

std::size_t find_end_of_statement(const abi::Plan& plan, std::size_t step_index) {
  const auto loop = std::ranges::find_if(plan.loops, [&](const abi::TimeLoop& other) {
    return other.first_step <= step_index && step_index < other.end_step;
  });
  return loop == plan.loops.end() ? step_index + 1 : loop->end_step;
}

}  // namespace fw::explain
