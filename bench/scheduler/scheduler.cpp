// Times `runtime::parallel_for` beside oneTBB's partitioners, on a loop of the size for which threads begin
// to pay.
#include <benchmark/benchmark.h>
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>

#include <vector>

#include "runtime/parallel_for.hpp"

namespace {

/// Computes `z = 2 * x + y` with one task per thread, which `run_tasks(task_count, run_task)` schedules.
template <class RunTasks>
void time_loop(benchmark::State& state, RunTasks run_tasks) {
  const std::int64_t element_count = state.range(0);
  const std::int64_t task_count = fw::runtime::get_available_threads();
  const std::vector<float> x(element_count, 1);
  const std::vector<float> y(element_count, 2);
  std::vector<float> z(element_count);
  const auto run_task = [&](std::int64_t task_index) {
    const std::int64_t end = element_count * (task_index + 1) / task_count;
    for (std::int64_t index = element_count * task_index / task_count; index < end; ++index)
      z[index] = 2 * x[index] + y[index];
  };
  while (state.KeepRunning()) {
    run_tasks(task_count, run_task);
    benchmark::ClobberMemory();
  }
}

void time_fusewise(benchmark::State& state) {
  time_loop(state,
            [](std::int64_t count, const auto& task) { fw::runtime::parallel_for(count, std::ref(task)); });
}

template <class Partitioner>
void time_onetbb(benchmark::State& state) {
  Partitioner partitioner;
  time_loop(state, [&](std::int64_t count, const auto& task) {
    tbb::parallel_for(std::int64_t{0}, count, task, partitioner);
  });
}

void set_sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(30'000)->Arg(100'000)->Arg(1'000'000)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK(time_fusewise)->Apply(set_sizes);
BENCHMARK(time_onetbb<tbb::static_partitioner>)->Apply(set_sizes);
BENCHMARK(time_onetbb<tbb::affinity_partitioner>)->Apply(set_sizes);
BENCHMARK(time_onetbb<tbb::auto_partitioner>)->Apply(set_sizes);

}  // namespace
