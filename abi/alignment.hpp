#pragma once

#include <cstdint>

namespace fw::abi {

inline constexpr std::int64_t cache_line_bytes = 64;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t unit) { return divide_up(a, unit) * unit; }

}  // namespace fw::abi
