#include "tests/math/oracle/function_specs.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <stdexcept>

namespace fw::oracle {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

template <Unary function>
int call_unary(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  return function(result, x, MPFR_RNDN);
}

template <Binary function>
int call_binary(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y) {
  return function(result, x, y, MPFR_RNDN);
}

int compute_exact_gammaln(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  int sign = 0;
  return mpfr_lgamma(result, &sign, x, MPFR_RNDN);
}

int compute_exact_expit(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  mpfr_neg(result, x, MPFR_RNDN);
  mpfr_exp(result, result, MPFR_RNDN);
  mpfr_add_ui(result, result, 1, MPFR_RNDN);
  return mpfr_ui_div(result, 1, result, MPFR_RNDN);
}

int compute_exact_logit(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/) {
  if (mpfr_cmp_ui(x, 1) > 0) return mpfr_set_d(result, NAN, MPFR_RNDN);
  mpfr_ui_sub(result, 1, x, MPFR_RNDN);
  mpfr_div(result, x, result, MPFR_RNDN);
  return mpfr_log(result, result, MPFR_RNDN);
}

int compute_exact_xlogy(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y) {
  if (mpfr_zero_p(x) && !mpfr_nan_p(y)) return mpfr_set_d(result, 0, MPFR_RNDN);
  mpfr_log(result, y, MPFR_RNDN);
  return mpfr_mul(result, result, x, MPFR_RNDN);
}

template <Unary exponential, Unary logarithm_of_one_plus>
int compute_exact_log_of_sum(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y) {
  if (mpfr_less_p(x, y) != 0) std::swap(x, y);
  if (mpfr_inf_p(x) && !mpfr_nan_p(y)) return mpfr_set(result, x, MPFR_RNDN);
  mpfr_sub(result, y, x, MPFR_RNDN);
  exponential(result, result, MPFR_RNDN);
  logarithm_of_one_plus(result, result, MPFR_RNDN);
  return mpfr_add(result, result, x, MPFR_RNDN);
}

template <class T>
T estimate_logit(T x) {
  return x < 0.25 ? std::log(x / (1 - x)) : std::log1p((2 * x - 1) / (1 - x));
}

template <class T>
T estimate_log_of_sum(T x, T y, T log_of_base) {
  return std::max(x, y) + std::log1p(std::exp(-std::abs(x - y) * log_of_base)) / log_of_base;
}

double get_gammaln_error_scale(double x, double /*y*/) { return x < 0 ? 1 : 0; }
double get_log_of_sum_error_scale(double x, double y) { return std::max(0.0, -std::max(x, y)); }

double make_full_range_exponent(double x, double t, int max_exponent) {
  return t * 1.25 * max_exponent / std::log2(std::abs(x));
}
double make_similar_magnitude(double x, double t, int /*max_exponent*/) { return x * std::exp2(3 * t); }
double make_nearby_value(double x, double t, int max_exponent) {
  return x + std::pow(t, 7) * 1.25 * max_exponent + 2 * t;
}
double make_value_near_one(double /*x*/, double t, int /*max_exponent*/) { return std::exp2(1.5 * t); }

std::vector<double> append_multiples(double step, int count, std::vector<double> values) {
  for (int index = 1; index <= count; ++index) values.push_back(index * step);
  return values;
}

#define ESTIMATES(expression)                                     \
  [](double x, [[maybe_unused]] double y) { return expression; }, \
      [](long double x, [[maybe_unused]] long double y) { return expression; }
#define LIBRARY(name) 1, call_unary<mpfr_##name>, ESTIMATES(std::name(x))

std::vector<MathFunctionSpec> make_function_specs() {
  const auto exp_magnitudes = append_multiples(
      ln2 / 2, 8,
      {23 * ln2, 24 * ln2, 25 * ln2, 52 * ln2, 53 * ln2, 54 * ln2, 124 * ln2, 125 * ln2, 126 * ln2, 128 * ln2,
       129 * ln2, 150 * ln2, 1020 * ln2, 1021 * ln2, 1022 * ln2, 1024 * ln2, 1025 * ln2, 1075 * ln2});
  const std::vector<double> exp2_magnitudes{0.5, 1, 1.5, 125, 126, 128, 150, 1021, 1022, 1024, 1075};
  const std::vector<double> log_magnitudes{0.5, sqrt2 / 2, 1, sqrt2, 2, 10, 0x1p-126, 0x1p-1022};
  // The first two are unusually close to multiples of pi / 2.
  const auto trig_magnitudes = append_multiples(pi / 4, 8, {29 * pi / 2, 161 * pi / 2, 0x1p17, 0x1p40, 1e22});
  const std::vector<double> hyperbolic_magnitudes{0x1p-13,     0x1p-28, sqrt2 / 4, 0.75,   1,
                                                  1.5 / sqrt2, 0x1p12,  0x1p26,    0x1p61, 0x1p509};
  return {
      {"exp", LIBRARY(exp), {-20, 20}, exp_magnitudes},
      {"exp2", LIBRARY(exp2), {-20, 20}, exp2_magnitudes},
      {"expm1", LIBRARY(expm1), {-5, 5}, exp_magnitudes},
      {"log", LIBRARY(log), {0, 20}, log_magnitudes},
      {"log2", LIBRARY(log2), {0, 20}, log_magnitudes},
      {"log10", LIBRARY(log10), {0, 20}, log_magnitudes},
      {"log1p", LIBRARY(log1p), {-0.9, 5}, {0.25, 0.5, 0.625, 1, 2, 0x1p24, 0x1p53, 0x1p125, 0x1p1021}},
      {"sin", LIBRARY(sin), {-20, 20}, trig_magnitudes},
      {"cos", LIBRARY(cos), {-20, 20}, trig_magnitudes},
      {"tan", LIBRARY(tan), {-20, 20}, trig_magnitudes},
      {"arcsin", LIBRARY(asin), {-1, 1}, {0.5, 0.875, 1}},
      {"arccos", LIBRARY(acos), {-1, 1}, {0.5, 0.875, 1}},
      {"arctan", LIBRARY(atan), {-5, 5}, {0.25, 0.5, 1, 2}},
      {"sinh", LIBRARY(sinh), {-10, 10}, exp_magnitudes},
      {"cosh", LIBRARY(cosh), {-10, 10}, exp_magnitudes},
      {"tanh", LIBRARY(tanh), {-5, 5}, append_multiples(ln2 / 2, 8, {9, 19})},
      {"arcsinh", LIBRARY(asinh), {-5, 5}, hyperbolic_magnitudes},
      {"arccosh", LIBRARY(acosh), {1, 10}, hyperbolic_magnitudes},
      {"arctanh", LIBRARY(atanh), {-1, 1}, {0x1p-13, 0x1p-28, 3 - 2 * sqrt2, 0.5, 1}},
      {"cbrt", LIBRARY(cbrt), {-20, 20}, {1, 2, 4, 0x1p-95, 0x1p95, 0x1p-767, 0x1p767, 0x1p-126, 0x1p-1022}},
      {"erf", LIBRARY(erf), {-4, 4}, append_multiples(1.0 / 256, 5, {1, 4, 6})},
      {"erfc", LIBRARY(erfc), {-2, 9}, {0.5, 4, 9.2, 10.05, 26.55, 27.2}, nullptr, 4},
      {"gammaln",
       1,
       compute_exact_gammaln,
       ESTIMATES(std::lgamma(x)),
       {0, 20},
       {0.5, 1, 2, 2.457, 3, 8, 17, 30, 166, 4.085e36, 2.56e305},
       nullptr,
       4,
       get_gammaln_error_scale},
      {"expit", 1, compute_exact_expit, ESTIMATES(1 / (1 + std::exp(-x))), {-10, 10}, exp_magnitudes},
      {"logit", 1, compute_exact_logit, ESTIMATES(estimate_logit(x)), {0, 1}, {sqrt2 - 1, 0.5, 2 - sqrt2, 1}},
      {"pow",
       2,
       call_binary<mpfr_pow>,
       ESTIMATES(std::pow(x, y)),
       {0, 16},
       log_magnitudes,
       make_full_range_exponent},
      {"arctan2",
       2,
       call_binary<mpfr_atan2>,
       ESTIMATES(std::atan2(x, y)),
       {-5, 5},
       {0x1p127, 0x1p1023},
       make_similar_magnitude},
      {"hypot",
       2,
       call_binary<mpfr_hypot>,
       ESTIMATES(std::hypot(x, y)),
       {-5, 5},
       {0x1p-50, 0x1p-484, 0x1p64, 0x1p512},
       make_similar_magnitude},
      {"logaddexp",
       2,
       compute_exact_log_of_sum<mpfr_exp, mpfr_log1p>,
       ESTIMATES(estimate_log_of_sum<decltype(x)>(x, y, 1)),
       {-5, 5},
       {0, ln2},
       make_nearby_value,
       2,
       get_log_of_sum_error_scale},
      {"logaddexp2",
       2,
       compute_exact_log_of_sum<mpfr_exp2, mpfr_log2p1>,
       ESTIMATES(estimate_log_of_sum(x, y, std::numbers::ln2_v<decltype(x)>)),
       {-5, 5},
       {0, 1},
       make_nearby_value,
       2,
       get_log_of_sum_error_scale},
      {"xlogy",
       2,
       compute_exact_xlogy,
       ESTIMATES(x * std::log(y)),
       {0, 20},
       log_magnitudes,
       make_value_near_one},
  };
}

#undef LIBRARY
#undef ESTIMATES

}  // namespace

std::string MathFunctionSpec::get_formula() const {
  return name == "pow" ? "x ** y" : std::string(name) + (arity == 1 ? "(x)" : "(x, y)");
}

std::span<const MathFunctionSpec> get_function_specs() {
  static const std::vector<MathFunctionSpec> specs = [] {
    std::vector<MathFunctionSpec> all_specs = make_function_specs();
    std::ranges::move(make_special_function_specs(), std::back_inserter(all_specs));
    return all_specs;
  }();
  return specs;
}

const MathFunctionSpec& get_function_spec(std::string_view name) {
  for (const MathFunctionSpec& spec : get_function_specs()) {
    if (spec.name == name) return spec;
  }
  throw std::invalid_argument("unknown math function: " + std::string(name));
}

std::vector<MathFunctionSpec> select_function_specs(const std::vector<std::string_view>& names) {
  if (names.empty()) return {get_function_specs().begin(), get_function_specs().end()};
  std::vector<MathFunctionSpec> specs(names.size());
  std::ranges::transform(names, specs.begin(), get_function_spec);
  return specs;
}

}  // namespace fw::oracle
