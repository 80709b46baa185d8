#pragma once

#include <cstdint>
#include <functional>

#include "runtime/thread_limit.hpp"

namespace fw::runtime {

/// The number of threads that a parallel loop started by this thread would use now.
inline int get_available_threads() { return get_thread_limit().thread_count; }

using LoopBody = std::function<void(std::int64_t task_index, std::int64_t thread_index)>;

/// Calls `body` for each `task_index` below `task_count`, on at most `limit.thread_count` threads.
/// `thread_index` is below both counts, and concurrent calls of `body` have different values of it.
///
/// Each thread has the same range of tasks on every call, so that data stays in its core's cache, and then
/// steals from the ends of the other ranges. `body` runs in the default floating-point mode. The calling
/// thread calls `on_idle` periodically during a long wait for a worker.
///
/// It throws only what `body` or `on_idle` throws: without memory or workers, it runs on the calling thread.
void parallel_for(std::int64_t task_count, ThreadLimit limit, const LoopBody& body,
                  const std::function<void()>& on_idle);

/// The same, under the current thread limit, for a `body` that takes only the task index.
void parallel_for(std::int64_t task_count, const std::function<void(std::int64_t)>& body);

}  // namespace fw::runtime
