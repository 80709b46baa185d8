#include <cmath>
#include <cstdint>
#include <numbers>

#include "rewrites/math/coefficients.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/erf_table.hpp"
#include "rewrites/math/exponential.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/logarithm.hpp"
#include "rewrites/math/polynomial.hpp"
#include "rewrites/math/special_coefficients.hpp"

namespace fw::rewrites::math {
namespace {

/// For float32, a coefficient of all eight pieces fits in a register, so selecting it is one instruction.
Term evaluate_erf_piecewise(Term unclamped) {
  const FloatFormat& format = unclamped.get_format();
  const std::span<const double> table = get_entries(tables::erf_pieces, format);
  const Term magnitude = clamp_above(unclamped, 3.999);
  const Term piece = convert(ir::Opcode::cast_in_range, magnitude + magnitude, format.integer_dtype);
  const Term step = fma(cast(piece, format.float_dtype), -15.0 / 32, magnitude);
  const Term slope = evaluate_piecewise_polynomial(piece, step, table.subspan(polynomial_piece_count));
  return fma(slope, step, clamp_above(magnitude, lookup(piece, table.first(polynomial_piece_count))));
}

/// For float64, Taylor's series about the nearest multiple of 1/128 needs only two table entries.
Term evaluate_erf_from_table(Term unclamped) {
  const double rounding_bias = unclamped.get_format().get_rounding_bias() / 128;
  const Term magnitude = clamp_above(unclamped, 6.0);
  const Term shifted = magnitude + rounding_bias;
  const Term centre = shifted - rounding_bias;
  const Term step = magnitude - centre;
  // The mean of exp(-2 a t - b t^2) for t from 0 to 1, minus 1.
  const Term a = centre * step;
  const Term b = step * step;
  const Term series_in_a = fma(fma(fma(fma(a, -2.0 / 45, 2.0 / 15), a, -1.0 / 3), a, 2.0 / 3), a, -1.0);
  const Term series_in_b = fma(fma(fma(a, 2.0 / 9, -2.0 / 5), a, 0.5), a, -1.0 / 3);
  // The coefficient of b^2 is lowered from 1/10 to compensate for the next term, -b^3 / 42.
  const Term mean = fma(fma(fma(a, -1.0 / 6, 0.1 - 0x1p-16 * 0.9 / 42), b, series_in_b), b, series_in_a * a);
  const Term slope = lookup(to_bits(shifted), tables::erf_slopes.float64);
  const Term value = lookup(to_bits(shifted), tables::erf_values.float64);
  return fma(slope, fma(step, mean, step), value);
}

/// A function that decays as 1 / a is (constant + s p(s - 1/2)) / (a + offset), where s = a / (a + pivot).
struct DecayingFunction {
  const Table& coefficients;
  double pivot;
  double constant;
  double offset;

