#pragma once

#include <cmath>
#include <concepts>
#include <numbers>
#include <type_traits>

#include "ir/operations.hpp"
#include "ir/special_functions.hpp"

// The reference semantics of each math function on one element.
namespace fw::ir::scalar {

/// Unlike `std::lgamma`, it writes to no global.
template <std::floating_point T>
T compute_log_gamma(T x) {
  int sign = 0;
  if constexpr (std::is_same_v<T, long double>) {
    return ::lgammal_r(x, &sign);
  } else {
    return ::lgamma_r(x, &sign);
  }
}

template <std::floating_point T>
T compute_logit(T p) {
  // Near one half the odds round to nearly 1, while 2p - 1 is exact.
  return p >= T{0.25} && p <= T{0.75} ? 2 * std::atanh(2 * p - 1) : std::log(p / (1 - p));
}

/// The logarithm of `base**a + base**b`, where `scale` is the natural logarithm of the base.
template <std::floating_point T>
T compute_log_add_exp(T a, T b, T scale) {
  const T distance = a == b ? 0 : std::fabs(a - b);  // inf - inf would be NaN
  return (a < b ? b : a) + std::log1p(std::exp(-distance * scale)) / scale;
}

/// For float32 operands in a double, the three exact cases round to the float32 results.
template <std::floating_point T>
T compute_scalar_power(T base, T exponent) {
  if (exponent == 2) return base * base;
  if (exponent == -1) return 1 / base;
  return exponent == T{0.5} ? std::sqrt(base) : std::pow(base, exponent);
}

template <Opcode code, std::floating_point T>
T apply_math_function(T a, [[maybe_unused]] T b) {
  using enum Opcode;
  if constexpr (code == exp) return std::exp(a);
  if constexpr (code == exp2) return std::exp2(a);
  if constexpr (code == expm1) return std::expm1(a);
  if constexpr (code == log) return std::log(a);
  if constexpr (code == log2) return std::log2(a);
  if constexpr (code == log10) return std::log10(a);
  if constexpr (code == log1p) return std::log1p(a);
  if constexpr (code == sin) return std::sin(a);
  if constexpr (code == cos) return std::cos(a);
  if constexpr (code == tan) return std::tan(a);
  if constexpr (code == arcsin) return std::asin(a);
  if constexpr (code == arccos) return std::acos(a);
  if constexpr (code == arctan) return std::atan(a);
  if constexpr (code == sinh) return std::sinh(a);
  if constexpr (code == cosh) return std::cosh(a);
  if constexpr (code == tanh) return std::tanh(a);
  if constexpr (code == arcsinh) return std::asinh(a);
  if constexpr (code == arccosh) return std::acosh(a);
  if constexpr (code == arctanh) return std::atanh(a);
  if constexpr (code == cbrt) return std::cbrt(a);
  if constexpr (code == erf) return std::erf(a);
  if constexpr (code == erfc) return std::erfc(a);
  if constexpr (code == gammaln) return compute_log_gamma(a);
  if constexpr (code == expit) return 1 / (1 + std::exp(-a));
  if constexpr (code == logit) return compute_logit(a);
  if constexpr (code == gamma) return std::tgamma(a);
  if constexpr (code == digamma) return compute_digamma(a);
  if constexpr (code == trigamma) return compute_trigamma(a);
  if constexpr (code == erfinv) return compute_erfinv(a);
  if constexpr (code == erfcx) return compute_erfcx(a);
  if constexpr (code == ndtr) return compute_ndtr(a);
  if constexpr (code == ndtri) return compute_ndtri(a);
  if constexpr (code == log_ndtr) return compute_log_ndtr(a);
  if constexpr (code == i0 || code == i1) return compute_bessel_i(code == i0 ? 0 : 1, a);
  if constexpr (code == j0 || code == j1) return compute_bessel_j(code == j0 ? 0 : 1, a);
  if constexpr (code == betaln) return compute_betaln(a, b);
  if constexpr (code == pow) return std::pow(a, b);
  if constexpr (code == scalar_pow) return compute_scalar_power(a, b);
  if constexpr (code == arctan2) return std::atan2(a, b);
  if constexpr (code == hypot) return std::hypot(a, b);
  if constexpr (code == logaddexp) return compute_log_add_exp(a, b, T{1});
  if constexpr (code == logaddexp2) return compute_log_add_exp(a, b, std::numbers::ln2_v<T>);
  if constexpr (code == xlogy) return a == 0 && !std::isnan(b) ? 0 : a * std::log(b);
  throw Error(Error::Kind::internal, "a complex operation has no scalar semantics; it must be expanded");
}

/// Whether glibc's `double` functions can compute `code` with an error above 1 ULP.
constexpr bool needs_long_double(Opcode code) {
  using enum Opcode;
  for (const Opcode inaccurate : {log10, sinh, cosh, tanh, arcsinh, arccosh, arctanh, cbrt, erfc, gammaln,
                                  expit, logit, logaddexp, logaddexp2, xlogy, gamma}) {
    if (code == inaccurate) return true;
  }
  return false;
}

}  // namespace fw::ir::scalar
