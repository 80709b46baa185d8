// Searches for the maximum error of each math function, and fails if one exceeds its bound.

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <print>
#include <stdexcept>
#include <string>

#include "fusewise/fusewise.hpp"
#include "tests/math/oracle/accuracy.hpp"
#include "tests/math/oracle/screen.hpp"

namespace fw::oracle {
namespace {

constexpr const char* usage =
    "usage: math_sweep every STRIDE [FUNCTION...]       each STRIDE-th float32, in functions of one "
    "argument\n"
    "       math_sweep between LOW HIGH [FUNCTION...]   each float32 with a magnitude in that range\n"
    "       math_sweep sample COUNT [FUNCTION...]       COUNT seeded points in each float dtype";
constexpr std::size_t block_size = 1 << 14;

template <class T>
MaxError sweep_sample(const MathFunctionSpec& spec, std::uint64_t count) {
  const Kernel kernel = compile(spec.get_formula());
  MaxError max_error;
  for (std::uint64_t offset = 0; offset < count; offset += block_size) {
    const auto points = sample_points<T>(spec, block_size, offset);
    max_error = find_max_error(spec, points, run_kernel(kernel, points), ReferenceMode::filtered, max_error);
  }
  return max_error;
}

double parse_number(const std::vector<std::string_view>& arguments, std::size_t index, double min_value) {
  const std::string_view argument = index < arguments.size() ? arguments[index] : "";
  double number = 0;
  const auto [end, error] = std::from_chars(argument.begin(), argument.end(), number);
  if (error != std::errc() || end != argument.end() || !(number >= min_value))
    throw std::invalid_argument(usage);
  return number;
}

bool run_sweep(const std::vector<std::string_view>& arguments) {
  const std::string_view mode = arguments.empty() ? "" : arguments[0];
  const auto to_float_bits = [](double magnitude) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(magnitude));
  };
  const auto parse_count = [&] {
    return static_cast<std::uint64_t>(std::min(parse_number(arguments, 1, 1), 1e12));
  };
  MagnitudeRange magnitudes;
  if (mode == "between") {
    const double low = parse_number(arguments, 1, 0);
    magnitudes = {to_float_bits(low), to_float_bits(parse_number(arguments, 2, low))};
  } else if (mode == "every") {
    magnitudes.stride = std::min<std::uint64_t>(parse_count(), MagnitudeRange::max_stride);
  } else if (mode != "sample") {
    throw std::invalid_argument(usage);
  }
  const std::uint64_t sample_count = mode == "sample" ? parse_count() : 0;

  bool all_within_bound = true;
  for (const MathFunctionSpec& spec :
       select_function_specs({arguments.begin() + (mode == "between" ? 3 : 2), arguments.end()})) {
    const auto report_error = [&](const char* dtype_name, const MaxError& max_error) {
      std::println("{:<10} {} {}", spec.name, dtype_name, max_error.to_string());
      std::fflush(stdout);
      all_within_bound = all_within_bound && max_error.ulp <= spec.max_ulp_error;
    };
    if (sample_count > 0) {
      report_error("float32", sweep_sample<float>(spec, sample_count));
      report_error("float64", sweep_sample<double>(spec, sample_count));
    } else if (spec.arity == 1) {
      const ScreenResult screen = screen_float32(spec, magnitudes);
      report_error("float32", screen.confirmed);
      if (!(screen.screened_ulp <= 2 * screen.confirmed.ulp + 1e-3))
        report_error("against float64", {.ulp = screen.screened_ulp, .x = NAN, .y = NAN, .result = NAN});
    }
  }
  return all_within_bound;
}

}  // namespace
}  // namespace fw::oracle

int main(int argc, char** argv) try {
  return fw::oracle::run_sweep({argv + 1, argv + argc}) ? 0 : 1;
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 2;
}
