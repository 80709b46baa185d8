#include "bench/cases.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <optional>
#include <stdexcept>

#include "bench/baselines.hpp"
#include "fusewise/settings.hpp"

namespace fw::bench {
namespace {

using Engine = std::function<void(benchmark::State&, const Workload&, const Operands&)>;

/// Creates operands lazily and caches only the most recent: all of them would not fit in memory.
class CaseRegistrar {
 public:
  void register_case(const std::string& name, const Workload& workload, std::int64_t element_count,
                     const Engine& engine) const {
    const auto run = [=, cache = cache_](benchmark::State& state) {
      try {
        if (const std::pair key(workload.name, element_count); !cache->operands || cache->key != key) {
          cache->operands.emplace(workload, element_count);
          cache->key = key;
        }
        engine(state, workload, *cache->operands);
      } catch (const std::exception& error) {
        state.SkipWithError(error.what());
      }
    };
    benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
  }

 private:
  struct CachedOperands {
    std::pair<std::string, std::int64_t> key;
    std::optional<Operands> operands;
  };

  std::shared_ptr<CachedOperands> cache_ = std::make_shared<CachedOperands>();
};

template <class Call>
void time_after_warmup(benchmark::State& state, const Call& call) {
  call();
  call();  // a small first call is interpreted, and the second compiles
  for ([[maybe_unused]] const auto iteration : state) call();
}

Engine make_compiled_engine(const Options& options) {
  return [options](benchmark::State& state, const Workload& workload, const Operands& operands) {
    const Kernel kernel = compile(workload.formula, options);
    const std::vector<Argument> arguments = operands.get_arguments(kernel);
    const std::vector<View> outputs(operands.outputs.begin(), operands.outputs.end());
    time_after_warmup(state, [&] { kernel.run(arguments, outputs); });
  };
}

Engine make_single_threaded_engine(const Options& options) {
  return [options](benchmark::State& state, const Workload& workload, const Operands& operands) {
    set_threads(1);
    make_compiled_engine(options)(state, workload, operands);
    set_threads(0);
  };
}

void time_with_pass_disabled(benchmark::State& state, const Workload& workload, const Operands& operands) {
  const Kernel kernel = compile(workload.formula);
  const std::vector<View> outputs(operands.outputs.begin(), operands.outputs.end());
  for (const auto& [pass, count] : kernel.explain(operands.get_arguments(kernel), outputs).rewrites()) {
    if (pass == workload.name && count == 0)
      throw std::runtime_error("pass '" + pass + "' does not change its benchmark formula");
  }
  make_compiled_engine({.disable = {workload.name}})(state, workload, operands);
}

void time_reference(benchmark::State& state, const Workload& workload, const Operands& operands) {
  const Kernel kernel = compile(workload.formula);
  const std::vector<Argument> arguments = operands.get_arguments(kernel);
  time_after_warmup(state, [&] { benchmark::DoNotOptimize(kernel.reference(arguments)); });
}

/// Times the path from the formula's text to the first results, with empty caches.
void time_first_call(benchmark::State& state, const Workload& workload, const Operands& operands) {
  for ([[maybe_unused]] const auto iteration : state) {
    state.PauseTiming();
    release_caches();
    state.ResumeTiming();
    const Kernel kernel = compile(workload.formula);
    benchmark::DoNotOptimize(kernel.call(operands.get_arguments(kernel)));
  }
}

/// Uses the tolerances of `league/league.py`. Results that are not floats must be equal.
void require_matching_results(const Workload& workload, const Operands& operands, const Baseline& baseline,
                              bool threaded) {
  const Kernel kernel = compile(workload.formula);
  const std::vector<Array> expected = kernel.call(operands.get_arguments(kernel));
  for (const Array& output : operands.outputs)
    std::memset(output.data, 0x7f, output.size() * size_of(output.dtype));
  baseline(threaded);
  const Kernel is_close = compile("all(abs(float64(actual) - expected) <= tolerance * (1 + abs(expected)))");
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double tolerance = expected[index].dtype == DType::float32 ? 1e-4 : 1e-9;
    if (!is_close(operands.outputs[index], expected[index], tolerance).front().values<bool>()[0]) {
      throw std::runtime_error(std::format("handwritten result {} differs from fusewise's", index));
    }
  }
}

/// Returns the minimum time per call over batches of `batch_size` calls, repeated for 50 ms.
double measure_min_seconds(const Baseline& baseline, bool threaded, int batch_size) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> min_duration = std::chrono::hours(1);
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(50);
  for (int round = 0; round < 2 || Clock::now() < deadline; ++round) {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < batch_size; ++call) baseline(threaded);
    min_duration = std::min<decltype(min_duration)>(min_duration, Clock::now() - start);
  }
  return min_duration.count() / batch_size;
}

