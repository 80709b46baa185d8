#include "ir/special_functions.hpp"

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <utility>

namespace fw::ir::scalar {
namespace {

using Extended = long double;
using ExtendedLimits = std::numeric_limits<Extended>;

constexpr Extended extended_pi = std::numbers::pi_v<Extended>;
constexpr Extended extended_sqrt2 = std::numbers::sqrt2_v<Extended>;
constexpr Extended half_sqrt_pi = 0.5L / std::numbers::inv_sqrtpi_v<Extended>;
/// From this argument, the asymptotic series of the gamma functions reach full precision.
constexpr int min_asymptotic_argument = 20;

/// The sum over k >= 1 of B(2k) * get_factor(2k), where B are the Bernoulli numbers.
template <class GetFactor>
Extended sum_bernoulli_series(GetFactor get_factor) {
  constexpr std::array numbers{1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                               5.0L / 66, -691.0L / 2730, 7.0L / 6,  -3617.0L / 510};
  Extended sum = 0;
  for (int k = numbers.size(); k > 0; --k) sum += numbers[k - 1] * get_factor(2 * k);
  return sum;
}

/// |sin(pi x)|.
Extended compute_abs_sin_pi(Extended x) { return std::sin(extended_pi * std::fabs(x - std::rint(x))); }

bool is_gamma_pole(Extended x) { return x <= 0 && x == std::floor(x); }

Extended compute_extended_log_gamma(Extended x) {
  int sign = 0;
  return ::lgammal_r(x, &sign);
}

/// log |gamma(x + step) / gamma(x)|, without cancellation for a large |x|. |step| is at most |x|.
Extended compute_log_gamma_ratio(Extended x, Extended step) {
  const Extended end = x + step;
  if (end < 0) {
    // The reflection formula gets the distance to a pole from the fractions, since `end` is rounded.
    const Extended sine = compute_abs_sin_pi((x - std::rint(x)) + (step - std::rint(step)));
    return std::log(compute_abs_sin_pi(x) / sine) - compute_log_gamma_ratio(1 - x, -step);
  }
  if (std::fmin(x, end) < min_asymptotic_argument)
    return compute_extended_log_gamma(end) - compute_extended_log_gamma(x);
  return (x - 0.5L) * std::log1p(step / x) + step * (std::log(end) - 1) + sum_bernoulli_series([&](int n) {
           return (std::pow(end, 1 - n) - std::pow(x, 1 - n)) / (n * (n - 1));
         });
}

/// exp(factor * x^2) for a power of two `factor`, corrected for the rounding of the square.
Extended compute_exp_of_square(Extended x, Extended factor) {
  const Extended square = x * x;
  return std::exp(factor * square) * (square < 1e4L ? 1 + factor * std::fma(x, x, -square) : 1);
}

/// Repeats `y += get_step(y)` until the quadratic convergence of Newton's method has reached full precision.
template <class GetStep>
Extended iterate_newton(Extended y, GetStep get_step) {
  Extended step = y;
  while (std::fabs(step) > 0x1p-34L * std::fabs(y)) {
    step = get_step(y);
    y += step;
  }
  return y;
}

/// The y with erfc(y) = `complement`, which is at most 1/2.
Extended invert_erfc(Extended complement) {
  const Extended target = std::log(complement);
  if (!std::isfinite(target)) return -target;
  return iterate_newton(std::sqrt(-target), [&](Extended y) {
    const Extended scaled = compute_erfcx(y);
    return (std::log(scaled) - y * y - target) * scaled * half_sqrt_pi;
  });
}

}  // namespace

Extended compute_digamma(Extended x) {
  if (x == 0 || std::isnan(x)) return -1 / x;
  if (is_gamma_pole(x)) return ExtendedLimits::quiet_NaN();
  if (x < 0) return compute_digamma(1 - x) - extended_pi / std::tan(extended_pi * (x - std::rint(x)));
  if (x >= min_asymptotic_argument)
    return std::log(x) - 0.5L / x - sum_bernoulli_series([&](int n) { return std::pow(x, -n) / n; });
  // digamma(x) - digamma(root) is summed term by term, so that it keeps its precision near the root.
  constexpr Extended root_high = 0x1.762d86356be3fp0L;
  constexpr Extended root_low = 9.549995429965697715184e-17L;
  constexpr Extended root = root_high + root_low;
  constexpr Extended shifted_root = root + min_asymptotic_argument;
  const Extended distance = (x - root_high) - root_low;
  const Extended log_ratio = std::log1p(distance / shifted_root);
  const auto get_difference = [&](int n) {
    return std::pow(shifted_root, -n) * std::expm1(-n * log_ratio) / n;
  };
  Extended sum = log_ratio - get_difference(1) / 2 - sum_bernoulli_series(get_difference);
  for (int k = min_asymptotic_argument - 1; k >= 0; --k) sum += distance / ((x + k) * (root + k));
  return sum;
}

Extended compute_trigamma(Extended x) {
  if (is_gamma_pole(x)) return ExtendedLimits::infinity();
  if (x < 0) return std::pow(extended_pi / compute_abs_sin_pi(x), 2) - compute_trigamma(1 - x);
  const Extended inverse = 1 / (x + min_asymptotic_argument);
  Extended sum =
      inverse * (1 + inverse / 2 + sum_bernoulli_series([&](int n) { return std::pow(inverse, n); }));
  for (int k = min_asymptotic_argument - 1; k >= 0; --k) sum += 1 / ((x + k) * (x + k));
  return sum;
}

Extended compute_betaln(Extended a, Extended b) {
  if (is_gamma_pole(b)) std::swap(a, b);
  if (is_gamma_pole(a)) {
    // The pole of gamma(a + b) cancels that of gamma(a). SciPy takes this limit only for a 32-bit `a`.
    const bool cancels =
        b > 0 && is_gamma_pole(a + b) && b == std::floor(b) && a >= std::numeric_limits<std::int32_t>::min();
    return cancels ? compute_betaln(1 - a - b, b) : ExtendedLimits::infinity();
  }
  if (std::isnan(a + b) || (std::isinf(a) && std::isinf(b))) return ExtendedLimits::quiet_NaN();
  if (std::fabs(a) < std::fabs(b)) std::swap(a, b);
  if (std::isinf(a)) return -a * b;
  return compute_extended_log_gamma(b) - compute_log_gamma_ratio(a, b);
}

Extended compute_erfcx(Extended x) {
  if (!(x > 50)) return compute_exp_of_square(x, 1) * std::erfc(x);
  Extended series = 1;
  for (int odd = 19; odd > 0; odd -= 2) series = 1 - series * odd / (2 * x * x);
  return series * std::numbers::inv_sqrtpi_v<Extended> / x;
}

Extended compute_ndtr(Extended x) {
  const Extended tail = compute_exp_of_square(x, -0.5L) * compute_erfcx(std::fabs(x) / extended_sqrt2) / 2;
  return x > 0 ? 1 - tail : tail;
}

Extended compute_log_ndtr(Extended x) {
  return x > 0 ? std::log1p(-compute_ndtr(-x)) : std::log(compute_erfcx(-x / extended_sqrt2) / 2) - x * x / 2;
}

Extended compute_erfinv(Extended x) {
  if (x == 0) return 0;
  if (std::fabs(x) > 0.5L) return std::copysign(invert_erfc(1 - std::fabs(x)), x);
  return iterate_newton(x * half_sqrt_pi,
                        [&](Extended y) { return (x - std::erf(y)) * std::exp(y * y) * half_sqrt_pi; });
}

Extended compute_ndtri(Extended x) {
  return extended_sqrt2 * (x < 0.25L ? -invert_erfc(2 * x) : compute_erfinv(2 * x - 1));
}

Extended compute_bessel_i(int order, Extended x) {
  if (!std::isfinite(x)) return ExtendedLimits::quiet_NaN();
  const Extended half = std::fmin(std::fabs(x), 720.0L) / 2;  // float64 overflows at 714
  Extended term = order == 0 ? 1 : half;
  Extended sum = term;
  for (int k = 1; term > sum * ExtendedLimits::epsilon(); ++k) {
    term = term * half * half / (k * (k + order));
    sum += term;
  }
  return order == 1 && x < 0 ? -sum : sum;
}

Extended compute_bessel_j(int order, Extended x) {
  if (!std::isfinite(x)) return ExtendedLimits::quiet_NaN();
  return order == 0 ? ::j0l(x) : ::j1l(x);
}

}  // namespace fw::ir::scalar
