#include "runtime/thread_limit.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <format>
#include <limits>
#include <new>
#include <string_view>

#include "fusewise/settings.hpp"
#include "platform/cpu_quota.hpp"
#include "platform/fork.hpp"
#include "platform/topology.hpp"

namespace fw {
namespace {

constexpr int unlimited = std::numeric_limits<int>::max();

/// The coarse clock is read from the vDSO on every clock source, without a system call.
std::int64_t get_coarse_milliseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

/// The result of `read_count`, which is called again once `refresh_interval_ms` has passed.
template <int (*read_count)(), std::int64_t refresh_interval_ms>
class CachedCount {
 public:
  int get_count() {
    const bool is_fresh = get_coarse_milliseconds() < expiry_ms_.load(std::memory_order_acquire);
    return is_fresh ? count_.load(std::memory_order_relaxed) : refresh_count();
  }

  int refresh_count() {
    try {
      count_.store(read_count(), std::memory_order_relaxed);
      expiry_ms_.store(get_coarse_milliseconds() + refresh_interval_ms, std::memory_order_release);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next call retries
    }
    return count_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<int> count_{unlimited};
  std::atomic<std::int64_t> expiry_ms_{0};
};

int count_process_cpus() { return static_cast<int>(platform::list_process_cpus().size()); }
int count_quota_cpus() { return platform::read_cpu_quota().value_or(unlimited); }

// `ThreadSettings::requested_count` is a thread count, or one of these.
constexpr int unread_setting = 0;
constexpr int automatic_setting = -1;

/// All state that the thread limit depends on. There is one per process, like oneTBB's scheduler.
struct ThreadSettings {
  std::atomic<int> requested_count{unread_setting};
  CachedCount<count_process_cpus, 100> process_cpus;
  CachedCount<count_quota_cpus, 10'000> quota_cpus;
  /// The fork generation in which fusewise first used oneTBB, or -1. A fork does not copy oneTBB's workers.
  std::atomic<int> scheduler_generation{-1};
};

constinit ThreadSettings settings;

int read_environment_setting() {
  const char* variable = std::getenv("FUSEWISE_THREADS");
  if (variable == nullptr || *variable == '\0') return automatic_setting;
  const std::string_view text(variable);
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || end != text.end() || count < 1) {
    throw Error(Error::Kind::value,
                std::format("FUSEWISE_THREADS must be a positive whole number, not '{}'", text));
  }
  return count;
}

int get_thread_setting() {
  int setting = settings.requested_count.load(std::memory_order_relaxed);
  if (setting != unread_setting) return setting;
  const int from_environment = read_environment_setting();
  return settings.requested_count.compare_exchange_strong(setting, from_environment) ? from_environment
                                                                                     : setting;
}

bool can_use_scheduler() {
  if (int generation = settings.scheduler_generation.load(std::memory_order_relaxed); generation < 0) {
    // oneTBB reads the main thread's affinity once, on its first use, and keeps it for its concurrency and
    // its workers. So that use is postponed while the main thread is pinned to one CPU.
    const bool is_in_arena = tbb::this_task_arena::current_thread_index() >= 0;
    if (!is_in_arena &&
        (settings.process_cpus.get_count() == 1 || settings.process_cpus.refresh_count() == 1))
      return false;
    settings.scheduler_generation.compare_exchange_strong(generation, platform::get_fork_generation());
  }
  return settings.scheduler_generation.load(std::memory_order_relaxed) == platform::get_fork_generation();
}

}  // namespace

void set_threads(int count) {
  if (count < 0) throw Error(Error::Kind::value, "the number of threads cannot be negative");
  settings.requested_count = count == 0 ? unread_setting : count;
}

int get_threads() {
  const int setting = get_thread_setting();
  const int cpu_count = settings.process_cpus.refresh_count();
  return setting != automatic_setting ? setting : std::min(cpu_count, settings.quota_cpus.refresh_count());
}

runtime::ThreadLimit runtime::get_thread_limit() {
  const int setting = get_thread_setting();
  const int own_limit = setting != automatic_setting
                            ? setting
                            : std::min(settings.process_cpus.get_count(), settings.quota_cpus.get_count());
  if (own_limit == 1 || !can_use_scheduler()) return {};
  // An arena's size ignores the application's global limit, and so do enqueued tasks.
  const auto scheduler_limit = static_cast<int>(
      std::min<std::size_t>(tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism),
                            tbb::this_task_arena::max_concurrency()));
  return {std::min(own_limit, scheduler_limit), own_limit < scheduler_limit};
}

}  // namespace fw
