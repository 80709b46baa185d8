#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fusewise/kernel.hpp"
#include "tests/math/oracle/function_specs.hpp"

// Each template is defined for float and double.
namespace fw::oracle {

template <class T>
struct Points {
  std::vector<T> x;
  std::vector<T> y;
};

/// Returns C99's special values, the format's limits and small integers; every pair of them if `arity` is 2.
template <class T>
Points<T> make_special_points(int arity = 2);
/// Returns seeded points: of any magnitude, in the typical range, and at every distance from each critical
/// magnitude.
template <class T>
Points<T> sample_points(const MathFunctionSpec& spec, std::size_t count, std::uint64_t seed);

/// The first result of a kernel whose inputs are `x`, `y` or both.
template <class T>
std::vector<T> run_kernel(const Kernel& kernel, const Points<T>& points);

struct MaxError {
  double ulp = 0;  ///< Infinite if a NaN, an infinity or the sign of a zero is wrong.
  double x = 0;
  double y = 0;
  double result = 0;

  [[nodiscard]] std::string to_string() const;
};

enum class ReferenceMode : std::uint8_t {
  mpfr,
  filtered,  ///< MPFR checks only the points whose error against the C library is a new maximum.
};

/// Returns the maximum of `max_error` and the errors of `results`.
template <class T>
MaxError find_max_error(const MathFunctionSpec& spec, const Points<T>& points, const std::vector<T>& results,
                        ReferenceMode reference_mode, MaxError max_error = {});

}  // namespace fw::oracle
