// The complex exponential and the hyperbolic functions, with the special values of C99's Annex G.
#include <cmath>

#include "rewrites/complex/functions.hpp"
#include "rewrites/math/functions.hpp"

namespace fw::rewrites::math {
namespace {

/// An integer whose exponential is finite.
double get_exp_step(const FloatFormat& format) { return format.is_float64() ? 708 : 87; }

/// `direction * exp(x)`, which overflows only if the result does. A component of `direction` is at most 1,
/// and may be subnormal, so the exponential is split into up to three factors. Zeros stay zeros.
ComplexTerm multiply_by_exp(ComplexTerm direction, Term x) {
  const double step = get_exp_step(x.get_format());
  ComplexTerm product = direction;
  for (int index = 0; index < 2; ++index) {
    product = scale_components(product, where(x > step, std::exp(step), 1.0));
    x = where(x > step, x - step, x);
  }
  product = scale_components(product, exp(x));
  return {product.real, where(equal(direction.imag, 0.0), direction.imag, product.imag)};
}

Term is_infinite_or_nan(Term x) { return is_abs_at_least_or_nan(x, infinity); }

/// (sinh x cos y, cosh x sin y) for the sine, and (cosh x cos y, sinh x sin y) for the cosine.
ComplexTerm evaluate_hyperbolic(ComplexTerm z, bool is_sine) {
  const auto [x, y] = z;
  const Term cosine = cos(y);
  const Term sine = sin(y);
  const Term odd_part = sinh(x);
  const Term even_part = cosh(x);
  const ComplexTerm result{(is_sine ? odd_part : even_part) * cosine,
                           (is_sine ? even_part : odd_part) * sine};
  const Term is_large = is_abs_at_least_or_nan(x, get_exp_step(x.get_format()));
  return emit_slow_path(is_large | is_infinite_or_nan(y), result, [&] {
    const ComplexTerm direction{is_sine ? flip_sign(cosine, x) : cosine, is_sine ? sine : flip_sign(sine, x)};
    // The factor 1/2 is applied first, unless it would round a subnormal sine.
    const Term is_tiny = abs(sine) < 0x1p-40;
    ComplexTerm large =
        multiply_by_exp({direction.real * 0.5, direction.imag * where(is_tiny, 1.0, 0.5)}, abs(x));
    large.imag = large.imag * where(is_tiny, 0.5, 1.0);
    auto [real, imag] = where(is_large, large, result);
    real = where(equal(abs(x), infinity) & is_infinite_or_nan(y), infinity, real);
    const Term is_on_axis = equal(x, 0.0);
    return is_sine ? ComplexTerm{where(is_on_axis, x, real), imag}
                   : ComplexTerm{real, where(is_on_axis, x, imag)};
  });
}

}  // namespace

ComplexTerm complex_exp(ComplexTerm z) {
  const auto [x, y] = z;
  const ComplexTerm direction{cos(y), sin(y)};
  return emit_slow_path(
      is_abs_at_least_or_nan(x, get_exp_step(x.get_format())), scale_components(direction, exp(x)), [&] {
        const ComplexTerm limit = where(x > 0.0, ComplexTerm{x, not_a_number}, {0.0, copysign(0.0, y)});
        return where(equal(abs(x), infinity) & is_infinite_or_nan(y), limit, multiply_by_exp(direction, x));
      });
}

ComplexTerm complex_sinh(ComplexTerm z) { return evaluate_hyperbolic(z, true); }
ComplexTerm complex_cosh(ComplexTerm z) { return evaluate_hyperbolic(z, false); }

ComplexTerm complex_tanh(ComplexTerm z) {
  const auto [x, y] = z;
  const Term cosine = cos(y);
  const Term half_sine = sin(y) * cosine;  // of 2y
  const Term odd_part = sinh(x);
  const Term denominator = fma(odd_part, odd_part, cosine * cosine);
  const ComplexTerm result{odd_part * cosh(x) / denominator, half_sine / denominator};
  const Term is_large = is_abs_at_least_or_nan(x, get_exp_step(x.get_format()) / 2);
  return emit_slow_path(is_large | is_infinite_or_nan(y), result, [&] {
    const Term decay = exp(-abs(x));
    const ComplexTerm limit{copysign(1.0, x),
                            where(is_infinite_or_nan(y), copysign(0.0, y), half_sine * 4.0 * decay * decay)};
    const Term has_limit = equal(abs(x), infinity) | ~(is_infinite_or_nan(x) | is_infinite_or_nan(y));
    return where(has_limit, limit,
                 {where(equal(x, 0.0), x, not_a_number), where(equal(y, 0.0), y, not_a_number)});
  });
}

}  // namespace fw::rewrites::math
