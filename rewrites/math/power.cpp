#include "rewrites/math/power.hpp"

#include <cmath>

#include "rewrites/math/coefficients.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/exponential.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/logarithm.hpp"
#include "rewrites/math/polynomial.hpp"

namespace fw::rewrites::math {
namespace {

/// Computes y log2 x = n + r, with an integer n and |r| at most slightly above 1/2. Each result holds n plus
/// the format's rounding bias in `first`, and r in `second`. y multiplies the error of the logarithm, so that
/// has three levels of precision. With s = (m - 1) / (m + 1), log2 m = 2 log2 e * (s + s^3 / 3 + ...).
class PowExponent {
 public:
  PowExponent(const DecomposedFloat& x, Term y)
      : series_(make_log_series(x.m)),
        shift_(x.shift),
        y_(y),
        s_(series_.s),
        square_(s_ * s_),
        log2_e_(get_entries(tables::log2_e, y.get_format())) {}

  [[nodiscard]] TermPair compute_adaptive() const {
    const TermPair fast_result = emit_branch(
        abs(y_) <= 1.0, [&] { return compute_low_precision(); }, [&] { return compute_medium_precision(); });
    return emit_slow_path(abs(y_) > 16.0, fast_result, [&] { return compute_high_precision(); });
  }

  [[nodiscard]] TermPair compute_high_precision() const {
    const auto cubic_coefficient = get_entries(tables::log2_cubic, y_.get_format());
    const DoubleWord linear_term = compute_linear_term();
    const DoubleWord cube = two_product(s_, square_);
    const DoubleWord cubic = two_product(cube.high, cubic_coefficient[0]);
    const DoubleWord sum = fast_two_sum(linear_term.high, cubic.high);
    Term low =
        fma(compute_division_remainder(), log2_e_[0] / (s_ + 1.0), linear_term.low + sum.low + cubic.low);
    low = fma(s_, 2 * log2_e_[1], low);
    low = fma(fma(s_, fma(s_, s_, -square_), cube.low), cubic_coefficient[0],
              fma(cube.high, cubic_coefficient[1], low));
    const DoubleWord logarithm = fast_two_sum(
        sum.high, fma(cube.high * square_, evaluate_polynomial(square_, tables::log2_quintic), low));
    return split_product(logarithm.high, logarithm.high, y_, logarithm.low);
  }

 private:
  /// For the logarithm `high + low * factor / y`. Deriving n from `estimate` shortens the dependency chain.
  [[nodiscard]] TermPair split_product(Term estimate, Term high, Term factor, Term low) const {
    const RoundedInteger n = round_to_integer(y_, estimate);
    return {from_bits(n.bits), fma(factor, low, fma(y_, high, -n.value))};
  }

  [[nodiscard]] TermPair compute_low_precision() const {
    return split_product(compute_linear_term().high, -shift_, y_ * log2_e_[0], series_.evaluate());
  }

  [[nodiscard]] TermPair compute_medium_precision() const {
    const DoubleWord linear_term = compute_linear_term();
    const Term estimate =
        fma(s_, fma(square_, get_entries(tables::log2_cubic, y_.get_format())[0], 2 * log2_e_[0]), -shift_);
    const Term low =
        fma(compute_division_remainder(), fma(square_ - s_, log2_e_[0], log2_e_[0]), linear_term.low);
    const Term higher_order = fma(square_, evaluate_polynomial(square_, tables::log2, 0), 2 * log2_e_[1]);
    return split_product(estimate, linear_term.high, y_, fma(s_, higher_order, low));
  }

  /// The exponent and the first term of the series.
  [[nodiscard]] DoubleWord compute_linear_term() const {
    const Term high = fma(s_, 2 * log2_e_[0], -shift_);
    return {high, fma(s_, 2 * log2_e_[0], -(shift_ + high))};
  }

  /// The remainder of the division that gave s. It adds remainder / (1 + s) to the natural logarithm.
  [[nodiscard]] Term compute_division_remainder() const { return fma(-s_, series_.f, series_.f - (s_ + s_)); }