  [[nodiscard]] Term evaluate(Term a) const {
    const Term finite = clamp_above(a, 0x1p100);
    const Term s = finite / (finite + pivot);
    return fma(s, evaluate_polynomial(s - 0.5, coefficients, 2), constant) / (a + offset);
  }
};

/// exp(a^2) erfc(a) and exp(a^2 / 2) ndtr(-a).
constexpr DecayingFunction scaled_erfc{tables::erfcx, 4, 0.5, 0.5};
constexpr DecayingFunction scaled_normal_tail{tables::normal_tail, 6, 0.375, 0.75};

/// ndtr(-a), given its `scaled` value.
Term evaluate_normal_tail(Term a, Term scaled) {
  const Term clamped = clamp_above(a, a.get_format().is_float64() ? 40.0 : 15.0);
  return make_natural_exponential(two_product(clamped, clamped * -0.5)).multiply(scaled);
}

/// erfinv(x) / x is smooth in w = -log(1 - x^2). From w = 6, each binade of w has its own polynomial.
Term evaluate_inverse_erf_ratio(Term one_minus_square) {
  constexpr double half_sqrt_pi = 0.88622692545275801365;
  const FloatFormat& format = one_minus_square.get_format();
  const Term w = -log(one_minus_square);
  const Term fast_result = fma(w, evaluate_polynomial(w - 3.0, tables::inverse_erf, 2), half_sqrt_pi);
  return emit_slow_path(w >= 6.0, fast_result, [&] {
    const std::int64_t fraction_mask = (std::int64_t{1} << format.fraction_bits) - 1;
    const Term significand = from_bits((to_bits(w) & fraction_mask) | format.encode_bits(1.0));
    const Term ratio = evaluate_piecewise_polynomial(to_bits(w) >> format.fraction_bits, significand - 1.5,
                                                     get_entries(tables::inverse_erf_tail, format));
    return where(w < infinity, ratio, w);
  });
}

}  // namespace

Term erf(Term x) {
  return flip_sign(
      x.get_format().is_float64() ? evaluate_erf_from_table(abs(x)) : evaluate_erf_piecewise(abs(x)), x);
}

Term erfc(Term x) {
  // erfc a = exp(-a^2) (1 + p) / (1 + 2 a), where p is small, and smooth in a / (a + 4).
  const FloatFormat& format = x.get_format();
  const Term a = clamp_above(abs(x), format.is_float64() ? 27.5 : 10.25);
  const Term p = evaluate_polynomial(a / (a + 4.0) - 0.5, tables::erfc, 2);
  const Term inverse = 1.0 / (a + a + 1.0);
  const Term quotient = fma(p, inverse, inverse);
  const Term remainder =
      fma(-quotient, a + a, fast_two_sum(1.0, -quotient).high) + (p + fast_two_sum(1.0, -quotient).low);
  const Exponential gaussian = make_natural_exponential(two_product(a, -a));
  const Term product = quotient + fma(quotient * gaussian.r, gaussian.slope, remainder * inverse);
  // The result may be subnormal, so it is scaled in two steps.
  const double scale = std::ldexp(1.0, format.max_exponent / 2);
  const Term tail = gaussian.n.scale_by_power_of_two(product * scale) * (1 / scale);
  return where(x >= 0.0, tail, where(x < 0.0, 2.0 - tail, x));
}

Term erfcx(Term x) {
  const Term value = scaled_erfc.evaluate(abs(x));
  const BranchBody<Term> emit_reflection = [&] {
    const Term clamped = clamp_above(abs(x), x.get_format().is_float64() ? 27.0 : 10.0);
    return make_natural_exponential(two_product(clamped, clamped)).multiply(2.0) - value;
  };
  return emit_branch(x < 0.0, emit_reflection, [&] { return value; });
}

Term ndtr(Term x) {
  const Term tail = evaluate_normal_tail(abs(x), scaled_normal_tail.evaluate(abs(x)));
  return where(x > 0.0, 1.0 - tail, tail);
}

Term log_ndtr(Term x) {
  // One logarithm serves both log(scaled) - x^2 / 2 and log(1 - tail).
  const Term scaled = scaled_normal_tail.evaluate(abs(x));
  const Term tail = evaluate_normal_tail(abs(x), scaled);
  const DoubleWord complement = fast_two_sum(1.0, -tail);
  const Term is_negative = x < 0.0;
  const Term logarithm =
      evaluate_log_plus(where(is_negative, scaled, complement.high),
                        where(is_negative, 0.0, fma(complement.low, tail, complement.low)));
  return where(is_negative, fma(x * -0.5, x, logarithm), -abs(logarithm));
}

// As in SciPy, erfinv(-0) is +0.
Term erfinv(Term x) { return fma(x, evaluate_inverse_erf_ratio(fma(-x, x, 1.0)), 0.0); }

Term ndtri(Term x) {
  // ndtri(x) = sqrt(2) erfinv(2 x - 1), and 1 - (2 x - 1)^2 = 4 x (1 - x) does not cancel.
  using std::numbers::sqrt2;
  const Term quadruple = x * 4.0;
  return fma(x, 2 * sqrt2, -sqrt2) * evaluate_inverse_erf_ratio(fma(-quadruple, x, quadruple));
}

}  // namespace fw::rewrites::math
