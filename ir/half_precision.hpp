#pragma once

#include <bit>
#include <cstdint>

#include "fusewise/types.hpp"

namespace fw::ir {

/// Returns the value of the float16 or bfloat16 with these `bits`.
constexpr float decode_half_precision(DType dtype, std::uint16_t bits) {
  if (dtype == DType::float16) return static_cast<float>(std::bit_cast<_Float16>(bits));
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

/// Returns the bits of `value` as a float16 or a bfloat16, rounded once, with ties to even.
constexpr std::uint16_t encode_half_precision(DType dtype, long double value) {
  // An integer that a double cannot represent overflows float16 in any case.
  if (dtype == DType::float16)
    return std::bit_cast<std::uint16_t>(static_cast<_Float16>(static_cast<double>(value)));
  const auto nearest = static_cast<float>(value);
  auto bits = std::bit_cast<std::uint32_t>(nearest);
  if ((bits & 0x7fff'ffffU) > 0x7f80'0000U) return static_cast<std::uint16_t>(bits >> 16U);
  // Rounding to odd makes the second rounding equal to a single one.
  if (nearest != value) bits = (bits - ((nearest > value) == (value > 0) ? 1 : 0)) | 1U;
  return static_cast<std::uint16_t>((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
}

}  // namespace fw::ir
