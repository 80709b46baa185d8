#pragma once

#include <mpfr.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fw::oracle {

struct Range {
  double low = 0;
  double high = 0;
};

/// A math function, with the data needed to measure its accuracy. A unary function ignores `y`.
struct MathFunctionSpec {
  std::string_view name;
  int arity;
  int (*exact)(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y);
  /// The result of the C library or of the reference, in a type wider than float32 and in one wider than
  /// float64.
  double (*estimate_for_float32)(double x, double y);
  long double (*estimate_for_float64)(long double x, long double y);
  Range typical_range;
  /// The magnitudes of `x` at which the function has a zero or a limit, or its implementation switches
  /// method.
  std::vector<double> critical_magnitudes;
  /// Returns a `y` for which `(x, y)` is numerically difficult, given `t` between -1 and 1.
  double (*make_hard_second_argument)(double x, double t, int max_exponent) = nullptr;
  double max_ulp_error = 2;
  /// Errors are measured in ULPs of the result, or of this value if it is larger.
  double (*min_error_scale)(double x, double y) = nullptr;
  /// The number of sample points that a test compares with MPFR. The estimates filter the others.
  std::size_t mpfr_point_count = 3000;

  [[nodiscard]] std::string get_formula() const;
};

/// The specs of the functions of `scipy.special` that need `ir/special_functions.hpp` or an asymptotic
/// series.
std::vector<MathFunctionSpec> make_special_function_specs();

std::span<const MathFunctionSpec> get_function_specs();
const MathFunctionSpec& get_function_spec(std::string_view name);
/// Returns all specs if `names` is empty.
std::vector<MathFunctionSpec> select_function_specs(const std::vector<std::string_view>& names);

}  // namespace fw::oracle
