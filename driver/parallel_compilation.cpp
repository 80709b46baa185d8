#include "driver/parallel_compilation.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <system_error>
#include <thread>
#include <unordered_set>
#include <vector>

#include "abi/cancellation.hpp"
#include "driver/tiering.hpp"
#include "runtime/thread_limit.hpp"

namespace fw::driver {
namespace {

/// Kernels that any number of threads compile. It owns all that they use, since they may outlive a cancelled
/// call.
struct CompilationQueue {
  struct Entry {
    std::shared_ptr<KernelCacheEntry> kernel;
    bool streaming = false;
  };

  /// Returns false if no entry was left.
  bool compile_next_entry() {
    const std::size_t index = next_index++;
    if (index >= entries.size()) return false;
    try {
      entries[index].kernel->load_variant(entries[index].streaming, *formula);
    } catch (const std::exception&) {
      return false;  // The step compiles its kernel again, and reports the error.
    }
    return true;
  }

  std::shared_ptr<const Formula> formula;
  std::vector<Entry> entries;
  std::atomic<std::size_t> next_index{0};
};

/// The distinct variants without code after `steps[step_index]`. If a small step is compiled, the plan is
/// hot.
std::vector<CompilationQueue::Entry> list_later_kernels(const Plan& plan, std::size_t step_index,
                                                        bool is_streaming) {
  const bool is_hot = is_small_step(plan.steps[step_index], 1);
  std::unordered_set<const KernelCacheEntry*> listed{plan.step_sources[step_index].kernel.get()};
  std::vector<CompilationQueue::Entry> entries;
  for (std::size_t index = step_index + 1; index < plan.steps.size(); ++index) {
    const abi::Step& step = plan.steps[index];
    // The steps of a flat plan have the call's size, and not the planned one.
    const bool streaming =
        step.nest.extents[0] == abi::flat_extent ? is_streaming : runtime::uses_streaming_variant(step);
    const std::shared_ptr<KernelCacheEntry>& kernel = plan.step_sources[index].kernel;
    if (step.kernel->find_code(streaming) == nullptr && (is_hot || !is_small_step(step, 1)) &&
        listed.insert(kernel.get()).second)
      entries.push_back({kernel, streaming});
  }
  return entries;
}

}  // namespace

// The threads are not oneTBB's, because a process that has started those forks single-threaded children.
const abi::KernelCode& compile_steps(const Plan& plan, std::size_t step_index, bool streaming) {
  KernelCacheEntry& kernel = *plan.step_sources[step_index].kernel;
  const auto queue =
      std::make_shared<CompilationQueue>(plan.formula, list_later_kernels(plan, step_index, streaming));
  const std::int64_t helper_count =
      queue->entries.empty()
          ? 0
          : std::min<std::int64_t>(std::ssize(queue->entries), runtime::get_thread_limit().thread_count - 1);
  if (helper_count == 0) return kernel.load_variant(streaming, *plan.formula);

  struct QueueCloser {
    CompilationQueue& queue;
    ~QueueCloser() { queue.next_index = queue.entries.size(); }
  };
  const QueueCloser closer{*queue};
  const auto drain_queue = [queue] {
    while (queue->compile_next_entry()) abi::CancellationScope::poll();
  };
  try {
    for (std::int64_t helper = 0; helper < helper_count; ++helper) std::thread(drain_queue).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads drain the queue
  }
  const abi::KernelCode& code = kernel.load_variant(streaming, *plan.formula);
  drain_queue();
  return code;
}

}  // namespace fw::driver
