#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "fusewise/array.hpp"
#include "ir/shape.hpp"

// Any array, seen as blocks of adjacent elements in C order.
namespace fw::interpreter {

inline constexpr std::int64_t block_length = 1024;

/// The offsets of an array's elements, with neighbouring axes merged where one stride serves both.
/// Offsets wrap, as those of an `index` may.
class RowOffsets {
 public:
  RowOffsets(const ir::Shape& shape, const Dims& strides);

  [[nodiscard]] std::int64_t get_stride() const { return strides_.back(); }
  [[nodiscard]] bool has_single_row() const { return extents_.size() == 1; }

  /// Calls `visit(offset, length)` for each segment of a row among `count` elements from `begin`.
  template <class Visit>
  void for_each_segment(std::int64_t begin, std::int64_t count, Visit visit) const {
    const std::size_t last = extents_.size() - 1;
    Dims position = extents_;
    for (std::size_t axis = last; axis > 0; --axis) {
      position[axis] = begin % extents_[axis];
      begin /= extents_[axis];
    }
    position[0] = begin;
    while (count > 0) {
      std::uint64_t offset = 0;
      for (std::size_t axis = 0; axis <= last; ++axis) {
        offset += static_cast<std::uint64_t>(position[axis]) * static_cast<std::uint64_t>(strides_[axis]);
      }
      const std::int64_t length = std::min(count, extents_[last] - position[last]);
      visit(static_cast<std::int64_t>(offset), length);
      count -= length;
      position[last] = 0;
      for (std::size_t axis = last; axis-- > 0;) {
        if (++position[axis] < extents_[axis]) break;
        position[axis] = 0;
      }
    }
  }

 private:
  Dims extents_;
  Dims strides_;
};

/// The strides with which `array` is read when it is broadcast to `shape`.
Dims get_broadcast_strides(const View& array, const ir::Shape& shape);

/// Copies `count` elements of `size` bytes.
void copy_elements(const std::byte* from, std::int64_t from_stride, std::byte* to, std::int64_t to_stride,
                   std::int64_t size, std::int64_t count);

class BlockReader {
 public:
  /// Reads `array`, broadcast to `shape`.
  BlockReader(const View& array, const ir::Shape& shape);

  /// At most `block_length` elements, which are valid until the next call.
  const std::byte* read(std::int64_t begin, std::int64_t count);

 private:
  const std::byte* data_;
  std::int64_t size_;
  RowOffsets rows_;
  std::int64_t buffered_ = 0;
  alignas(32) std::array<std::byte, block_length * sizeof(double)> buffer_;
};

/// Calls `process_range(begin, end)` in parallel, for ranges that together cover `count` elements.
void for_each_chunk(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& process_range);

}  // namespace fw::interpreter
