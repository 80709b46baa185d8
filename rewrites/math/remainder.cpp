#include <cmath>

#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"

namespace fw::rewrites::math {
namespace {

/// The remainder of two positive numbers, if every integer up to their quotient is representable. Then the
/// rounded quotient is correct or one too large, and in both cases the FMA is exact.
Term compute_remainder_in_one_step(Term dividend, Term divisor) {
  const Term remainder = fma(-floor(dividend / divisor), divisor, dividend);
  return remainder + where(remainder < 0.0, divisor, 0.0);
}

/// The same for any quotient: long division, by the divisor times decreasing powers of two.
Term compute_remainder_by_long_division(Term dividend, Term divisor) {
  const FloatFormat& format = dividend.get_format();
  const int bits_per_step = format.fraction_bits - 1;
  const std::int64_t exponent_mask = format.encode_bits(infinity);
  const Term normal_divisor = divisor * where(divisor < 1.0, std::ldexp(1.0, format.fraction_bits), 1.0);
  const Term unit = from_bits((to_bits(normal_divisor) & ~exponent_mask) |
                              format.encode_bits(std::ldexp(1.0, -bits_per_step)));
  const auto step = [&](const Terms& remainder) -> Terms {
    const Term multiple = from_bits(to_bits(remainder[0]) & exponent_mask) * unit;
    return {compute_remainder_in_one_step(remainder[0], where(multiple > divisor, multiple, divisor))};
  };
  const auto is_unreduced = [&](const Terms& remainder) { return remainder[0] >= divisor; };
  return emit_while({dividend}, is_unreduced, step, 2 * format.max_exponent / (bits_per_step - 1) + 4)[0];
}

/// fmod(|x|, |y|), exactly.
Term compute_abs_remainder(Term x, Term y) {
  const Term dividend = abs(x);
  const Term divisor = abs(y);
  const Term is_quotient_too_large = dividend / divisor >= std::ldexp(2.0, x.get_format().fraction_bits);
  return emit_slow_path(is_quotient_too_large | equal(divisor, infinity),
                        compute_remainder_in_one_step(dividend, divisor), [&] {
                          return compute_remainder_by_long_division(
                              where((dividend < infinity) & (divisor > 0.0), dividend, not_a_number),
                              divisor);
                        });
}

/// Whether rounding the quotient down differs from rounding it toward zero.
Term needs_floor_adjustment(Term x, Term y, Term remainder) {
  return ((to_bits(x) ^ to_bits(y)) < 0) & (remainder > 0.0);
}

}  // namespace

Term fmod(Term x, Term y) { return flip_sign(compute_abs_remainder(x, y), x); }

Term mod(Term x, Term y) {
  const Term remainder = compute_abs_remainder(x, y);
  return flip_sign(where(needs_floor_adjustment(x, y, remainder), abs(y) - remainder, remainder), y);
}

Term floor_div(Term x, Term y) {
  // This reproduces NumPy's roundings, which affect the result when the quotient is large.
  const Term remainder = compute_abs_remainder(x, y);
  const Term quotient =
      (x - flip_sign(remainder, x)) / y - where(needs_floor_adjustment(x, y, remainder), 1.0, 0.0);
  const Term floored = floor(quotient);
  const Term nearest = floored + where(quotient - floored > 0.5, 1.0, 0.0);
  const Term sign = from_bits(to_bits(x) ^ to_bits(y));
  return copysign(where(equal(y, 0.0), x * infinity, nearest), sign);
}

}  // namespace fw::rewrites::math
