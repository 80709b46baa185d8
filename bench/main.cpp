#include <benchmark/benchmark.h>

#include <algorithm>
#include <iostream>
#include <string_view>

#include "bench/cases.hpp"
#include "bench/summary.hpp"

namespace fw::bench {
namespace {

constexpr std::string_view workloads_flag = "--workloads=";
constexpr std::string_view fast_math_flag = "--fast_math";

/// Displays runs with Google Benchmark's default reporter, and records each case's minimum time.
class RecordingReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override { return display_->ReportContext(context); }
  void Finalize() override { display_->Finalize(); }

  void ReportRuns(const std::vector<Run>& runs) override {
    display_->ReportRuns(runs);
    for (const Run& run : runs) {
      failed = failed || run.error_occurred;
      if (run.error_occurred || (run.run_type == Run::RT_Aggregate && run.aggregate_name != "median"))
        continue;
      const double seconds = run.GetAdjustedRealTime() / benchmark::GetTimeUnitMultiplier(run.time_unit);
      double& min_seconds = times.try_emplace(run.run_name.function_name, seconds).first->second;
      min_seconds = std::min(min_seconds, seconds);
    }
  }

  /// Returns a stream on which text does not corrupt JSON or CSV output.
  [[nodiscard]] std::ostream& get_summary_stream() const {
    return dynamic_cast<benchmark::ConsoleReporter*>(display_) != nullptr ? std::cout : std::cerr;
  }

  Times times;
  bool failed = false;

 private:
  benchmark::BenchmarkReporter* display_ = benchmark::CreateDefaultDisplayReporter();
};

void print_help() {
  benchmark::PrintDefaultHelp();
  std::cout << "          [" << workloads_flag << "<file>], to time instead of league/workloads.toml\n"
            << "          [" << fast_math_flag << "], to compile the workloads with the option fast_math\n";
}

int run_benchmarks(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, print_help);
  char** const arguments_end = std::remove(argv + 1, argv + argc, fast_math_flag);
  const bool fast_math = arguments_end != argv + argc;
  argc = static_cast<int>(arguments_end - argv);
  const bool is_league = argc != 2 || !std::string_view(argv[1]).starts_with(workloads_flag);
  if (is_league && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const std::vector<Workload> workloads = read_workloads(
      is_league ? FUSEWISE_BENCH_DIR "/league/workloads.toml" : argv[1] + workloads_flag.size());
  register_workloads(workloads, is_league, fast_math);
  if (is_league) {
    register_passes(read_workloads(FUSEWISE_BENCH_DIR "/passes.toml"));
    register_long_formulas();
  }
  RecordingReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  reporter.get_summary_stream() << summarize(reporter.times, workloads);
  return reporter.failed ? 1 : 0;
}

}  // namespace
}  // namespace fw::bench

int main(int argc, char** argv) {
  try {
    return fw::bench::run_benchmarks(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "fusewise_bench: " << error.what() << "\n";
    return 2;
  }
}
