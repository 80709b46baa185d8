#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "fusewise/arrow.hpp"

// A bitmap is an `Array` of bytes, with the first element in the lowest bit. The loops over whole bytes are
// formulas, so they are vectorised and threaded like any other.
namespace fw::arrow {

/// Returns a kernel that is never destroyed, so that it stays usable during process exit.
const Kernel& compile_permanent_kernel(std::string_view source);

inline bool get_bit(const void* bitmap, std::int64_t index) {
  return ((static_cast<const std::uint8_t*>(bitmap)[index / 8] >> (index % 8)) & 1) != 0;
}

bool has_zero_bit(const void* bitmap, std::int64_t offset, std::int64_t length);

Array make_uniform_bitmap(std::int64_t length, bool bit);

enum class ChunkBuffer : std::uint8_t { values, validity };

/// Returns one bitmap for all chunks of `column`. It shares the memory of a single owned chunk that starts at
/// a byte.
Array join_bitmaps(const Column& column, ChunkBuffer buffer);

/// Returns the AND of bitmaps of one size. A single bitmap is returned as it is.
Array intersect_bitmaps(std::span<const Array> bitmaps);

/// Returns `length` bools, which are the bits of `bitmap`, or with `inverts` their complements.
Array unpack_bitmap(const Array& bitmap, std::int64_t length, bool inverts);
/// The inverse of `unpack_bitmap`, for a contiguous array.
Array pack_bitmap(const View& bools, bool inverts);

}  // namespace fw::arrow
