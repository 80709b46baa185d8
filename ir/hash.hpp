#pragma once

#include <cstddef>
#include <cstdint>

namespace fw::ir {

/// Mixes `word` into `hash`.
constexpr std::size_t combine_hash(std::size_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

}  // namespace fw::ir