/// Times `baseline` multithreaded or single-threaded, whichever is faster.
void time_baseline(benchmark::State& state, const Baseline& baseline) {
  const int batch_size = measure_min_seconds(baseline, false, 1) < 1e-4 ? 100 : 1;
  const bool threaded =
      measure_min_seconds(baseline, true, batch_size) < measure_min_seconds(baseline, false, batch_size);
  state.SetLabel(threaded ? "threaded" : "serial");
  time_after_warmup(state, [&] { baseline(threaded); });
}

void time_handwritten(benchmark::State& state, const Workload& workload, const Operands& operands) {
  const Baseline baseline = make_handwritten_baseline(workload.name, operands);
  for (const bool threaded : {false, true}) require_matching_results(workload, operands, baseline, threaded);
  time_baseline(state, baseline);
}

void time_streaming(benchmark::State& state, const Workload& /*unused*/, const Operands& operands) {
  const Baseline cached = make_streaming_baseline(operands, false);
  const Baseline nontemporal = make_streaming_baseline(operands, true);
  time_baseline(state, measure_min_seconds(nontemporal, true, 3) < measure_min_seconds(cached, true, 3)
                           ? nontemporal
                           : cached);
}

}  // namespace

void register_workloads(const std::vector<Workload>& workloads, bool with_handwritten, bool fast_math) {
  const CaseRegistrar registrar;
  for (const Workload& workload : workloads) {
    registrar.register_case(workload.name + "/compile", workload, element_counts.front(), time_first_call);
    for (const std::int64_t element_count : element_counts) {
      const auto register_engine = [&](std::string_view name, const Engine& engine) {
        registrar.register_case(std::format("{}/{}/{}", workload.name, name, element_count), workload,
                                element_count, engine);
      };
      register_engine("fused", make_compiled_engine({.fast_math = fast_math}));
      register_engine("unfused", make_compiled_engine({.fuse = false, .fast_math = fast_math}));
      register_engine("reference", time_reference);
      if (with_handwritten) register_engine("handwritten", time_handwritten);
      if (element_count == element_counts.front()) continue;
      register_engine("one_thread", make_single_threaded_engine({.fast_math = fast_math}));
      register_engine("streaming", time_streaming);
    }
  }
}

void register_passes(const std::vector<Workload>& workloads) {
  const CaseRegistrar registrar;
  for (const Workload& workload : workloads) {
    registrar.register_case("pass/" + workload.name + "/on", workload, 0, make_compiled_engine({}));
    if (std::ranges::count(optional_passes(), workload.name) == 0) continue;
    registrar.register_case("pass/" + workload.name + "/off", workload, 0, time_with_pass_disabled);
  }
}

void register_long_formulas() {
  const CaseRegistrar registrar;
  for (const int operation_count : {200, 2'000, 20'000}) {
    // The three inputs count towards the limit on operations.
    Workload chain{std::to_string(operation_count),
                   "",
                   {{"x", "float64 n 0 1"}, {"a", "float64 n 0 1"}, {"b", "float64 n 0 1"}}};
    chain.formula = "y = x * a\n";
    for (int count = 4; count < operation_count; count += 2) chain.formula += "y = y * a + b\n";
    chain.formula += "return y";
    registrar.register_case("chain/compile/" + chain.name, chain, element_counts.front(), time_first_call);
  }
}

}  // namespace fw::bench
