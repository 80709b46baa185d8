#include "runtime/worker_group.hpp"

#include <oneapi/tbb/task_arena.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "platform/fork.hpp"
#include "platform/lifetime.hpp"
#include "platform/x86/barriers.hpp"

// Spawning a oneTBB task and joining it takes about a microsecond more than passing a task to a spinning
// thread, which matters for arrays that fit the cache. So a worker spins briefly after its task, and takes
// the caller's next one directly.
namespace fw::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto spin_timeout = 50us;
/// After this a worker returns to oneTBB, where the application's own tasks may be waiting.
constexpr auto max_spin_duration = 2ms;
/// The tasks that one thread submits: 85 threads take three levels.
constexpr std::int64_t max_child_count = 4;

/// Passes one task of each call from one calling thread to a worker. The same worker tends to poll it, so
/// that task's data stays in one core's cache.
class alignas(64) TaskSlot {
 public:
  /// A null `arena` is the current thread's.
  void submit_task(const TaskFunction& task, std::int64_t index, tbb::task_arena* arena) {
    task_ = &task;
    index_ = index;
    state_ = State::submitted;
    if (!has_worker_) request_worker(arena);
  }

  /// Runs the task, unless there is none or another thread has claimed it.
  bool try_run_task() noexcept {
    State expected = State::submitted;
    if (state_ != expected || !state_.compare_exchange_strong(expected, State::claimed)) return false;
    try {
      (*task_)(index_);
    } catch (...) {
      exception_ = std::current_exception();
    }
    state_.store(State::empty, std::memory_order_release);
    return true;
  }

  /// The requests of an earlier caller may be queued in another arena.
  void reset_pending_tasks() { pending_task_count_ = 0; }

  [[nodiscard]] bool is_done() const { return state_.load(std::memory_order_acquire) == State::empty; }
  std::exception_ptr take_exception() { return exception_ ? std::exchange(exception_, nullptr) : nullptr; }

 private:
  enum class State : std::uint8_t { empty, submitted, claimed };

  /// What oneTBB runs. Debian's oneTBB is not instrumented, so ThreadSanitizer must be told that this happens
  /// after `request_worker`.
  struct PollingTask {
    [[gnu::no_sanitize("thread")]] void operator()() const {
#ifdef __SANITIZE_THREAD__
      __tsan_acquire(slot);
#endif
      slot->poll_for_tasks();
    }

    TaskSlot* slot;
  };

  void request_worker(tbb::task_arena* arena) {
    // More than one, as earlier ones may be blocked in another arena. Bounded, for an arena that stays busy.
    constexpr int max_pending_task_count = 4;
    if (pending_task_count_ >= max_pending_task_count) return;
#ifdef __SANITIZE_THREAD__
    __tsan_release(this);
#endif
    try {
      arena != nullptr ? arena->enqueue(PollingTask{this}) : tbb::this_task_arena::enqueue(PollingTask{this});
      ++pending_task_count_;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // oneTBB could not allocate the task or create a thread. The caller runs every unclaimed task.
    }
  }

  void poll_for_tasks() {
    --pending_task_count_;
    if (has_worker_.exchange(true)) return;
    const Clock::time_point start_time = Clock::now();
    for (auto now = start_time, last_task_time = now;
         now - last_task_time < spin_timeout && now - start_time < max_spin_duration;) {
      const bool ran_task = try_run_task();
      platform::pause_spin_loop();
      now = Clock::now();
      if (ran_task) last_task_time = now;
    }
    has_worker_ = false;
    try_run_task();  // a submission that still saw `has_worker_` set has requested no other worker
  }

  std::atomic<State> state_{State::empty};
  std::atomic<bool> has_worker_{false};
  std::atomic<int> pending_task_count_{0};
  const TaskFunction* task_ = nullptr;
  std::int64_t index_ = 0;
  std::exception_ptr exception_;
};

/// A worker may poll a slot long after its caller has exited, so slots are reused and never freed.
struct TaskSlotPool {
  platform::ForkSafeMutex mutex;
  std::list<TaskSlot> slots;
};

TaskSlotPool& slot_pool = platform::get_leaked_singleton<TaskSlotPool>();

/// One arena for each thread limit that has been used. All calling threads share it, so together they make
/// oneTBB start at most `slot_count - 1` workers.
class PrivateArenas {
 public:
  tbb::task_arena& get_arena(int slot_count) {
    std::unique_lock lock(mutex_);
    if (const auto entry = arenas_.find(slot_count); entry != arenas_.end()) return *entry->second;
    lock.unlock();
    // Not left to `enqueue`, whose lazy initialisation blocks all later calls if it throws.
    auto arena = std::make_unique<tbb::task_arena>();
    arena->initialize(slot_count);
    lock.lock();
    tbb::task_arena& shared_arena = *arenas_.try_emplace(slot_count, std::move(arena)).first->second;
    lock.unlock();
    return shared_arena;
  }

 private:
  platform::ForkSafeMutex mutex_;
  std::map<int, std::unique_ptr<tbb::task_arena>> arenas_;
};

PrivateArenas& private_arenas = platform::get_leaked_singleton<PrivateArenas>();

