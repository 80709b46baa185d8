// Prints the table of docs/math.md: math_table [FUNCTION...]

#include <dlfcn.h>
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <print>
#include <random>
#include <string>

#include "fusewise/fusewise.hpp"
#include "tests/math/oracle/accuracy.hpp"

namespace fw::oracle {
namespace {

constexpr std::int64_t element_count = 8192;
constexpr int repeat_count = 400;
constexpr std::size_t sample_count = 200'000;

bool has_avx512() { return __builtin_cpu_supports("avx512dq"); }

// Vectors of either float type are passed in the same registers, and a unary function ignores the second
// argument.
#define VECTOR_LOOP(name, features, Vector)                                                      \
  [[gnu::target(features)]] void name(void* function, const void* x, const void* y, void* out,   \
                                      std::size_t bytes) {                                       \
    for (std::size_t index = 0; index < bytes / sizeof(Vector); ++index) {                       \
      static_cast<Vector*>(out)[index] = reinterpret_cast<Vector (*)(Vector, Vector)>(function)( \
          static_cast<const Vector*>(x)[index], static_cast<const Vector*>(y)[index]);           \
    }                                                                                            \
  }
VECTOR_LOOP(loop_avx2, "avx2", __m256)
VECTOR_LOOP(loop_avx512, "avx512f", __m512)
#undef VECTOR_LOOP

/// Returns SLEEF's and libmvec's widest vector variants of the function, each null if there is none.
template <class T>
std::array<void*, 2> find_library_functions(const MathFunctionSpec& spec) {
  std::string name(spec.name == "gammaln" ? "lgamma" : spec.name);
  if (name.starts_with("arc")) name.erase(1, 2);
  const std::string lane_count = std::to_string((has_avx512() ? 64 : 32) / sizeof(T));
  const std::string accuracy_suffix = name == "erfc" ? "_u15" : (name == "hypot" ? "_u05" : "_u10");
  const std::string sleef = "Sleef_finz_" + name + (sizeof(T) == 4 ? "f" : "d") + lane_count +
                            accuracy_suffix + (has_avx512() ? "avx512f" : "avx2");
  const std::string libmvec = (has_avx512() ? "_ZGVeN" : "_ZGVdN") + lane_count +
                              std::string(spec.arity, 'v') + "_" + name + (sizeof(T) == 4 ? "f" : "");
  return {dlsym(dlopen(SLEEF_LIBRARY, RTLD_NOW), sleef.c_str()),
          dlsym(dlopen("libmvec.so.1", RTLD_NOW), libmvec.c_str())};
}

template <class T>
Array make_typical_input(const MathFunctionSpec& spec, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(spec.typical_range.low, spec.typical_range.high);
  Array array(dtype_of<T>(), {element_count});
  for (T& element : array.values<T>()) element = static_cast<T>(uniform(random));
  return array;
}

/// Returns the minimum time of each of `runs`, in ns per element. They are interleaved, so that system load
/// affects all equally.
std::vector<double> measure_interleaved(const std::vector<std::function<void()>>& runs) {
  std::vector<double> min_times(runs.size(), INFINITY);
  for (int repeat = 0; repeat < repeat_count; ++repeat) {
    for (std::size_t index = 0; index < runs.size(); ++index) {
      if (!runs[index]) continue;
      const auto start = std::chrono::steady_clock::now();
      runs[index]();
      const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
      min_times[index] = std::min(min_times[index], time.count() / element_count);
    }
  }
  return min_times;
}

template <class T>
void print_cells(const MathFunctionSpec& spec) {
  const Kernel kernel = compile(spec.get_formula());
  const auto points = sample_points<T>(spec, sample_count, 1);
  std::print(" {:.2f} |",
             find_max_error(spec, points, run_kernel(kernel, points), ReferenceMode::filtered).ulp);

  const Array x = make_typical_input<T>(spec, 1);
  const Array y = make_typical_input<T>(spec, 2);
  const Array out(dtype_of<T>(), {element_count});
  const std::array<Argument, 2> arguments{x, y};
  const Call call = kernel.bind(std::span(arguments).first(spec.arity));
  std::vector<std::function<void()>> runs{[&] { call.run({&out.data, 1}); }};
  for (void* library_function : find_library_functions<T>(spec)) {
    runs.emplace_back();
    if (library_function == nullptr) continue;
    runs.back() = [&, library_function] {
      (has_avx512() ? loop_avx512 : loop_avx2)(library_function, x.data, y.data, out.data,
                                               element_count * sizeof(T));
    };
  }
  for (const double time : measure_interleaved(runs))
    std::isinf(time) ? std::print(" |") : std::print(" {:.2f} |", time);
}

void print_row(const MathFunctionSpec& spec) {
  std::print("| `{}` |", spec.name);
  print_cells<float>(spec);
  print_cells<double>(spec);
  std::puts("");
}

}  // namespace
}  // namespace fw::oracle

int main(int argc, char** argv) try {
  fw::set_threads(1);
  const auto specs = fw::oracle::select_function_specs({argv + 1, argv + argc});
  std::puts("| function | float32 ULP | ns | SLEEF | libmvec | float64 ULP | ns | SLEEF | libmvec |");
  std::puts("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
  for (const fw::oracle::MathFunctionSpec& spec : specs) fw::oracle::print_row(spec);
} catch (const std::exception& error) {
  std::println(stderr, "math_table: {}", error.what());
  return 2;
}
