#pragma once

#include "rewrites/math/double_word.hpp"
#include "rewrites/term.hpp"

namespace fw::rewrites::math {

/// A float that has been rounded to an integer n.
struct RoundedInteger {
  Term value;
  Term bits;  ///< An integer whose low bits are n.

  /// x * 2^n, if both that and `x` are normal. Otherwise the exponent field wraps around.
  [[nodiscard]] Term scale_by_power_of_two(Term x) const;
};

RoundedInteger round_to_integer(Term x);
/// Rounds the exact product `x * factor`.
RoundedInteger round_to_integer(Term x, Term factor);

/// x * 2^n with one rounding, including overflow and underflow. `n` is an integer-valued float whose
/// magnitude is at most twice `get_exp2_normal_limit`.
Term scale_full_range(Term x, Term n);

/// An exponential as 2^n * (1 + r * slope).
struct Exponential {
  RoundedInteger n;
  Term r;
  Term slope;

  [[nodiscard]] Term evaluate_significand() const { return fma(r, slope, 1.0); }
  /// Correct only where the result is normal; see `fix_exponent_overflow`.
  [[nodiscard]] Term evaluate_unchecked() const { return n.scale_by_power_of_two(evaluate_significand()); }
  /// The product with `factor`, for any `n` that `scale_full_range` accepts.
  [[nodiscard]] Term multiply(Term factor) const {
    return scale_full_range(fma(factor * r, slope, factor), n.value);
  }
};

/// e^x.
Exponential make_natural_exponential(DoubleWord x);
/// 2^(n + r).
Exponential make_binary_exponential(RoundedInteger n, Term r);

/// The bound on |x| below which 2^x, or e^x, is a normal number.
double get_exp2_normal_limit(const FloatFormat& format);
double get_exp_normal_limit(const FloatFormat& format);
/// The correct exponential where `x` is NaN or |x| >= `limit`, so that the exponent field of `unchecked` may
/// have wrapped around.
Term fix_exponent_overflow(Term unchecked, Term x, double limit);

}  // namespace fw::rewrites::math
