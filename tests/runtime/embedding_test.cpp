// The guarantees for a long-running application that has its own threads and forks.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <atomic>
#include <barrier>
#include <cfenv>
#include <csignal>
#include <fstream>
#include <thread>

#include "runtime/parallel_for.hpp"
#include "tests/runtime/support.hpp"

namespace fw {
namespace {

using Caches = Settings;
using Concurrency = Settings;
using Embedding = Settings;
using Kind = Error::Kind;

/// A formula that no other test has compiled.
Kernel compile_addition(int number) { return compile("x + " + std::to_string(number) + ".25"); }

bool computes_addition(int number, std::size_t count = 100) {
  const std::vector<double> x(count, 1);
  return compile_addition(number)(x).front().values<double>().back() == number + 1.25;
}

int count_mappings(std::string_view permissions) {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) count += line.contains(permissions) ? 1 : 0;
  return count;
}

TEST_F(Caches, CodeIsSharedByContentAndSize) {
  const std::vector<double> data(4000);
  const auto call = [&](std::string_view source, std::int64_t rows, std::int64_t columns) {
    compile(source)(View(data.data(), {rows, columns}), 2.5);
  };
  call("u[1:] * s - u[:-1, ::-1]", 20, 70);
  const std::int64_t before = statistics().compilations;
  call("v[1:] * t - v[:-1, ::-1]", 31, 100);
  EXPECT_EQ(statistics().compilations, before);
}

TEST_F(Caches, AMeanOfANewLengthCompilesNothing) {
  const Kernel kernel = compile("return mean(x), std(x)");
  const std::vector<float> data = make_sequence<float>(101);
  kernel(std::span(data).first(30));
  const std::int64_t before = statistics().compilations;
  EXPECT_EQ(kernel(data).front().values<float>()[0], 50);
  EXPECT_EQ(statistics().compilations, before);
}

TEST_F(Caches, OnePlanServesEveryLengthOfAnElementwiseFormula) {
  const Kernel kernel = compile("2 * a + 3 * b");
  const std::vector<double> data = make_sequence<double>(300);
  kernel(data, data);
  const Statistics before = statistics();
  for (std::size_t count = 1; count <= data.size(); ++count) {
    const Array result = kernel(std::span(data).first(count), std::span(data).first(count)).front();
    ASSERT_EQ(result.values<double>().back(), 5 * data[count - 1]);
  }
  EXPECT_EQ(statistics().plans, before.plans);
  EXPECT_EQ(statistics().compilations, before.compilations);
}

TEST_F(Caches, StayWithinTheirBoundsAndFreeTheCode) {
  release_caches();
  set_cache_limits({.plans = 4, .kernels = 3});
  const int before = count_mappings(" r-xp ");
  for (int number = 100; number < 140; ++number) ASSERT_TRUE(computes_addition(number));
  EXPECT_EQ(statistics().plans, 4);
  EXPECT_EQ(statistics().kernels, 3);
  EXPECT_GT(count_mappings(" r-xp "), before);
  EXPECT_LE(count_mappings(" r-xp "), before + 7);
  EXPECT_EQ(count_mappings(" rwx"), 0);
  release_caches();
  EXPECT_EQ(count_mappings(" r-xp "), before);
  set_cache_limits({.plans = 0, .kernels = 0, .pool_bytes = 0});
  EXPECT_TRUE(computes_addition(100));
}

TEST_F(Caches, ThePoolReusesMemoryUpToItsBound) {
  release_caches();
  set_cache_limits({.pool_bytes = 20 << 20});
  const void* first = Array(DType::uint8, {8 << 20}).data;
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first) % (2 << 20), 0);
  EXPECT_EQ(Array(DType::uint8, {(8 << 20) - 100}).data, first);
  {
    const std::vector<Array> three{
        {DType::uint8, {8 << 20}}, {DType::uint8, {8 << 20}}, {DType::uint8, {8 << 20}}};
  }
  EXPECT_EQ(statistics().pool_bytes, 16 << 20);
  release_caches();
  EXPECT_EQ(statistics().pool_bytes, 0);
}

