// Complex division, square root and power.
#include <cmath>

#include "rewrites/complex/functions.hpp"
#include "rewrites/math/functions.hpp"

namespace fw::rewrites::math {
namespace {

/// NumPy computes a power by repeated squaring if its exponent is an integer below this in magnitude.
constexpr int squaring_exponent_limit = 100;

/// Smith's algorithm, whose special values NumPy has, with scaling against overflow and underflow.
ComplexTerm divide_by_ratio(ComplexTerm z, ComplexTerm w) {
  const double boost = std::ldexp(1.0, w.real.get_format().fraction_bits + 2);
  const Term divisor_size = abs(w.real) + abs(w.imag);
  const Term dividend_size = abs(z.real) + abs(z.imag);
  const Term divisor_scale = where(divisor_size < 1.0, boost, 0.25);
  const Term dividend_scale = where(dividend_size < 1.0, boost, 0.25);
  const auto [a, b] = scale_components(z, dividend_scale);
  const auto [c, d] = scale_components(w, divisor_scale);
  const Term is_shallow = abs(c) >= abs(d);
  const Term major = where(is_shallow, c, d);
  const Term minor = where(is_shallow, d, c);
  const Term ratio = minor / major;
  const Term denominator = major + minor * ratio;
  const ComplexTerm numerator =
      where(is_shallow, ComplexTerm{a + b * ratio, b - a * ratio}, {a * ratio + b, b * ratio - a});
  const Term restoring_scale = divisor_scale / dividend_scale;
  const ComplexTerm quotient =
      scale_components({numerator.real / denominator, numerator.imag / denominator}, restoring_scale);
  return where(is_complex_zero(w), scale_components(z, infinity), quotient);
}

/// `base ** exponent` for an integer `exponent`, with the products of NumPy in their order.
ComplexTerm raise_by_squaring(ComplexTerm base, Term exponent) {
  const Term count = convert(ir::Opcode::cast_in_range, abs(exponent), exponent.get_format().integer_dtype);
  const ComplexTerm one{make_constant(1.0, exponent), make_constant(0.0, exponent)};
  // A product with 1 changes infinities and signed zeros. NumPy omits it for the exponents 1, 2 and 3.
  const Term is_short = (exponent > 0.0) & (exponent < 4.0);
  ComplexTerm product =
      where(is_short, base, where(not_equal(count & 1, 0), multiply_unfused(one, base), one));
  ComplexTerm square = base;
  for (int bit = 2; bit < squaring_exponent_limit; bit *= 2) {
    square = multiply_unfused(square, square);
    product = where(not_equal(count & bit, 0), multiply_unfused(product, square), product);
    if (bit == 2) product = where(equal(exponent, 2.0), square, product);
  }
  return to_complex(emit_branch(
      exponent < 0.0, [&] { return to_pair(divide_complex(one, product)); },
      [&] { return to_pair(product); }));
}

/// C's product, which is infinite if a factor is, even where the plain formula gives two NaNs.
ComplexTerm multiply_recovering_infinity(ComplexTerm a, ComplexTerm b) {
  const ComplexTerm product = multiply_unfused(a, b);
  const Term is_undefined = not_equal(product.real, product.real) & not_equal(product.imag, product.imag);
  return emit_slow_path(is_undefined, product, [&] {
    const auto get_direction = [](ComplexTerm z) {
      const auto get_coordinate = [&](Term x) {
        return where(has_infinite_component(z) | not_equal(x, x),
                     copysign(where(equal(abs(x), infinity), 1.0, 0.0), x), x);
      };
      return ComplexTerm{get_coordinate(z.real), get_coordinate(z.imag)};
    };
    return where(has_infinite_component(a) | has_infinite_component(b),
                 scale_components(multiply_unfused(get_direction(a), get_direction(b)), infinity), product);
  });
}

}  // namespace

ComplexTerm divide_complex(ComplexTerm z, ComplexTerm w) {
  // Factoring out the sign of the larger component of `w` gives the signed zeros of Smith's algorithm.
  const Term sign = where(abs(w.real) >= abs(w.imag), w.real, w.imag);
  const Term norm = fma(w.real, w.real, w.imag * w.imag);
  const Term inverse = 1.0 / norm;
  const auto divide_by_norm = [&](Term x) {
    const Term estimate = x * inverse;
    return fma(-fma(estimate, norm, -x), inverse, estimate);
  };
  const Term p = divide_by_norm(flip_sign(w.real, sign));
  const Term q = divide_by_norm(flip_sign(w.imag, sign));
  const ComplexTerm quotient{flip_sign(fma(z.real, p, z.imag * q), sign),
                             flip_sign(fma(z.imag, p, -(z.real * q)), sign)};
  const Term is_special =
      is_unsafe_square_sum(norm) | is_abs_at_least_or_nan(quotient.real + quotient.imag, infinity);
  return emit_slow_path(is_special, quotient, [&] { return divide_by_ratio(z, w); });
}

ComplexTerm complex_sqrt(ComplexTerm z) {
  const auto [x, y] = z;
  const auto compute_major = [](ComplexTerm w) {
    return sqrt((abs(w.real) + sqrt(fma(w.real, w.real, w.imag * w.imag))) * 0.5);
  };
  const auto compute_minor = [&](Term major) { return abs(y) / (major + major); };
  const Term norm = fma(x, x, y * y);
  const Term fast_major = compute_major(z);
  // The magnitudes of the larger and of the smaller component of the root.
  const auto [major, minor] =
      emit_slow_path(is_unsafe_square_sum(norm), TermPair{fast_major, compute_minor(fast_major)}, [&] {
        const int exponent = get_rescaling_exponent(x.get_format());
        const auto get_scale = [&](int power) {
          return where(norm < 1.0, std::ldexp(1.0, power), std::ldexp(1.0, -power));
        };
        const Term root =
            where(has_infinite_component(z), infinity,
                  compute_major(scale_components(z, get_scale(exponent))) * get_scale(-exponent / 2));
        return TermPair{root,
                        where(equal(abs(y), infinity) | is_complex_zero(z), abs(y), compute_minor(root))};
      });
  const Term is_negative = x < 0.0;
  return {where(is_negative, minor, major), copysign(where(is_negative, major, minor), y)};
}

ComplexTerm complex_pow(ComplexTerm base, ComplexTerm exponent) {
  const Term is_small_integer = equal(exponent.imag, 0.0) & equal(floor(exponent.real), exponent.real) &
                                (abs(exponent.real) < double{squaring_exponent_limit});
  const ComplexTerm power = to_complex(emit_branch(
      is_small_integer, [&] { return to_pair(raise_by_squaring(base, exponent.real)); },
      [&] { return to_pair(complex_exp(multiply_recovering_infinity(exponent, complex_log(base)))); }));
  const Term power_of_zero = where(exponent.real > 0.0, 0.0, not_a_number);
  return where(is_complex_zero(base) & ~is_complex_zero(exponent), {power_of_zero, power_of_zero}, power);
}

}  // namespace fw::rewrites::math
