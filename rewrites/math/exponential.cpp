#include "rewrites/math/exponential.hpp"

#include <cmath>
#include <numbers>

#include "rewrites/math/coefficients.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/polynomial.hpp"

namespace fw::rewrites::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// x = n ln 2 + r.
struct ExpReduction {
  RoundedInteger n;
  Term r_high;  // exact, but without the low part of ln 2
  Term r;
};

ExpReduction reduce_exp_argument(Term x) {
  const auto parts = get_entries(tables::ln2, x.get_format());
  const RoundedInteger n = round_to_integer(x, log2e);
  const Term r_high = fma(n.value, -parts[0], x);
  return {n, r_high, fma(n.value, -parts[1], r_high)};
}

Term shift_to_exponent_field(const RoundedInteger& n) { return n.bits << n.bits.get_format().fraction_bits; }

/// factor * 2^n and factor * 2^-n.
Term make_power_of_two(const RoundedInteger& n, double factor) {
  return from_bits(shift_to_exponent_field(n) + n.bits.get_format().encode_bits(factor));
}
Term make_inverse_power_of_two(const RoundedInteger& n, double factor) {
  return from_bits(n.bits.get_format().encode_bits(factor) - shift_to_exponent_field(n));
}

/// factor * e^x for a power of two `factor`, correct only where the result is normal.
Term evaluate_exp_unchecked(Term x, const Table& slope, double factor = 1) {
  const auto [n, r_high, r] = reduce_exp_argument(x);
  const Term significand = fma(r, evaluate_polynomial(r, slope), 1.0);
  return n.scale_by_power_of_two(factor == 1 ? significand : significand * factor);
}

/// The terms common to sinh and cosh, where magnitude = n ln 2 + r.
struct HyperbolicParts {
  ExpReduction reduced;
  Term half_power;          // 2^n / 2
  Term half_inverse_power;  // 2^-n / 2
  Term even_part;           // cosh r - 1
  Term odd_part;            // sinh r - reduced.r_high
};

HyperbolicParts compute_hyperbolic_parts(Term magnitude) {
  const ExpReduction reduced = reduce_exp_argument(magnitude);
  const Term square = reduced.r * reduced.r;
  const Term r_low = reduced.n.value * -get_entries(tables::ln2, magnitude.get_format())[1];
  return {reduced, make_power_of_two(reduced.n, 0.5), make_inverse_power_of_two(reduced.n, 0.5),
          square * evaluate_polynomial(square, tables::cosh),
          fma(reduced.r * square, evaluate_polynomial(square, tables::sinh), r_low)};
}

/// Near overflow, both sinh and cosh are e^magnitude / 2.
Term handle_hyperbolic_overflow(Term fast_result, Term magnitude) {
  const double limit = get_exp_normal_limit(magnitude.get_format()) - 1;
  return emit_slow_path(is_abs_at_least_or_nan(magnitude, limit), fast_result, [&] {
    return fix_exponent_overflow(evaluate_exp_unchecked(magnitude, tables::exp, 0.5), magnitude, limit);
  });
}

}  // namespace

RoundedInteger round_to_integer(Term x) {
  const Term shifted = x + x.get_format().get_rounding_bias();
  return {shifted - x.get_format().get_rounding_bias(), to_bits(shifted)};
}

RoundedInteger round_to_integer(Term x, Term factor) {
  const Term shifted = fma(x, factor, x.get_format().get_rounding_bias());
  return {shifted - x.get_format().get_rounding_bias(), to_bits(shifted)};
}

Term RoundedInteger::scale_by_power_of_two(Term x) const {
  return from_bits(to_bits(x) + shift_to_exponent_field(*this));
}

Term scale_full_range(Term x, Term n) {
  const RoundedInteger half = round_to_integer(n, 0.5);
  return x * make_power_of_two(half, 1) * make_power_of_two(round_to_integer(n - half.value), 1);
}

Exponential make_natural_exponential(DoubleWord x) {
  const ExpReduction reduced = reduce_exp_argument(x.high);
  const Term r =
      reduced.r_high + fma(reduced.n.value, -get_entries(tables::ln2, x.high.get_format())[1], x.low);
  return {reduced.n, r, evaluate_polynomial(r, tables::exp)};
}

Exponential make_binary_exponential(RoundedInteger n, Term r) {
  return {n, r, evaluate_polynomial(r, tables::exp2, 1)};
}

double get_exp2_normal_limit(const FloatFormat& format) { return format.max_exponent - 2; }
double get_exp_normal_limit(const FloatFormat& format) { return get_exp2_normal_limit(format) * ln2; }

