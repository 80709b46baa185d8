#include "cli/check.hpp"

#include <algorithm>
#include <chrono>
#include <format>
#include <limits>

namespace fw::cli {
namespace {

/// Returns the minimum time of up to 5 runs. No run starts after a total of one second.
template <class Run>
double measure_milliseconds(Run run) {
  double min_time = std::numeric_limits<double>::infinity();
  double total_time = 0;
  for (int run_count = 0; run_count < 5 && total_time < 1000; ++run_count) {
    const auto start = std::chrono::steady_clock::now();
    static_cast<void>(run());
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    min_time = std::min(min_time, elapsed.count());
    total_time += elapsed.count();
  }
  return min_time;
}

/// Uses the reference interpreter, so that the comparison does not depend on generated code.
template <class T>
T evaluate_metric(std::string_view body, const Array& a, const Array& b) {
  const Kernel kernel = compile(std::format("def measure(a, b):\n    return {}", body));
  return kernel.reference({a, b}).front().values<T>().front();
}

/// Two NaNs count as equal. The difference between a NaN and a number is NaN.
std::string describe_difference(const Array& a, const Array& b) {
  const auto count = evaluate_metric<std::int64_t>("count_nonzero((a != b) & ((a == a) | (b == b)))", a, b);
  if (count == 0) return std::format("largest difference 0, all {} elements agree", a.size());
  const char* max_difference_formula =
      is_float(a.dtype) || is_complex(a.dtype)
          ? "max(where((a == b) | ((a != a) & (b != b)), 0.0, abs(a * float64(1) - b)))"
          : "float64(max(maximum(a, b).astype(uint64) - minimum(a, b).astype(uint64)))";
  return std::format("largest difference {:.3g}, {} of {} elements differ",
                     evaluate_metric<double>(max_difference_formula, a, b), count, a.size());
}

}  // namespace

std::string check_results(const Kernel& kernel, std::span<const Argument> arguments,
                          std::span<const Array> results) {
  std::vector<Array> expected;
  const double fused = measure_milliseconds([&] { return kernel.call(arguments); });
  const double unfused = measure_milliseconds([&] {
    expected.clear();
    expected = kernel.reference(arguments);
  });
  std::string report;
  for (std::size_t index = 0; index < results.size(); ++index) {
    report += std::format("result {}: {}\n", index, describe_difference(results[index], expected[index]));
  }
  return report + std::format("fused:     {:.3f} ms\nreference: {:.3f} ms, unfused, {:.1f} times as long\n",
                              fused, unfused, unfused / fused);
}

}  // namespace fw::cli