  LogSeries series_;
  Term shift_;
  Term y_;
  Term s_;
  Term square_;
  std::span<const double> log2_e_;
};

/// a^(-1/3) within 3.5%, since the bits of a float are nearly linear in its logarithm. They are divided by 3
/// as the fraction of a float, because AVX2 can neither multiply 64-bit integers nor convert them.
Term estimate_inverse_cbrt(Term a) {
  constexpr double balancing_offset = 0.0495;  // equalises the largest errors of both signs
  const FloatFormat& format = a.get_format();
  const int shift = format.bit_width - format.fraction_bits;
  const double bias = std::ldexp(1.0, format.fraction_bits);
  const Term high_bits = bitcast(a, integer_dtype(format.bit_width / 8, false)) >> shift;
  const double intercept = std::ldexp(format.max_exponent - balancing_offset, format.fraction_bits - shift);
  return from_bits(
      to_bits(fma(from_bits(high_bits | format.encode_bits(bias)), -1.0 / 3, (bias + intercept) * 4 / 3))
      << shift);
}

Term is_integer_valued(Term x) { return equal(floor(x), x); }

/// C99's rules for x^y, given |x|^y wherever y log |x| is not NaN.
Term apply_pow_special_cases(Term x, Term y, Term magnitude) {
  const Term unsigned_result = where(equal(abs(x), 1.0) | equal(y, 0.0), 1.0, magnitude);
  const Term is_odd = is_integer_valued(y) & ~is_integer_valued(y * 0.5);
  const Term is_undefined = (x < 0.0) & (x > -infinity) & ~is_integer_valued(y);
  return where(is_undefined, not_a_number, where(is_odd, copysign(unsigned_result, x), unsigned_result));
}

}  // namespace

TermPair compute_log2_of_power(Term x, Term y) {
  const auto [shifted, r] = PowExponent(decompose_float(x), y).compute_high_precision();
  return {shifted - x.get_format().get_rounding_bias(), r};
}

Term pow(Term x, Term y) {
  const double limit = get_exp2_normal_limit(x.get_format());
  const DecomposedFloat parts = decompose_float(abs(x));
  const PowExponent exponent(parts, y);
  const auto [shifted, r] = x.is_constant() ? exponent.compute_high_precision() : exponent.compute_adaptive();
  const RoundedInteger n{shifted - x.get_format().get_rounding_bias(), to_bits(shifted)};
  const Term unchecked = make_binary_exponential(n, r).evaluate_unchecked();
  return emit_slow_path(is_abs_at_least_or_nan(n.value, limit) | has_sign_bit(x), unchecked, [&] {
    const Term log2_result = where(is_abs_at_least_or_nan(parts.shift, infinity), y * -parts.shift, n.value);
    return apply_pow_special_cases(x, y,
                                   where(is_abs_at_least_or_nan(log2_result, limit),
                                         fix_exponent_overflow(unchecked, log2_result, limit), unchecked));
  });
}

Term cbrt(Term x) {
  // An argument whose cube could overflow or underflow is scaled. Zero, infinity and NaN become the factor.
  const FloatFormat& format = x.get_format();
  const double limit = std::ldexp(1.0, format.max_exponent * 3 / 4);
  const auto [a, factor] =
      emit_slow_path(is_outside_range(abs(x), 1 / limit, limit), TermPair{abs(x), 1.0}, [&] {
        const double scale = std::ldexp(1.0, format.max_exponent / 6);
        const Term inverse_factor = where(abs(x) < 1.0, scale, 1 / scale);
        const Term is_regular = (abs(x) > 0.0) & (abs(x) < infinity);
        return TermPair{where(is_regular, abs(x) * inverse_factor * (inverse_factor * inverse_factor), 1.0),
                        where(is_regular, 1.0 / inverse_factor, abs(x))};
      });
  // With e = 1 - a r^3, the inverse root is r (1 + e / 3 + 2 e^2 / 9 + 14 e^3 / 81 + ...).
  Term r = estimate_inverse_cbrt(a);
  const Term e = fma(-(a * r), r * r, 1.0);
  r = fma(r * e, fma(fma(e, 14.0 / 81, 2.0 / 9), e, 1.0 / 3), r);
  if (format.is_float64()) r = fma(r * (1.0 / 3), fma(-(a * r), r * r, 1.0), r);
  // Newton's step on the root itself has an almost exact residual.
  const Term root = a * (r * r);
  return flip_sign(fma(fma(root * root, root, -a), r * r * (-1.0 / 3), root) * factor, x);
}

Term hypot(Term x, Term y) {
  const FloatFormat& format = x.get_format();
  const Term sum = x * x + y * y;
  const double min_accurate_sum = std::ldexp(format.get_min_normal(), format.fraction_bits + 3);
  return emit_slow_path(is_outside_range(sum, min_accurate_sum, infinity), sqrt(sum), [&] {
    const double large_scale = std::ldexp(1.0, format.max_exponent * 3 / 4 + 4);
    const Term scale = where(sum < 1.0, large_scale, 1 / large_scale);
    const Term a = x * scale;
    const Term b = y * scale;
    const Term length = sqrt(a * a + b * b) * where(sum < 1.0, 1 / large_scale, large_scale);
    return where(equal(abs(x), infinity) | equal(abs(y), infinity), infinity, length);
  });
}

}  // namespace fw::rewrites::math
