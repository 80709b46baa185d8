#include "bench/summary.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <functional>

#include "bench/cases.hpp"

namespace fw::bench {
namespace {

class SummaryWriter {
 public:
  SummaryWriter(const Times& times, const std::vector<Workload>& workloads)
      : times_(times), workloads_(workloads) {}

  std::string write_summary() {
    for (const auto& [engine, target] :
         {std::pair("reference", 3.0), {"unfused", 2.0}, {"handwritten", 1.3}}) {
      for (const std::int64_t element_count : element_counts) {
        write_comparison(std::format("{} / fused", engine), engine, element_count, target,
                         [](const std::string&) { return true; });
      }
    }
    const auto is_memory_bound = [&](const std::string& name) {
      return compute_arithmetic_to_memory_ratio(name) < 1;
    };
    write_comparison("streaming / fused, bound by memory", "streaming", element_counts.back(), 0.9,
                     is_memory_bound);
    write_comparison("streaming / fused, in cache", "streaming", element_counts[1], 0.9, is_memory_bound);
    for (const std::int64_t element_count : {element_counts[1], element_counts[2]}) {
      write_comparison("one thread / all, bound by arithmetic", "one_thread", element_count, 1.85,
                       [&](const std::string& name) { return compute_arithmetic_to_memory_ratio(name) > 2; });
    }
    write_compile_times();
    write_passes();
    return text_;
  }

 private:
  /// Returns NaN for a case that did not run, which propagates to every ratio that uses it.
  [[nodiscard]] double get_seconds(const std::string& name) const {
    return times_.contains(name) ? times_.at(name) : NAN;
  }
  [[nodiscard]] double get_seconds(const std::string& workload, std::string_view engine,
                                   std::int64_t element_count) const {
    return get_seconds(std::format("{}/{}/{}", workload, engine, element_count));
  }

  /// The time per element with the arrays in cache, divided by the time to stream its bytes from memory.
  [[nodiscard]] double compute_arithmetic_to_memory_ratio(const std::string& workload) const {
    return get_seconds(workload, "fused", element_counts[1]) / element_counts[1] /
           (get_seconds(workload, "streaming", element_counts[2]) / element_counts[2]);
  }

  void write_comparison(const std::string& title, std::string_view engine, std::int64_t element_count,
                        double target, const std::function<bool(const std::string&)>& is_included) {
    std::vector<std::pair<double, std::string>> ratios;
    double log_sum = 0;
    for (const Workload& workload : workloads_) {
      const double ratio = get_seconds(workload.name, engine, element_count) /
                           get_seconds(workload.name, "fused", element_count);
      if (std::isnan(ratio) || !is_included(workload.name)) continue;
      ratios.emplace_back(ratio, workload.name);
      log_sum += std::log(ratio);
    }
    if (ratios.empty()) return;
    std::ranges::sort(ratios);
    text_ += std::format("\n{}, N = {}: geometric mean {:.2f} (target {})", title, element_count,
                         std::exp(log_sum / static_cast<double>(ratios.size())), target);
    for (std::size_t index = 0; index < ratios.size(); ++index) {
      text_ += std::format("{}{:7.2f} {:<18}", index % 4 == 0 ? "\n" : "", ratios[index].first,
                           ratios[index].second);
    }
    text_ += "\n";
  }

  void write_compile_times() {
    std::vector<double> first_call_ms;
    for (const Workload& workload : workloads_) {
      if (times_.contains(workload.name + "/compile"))
        first_call_ms.push_back(1e3 * get_seconds(workload.name + "/compile"));
    }
    if (first_call_ms.empty()) return;
    std::ranges::sort(first_call_ms);
    text_ +=
        std::format("\nfirst call: median {:.1f} ms, from {:.1f} to {:.1f}\n",
                    first_call_ms[first_call_ms.size() / 2], first_call_ms.front(), first_call_ms.back());
  }

  void write_passes() {
    std::string lines;
    for (const std::string_view pass : optional_passes()) {
      const double speedup =
          get_seconds(std::format("pass/{}/off", pass)) / get_seconds(std::format("pass/{}/on", pass));
      if (!std::isnan(speedup)) lines += std::format("{:7.2f} {}\n", speedup, pass);
    }
    if (!lines.empty()) text_ += "\npass off / on\n" + lines;
    const double transpose_slowdown = get_seconds("pass/stage/on") / get_seconds("pass/nothing_to_stage/on");
    if (!std::isnan(transpose_slowdown))
      text_ += std::format("\n(a + b.T) / (a + b): {:.2f} (target at most 1.5)\n", transpose_slowdown);
  }

  const Times& times_;
  const std::vector<Workload>& workloads_;
  std::string text_;
};

}  // namespace

std::string summarize(const Times& times, const std::vector<Workload>& workloads) {
  return SummaryWriter(times, workloads).write_summary();
}

}  // namespace fw::bench
