#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/special_functions.hpp"
#include "tests/math/oracle/function_specs.hpp"
#include "tests/math/oracle/mpfr_number.hpp"

// At a pole or an infinity, where SciPy's conventions decide the result, these functions return the value of
// the reference. tests/numpy/test_special_functions.py compares those values with SciPy's.
namespace fw::oracle {
namespace {

using namespace ir::scalar;

constexpr mpfr_rnd_t nearest = MPFR_RNDN;

double to_double(mpfr_srcptr x) { return mpfr_get_d(x, nearest); }
bool is_pole_of_gamma(double x) { return x <= 0 && x == std::floor(x); }

int compute_exact_gamma(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  return mpfr_gamma(result, x, nearest);
}

int compute_exact_digamma(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  return mpfr_digamma(result, x, nearest);
}

/// A difference quotient of digamma, whose step is far below the distance to a pole.
int compute_exact_trigamma(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  const long double point = to_double(x);
  if (!std::isfinite(point) || is_pole_of_gamma(to_double(x)))
    return mpfr_set_ld(result, compute_trigamma(point), nearest);
  MpfrNumber step(0x1p-72L * (point > 0 ? point : std::fabs(point - std::rint(point))));
  MpfrNumber upper(0, 192);
  MpfrNumber lower(0, 192);
  mpfr_add(upper.get(), x, step.get(), nearest);
  mpfr_digamma(upper.get(), upper.get(), nearest);
  mpfr_digamma(lower.get(), x, nearest);
  mpfr_sub(result, upper.get(), lower.get(), nearest);
  return mpfr_div(result, result, step.get(), nearest);
}

int compute_exact_betaln(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y) {
  const double a = to_double(x);
  const double b = to_double(y);
  if (!std::isfinite(a) || !std::isfinite(b) || is_pole_of_gamma(a) || is_pole_of_gamma(b))
    return mpfr_set_ld(result, compute_betaln(a, b), nearest);
  // The sum of the arguments is exact.
  const mpfr_prec_t precision = 128 + std::abs(std::ilogb(a) - std::ilogb(b));
  MpfrNumber total(0, precision);
  MpfrNumber term(0, precision);
  int sign = 0;
  mpfr_add(total.get(), x, y, nearest);
  mpfr_lgamma(total.get(), &sign, total.get(), nearest);
  for (const mpfr_srcptr argument : {x, y}) {
    mpfr_lgamma(term.get(), &sign, argument, nearest);
    mpfr_sub(total.get(), total.get(), term.get(), nearest);
  }
  return mpfr_neg(result, total.get(), nearest);
}

/// Multiplies `result` by exp(factor * x^2) * pi^power.
int multiply_by_gaussian(mpfr_ptr result, mpfr_srcptr x, double factor, double power) {
  MpfrNumber exponent;
  MpfrNumber log_pi;
  mpfr_const_pi(log_pi.get(), nearest);
  mpfr_log(log_pi.get(), log_pi.get(), nearest);
  mpfr_sqr(exponent.get(), x, nearest);
  mpfr_fmma(exponent.get(), exponent.get(), MpfrNumber(factor).get(), log_pi.get(), MpfrNumber(power).get(),
            nearest);
  mpfr_exp(exponent.get(), exponent.get(), nearest);
  return mpfr_mul(result, result, exponent.get(), nearest);
}

int compute_exact_erfcx(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  if (!(to_double(x) > 1000)) {
    mpfr_erfc(result, x, nearest);
    return multiply_by_gaussian(result, x, 1, 0);
  }
  // Laplace's continued fraction, since erfc underflows in MPFR too.
  mpfr_set(result, x, nearest);
  for (int depth = 10; depth > 0; --depth) {
    mpfr_d_div(result, depth / 2.0, result, nearest);
    mpfr_add(result, result, x, nearest);
  }
  mpfr_ui_div(result, 1, result, nearest);
  return multiply_by_gaussian(result, MpfrNumber(0).get(), 0, -0.5);
}

void multiply_by_root(mpfr_ptr result, mpfr_srcptr x, double radicand) {
  MpfrNumber root(radicand);
  mpfr_sqrt(root.get(), root.get(), nearest);
  mpfr_mul(result, x, root.get(), nearest);
}

int compute_exact_ndtr(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  multiply_by_root(result, x, 0.5);
  mpfr_neg(result, result, nearest);
  mpfr_erfc(result, result, nearest);
  return mpfr_div_2ui(result, result, 1, nearest);
}

int compute_exact_log_ndtr(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y) {
  MpfrNumber negated(-to_double(x));
  if (to_double(x) > 0) {
    compute_exact_ndtr(result, negated.get(), y);
    mpfr_neg(result, result, nearest);
    return mpfr_log1p(result, result, nearest);
  }
  multiply_by_root(negated.get(), negated.get(), 0.5);
  compute_exact_erfcx(result, negated.get(), y);
  mpfr_div_2ui(result, result, 1, nearest);
  mpfr_log(result, result, nearest);
  mpfr_sqr(negated.get(), negated.get(), nearest);
  return mpfr_sub(result, result, negated.get(), nearest);
}

// Both inverses refine the reference's value by a step of Newton's method, which squares its error.
int compute_exact_erfinv(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  MpfrNumber estimate(compute_erfinv(to_double(x)));
  if (!mpfr_regular_p(estimate.get())) return mpfr_set(result, estimate.get(), nearest);
  mpfr_erf(result, estimate.get(), nearest);
  mpfr_sub(result, result, x, nearest);
  mpfr_div_2ui(result, result, 1, nearest);
  multiply_by_gaussian(result, estimate.get(), 1, 0.5);
  return mpfr_sub(result, estimate.get(), result, nearest);
}

int compute_exact_ndtri(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y) {
  MpfrNumber estimate(compute_ndtri(to_double(x)));
  if (!mpfr_regular_p(estimate.get())) return mpfr_set(result, estimate.get(), nearest);
  compute_exact_ndtr(result, estimate.get(), y);
  mpfr_sub(result, result, x, nearest);
  multiply_by_root(result, result, 2);
  multiply_by_gaussian(result, estimate.get(), 0.5, 0.5);
  return mpfr_sub(result, estimate.get(), result, nearest);
}

template <int order>
int compute_exact_bessel_i(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  const long double point = to_double(x);
  if (point == 0 || !(std::fabs(point) < 720))
    return mpfr_set_ld(result, compute_bessel_i(order, point), nearest);
  MpfrNumber half(point / 2);
  mpfr_set_ui(result, 1, nearest);
  for (auto k = static_cast<unsigned long>(40 + std::fabs(point)); k > 0; --k) {
    mpfr_mul(result, result, half.get(), nearest);
    mpfr_mul(result, result, half.get(), nearest);
    mpfr_div_ui(result, result, k * (k + order), nearest);
    mpfr_add_ui(result, result, 1, nearest);
  }
  return order == 0 ? 0 : mpfr_mul(result, result, half.get(), nearest);
}

template <int order>
int compute_exact_bessel_j(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  return mpfr_inf_p(x) ? mpfr_set_d(result, NAN, nearest) : mpfr_jn(result, order, x, nearest);
}

double get_digamma_error_scale(double x, double /*y*/) { return x < 0 ? 1 + std::log1p(-x) : 0; }
double get_betaln_error_scale(double x, double y) {
  return 1 + std::abs(std::log(std::min(std::abs(x), std::abs(y))));
}
double get_bessel_j_error_scale(double x, double /*y*/) {
  return std::abs(x) > 1 ? 1 / std::sqrt(std::abs(x)) : 0;
}

}  // namespace

#define SPEC(function_name, operand_count, exact_function, estimate, bound, error_scale, low, high, ...) \
  MathFunctionSpec{                                                                                      \
      .name = (function_name),                                                                           \
      .arity = (operand_count),                                                                          \
      .exact = (exact_function),                                                                         \
      .estimate_for_float32 = [](double x,                                                               \
                                 [[maybe_unused]] double y) { return static_cast<double>(estimate); },   \
      .estimate_for_float64 = [](long double x, [[maybe_unused]] long double y) { return estimate; },    \
      .typical_range = {low, high},                                                                      \
      .critical_magnitudes = {__VA_ARGS__},                                                              \
      .max_ulp_error = (bound),                                                                          \
      .min_error_scale = (error_scale),                                                                  \
      .mpfr_point_count = 150}

std::vector<MathFunctionSpec> make_special_function_specs() {
  return {
      SPEC("erfcx", 1, compute_exact_erfcx, compute_erfcx(x), 4, nullptr, -2, 9, 0.5, 4, 9.38, 26.63,
           0x1p100),
      SPEC("erfinv", 1, compute_exact_erfinv, compute_erfinv(x), 4, nullptr, -1, 1, 0.5, 0.99876, 1),
      SPEC("ndtr", 1, compute_exact_ndtr, compute_ndtr(x), 4, nullptr, -6, 6, 1, 6, 12.9, 14.2, 37.5, 38.5),
      SPEC("log_ndtr", 1, compute_exact_log_ndtr, compute_log_ndtr(x), 6, nullptr, -6, 6, 0.5, 6, 14.2, 38.5,
           2.6e19, 1.9e154),
      SPEC("ndtri", 1, compute_exact_ndtri, compute_ndtri(x), 4, nullptr, 0, 1, 0.00062, 0.25, 0.5, 0.99938,
           1),
      SPEC("gamma", 1, compute_exact_gamma, std::tgamma(x), 6, nullptr, 0, 20, 0x1p-60, 1, 2, 23, 35.04, 41,
           171.6, 177),
      SPEC("digamma", 1, compute_exact_digamma, compute_digamma(x), 8, get_digamma_error_scale, 0, 20, 0.504,
           1, 1.4616321449683623, 2, 3),
      SPEC("trigamma", 1, compute_exact_trigamma, compute_trigamma(x), 6, nullptr, 0, 20, 0x1p-512, 0x1p-64,
           0.5, 1, 2),
      SPEC("betaln", 2, compute_exact_betaln, compute_betaln(x, y), 6, get_betaln_error_scale, 0, 20, 0.5, 1,
           2, 20, 1000),
      SPEC("i0", 1, compute_exact_bessel_i<0>, compute_bessel_i(0, x), 6, nullptr, -12, 12, 1, 8, 91.9,
           713.98),
      SPEC("i1", 1, compute_exact_bessel_i<1>, compute_bessel_i(1, x), 6, nullptr, -12, 12, 1, 8, 91.9,
           713.98),
      SPEC("j0", 1, compute_exact_bessel_j<0>, compute_bessel_j(0, x), 6, get_bessel_j_error_scale, -20, 20,
           1, 2.405, 4, 5.52, 0x1p20, 0x1p48),
      SPEC("j1", 1, compute_exact_bessel_j<1>, compute_bessel_j(1, x), 6, get_bessel_j_error_scale, -20, 20,
           1, 3.832, 4, 7.016, 0x1p20, 0x1p48),
  };
}

#undef SPEC

}  // namespace fw::oracle