// Not in the quick set: it takes minutes.
TEST(Large, DISABLED_MemoryIsFlatOverManyFormulas) {
  const auto read_resident_megabytes = [] {
    std::ifstream pages("/proc/self/statm");
    double size = 0;
    pages >> size >> size;
    return size * 4096 / 1e6;
  };
  double baseline_megabytes = 0;
  for (int number = 1; number <= 50'000; ++number) {
    ASSERT_TRUE(computes_addition(number));
    if (number == 3000) baseline_megabytes = read_resident_megabytes();
  }
  std::printf("resident: %.1f MB after 3,000 formulas, %.1f MB after 50,000\n", baseline_megabytes,
              read_resident_megabytes());
  EXPECT_LT(read_resident_megabytes(), baseline_megabytes * 1.05);
}

template <class Action>
void run_on_threads(int count, Action action) {
  std::barrier start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      action(thread);
    });
  }
}

TEST_F(Concurrency, RacingFirstCallsCompileOnce) {
  const std::int64_t before = statistics().compilations;
  run_on_threads(8, [](int /*thread*/) { EXPECT_TRUE(computes_addition(200)); });
  EXPECT_EQ(statistics().compilations, before + 1);
}

TEST_F(Concurrency, CallsSurviveEvictionAndRelease) {
  set_cache_limits({.plans = 2, .kernels = 2, .pool_bytes = 1 << 20});
  const Kernel shared = compile("x - mean(x)");
  run_on_threads(6, [&](int thread) {
    for (int iteration = 0; iteration < 12; ++iteration) {
      const std::vector<double> x(20'000 + iteration, thread);
      EXPECT_EQ(shared(x).front().values<double>().back(), 0);
      EXPECT_TRUE(computes_addition(300 + (thread + iteration) % 5, 30'000));
      if (thread == 0) release_caches();
    }
  });
}

TEST_F(Concurrency, ASlowCompileBlocksNoOtherCall) {
  std::string slow = "y = x\nfor i in range(20):\n";
  for (int line = 0; line < 100; ++line) slow += "  y = exp(-y) + " + std::to_string(line) + "\n";
  const Kernel kernel = compile(slow + "return y");
  const std::vector<double> x(100);
  const std::vector<Argument> arguments{x};
  ASSERT_EQ(kernel.explain(arguments).kernels(), 1);
  const Call call = kernel.bind(arguments);
  const std::int64_t before = statistics().compilations;
  std::atomic<bool> has_started{false};
  const std::jthread compiling([&] {
    Array result(DType::float64, {100});
    has_started = true;
    call.run({&result.data, 1});
  });
  while (!has_started) std::this_thread::yield();
  EXPECT_TRUE(computes_addition(400));
  EXPECT_EQ(statistics().compilations, before + 1);  // the other compilation is unfinished
}

TEST_F(Embedding, RunsInsideTheCallersArenaAndLoops) {
  tbb::task_arena(1).execute([] { EXPECT_EQ(runtime::get_available_threads(), 1); });
  tbb::parallel_for(0, 16,
                    [](int iteration) { EXPECT_TRUE(computes_addition(500 + iteration % 2, 200'000)); });
}

TEST_F(Embedding, UsesNoWorkerWhereTheApplicationAllowsNone) {
  const std::thread::id caller = std::this_thread::get_id();
  const auto count_worker_tasks = [&] {
    std::atomic<int> count{0};
    runtime::parallel_for(2, [&](std::int64_t /*iteration*/) {
      count += std::this_thread::get_id() != caller ? 1 : 0;
      for (const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(20);
           std::chrono::steady_clock::now() < end;) {
      }
    });
    return count.load();
  };
  for (int round = 0; round < 100; ++round) {
    // Nor a worker that is still spinning after its last task.
    for (int attempt = 0; attempt < 50; ++attempt) {
      if (count_worker_tasks() > 0) break;
    }
    const tbb::global_control allowed(tbb::global_control::max_allowed_parallelism, 1);
    ASSERT_EQ(count_worker_tasks(), 0);
  }
}

TEST_F(Concurrency, NestedLoopsRunEveryTaskOnceOrRethrow) {
  run_on_threads(3, [](int /*thread*/) {
    for (int round = 0; round < 2000; ++round) {
      std::array<std::array<int, 3>, 5> runs{};
      const auto loop = [&] {
        runtime::parallel_for(5, [&](std::int64_t outer) {
          runtime::parallel_for(3, [&](std::int64_t inner) { ++runs[outer][inner]; });
          if (outer == round % 10) throw Error(Kind::value, "task failure");
        });
      };
      if (round % 10 < 5) {
        ASSERT_THAT(loop, throws_error(Kind::value, "task failure"));
      } else {
        loop();
        ASSERT_THAT(runs, testing::Each(testing::Each(1)));
      }
    }
  });
}

TEST_F(Embedding, SupportsCallsFromExitHandlers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto call_at_exit = [] {
    computes_addition(800, 200'000);
    std::atexit([] { _exit(computes_addition(800, 200'000) ? 0 : 1); });
    std::exit(2);
  };
  EXPECT_EXIT(call_at_exit(), testing::ExitedWithCode(0), testing::IsEmpty());
}

TEST_F(Embedding, SumsHaveTheSameBitsOnAnyNumberOfThreads) {
  std::vector<float> data(700'001);
  for (std::size_t k = 0; k < data.size(); ++k) data[k] = 1.0F / static_cast<float>(k % 977 + 1);
  const Kernel kernel = compile("return sum(x), sum(m, axis=0)[3], sum(m, axis=1)[3]");
  const auto compute_sums = [&](int threads) {
    set_threads(threads);
    const tbb::global_control allowed(tbb::global_control::max_allowed_parallelism, threads);
    std::vector<float> values;
    tbb::task_arena(threads).execute([&] {
      for (const Array& result : kernel(data, View(data.data(), {7000, 100})))
        values.push_back(result.values<float>()[0]);
    });
    return values;
  };
  EXPECT_EQ(compute_sums(2), compute_sums(1));
  EXPECT_EQ(compute_sums(7), compute_sums(1));
}

TEST_F(Embedding, IgnoresAndKeepsTheCallersFloatingPointMode) {
  const std::vector<float> tiny(200'000, 0x1p-140F);
  const std::vector<float> ones(200'000, 1);
  const unsigned original_mode = _mm_getcsr();
  std::fesetround(FE_UPWARD);
  _mm_setcsr(_mm_getcsr() | 0x8040);  // flush to zero, and read subnormals as zero
  const unsigned custom_mode = _mm_getcsr();
  const std::vector<Array> results = compile("return tiny * 0.5, ones + 1e-10, ones * 0.7")(tiny, ones);
  const unsigned after = _mm_getcsr();
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);
  _mm_setcsr(original_mode);
  EXPECT_EQ(after, custom_mode);
  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(std::ranges::count(results[0].values<float>(), 0x1p-141F), 200'000);
  EXPECT_EQ(std::ranges::count(results[1].values<float>(), 1.0F), 200'000);
  EXPECT_EQ(std::ranges::count(results[2].values<float>(), 0.7F), 200'000);
}

TEST_F(Embedding, PrintsNothingAndInstallsNoSignalHandler) {
  const auto list_handlers = [] {
    std::vector<void (*)(int)> all;
    for (int signal = 1; signal < SIGRTMIN - 2; ++signal) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a fresh process, in which LLVM has not yet run
  const auto first_use = [&] {
    const auto before = list_handlers();
    std::exit(computes_addition(600, 200'000) && list_handlers() == before ? 0 : 1);
  };
  EXPECT_EXIT(first_use(), testing::ExitedWithCode(0), testing::IsEmpty());
}

TEST_F(Embedding, ExitsCleanlyWhileOtherThreadsCompileAndCall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_while_busy = [] {
    static std::atomic<int> calls{0};
    std::thread([] {
      try {
        for (int number = 700;; ++number) calls += computes_addition(number, 200'000) ? 1 : 0;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the process is exiting
      }
    }).detach();
    while (calls < 3) std::this_thread::yield();
    std::exit(0);
  };
  EXPECT_EXIT(exit_while_busy(), testing::ExitedWithCode(0), testing::IsEmpty());
}

TEST_F(Embedding, ForkedChildCompilesAndRunsWhileParentThreadsAreBusy) {
  if (std::getenv("ASAN_OPTIONS") != nullptr)
    GTEST_SKIP() << "AddressSanitizer's own allocator may be locked at a fork";

  std::atomic<int> latest{1000};
  const std::jthread busy_thread([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) computes_addition(++latest, 300'000);
  });
  std::jthread([&] {
    for (int iteration = 0; iteration < 12; ++iteration) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(60);
        _exit(computes_addition(latest, 300'000) && computes_addition(900, 300'000) ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    }
  }).join();
}

Cancel cancel_on_second_poll(int& poll_count) {
  return {[](void* count) { return ++*static_cast<int*>(count) > 1; }, &poll_count};
}

TEST_F(Embedding, ALongCallCanBeCancelled) {
  const float one = 1;
  int poll_count = 0;
  const View huge_view(&one, DType::float32, {1 << 18, 1 << 18}, {0, 0});
  EXPECT_THAT(
      [&] {
        (void)compile("sum(x + arange(262144)[:, None] * arange(262144))")
            .call({huge_view}, cancel_on_second_poll(poll_count));
      },
      throws_error(Kind::cancelled, "cancelled"));

  // One element, and loops that are each short.
  poll_count = 0;
  const Kernel nested = compile(
      "y = x\nfor i in range(1000):\n for j in range(1000):\n  for k in range(1000):\n   for m in "
      "range(1000):\n    y = y * x + 1\nreturn y");
  EXPECT_THAT([&] { (void)nested.call({0.5}, cancel_on_second_poll(poll_count)); },
              throws_error(Kind::cancelled, "cancelled"));
}

TEST_F(Embedding, ACallCanBeCancelledWhileOnlyAnotherThreadWorks) {
  // The first half takes long enough for a worker to arrive, and the second does not terminate.
  std::vector<double> trip_counts(1 << 15, 0);
  std::fill_n(trip_counts.begin(), 64, 3e6);
  trip_counts.back() = 1e15;
  const Kernel kernel =
      compile("y = 0.0\nwhile y < trip_counts:\n  y = y + 1\nreturn y", {.max_turns = 1LL << 60});
  auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  const auto has_expired = [](void* time) {
    return std::chrono::steady_clock::now() > *static_cast<decltype(deadline)*>(time);
  };
  EXPECT_THAT([&] { (void)kernel.call({trip_counts}, {has_expired, &deadline}); },
              throws_error(Kind::cancelled, "cancelled"));
}

TEST_F(Embedding, LongLoopsInPlaceCanBeCancelled) {
  for (const char* source :
       {"for i in range(10**6):\n for j in range(10**6):\n  x = sin(x)\nreturn x",
        "y = 1.0\nfor i in range(k):\n for j in range(k):\n  y = sin(y)\nreturn x + y"}) {
    const Kernel kernel = compile(source);
    std::vector<double> x(4, 1);
    int poll_count = 0;
    std::vector<Argument> arguments{x};
    if (kernel.input_names().size() == 2) arguments.insert(arguments.begin(), 999'999);
    const std::array outputs{View(x)};
    EXPECT_THAT([&] { kernel.run(arguments, outputs, cancel_on_second_poll(poll_count)); },
                throws_error(Kind::cancelled, "cancelled"));
    poll_count = 0;
    arguments.back() = Argument::donate(x);
    EXPECT_THAT([&] { (void)kernel.call(arguments, cancel_on_second_poll(poll_count)); },
                throws_error(Kind::cancelled, "cancelled"));
    EXPECT_THAT(x, testing::Each(1));
  }
}

TEST_F(Embedding, InPlaceCallIgnoresCancellation) {
  std::vector<double> x(2'000'000, 0);
  int poll_count = 0;
  compile("cos(x)").run({x}, {x}, cancel_on_second_poll(poll_count));
  EXPECT_EQ(std::ranges::count(x, 1.0), 2'000'000);
}

}  // namespace
}  // namespace fw
