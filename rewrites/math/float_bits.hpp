#pragma once

#include <cstdint>
#include <limits>

#include "rewrites/term.hpp"

// Sign manipulation and range tests of floats. The tests compare bit patterns as integers, which keeps them
// off the floating-point execution units.
namespace fw::rewrites::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The minimum of `x` and `limit` in one instruction; NaN if `x` is NaN.
inline Term clamp_above(Term x, Term limit) { return where(limit < x, limit, x); }

inline Term has_sign_bit(Term x) { return to_bits(x) < 0; }

/// `x`, negated where the sign bit of `sign` is set.
inline Term flip_sign(Term x, Term sign) {
  return from_bits(to_bits(x) ^ (to_bits(sign) & x.get_format().get_sign_mask()));
}

inline Term is_abs_at_least_or_nan(Term x, double limit) {
  return to_bits(abs(x)) > x.get_format().encode_bits(limit) - 1;
}

/// The negation of `low <= x < high`, for positive bounds.
inline Term is_outside_range(Term x, double low, double high) {
  // AVX2 compares only signed integers, so `bias` maps `low` to the minimum signed integer.
  const FloatFormat& format = x.get_format();
  const auto bias = static_cast<std::uint64_t>(format.get_sign_mask()) -
                    static_cast<std::uint64_t>(format.encode_bits(low));
  return to_bits(x) + bias > static_cast<std::uint64_t>(format.encode_bits(high)) + bias - 1;
}

}  // namespace fw::rewrites::math
