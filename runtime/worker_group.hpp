#pragma once

#include <cstdint>
#include <functional>

#include "runtime/thread_limit.hpp"

namespace fw::runtime {

using TaskFunction = std::function<void(std::int64_t)>;

/// Calls `task(index)` for each index below `task_count`: index 0 on the calling thread, and each other on a
/// oneTBB worker, or on the thread that submitted it if no worker has claimed it by then or none can be
/// requested. The calling thread calls `on_idle` periodically during a long wait. An exception from either
/// function is rethrown once all tasks are done.
void run_tasks(std::int64_t task_count, ThreadLimit limit, const TaskFunction& task,
               const std::function<void()>& on_idle);

}  // namespace fw::runtime
