#pragma once

#include <expected>
#include <functional>
#include <span>

#include "abi/plan.hpp"
#include "runtime/thread_limit.hpp"

namespace fw::runtime {

/// What the tiles of a time loop need from the call that runs it.
struct TimeTileEnvironment {
  /// The address of a buffer in an iteration of the loop. It is called on the calling thread only.
  std::function<std::int64_t(abi::Buffer buffer, std::int64_t iteration)> get_address;
  /// Whether the call is cancelled. Any thread calls it.
  std::function<bool()> should_stop;
  std::span<const abi::KernelCode* const> kernels;  ///< For each step of the loop. None uses scratch memory.
  ThreadLimit thread_limit;
};

/// Runs all iterations of `plan.loops[loop_index]`, which is tiled.
std::expected<void, abi::Failure> run_time_tiles(const abi::Plan& plan, std::uint32_t loop_index,
                                                 const TimeTileEnvironment& environment);

}  // namespace fw::runtime