/// One calling thread's task slots, and the arena that their workers come from.
struct WorkerGroup {
  WorkerGroup() = default;
  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;
  ~WorkerGroup() {
    const std::lock_guard lock(slot_pool.mutex);
    slot_pool.slots.splice(slot_pool.slots.end(), slots);
  }

  void reserve_slots(std::int64_t slot_count) {
    slot_addresses.reserve(slot_count);
    while (std::ssize(slots) < slot_count) {
      const std::lock_guard lock(slot_pool.mutex);
      if (slot_pool.slots.empty()) slot_pool.slots.emplace_back();
      slots.splice(slots.end(), slot_pool.slots, slot_pool.slots.begin());
      slots.back().reset_pending_tasks();
      slot_addresses.push_back(&slots.back());
    }
  }

  void select_arena(ThreadLimit limit) {
    if (!limit.needs_private_arena) {
      arena = nullptr;
    } else if (arena == nullptr || arena->max_concurrency() != limit.thread_count) {
      arena = &private_arenas.get_arena(limit.thread_count);
    }
  }

  std::list<TaskSlot> slots;
  std::vector<TaskSlot*> slot_addresses;
  tbb::task_arena* arena = nullptr;  ///< Null for the caller's arena.
  bool is_busy = false;
};

/// The calling thread's group with at least `slot_count` slots, or null if it is in use or out of memory.
WorkerGroup* prepare_worker_group(std::int64_t slot_count, ThreadLimit limit) {
  try {
    auto& group = platform::get_thread_local<WorkerGroup>();
    if (group.is_busy) return nullptr;  // a task or `on_idle` has run a signal handler that makes a call
    group.reserve_slots(slot_count);
    group.select_arena(limit);
    return &group;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

template <class OnIdle>
void wait_for_task(const TaskSlot& slot, OnIdle on_idle) {
  for (const Clock::time_point start_time = Clock::now(); !slot.is_done();) {
    const Clock::duration elapsed = Clock::now() - start_time;
    if (elapsed < spin_timeout) {
      platform::pause_spin_loop();
    } else if (elapsed < max_spin_duration) {
      std::this_thread::yield();
    } else {
      on_idle();
      std::this_thread::sleep_for(2 * spin_timeout);
    }
  }
}

/// The tasks of one call as a tree, in which each starts and joins at most `max_child_count` others. Dispatch
/// therefore takes time logarithmic in their number.
class TaskTree {
 public:
  /// Task `index` uses `slots[index - 1]`. The calling thread runs the root.
  TaskTree(const TaskFunction& task, std::span<TaskSlot* const> slots, tbb::task_arena* arena,
           const std::function<void()>& on_idle)
      : task_(task), slots_(slots), arena_(arena), on_idle_(on_idle) {}
  TaskTree(const TaskTree&) = delete;
  TaskTree& operator=(const TaskTree&) = delete;

  /// Runs task `index` and its descendants, and then rethrows the exception of any of them.
  void operator()(std::int64_t index) const {
    std::exception_ptr exception;
    const auto capture_exception = [&](const auto& action) {
      try {
        action();
      } catch (...) {
        exception = std::current_exception();
      }
    };
    const std::span<TaskSlot* const> children = get_children(index);
    capture_exception([&] {
      for (std::int64_t child = index * max_child_count + 1; TaskSlot* slot : children) {
        slot->submit_task(get_children(child).empty() ? task_ : subtree_task_, child, arena_);
        ++child;
      }
      task_(index);
    });
    for (TaskSlot* slot : children) slot->try_run_task();
    const auto poll_if_caller = [&] {
      if (std::this_thread::get_id() == caller_) capture_exception(on_idle_);
    };
    for (TaskSlot* slot : children) {
      if (!slot->is_done()) wait_for_task(*slot, poll_if_caller);
      if (std::exception_ptr task_exception = slot->take_exception()) exception = std::move(task_exception);
    }
    if (exception) std::rethrow_exception(exception);
  }

 private:
  [[nodiscard]] std::span<TaskSlot* const> get_children(std::int64_t index) const {
    const std::int64_t first = std::min<std::int64_t>(index * max_child_count, std::ssize(slots_));
    return slots_.subspan(first, std::min<std::int64_t>(max_child_count, std::ssize(slots_) - first));
  }

  const TaskFunction& task_;
  std::span<TaskSlot* const> slots_;
  tbb::task_arena* arena_;
  const std::function<void()>& on_idle_;
  const TaskFunction subtree_task_ = std::cref(*this);
  const std::thread::id caller_ = std::this_thread::get_id();
};

}  // namespace

void run_tasks(std::int64_t task_count, ThreadLimit limit, const TaskFunction& task,
               const std::function<void()>& on_idle) {
  WorkerGroup* group = prepare_worker_group(task_count - 1, limit);
  if (group == nullptr) {
    for (std::int64_t index = 0; index < task_count; ++index) task(index);
    return;
  }
  const auto release_group = [](WorkerGroup* busy_group) { busy_group->is_busy = false; };
  const std::unique_ptr<WorkerGroup, decltype(release_group)> release_on_exit(group);
  group->is_busy = true;
  const TaskTree tree(task, std::span(group->slot_addresses).first(task_count - 1), group->arena, on_idle);
  tree(0);
}

}  // namespace fw::runtime
