// The default thread count, and the workers that oneTBB creates. Both are process-wide state, so each test
// runs in a new process.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "platform/cpu_quota.hpp"
#include "runtime/parallel_for.hpp"
#include "tests/runtime/support.hpp"

namespace fw {
namespace {

using namespace std::chrono_literals;

/// A failed expectation in `body` fails the calling test.
void run_in_new_process(const std::function<void()>& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run_body = [&] {
    unsetenv("FUSEWISE_THREADS");
    body();
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int index = 0; index < result.total_part_count(); ++index)
      std::cerr << result.GetTestPartResult(index) << '\n';
    _exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run_body(), testing::ExitedWithCode(0), "");
}

cpu_set_t get_affinity(pid_t thread_id = 0) {
  cpu_set_t mask{};
  EXPECT_EQ(sched_getaffinity(thread_id, sizeof mask, &mask), 0);
  return mask;
}

void set_affinity(const cpu_set_t& mask) { ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0); }

void pin_to_current_cpu() {
  cpu_set_t mask{};
  CPU_SET(sched_getcpu(), &mask);
  set_affinity(mask);
}

std::vector<pid_t> list_threads() {
  std::vector<pid_t> thread_ids;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task"))
    thread_ids.push_back(std::stoi(entry.path().filename()));
  return thread_ids;
}

bool wait_until(const std::function<bool()>& condition) {
  for (const auto deadline = std::chrono::steady_clock::now() + 60s; !condition();) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

/// Runs a parallel loop, and returns whether a worker ran one of its tasks.
bool uses_worker() {
  std::atomic<bool> has_used_worker{false};
  runtime::parallel_for(16, [&, caller_id = gettid()](std::int64_t /*task_index*/) {
    if (gettid() != caller_id) has_used_worker = true;
    std::this_thread::sleep_for(200us);
  });
  return has_used_worker;
}

class DefaultThreadCount : public testing::Test {
 protected:
  void SetUp() override {
    if (expected_count_ < 2) GTEST_SKIP() << "needs two CPUs";
  }

  const cpu_set_t process_mask_ = get_affinity();
  const int expected_count_ =
      std::min(CPU_COUNT(&process_mask_), platform::read_cpu_quota().value_or(INT32_MAX));
};

TEST_F(DefaultThreadCount, IgnoresTheAffinityOfTheFirstCaller) {
  run_in_new_process([&] {
    std::jthread([&] {
      pin_to_current_cpu();
      EXPECT_EQ(runtime::get_available_threads(), expected_count_);
      EXPECT_EQ(get_threads(), expected_count_);
      EXPECT_TRUE(wait_until(uses_worker));
    }).join();
    EXPECT_EQ(runtime::get_available_threads(), expected_count_);
  });
}

TEST_F(DefaultThreadCount, FollowsTheAffinityOfTheMainThread) {
  run_in_new_process([&] {
    pin_to_current_cpu();
    EXPECT_FALSE(uses_worker());
    EXPECT_EQ(get_threads(), 1);
    set_affinity(process_mask_);
    EXPECT_EQ(get_threads(), expected_count_);
    EXPECT_EQ(runtime::get_available_threads(), expected_count_);
    // Without a call of `get_threads`, the cached count expires.
    pin_to_current_cpu();
    EXPECT_TRUE(wait_until([] { return runtime::get_available_threads() == 1; }));
    set_affinity(process_mask_);
    EXPECT_TRUE(wait_until(uses_worker));
  });
}

TEST_F(DefaultThreadCount, TemporaryPinningDoesNotLimitAnExplicitCount) {
  run_in_new_process([&] {
    set_threads(2);
    pin_to_current_cpu();
    EXPECT_FALSE(uses_worker());
    set_affinity(process_mask_);
    EXPECT_TRUE(wait_until(uses_worker));
    EXPECT_EQ(runtime::get_available_threads(), 2);
    for (const pid_t thread_id : list_threads()) {
      const cpu_set_t mask = get_affinity(thread_id);
      EXPECT_TRUE(CPU_EQUAL(&mask, &process_mask_));
    }
  });
}

/// Runs parallel loops from an arena of 8 slots, and returns the number of threads that this has created.
std::int64_t count_created_workers() {
  const std::int64_t initial_count = std::ssize(list_threads());
  const tbb::global_control parallelism(tbb::global_control::max_allowed_parallelism, 8);
  tbb::task_arena(8).execute([] {
    for (int iteration = 0; iteration < 20; ++iteration) EXPECT_TRUE(wait_until(uses_worker));
  });
  return std::ssize(list_threads()) - initial_count;
}

TEST(Workers, AreBoundedBySetThreads) {
  for (const int thread_count : {2, 4}) {
    run_in_new_process([&] {
      set_threads(thread_count);
      EXPECT_THAT(count_created_workers(), testing::AllOf(testing::Ge(1), testing::Lt(thread_count)));
    });
  }
}

TEST(Workers, AreBoundedByTheEnvironmentVariable) {
  run_in_new_process([] {
    setenv("FUSEWISE_THREADS", "3", 1);
    EXPECT_THAT(count_created_workers(), testing::AnyOf(1, 2));
  });
}

TEST(Workers, CallerRunsEveryTaskIfNoThreadCanBeCreated) {
  if (std::getenv("ASAN_OPTIONS") != nullptr) GTEST_SKIP() << "AddressSanitizer aborts under RLIMIT_AS";
  run_in_new_process([] {
    set_threads(2);
    const tbb::global_control parallelism(tbb::global_control::max_allowed_parallelism, 2);
    const tbb::global_control stack_size(tbb::global_control::thread_stack_size, 1 << 30);
    rlim_t page_count = 0;
    std::ifstream("/proc/self/statm") >> page_count;
    const rlim_t max_bytes = page_count * sysconf(_SC_PAGESIZE) + (256 << 20);
    const rlimit limit{max_bytes, max_bytes};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    tbb::task_arena arena(2);
    arena.execute([] {
      ASSERT_EQ(runtime::get_available_threads(), 2);
      std::array<int, 9> run_counts{};
      for (int iteration = 0; iteration < 10; ++iteration)
        runtime::parallel_for(std::ssize(run_counts), [&](std::int64_t index) { ++run_counts[index]; });
      EXPECT_THAT(run_counts, testing::Each(10));
      EXPECT_EQ(list_threads().size(), 1);
    });
  });
}

}  // namespace
}  // namespace fw