Term fix_exponent_overflow(Term unchecked, Term x, double limit) {
  // Half of the exponent range is subtracted as an integer and restored by a multiplication, which rounds
  // once.
  const FloatFormat& format = x.get_format();
  const Term is_negative = x < 0.0;
  const double half_range = std::ldexp(1.0, format.max_exponent / 2);
  const Term factor = where(is_negative, 1 / half_range, half_range);
  const Term rescaled = from_bits(to_bits(unchecked) - to_bits(factor) + format.encode_bits(1.0)) * factor;
  return where(is_abs_at_least_or_nan(x, 1.25 * limit), where(is_negative, 0.0, x + infinity), rescaled);
}

Term exp(Term x) {
  const double limit = get_exp_normal_limit(x.get_format());
  const Term unchecked = evaluate_exp_unchecked(x, tables::exp_short);
  return emit_slow_path(is_abs_at_least_or_nan(x, limit), unchecked,
                        [&] { return fix_exponent_overflow(unchecked, x, limit); });
}

Term exp2(Term x) {
  const double limit = get_exp2_normal_limit(x.get_format());
  const RoundedInteger n = round_to_integer(x);
  const Term unchecked = make_binary_exponential(n, x - n.value).evaluate_unchecked();
  return emit_slow_path(is_abs_at_least_or_nan(x, limit), unchecked,
                        [&] { return fix_exponent_overflow(unchecked, x, limit); });
}

Term expm1(Term x) {
  const double limit = get_exp_normal_limit(x.get_format());
  const auto [n, r_high, r] = reduce_exp_argument(x);
  const Term scale = make_power_of_two(n, 1);
  const Term linear = scale * r;
  const Term higher_order = r * evaluate_polynomial(r, tables::expm1);
  const Term fast_result = copysign(fma(linear, higher_order, linear + (scale - 1.0)), x);
  return emit_slow_path(is_abs_at_least_or_nan(x, limit), fast_result, [&] {
    return where(x < 0.0, -1.0,
                 fix_exponent_overflow(n.scale_by_power_of_two(fma(r, higher_order, r) + 1.0), x, limit));
  });
}

Term expit(Term x) {
  // 1 + e^-x is rounded only once, as long as 1 + 2^n is exact or 2^n is negligible.
  const FloatFormat& format = x.get_format();
  const double limit = get_exp_normal_limit(format);
  const auto [n, r_high, r] = reduce_exp_argument(-clamp_above(x, limit / 2));
  const Term scale = make_power_of_two(n, 1);
  const Term fast_result = 1.0 / fma(scale * r, evaluate_polynomial(r, tables::exp), scale + 1.0);
  return emit_slow_path(x < -format.fraction_bits * ln2, fast_result, [&] {
    const Term unchecked = evaluate_exp_unchecked(x, tables::exp);
    return where(is_abs_at_least_or_nan(x, limit), fix_exponent_overflow(unchecked, x, limit),
                 fma(-unchecked, unchecked, unchecked));
  });
}

Term sinh(Term x) {
  const auto [reduced, half_power, half_inverse_power, even_part, odd_part] =
      compute_hyperbolic_parts(abs(x));
  const Term sinh_n = half_power - half_inverse_power;
  const Term cosh_n = half_power + half_inverse_power;
  const Term fast_result = fma(cosh_n, reduced.r_high, sinh_n) + fma(cosh_n, odd_part, sinh_n * even_part);
  return flip_sign(handle_hyperbolic_overflow(fast_result, abs(x)), x);
}

Term cosh(Term x) {
  const auto [reduced, half_power, half_inverse_power, even_part, odd_part] =
      compute_hyperbolic_parts(abs(x));
  const Term sinh_r = reduced.r_high + odd_part;
  return handle_hyperbolic_overflow(
      half_power + fma(half_power, even_part + sinh_r,
                       fma(half_inverse_power, even_part - sinh_r, half_inverse_power)),
      abs(x));
}

Term tanh(Term x) {
  // With |x| = n ln 2 / 2 + r, c = r coth r and b = 1 - 2^-n, the addition theorem gives
  //   tanh |x| = b + 2^-n (r + b (r - c) / 2) / (c + b (r - c) / 2).
  // n is rounded down, so the quotient is either all of the result or a small part of it.
  constexpr double step = ln2 / 2;
  const Term magnitude = clamp_above(abs(x), (x.get_format().fraction_bits + 5) * step);
  const RoundedInteger n = round_to_integer(magnitude - 0.499 * step, 1 / step);
  const Term r = fma(n.value, -step, magnitude);
  const Term square = r * r;
  const Term c = fma(square, evaluate_polynomial(square, tables::coth), 1.0);
  const Term half_scale = make_inverse_power_of_two(n, 0.5);
  const Term half_b = 0.5 - half_scale;
  const Term quotient = fma(half_b, r - c, r) / fma(half_b, r - c, c);
  return flip_sign(fma(half_scale + half_scale, quotient, half_b + half_b), x);
}

}  // namespace fw::rewrites::math
