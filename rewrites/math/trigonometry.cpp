#include "rewrites/math/trigonometry.hpp"

#include <numbers>

#include "rewrites/math/coefficients.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/exponential.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/polynomial.hpp"
#include "rewrites/math/special_coefficients.hpp"

namespace fw::rewrites::math {
namespace {

using ir::Opcode;

// pi / 4 in two parts. Multiples of the first add to a reduced argument with little or no rounding.
constexpr double quarter_pi_high = 0.75;
constexpr double quarter_pi_low = 0.035398163397448309616;

RoundedInteger compute_quadrant(Term x) { return round_to_integer(x, 2 * std::numbers::inv_pi); }

/// x - n pi / 2.
Term reduce_trig_argument(Term x, const RoundedInteger& n) {
  for (const double part : get_entries(tables::half_pi, x.get_format())) x = fma(n.value, -part, x);
  return x;
}

/// Three parts of pi / 2 are too few to reduce a huge argument. A float32 is then evaluated as a float64.
Term handle_huge_arguments(Opcode function, Term x, Term fast_result) {
  if (x.get_format().is_float64())
    return emit_slow_path(abs(x) > 0x1p40, fast_result, [&] { return scalar_call(function, {x}); });
  return emit_slow_path(abs(x) > 0x1p17, fast_result, [&] {
    const TermContext float64_context{x.get_builder(), FloatFormat::from_dtype(DType::float64)};
    const Term widened(float64_context, cast(x, DType::float64).get_value());
    const Term result =
        function == Opcode::sin ? sin(widened) : (function == Opcode::cos ? cos(widened) : tan(widened));
    return cast(Term(x.get_context(), result.get_value()), DType::float32);
  });
}

/// sin x or cos x. All but the last few operations are the same for both, so they are common subexpressions.
Term evaluate_sin_or_cos(Opcode function, Term x) {
  const RoundedInteger n = compute_quadrant(x);
  const Term r = reduce_trig_argument(x, n);
  const Term square = r * r;
  // The two dependency chains are interleaved, so that each hides the other's latency.
  const auto sine_coefficients = get_entries(tables::sin, x.get_format());
  const auto cosine_coefficients = get_entries(tables::cos, x.get_format());
  Term sine = sine_coefficients.back();
  Term cosine = cosine_coefficients.back();
  for (std::size_t index = sine_coefficients.size() - 1; index-- > 0;) {
    sine = fma(sine, square, sine_coefficients[index]);
    cosine = fma(cosine, square, cosine_coefficients[index]);
  }
  sine = fma(sine, square, 0.0);  // +0 at 0, which keeps the sign of sin(-0)
  cosine = fma(cosine, square, 1.0);
  sine = fma(r, sine, r);
  const Term is_odd_quadrant = has_sign_bit(shift_bit_to_sign(n.bits, 0));
  const Term fast_result =
      function == Opcode::sin
          ? flip_sign(where(is_odd_quadrant, cosine, sine), shift_bit_to_sign(n.bits, 1))
          : flip_sign(where(is_odd_quadrant, sine, cosine), shift_bit_to_sign(n.bits + 1, 1));
  return handle_huge_arguments(function, x, fast_result);
}

/// octants * pi / 4 + t + t * square * series(square).
Term evaluate_angle(Term octants, Term t, Term square, const Table& series) {
  return fma(octants, quarter_pi_high, t) +
         fma(t * square, evaluate_polynomial(square, series, 0), octants * quarter_pi_low);
}

/// Above 1/2, arccos |x| = 2 arcsin(chord / 2), which brings the argument of the series below 1/2 again.
struct ArcsinReduction {
  Term is_steep;
  Term chord;
  Term square;  // of twice the argument
};

ArcsinReduction reduce_arcsin_argument(Term x) {
  const Term twice_magnitude = abs(x) + abs(x);
  const Term chord_squared = 2.0 - twice_magnitude;
  return {is_abs_at_least_or_nan(x, 0.5), sqrt(chord_squared),
          clamp_above(twice_magnitude * twice_magnitude, chord_squared)};
}

/// The direction of (x, y) in the first quadrant, as octants * pi / 4 + arctan t with |t| <= 1/2.
struct ArctanReduction {
  Term octants;
  Term t;
};

ArctanReduction reduce_arctan_argument(Term y, Term x) {
  const Term is_shallow = y + y <= x;
  const Term is_steep = x + x < y;
  // Between the two cases, the point is rotated by pi / 4, and y - x is exact.
  const Term t = (where(is_steep, 0.0, y) - where(is_shallow, 0.0, x)) /
                 (where(is_steep, 0.0, x) + where(is_shallow, 0.0, y));
  return {where(is_shallow, 0.0, 1.0) + where(is_steep, 1.0, 0.0), t};
}

}  // namespace

Term evaluate_sin_pi(Term r) {
  const Term square = r * r;
  return fma(r * square, evaluate_polynomial(square, tables::sin_pi), r);
}

Term shift_bit_to_sign(Term integer, int bit) {
  return from_bits(integer << (integer.get_format().bit_width - 1 - bit));
}

Term sin(Term x) { return evaluate_sin_or_cos(Opcode::sin, x); }
Term cos(Term x) { return evaluate_sin_or_cos(Opcode::cos, x); }

Term tan(Term x) {
  // The tangent magnifies the rounding of the reduced argument, so that is kept as a double word.
  const auto parts = get_entries(tables::half_pi, x.get_format());
  const RoundedInteger n = compute_quadrant(abs(x));
  const Term exact_part = fma(n.value, -parts[0], abs(x));
  const Term high = exact_part + n.value * -parts[1];
  // `exact_part - high` is exact, so `low` has the rounding errors of both the product and the sum.
  const Term low = fma(n.value, -parts[2], fma(n.value, -parts[1], exact_part - high));
  const auto [r, r_error] = fast_two_sum(high, low);

  const Term square = r * r;
  const Term r_cot_r = fma(square, evaluate_polynomial(square, tables::cot, 1), 1.0);
  const Term is_odd_quadrant = has_sign_bit(shift_bit_to_sign(n.bits, 0));
  const Term numerator = where(is_odd_quadrant, -r_cot_r, r);
  const Term denominator = where(is_odd_quadrant, r, r_cot_r);
  const Term inverse = 1.0 / denominator;
  const Term quotient = numerator * inverse;
  const Term remainder = fma(-quotient, denominator, numerator);
  const Term fast_result = quotient + fma(remainder, inverse, r_error * fma(quotient, quotient, 1.0));
  return handle_huge_arguments(Opcode::tan, x, flip_sign(fast_result, x));
}

Term arcsin(Term x) {
  // The same sum as in `evaluate_angle`, with masks instead of its two products.
  const auto [is_steep, chord, square] = reduce_arcsin_argument(x);
  const Term t = where(is_steep, chord, -abs(x));
  const Term high = where(is_steep, 2 * quarter_pi_high, 0.0) - t;
  const Term low = fma(-t * square, evaluate_polynomial(square, tables::arcsin, 0),
                       where(is_steep, 2 * quarter_pi_low, 0.0));
  return flip_sign(high + low, x);
}

Term arccos(Term x) {
  const auto [is_steep, chord, square] = reduce_arcsin_argument(x);
  const Term octants = 2.0 - where(is_steep, copysign(2.0, x), 0.0);
  return evaluate_angle(octants, where(is_steep, flip_sign(chord, x), -x), square, tables::arcsin);
}

Term arctan(Term x) {
  const auto [octants, t] = reduce_arctan_argument(abs(x), make_constant(1.0, x));
  return flip_sign(evaluate_angle(octants, t, t * t, tables::arctan), x);
}

Term arctan2(Term y, Term x) {
  const Term sum = abs(x) + abs(y);
  const auto [scaled_y, scaled_x] = emit_slow_path(
      is_outside_range(sum, x.get_format().get_min_normal(), infinity), TermPair{abs(y), abs(x)}, [&] {
        const Term both_infinite = equal(abs(x), infinity) & equal(abs(y), infinity);
        const Term scale = where(sum < 1.0, 1.0, 0.25);
        return TermPair{where(both_infinite, 1.0, abs(y) * scale),
                        where(both_infinite | equal(sum, 0.0), 1.0, abs(x) * scale)};
      });
  const auto [octants, t] = reduce_arctan_argument(scaled_y, scaled_x);
  return flip_sign(evaluate_angle(2.0 - flip_sign(2.0 - octants, x), flip_sign(t, x), t * t, tables::arctan),
                   y);
}

}  // namespace fw::rewrites::math
