// The complex logarithm and the inverse functions, with the branch cuts and special values of C99's Annex G.
#include <cmath>
#include <numbers>

#include "rewrites/complex/functions.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/functions.hpp"

namespace fw::rewrites::math {
namespace {

/// log |z|. Near the unit circle it needs the rounding errors of the squares and of their sum.
Term compute_log_magnitude(ComplexTerm z) {
  const DoubleWord real_square = two_product(z.real, z.real);
  const DoubleWord imag_square = two_product(z.imag, z.imag);
  const auto [norm, sum_error] = two_sum(real_square.high, imag_square.high);
  const Term error = sum_error + (real_square.low + imag_square.low);
  // 2 - norm approximates 1 / norm where the correction matters.
  const Term correction = where(norm < 2.0, error * (2.0 - norm), 0.0);
  const auto [argument, addend] = emit_slow_path(is_unsafe_square_sum(norm), TermPair{norm, correction}, [&] {
    const int exponent = get_rescaling_exponent(norm.get_format());
    const auto [x, y] =
        scale_components(z, where(norm < 1.0, std::ldexp(1.0, exponent), std::ldexp(1.0, -exponent)));
    const double shift = 2 * exponent * std::numbers::ln2;
    return TermPair{where(has_infinite_component(z), infinity, fma(x, x, y * y)),
                    where(norm < 1.0, -shift, shift)};
  });
  return (log(argument) + addend) * 0.5;
}

/// Whether 1 is negligible beside `z`, or `z` has a NaN.
Term is_asymptotic(ComplexTerm z) {
  return is_abs_at_least_or_nan(abs(z.real) + abs(z.imag),
                                std::ldexp(1.0, z.real.get_format().fraction_bits / 2 + 4));
}

/// For z = x + iy, arcsin z = arctan2(x, adjacent) + i copysign(height, y).
struct InverseSineParts {
  Term adjacent;
  Term height;
};

/// Kahan's formulas, from the roots of 1 - z and 1 + z. In the first quadrant neither sum cancels.
InverseSineParts compute_inverse_sine_parts(ComplexTerm z) {
  const Term x = abs(z.real);
  const Term y = abs(z.imag);
  const ComplexTerm left = complex_sqrt({1.0 - x, y});
  const ComplexTerm right = complex_sqrt({1.0 + x, y});
  const TermPair parts{fma(left.real, right.real, left.imag * right.imag),
                       arcsinh(fma(left.real, right.imag, left.imag * right.real))};
  const auto [adjacent, height] = emit_slow_path(is_asymptotic(z), parts, [&] {
    return TermPair{where(equal(x, 0.0), 1.0, y), compute_log_magnitude(z) + std::numbers::ln2};
  });
  return {adjacent, height};
}

}  // namespace

ComplexTerm complex_log(ComplexTerm z) { return {compute_log_magnitude(z), arctan2(z.imag, z.real)}; }

ComplexTerm complex_arcsinh(ComplexTerm z) {
  const auto [adjacent, height] = compute_inverse_sine_parts(swap_components(z));
  return {copysign(height, z.real), arctan2(z.imag, adjacent)};
}

ComplexTerm complex_arccos(ComplexTerm z) {
  const auto [adjacent, height] = compute_inverse_sine_parts(z);
  return {arctan2(adjacent, z.real), copysign(height, -z.imag)};
}

ComplexTerm complex_arctanh(ComplexTerm z) {
  const Term x = abs(z.real);
  const Term y = abs(z.imag);
  const Term gap = 1.0 - x;
  const Term distance_squared = fma(gap, gap, y * y);
  const ComplexTerm result{log1p(x * 4.0 / distance_squared) * 0.25,
                           arctan2(y + y, fma(gap, 1.0 + x, -(y * y))) * 0.5};
  const Term is_far = is_abs_at_least_or_nan(x + y, std::ldexp(1.0, x.get_format().fraction_bits + 4));
  const auto [real, imag] = emit_slow_path(is_far | is_unsafe_square_sum(distance_squared), result, [&] {
    // Far from the origin the function is 1 / z + i pi / 2. Otherwise `x` is 1 and `y` is tiny.
    const Term length = hypot(x * 0.5, y * 0.5);
    const ComplexTerm far{
        where(has_infinite_component(z) | equal(x, 0.0), 0.0, x * 0.25 / length / length),
        where(equal(y, infinity) | ~has_nan_component(z), std::numbers::pi / 2, not_a_number)};
    return where(is_far, far, {(std::numbers::ln2 - log(y)) * 0.5, result.imag});
  });
  return {copysign(real, z.real), copysign(imag, z.imag)};
}

}  // namespace fw::rewrites::math
