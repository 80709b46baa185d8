#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fusewise/types.hpp"

namespace fw::abi {

inline constexpr std::int64_t band_rows = 4;
inline constexpr std::int64_t max_band_lanes = 64;

/// The loops of a kernel, outermost first. Unrolled axes come last, and the axis before them is vectorised.
struct Nest {
  Dims extents;
  Dims reduced;   ///< 1 or 0 for each axis, like `unrolled`.
  Dims unrolled;  ///< The body is instantiated for each index.
  Dims tile;      ///< The largest block that one call of the machine code may compute.
  /// If not 0, each iteration computes `band_rows` rows of at most this many lanes (unroll-and-jam). The last
  /// iteration along each of the two axes overlaps its predecessor, and may recompute a part of the previous
  /// block. So the first block must hold a whole iteration.
  std::int64_t band = 0;
  /// A reduction in loops combines blocks of this many positions along this axis, with all of the reduced
  /// axes inside it. A general nest has the length in its frame.
  std::int64_t block_axis = 0;
  std::int64_t block_length = 0;
  /// A bit for each axis that is visited in ascending order within a tile, and that is never split further.
  /// Such a nest has no reduction, and computes no element twice.
  std::int64_t sequential_axes = 0;

  static constexpr std::size_t get_rank(std::size_t attribute_count) { return (attribute_count - 4) / 4; }

  static Nest decode(std::span<const std::int64_t> attributes) {
    const std::size_t rank = get_rank(attributes.size());
    const auto list = [&](std::size_t k) { return Dims(attributes.subspan(k * rank, rank)); };
    return {list(0),
            list(1),
            list(2),
            list(3),
            attributes[4 * rank],
            attributes[4 * rank + 1],
            attributes[4 * rank + 2],
            attributes[4 * rank + 3]};
  }

  [[nodiscard]] std::vector<std::int64_t> encode() const {
    std::vector<std::int64_t> attributes;
    attributes.reserve(4 * rank() + 4);
    for (const Dims* list : {&extents, &reduced, &unrolled, &tile}) {
      attributes.insert(attributes.end(), list->begin(), list->end());
    }
    attributes.insert(attributes.end(), {band, block_axis, block_length, sequential_axes});
    return attributes;
  }

  [[nodiscard]] std::size_t rank() const { return extents.size(); }

  [[nodiscard]] std::size_t get_vector_axis() const {
    std::size_t axis = rank() - 1;
    while (axis > 0 && unrolled[axis] != 0) --axis;
    return axis;
  }

  [[nodiscard]] bool is_sequential(std::size_t axis) const { return (sequential_axes >> axis & 1) != 0; }
  [[nodiscard]] bool is_band_axis(std::size_t axis) const { return band != 0 && axis + 2 == rank(); }

  /// Whether a reduction needs loops, and not just the unrolled body.
  [[nodiscard]] bool has_looped_reduction() const {
    for (std::size_t axis = 0; axis <= get_vector_axis(); ++axis) {
      if (reduced[axis] != 0) return true;
    }
    return false;
  }
};

}  // namespace fw::abi
