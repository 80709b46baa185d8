#include "runtime/parallel_for.hpp"

#include <algorithm>
#include <atomic>
#include <new>
#include <vector>

#include "platform/x86/float_mode.hpp"
#include "runtime/worker_group.hpp"

namespace fw::runtime {
namespace {

/// Counts the tasks that have been claimed from one thread's range, after its first.
struct alignas(64) TaskRange {
  /// Loads before it increments, so that an exhausted range's cache line stays with its owner.
  bool claim_task(std::int64_t claimable_count) {
    return claimed_count < claimable_count && claimed_count.fetch_add(1) < claimable_count;
  }

  std::atomic<std::int64_t> claimed_count{0};
  std::atomic<std::int64_t> stolen_count{0};  // the claims of other threads
};

void run_serially(std::int64_t task_count, const LoopBody& body) {
  const platform::DefaultFloatMode mode;
  for (std::int64_t task_index = 0; task_index < task_count; ++task_index) body(task_index, 0);
}

}  // namespace

void parallel_for(std::int64_t task_count, ThreadLimit limit, const LoopBody& body,
                  const std::function<void()>& on_idle) {
  const std::int64_t thread_count = std::min<std::int64_t>(task_count, limit.thread_count);
  if (thread_count <= 1) return run_serially(task_count, body);
  std::vector<TaskRange> ranges;
  try {
    if (task_count > thread_count) ranges = std::vector<TaskRange>(thread_count);
  } catch (const std::bad_alloc&) {
    return run_serially(task_count, body);
  }
  const auto get_first_task = [&](std::int64_t thread_index) {
    return task_count * thread_index / thread_count;
  };
  const auto run_range = [&](std::int64_t thread_index) {
    const platform::DefaultFloatMode mode;
    std::int64_t task_index = get_first_task(thread_index);
    body(task_index, thread_index);
    for (std::int64_t distance = 0; distance < std::ssize(ranges); ++distance) {
      const std::int64_t owner_index = (thread_index + distance) % thread_count;
      const std::int64_t end_index = get_first_task(owner_index + 1);
      const std::int64_t claimable_count = end_index - get_first_task(owner_index) - 1;
      TaskRange& range = ranges[owner_index];
      while (range.claim_task(claimable_count))
        body(distance == 0 ? ++task_index : end_index - ++range.stolen_count, thread_index);
    }
  };
  run_tasks(thread_count, limit, std::ref(run_range), on_idle);
}

void parallel_for(std::int64_t task_count, const std::function<void(std::int64_t)>& body) {
  parallel_for(
      task_count, task_count > 1 ? get_thread_limit() : ThreadLimit{},
      [&](std::int64_t task_index, std::int64_t /*thread_index*/) { body(task_index); }, [] {});
}

}  // namespace fw::runtime
