// Partitions, dispatch and results at 64 threads, which oversubscribe a small machine.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <format>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "driver/plan.hpp"
#include "platform/topology.hpp"
#include "runtime/parallel_for.hpp"
#include "runtime/pool.hpp"
#include "runtime/task_partition.hpp"
#include "tests/runtime/support.hpp"

namespace fw {
namespace {

constexpr int server_thread_count = 64;

class ManyThreads : public Settings {
 protected:
  static void run_on_all_threads(const std::function<void()>& body) {
    const tbb::global_control control(tbb::global_control::max_allowed_parallelism, server_thread_count);
    set_threads(server_thread_count);
    tbb::task_arena(server_thread_count).execute([&] {
      ASSERT_EQ(runtime::get_available_threads(), server_thread_count);
      body();
    });
  }
};

/// The elements of each task.
std::vector<std::int64_t> count_task_elements(const abi::Nest& nest,
                                              const runtime::TaskPartition& partition) {
  std::vector<std::int64_t> counts(partition.task_count);
  for (std::int64_t task = 0; task < partition.task_count; ++task) {
    for (std::int64_t block = partition.get_first_block(task); block < partition.get_first_block(task + 1);
         ++block) {
      std::int64_t element_count = 1;
      std::int64_t index = block;
      for (std::size_t axis = nest.rank(); axis-- > 0; index /= partition.block_counts[axis]) {
        const std::int64_t origin = index % partition.block_counts[axis] * partition.block_shape[axis];
        element_count *= std::min(partition.block_shape[axis], nest.extents[axis] - origin);
      }
      counts[task] += element_count;
    }
  }
  return counts;
}

/// The share of `thread_count` threads' time that is used if the least loaded takes each next task.
double simulate_efficiency(const abi::Plan& plan, int thread_count) {
  double total_cycles = 0;
  double elapsed_cycles = 0;
  for (const abi::Step& step : plan.steps) {
    const runtime::TaskPartition partition(step.nest, step.cycles, step.has_data_dependent_cost,
                                           thread_count);
    std::vector<std::int64_t> loads(thread_count);
    for (const std::int64_t count : count_task_elements(step.nest, partition))
      *std::ranges::min_element(loads) += count;
    EXPECT_EQ(std::reduce(loads.begin(), loads.end()), step.nest.extents.product());
    total_cycles += step.cycles;
    elapsed_cycles += step.cycles * static_cast<double>(std::ranges::max(loads)) /
                      static_cast<double>(step.nest.extents.product());
  }
  return total_cycles / thread_count / elapsed_cycles;
}

TEST_F(ManyThreads, PartitionsAreBalanced) {
  const std::vector<Dims> shapes{{1, 30'000'001}, {3, 10'000'001}, {33, 1'000'003},
                                 {65, 500'001},   {130, 250'001},  {1001, 30'001},
                                 {5479, 5479},    {250'001, 130},  {10'000'001, 3}};
  const double element = 0;
  for (const char* source :
       {"2 * x + 1", "x[:, 1:] - x[:, :-1]", "x[1:] - x[:-1]", "x.sum()", "x.sum(axis=0)", "x.sum(axis=1)",
        "x.max(axis=1)", "x - x.mean(axis=1, keepdims=True)"}) {
    const auto formula =
        std::make_shared<driver::Formula>(frontend::parse(source), Options{}, std::vector<std::size_t>{});
    for (const Dims& shape : shapes) {
      const std::vector<Argument> arguments{View(&element, shape)};  // planning reads no element
      const auto plan = driver::make_plan(formula, arguments, {});
      if (plan->steps.empty()) continue;
      for (const int thread_count : {16, server_thread_count, 128}) {
        // The step that combines the partial results of a few columns uses only a few threads.
        EXPECT_GE(simulate_efficiency(*plan, thread_count), thread_count > server_thread_count ? 0.75 : 0.8)
            << std::format("{} on ({}, {}) with {} threads", source, shape[0], shape[1], thread_count);
      }
    }
  }
}

TEST_F(ManyThreads, ResultsHaveTheBitsOfOneThread) {
  std::vector<float> elements(40 * 100'003);
  for (std::size_t index = 0; index < elements.size(); ++index)
    elements[index] = static_cast<float>(index * 7919 % 10'007) / 1013 - 4;
  const View x(elements.data(), {40, 100'003});
  for (const char* source :
       {"x.sum()", "sin(x).sum(axis=1)", "x.sum(axis=0)", "x.argmax(axis=1)", "x[1:] - x[:-1]"}) {
    const Kernel kernel = compile(source);
    set_threads(1);
    const Array expected = kernel.call({x}).front();
    run_on_all_threads([&] {
      const Array actual = kernel.call({x}).front();
      EXPECT_EQ(std::memcmp(actual.data, expected.data, expected.size() * size_of(expected.dtype)), 0)
          << source;
    });
  }
}

TEST_F(ManyThreads, EachTaskRunsOnceAndAnExceptionReachesTheCaller) {
  run_on_all_threads([] {
    for (const std::int64_t task_count : {5, 6, 21, 22, 64, 1000}) {
      std::vector<std::atomic<int>> run_counts(task_count);
      runtime::parallel_for(task_count, [&](std::int64_t index) { ++run_counts[index]; });
      EXPECT_EQ(std::ranges::count(run_counts, 1, [](const auto& count) { return count.load(); }),
                task_count);
      const auto fail_last = [&](std::int64_t index) {
        if (index + 1 == task_count) throw std::range_error("the last task");
      };
      EXPECT_THROW(runtime::parallel_for(task_count, fail_last), std::range_error);
    }
  });
}

TEST_F(ManyThreads, OnlyTheCallerPollsWhileADistantTaskRuns) {
  run_on_all_threads([] {
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<bool> has_started{false};
    std::atomic<bool> was_polled{false};
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    const auto wait_for_flag = [&](const std::atomic<bool>& flag) {
      while (!flag && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
    const auto run_task = [&](std::int64_t index, std::int64_t /*thread_index*/) {
      if (index == 0) wait_for_flag(has_started);
      if (index + 1 != server_thread_count) return;
      has_started = true;
      wait_for_flag(was_polled);
    };
    runtime::parallel_for(server_thread_count, runtime::get_thread_limit(), run_task, [&] {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      was_polled = true;
    });
    EXPECT_TRUE(was_polled);
  });
}

TEST_F(ManyThreads, ThePoolHasOneLimitAndServesOtherThreads) {
  constexpr std::int64_t block_bytes = runtime::huge_page_bytes;
  runtime::release_pool();
  runtime::set_pool_limit(5 * block_bytes);
  std::vector<std::shared_ptr<void>> blocks(24);
  for (std::shared_ptr<void>& block : blocks) block = runtime::allocate(block_bytes);
  std::vector<void*> released;
  for (std::shared_ptr<void>& block : blocks) {
    released.push_back(block.get());
    std::thread([&] { block.reset(); }).join();
  }
  EXPECT_EQ(runtime::get_pooled_bytes(), 5 * block_bytes);
  blocks.resize(5);
  for (std::shared_ptr<void>& block : blocks) {
    block = runtime::allocate(block_bytes);
    EXPECT_THAT(std::span(released).last(5), testing::Contains(block.get()));
  }
  EXPECT_EQ(runtime::get_pooled_bytes(), 0);
}

TEST(Topology, AddsEachL3CacheOnce) {
  std::string root_directory = testing::TempDir() + "topology_XXXXXX";
  ASSERT_NE(mkdtemp(root_directory.data()), nullptr);
  EXPECT_EQ(platform::read_l3_bytes({0, 1}, root_directory), 0);
  for (int cpu = 0; cpu < 8; ++cpu) {
    const std::string directory =
        std::format("{}/sys/devices/system/cpu/cpu{}/cache/index3", root_directory, cpu);
    std::filesystem::create_directories(directory);
    std::ofstream(directory + "/level") << "3\n";
    std::ofstream(directory + "/size") << (cpu % 4 < 2 ? "98304K\n" : "32768K\n");
    std::ofstream(directory + "/shared_cpu_list") << (cpu % 4 < 2 ? "0-1,4-5\n" : "2,3,6-7\n");
  }
  EXPECT_EQ(platform::read_l3_bytes({0, 1, 2, 3, 4, 5, 6, 7}, root_directory), 128 << 20);
  EXPECT_EQ(platform::read_l3_bytes({0, 5}, root_directory), 96 << 20);
  EXPECT_EQ(platform::read_l3_bytes({2, 3}, root_directory), 32 << 20);
  std::filesystem::remove_all(root_directory);
}

}  // namespace
}  // namespace fw
