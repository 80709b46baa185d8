#include "rewrites/math/logarithm.hpp"

#include <cmath>
#include <numbers>

#include "rewrites/math/coefficients.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/exponential.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/polynomial.hpp"

namespace fw::rewrites::math {
namespace {

using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::log2e;

constexpr double sqrt_half = std::numbers::sqrt2 / 2;

/// The power of two that scales a positive normal number into [`lower_bound`, 2 * `lower_bound`).
struct Normalization {
  Term exponent_offset;  // to add to a float's bits
  Term shift;
};

Normalization compute_normalization(Term x, double lower_bound) {
  const FloatFormat& format = x.get_format();
  const std::int64_t fraction_mask = (std::int64_t{1} << format.fraction_bits) - 1;
  const Term distance = format.encode_bits(lower_bound) + fraction_mask - to_bits(x);
  const Term exponent_offset = distance & ~fraction_mask;
  if (!format.is_float64())
    return {exponent_offset, cast(distance >> format.fraction_bits, format.float_dtype)};
  // AVX2 can neither shift a signed 64-bit integer nor convert it. So the 12 exponent bits are biased and
  // inserted as the low bits of a float.
  const double bias = format.get_rounding_bias() + 2048;
  const Term exponent_bits = bitcast(distance, DType::uint64) >> format.fraction_bits;
  return {exponent_offset, from_bits(exponent_bits ^ format.encode_bits(bias)) - bias};
}

/// This and `decompose_any` give the `m` and `shift` of a `DecomposedFloat`.
TermPair decompose_normal(Term x) {
  const auto [exponent_offset, shift] = compute_normalization(x, sqrt_half);
  return {from_bits(to_bits(x) + exponent_offset), shift};
}

TermPair decompose_any(Term x) {
  const int fraction_bits = x.get_format().fraction_bits;
  const Term is_below_one = x < 1.0;
  const auto [m, shift] = decompose_normal(x * where(is_below_one, std::ldexp(1.0, fraction_bits), 1.0));
  const Term special = where(equal(x, 0.0), infinity, where(is_below_one, not_a_number, -x));
  return {m, where((x > 0.0) & (x < infinity),
                   shift + where(is_below_one, static_cast<double>(fraction_bits), 0.0), special)};
}

LogSeries make_log_series_from_table(Term f, Term f_plus_two, const Table& coefficients) {
  const Term s = f / f_plus_two;
  const Term square = s * s;
  Terms terms{f};
  for (const double coefficient : get_entries(coefficients, f.get_format())) terms.emplace_back(-coefficient);
  return {f, s, evaluate_polynomial(square, terms, 0)};
}

Term evaluate_log_of_ratio(DoubleWord numerator, DoubleWord denominator) {
  const Term ratio = numerator.high / denominator.high;
  const Term remainder =
      fma(-ratio, denominator.high, numerator.high) + fma(-ratio, denominator.low, numerator.low);
  return evaluate_log_plus(ratio, remainder / numerator.high);
}

/// log(x + sqrt(square)), where `square` is x^2 + 1 or x^2 - 1, and `add_x` adds `x` to the root exactly.
Term evaluate_log_of_sum_with_root(Term x, DoubleWord square, const std::function<DoubleWord(Term)>& add_x) {
  const Term root = sqrt(square.high);
  const Term twice_root = root + root;
  const DoubleWord sum = add_x(root);
  const Term error =
      fma(twice_root, sum.low, fma(-root, root, square.high) + square.low) / (twice_root * sum.high);
  const Term is_huge = x > std::ldexp(1.0, x.get_format().max_exponent / 2 - 2);
  return evaluate_log_plus(where(is_huge, x, sum.high), where(is_huge, ln2, error));
}

/// An odd function whose series is x + O(x^3), given its `value` at |x|.
Term extend_odd_function(Term x, Term value) {
  return where(abs(x) < std::ldexp(1.0, -x.get_format().fraction_bits / 2 - 2), x, copysign(value, x));
}

/// The parameters that distinguish logaddexp from logaddexp2.
struct LogBase {
  Exponential (*make_exponential)(DoubleWord);
  double limit;
  double log_of_two;
  bool is_natural;
};

/// max + log(1 + e), where e is the exponential of -|x - y|. Each of three roundings would cost up to one
/// ULP, so the difference, e and the sum are all double words.
Term evaluate_log_add_exp(Term x, Term y, const LogBase& base) {
  const Term larger = where(x < y, y, x);
  const DoubleWord difference = two_sum(where(x < y, x, y), -larger);
  const Exponential power = base.make_exponential(difference);
  const Term fraction = power.evaluate_significand();
  const Term e = power.n.scale_by_power_of_two(fraction);
  const Term e_error = e * fma(power.r, power.slope, 1.0 - fraction) * (2.0 - fraction);
  // log(1 + e) = 2 atanh s. The division's remainder has the weight 1 / (1 + s), which may be approximate.
  const Term s = e / (e + 2.0);
  const Term square = s * s;
  const Term remainder = fma(-s, e, e - (s + s)) + fma(-s, e_error, e_error);
  DoubleWord term{s + s, fma(s * square, evaluate_polynomial(square, tables::softplus, 0),
                             remainder * fma(s, -0.8, 1.0))};
  if (!base.is_natural) {
    const auto parts = get_entries(tables::log2_e, x.get_format());
    const DoubleWord product = two_product(term.high, parts[0]);
    term = {product.high, fma(term.low, parts[0], fma(term.high, parts[1], product.low))};
  }
  const DoubleWord sum = two_sum(larger, term.high);
  const Term fast_result = sum.high + (sum.low + term.low);
  const Term result = emit_slow_path(is_abs_at_least_or_nan(difference.high, base.limit), fast_result, [&] {
    const Term unchecked =
        base.is_natural ? e : power.n.scale_by_power_of_two(fma(power.r * power.slope, log2e, log2e));
    return larger + fix_exponent_overflow(unchecked, difference.high, base.limit);
  });
  return where(equal(x, y), x + base.log_of_two, result);
}

Exponential reduce_binary_exponential(DoubleWord x) {
  const RoundedInteger n = round_to_integer(x.high);
  return make_binary_exponential(n, (x.high - n.value) + x.low);
}

}  // namespace

DecomposedFloat decompose_float(Term x) {
  const Term is_special = is_outside_range(x, x.get_format().get_min_normal(), infinity);
  const auto [m, shift] = emit_slow_path(is_special, decompose_normal(x), [&] { return decompose_any(x); });
  return {m, shift};
}

LogSeries make_log_series(Term m) { return make_log_series_from_table(m - 1.0, m + 1.0, tables::log); }

Term evaluate_log_plus(Term x, Term addend) {
  const auto [m, shift] = decompose_float(x);
  const auto [f, s, tail] = make_log_series(m);
  return fma(shift, -ln2, f + fma(-s, tail, where(is_abs_at_least_or_nan(addend, 1), 0.0, addend)));
}

Term log(Term x) {
  const auto [m, shift] = decompose_float(x);
  const auto [f, s, tail] = make_log_series(m);
  return fma(-s, tail, fma(shift, -ln2, f));
}

Term log2(Term x) {
  const auto [m, shift] = decompose_float(x);
  return fma(make_log_series(m).evaluate(), log2e, -shift);
}

Term log10(Term x) {
  const auto parts = get_entries(tables::log10_2, x.get_format());
  const auto [m, shift] = decompose_float(x);
  const auto [f, s, tail] = make_log_series(m);
  const Term low = fma(s * -log10e, tail, shift * -parts[1]);
  return fma(shift, -parts[0], fma(f, log10e, low));
}

Term log1p(Term x) {
  // With 1 + f between 3/4 and 3/2, f follows from x exactly, so the rounding of 1 + x adds no error.
  const FloatFormat& format = x.get_format();
  const Term sum = x + 1.0;
  const Normalization normalization = compute_normalization(sum, 0.75);
  const Term scale = from_bits(normalization.exponent_offset + format.encode_bits(1.0));
  const Term is_special =
      is_outside_range(sum, format.get_min_normal(), std::ldexp(1.0, format.max_exponent - 2));
  const auto [f, shift] =
      emit_slow_path(is_special, TermPair{fma(x, scale, -(1.0 - scale)), normalization.shift}, [&] {
        const auto [m, special_shift] = decompose_any(sum);
        return TermPair{m - 1.0, special_shift};
      });
  return fma(shift, -ln2, make_log_series_from_table(f, f + 2.0, tables::log1p).evaluate());
}

Term logit(Term x) { return evaluate_log_of_ratio({x, 0.0}, fast_two_sum(1.0, -x)); }

Term arcsinh(Term x) {
  const Term magnitude = abs(x);
  const Term square = fma(x, x, 1.0);
  const auto add_x = [&](Term root) { return fast_two_sum(root, magnitude); };
  return extend_odd_function(
      x, evaluate_log_of_sum_with_root(magnitude, {square, fma(x, x, 1.0 - square)}, add_x));
}

Term arccosh(Term x) {
  const Term square = where(x < 1.0, not_a_number, fma(x, x, -1.0));
  return evaluate_log_of_sum_with_root(x, {square, 0.0}, [&](Term root) { return fast_two_sum(x, root); });
}

Term arctanh(Term x) {
  const Term magnitude = abs(x);
  return extend_odd_function(
      x, 0.5 * evaluate_log_of_ratio(fast_two_sum(1.0, magnitude), fast_two_sum(1.0, -magnitude)));
}

Term xlogy(Term x, Term y) {
  // The logarithm stays a double word, since the product could double the error of a rounded one.
  const auto parts = get_entries(tables::ln2, x.get_format());
  const auto [m, shift] = decompose_float(y);
  const auto [f, s, tail] = make_log_series(m);
  const Term high = fma(shift, -parts[0], f);
  const Term low = fma(-s, tail, fma(shift, -parts[1], fma(shift, -parts[0], -high) + f));
  const Term product = fma(x, high, x * low);
  const Term result = where(equal(product, product), product, x * high);
  return where(equal(x, 0.0) & equal(y, y), 0.0, result);
}

Term logaddexp(Term x, Term y) {
  return evaluate_log_add_exp(x, y,
                              {make_natural_exponential, get_exp_normal_limit(x.get_format()), ln2, true});
}
Term logaddexp2(Term x, Term y) {
  return evaluate_log_add_exp(x, y,
                              {reduce_binary_exponential, get_exp2_normal_limit(x.get_format()), 1, false});
}

}  // namespace fw::rewrites::math
