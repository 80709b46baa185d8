#pragma once

#include <cmath>

#include "fusewise/types.hpp"

namespace fw::frontend {

/// The layout of an IEEE 754 type.
struct FloatFormat {
  int fraction_bits;
  int bias;

  static constexpr FloatFormat from_dtype(DType dtype) {
    if (dtype == DType::float16) return {10, 15};
    if (dtype == DType::bfloat16) return {7, 127};
    return dtype == DType::float32 ? FloatFormat{23, 127} : FloatFormat{52, 1023};
  }

  [[nodiscard]] double get_epsilon() const { return std::ldexp(1.0, -fraction_bits); }
  [[nodiscard]] double get_max_finite() const { return std::ldexp(2 - get_epsilon(), bias); }
  [[nodiscard]] double get_min_normal() const { return std::ldexp(1.0, 1 - bias); }
};

}  // namespace fw::frontend
