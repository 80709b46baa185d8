// A call that overwrites its input either completes or leaves it unmodified, whichever allocation fails.
#include <gmock/gmock.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <latch>
#include <thread>
#include <vector>

#include "failing_allocator.hpp"
#include "fusewise/fusewise.hpp"

namespace fw {
namespace {

/// Rows of this length need more scratch memory than a thread has on its stack.
constexpr std::int64_t column_count = 8192;

struct FailureCounts {
  int rejected_count = 0;   ///< Calls that threw.
  int recovered_count = 0;  ///< Calls that completed despite a failed allocation.
};

std::vector<double> make_matrix(std::int64_t row_count) {
  std::vector<double> values(row_count * column_count);
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = static_cast<double>(index % 97) / 97;
  return values;
}

/// Runs `source`, with each result written over the input of the same index, once for each allocation that
/// the call makes. Each run is on a new thread, which has no task slots yet.
FailureCounts fail_each_allocation(std::string_view source, const Options& options, std::int64_t row_count) {
  const Kernel kernel = compile(source, options);
  const std::vector original(kernel.input_names().size(), make_matrix(row_count));
  auto matrices = original;
  std::vector<View> outputs;
  std::vector<void*> addresses;
  for (std::vector<double>& matrix : matrices) {
    outputs.emplace_back(matrix.data(), Dims{row_count, column_count});
    addresses.push_back(matrix.data());
  }
  const std::vector<Argument> arguments(outputs.begin(), outputs.end());
  const Call call = kernel.bind(arguments, outputs);
  call.run(addresses);
  const auto expected = matrices;
  EXPECT_TRUE(expected != original);

  FailureCounts counts;
  for (std::int64_t success_count = 0;; ++success_count) {
    for (std::size_t index = 0; index < matrices.size(); ++index)
      std::ranges::copy(original[index], matrices[index].begin());
    bool has_thrown = false;
    bool has_failed = false;
    std::jthread([&] {
      tbb::task_arena(4).execute([&] {
        const FailingAllocator allocator(success_count);
        try {
          call.run(addresses);
        } catch (const std::bad_alloc&) {  // the message of an `Error` cannot be allocated either
          has_thrown = true;
        }
        has_failed = FailingAllocator::has_failed();
      });
    }).join();
    EXPECT_TRUE(matrices == (has_thrown ? original : expected))
        << "after " << success_count << " allocations";
    if (!has_failed) return counts;
    ++(has_thrown ? counts.rejected_count : counts.recovered_count);
  }
}

class InPlaceCall : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    set_threads(GetParam());
    // oneTBB's workers start each other, and terminate the process if that fails. So all start here.
    std::latch all_started(4);
    tbb::task_arena(4).execute([&] {
      tbb::parallel_for(
          0, 4, [&](int /*index*/) { all_started.arrive_and_wait(); }, tbb::simple_partitioner());
    });
  }
  void TearDown() override { set_threads(0); }

 private:
  tbb::global_control parallelism_{tbb::global_control::max_allowed_parallelism, 4};
};

TEST_P(InPlaceCall, SingleStepWithHeapScratch) {
  const FailureCounts counts =
      fail_each_allocation("e = exp(x)\nreturn e / sum(e, axis=1, keepdims=True)", {}, 64);
  EXPECT_GT(counts.rejected_count, 0);
  EXPECT_EQ(counts.recovered_count > 0, GetParam() > 1);
}

TEST_P(InPlaceCall, LaterStepWithHeapScratch) {
  for (const std::int64_t row_count : {1, 64}) {
    const FailureCounts counts = fail_each_allocation(
        "def f(x, y):\n  e = exp(y)\n  return x + 1, e / sum(e, axis=1, keepdims=True)", {}, row_count);
    EXPECT_GT(counts.rejected_count, 0);
  }
}

TEST_P(InPlaceCall, LaterStepsWithTemporaries) {
  const FailureCounts counts =
      fail_each_allocation("def f(x, y):\n  return x + 1, exp(y) - sum(y, axis=0)", {.fuse = false}, 64);
  EXPECT_GT(counts.rejected_count, 0);
}

INSTANTIATE_TEST_SUITE_P(ThreadCounts, InPlaceCall, testing::Values(1, 3, 4));

}  // namespace
}  // namespace fw
