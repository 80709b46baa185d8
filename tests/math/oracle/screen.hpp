#pragma once

#include <cstdint>

#include "tests/math/oracle/accuracy.hpp"

namespace fw::oracle {

/// A range of positive floats, as bit patterns.
struct MagnitudeRange {
  static constexpr std::uint32_t max_stride = 1 << 18;

  std::uint32_t first = 0;
  std::uint32_t last = INT32_MAX;
  std::uint32_t stride = 1;
};

struct ScreenResult {
  double screened_ulp = 0;  ///< The maximum error against the float64 function. It is doubled in a block
                            ///< where the error scale crosses a power of two.
  MaxError confirmed;  ///< The maximum error against MPFR, in the blocks with the largest screened errors.
};

/// Measures the error of a unary function at each float32 of `magnitudes`, with both signs. One fused formula
/// compares it with the float64 function, whose error is below 2^-25 ULP of float32, and reduces each block
/// of arguments to its maximum.
ScreenResult screen_float32(const MathFunctionSpec& spec, const MagnitudeRange& magnitudes);

}  // namespace fw::oracle
