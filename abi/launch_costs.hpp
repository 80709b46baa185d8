#pragma once

#include <cstdint>

namespace fw::abi {

/// The part of the cost model that the runtime applies at each launch. No value changes a result.
struct LaunchCosts {
  /// Below this, about 5 microseconds, one thread finishes before others could start.
  static constexpr double min_parallel_cycles = 16'000;
  /// Several tasks per thread compensate for a slower core, but none is shorter than `min_task_cycles`.
  static constexpr double tasks_per_thread = 8;
  static constexpr double min_task_cycles = 1e5;
  /// Bounds the latency of a cancellation.
  static constexpr double max_task_cycles = 1e6;
  /// For loops whose trip counts depend on the data, which need short tasks for balance.
  static constexpr double max_data_dependent_task_cycles = 3e4;
  /// With this many blocks per task, their number need not be a multiple of the task count.
  static constexpr std::int64_t min_balanced_blocks_per_task = 8;
};

}  // namespace fw::abi
