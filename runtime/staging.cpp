#include "runtime/staging.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <xsimd/xsimd.hpp>

#include "fusewise/error.hpp"

namespace fw::runtime {
namespace {

template <class T>
void copy_elementwise(const Tile& tile, char* destination, std::int64_t row_bytes) {
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    const char* source = tile.data + row * tile.row_step;
    for (std::int64_t column = 0; column < tile.columns; ++column)
      std::memcpy(destination + row * row_bytes + column * sizeof(T), source + column * tile.column_step,
                  sizeof(T));
  }
}

/// 16 bytes on every target. In xsimd 8.1, `zip_lo` on wider batches stays within their 16-byte halves.
template <class T>
using Batch = xsimd::make_sized_batch_t<T, 16 / sizeof(T)>;

/// Transposes a square of n batches by log2(n) perfect shuffles.
template <class T>
[[gnu::always_inline]] inline void transpose_square(const char* source, std::int64_t source_step,
                                                    char* destination, std::int64_t row_bytes) {
  constexpr std::int64_t n = Batch<T>::size;
  std::array<Batch<T>, n> rows;
#pragma GCC unroll 16
  for (std::int64_t k = 0; k < n; ++k)
    rows[k] = Batch<T>::load_unaligned(reinterpret_cast<const T*>(source + k * source_step));
#pragma GCC unroll 4
  for (std::int64_t span = 1; span < n; span *= 2) {
    const std::array<Batch<T>, n> previous = rows;
#pragma GCC unroll 8
    for (std::int64_t k = 0; k < n / 2; ++k) {
      rows[2 * k] = xsimd::zip_lo(previous[k], previous[k + n / 2]);
      rows[2 * k + 1] = xsimd::zip_hi(previous[k], previous[k + n / 2]);
    }
  }
#pragma GCC unroll 16
  for (std::int64_t k = 0; k < n; ++k)
    rows[k].store_unaligned(reinterpret_cast<T*>(destination + k * row_bytes));
}

template <class T>
void copy_typed_tile(const Tile& tile, char* destination, std::int64_t row_bytes) {
  constexpr std::int64_t element_bytes = sizeof(T);
  constexpr std::int64_t height = Batch<T>::size;
  constexpr std::int64_t width = 2 * height;
  if (tile.rows == 1 && tile.column_step == element_bytes) {
    std::memcpy(destination, tile.data, tile.columns * element_bytes);
    return;
  }
  if (tile.row_step != element_bytes || tile.rows < height || tile.columns < width) {
    copy_elementwise<T>(tile, destination, row_bytes);
    return;
  }
  constexpr std::int64_t prefetch_distance = 32;  // in columns
  const std::int64_t rows = tile.rows;
  const std::int64_t step = tile.column_step;
  // The last block along each axis overlaps its predecessor, so that there is no remainder.
  for (std::int64_t next_column = 0; next_column < tile.columns; next_column += width) {
    const std::int64_t column = std::min(next_column, tile.columns - width);
    for (std::int64_t next_row = 0; next_row < rows; next_row += height) {
      const std::int64_t row = std::min(next_row, rows - height);
      const char* source = tile.data + column * step + row * element_bytes;
      char* block = destination + column * element_bytes + row * row_bytes;
      // The contiguous runs are too short for the hardware prefetcher.
      if (next_row % (64 / element_bytes) == 0) {
        for (std::int64_t k = prefetch_distance; k < prefetch_distance + width; ++k)
          __builtin_prefetch(
              reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(source) + k * step), 0, 2);
      }
      transpose_square<T>(source, step, block, row_bytes);
      transpose_square<T>(source + height * step, step, block + height * element_bytes, row_bytes);
    }
  }
}

/// An element that fills a batch, so that a transposition needs no shuffle.
using WideElement = std::array<std::uint64_t, 2>;

template <>
void copy_typed_tile<WideElement>(const Tile& tile, char* destination, std::int64_t row_bytes) {
  copy_elementwise<WideElement>(tile, destination, row_bytes);
}

template <class T>
void repeat_typed_row(const Tile& tile, char* destination, std::int64_t count) {
  const std::int64_t period = tile.columns;
  for (std::int64_t column = 0; column < period; ++column) {
    T element;
    std::memcpy(&element, tile.data + column * tile.column_step, sizeof element);
#pragma GCC unroll 4
    for (std::int64_t index = column; index < count; index += period)
      std::memcpy(destination + index * sizeof element, &element, sizeof element);
  }
}

/// Calls `visit` with an unsigned integer of `element_bytes` bytes, or with a `WideElement`.
template <class Visit>
void dispatch_on_size(std::int64_t element_bytes, Visit visit) {
  switch (element_bytes) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    case 8: return visit(std::uint64_t{});
    case 16: return visit(WideElement{});
    default: throw Error(Error::Kind::internal, "staging needs elements of 1, 2, 4, 8 or 16 bytes");
  }
}

}  // namespace

void copy_tile(const Tile& tile, char* destination, std::int64_t row_bytes) {
  dispatch_on_size(tile.element_bytes, [&]<class T>(T) { copy_typed_tile<T>(tile, destination, row_bytes); });
}

void repeat_row(const Tile& tile, char* destination, std::int64_t count) {
  dispatch_on_size(tile.element_bytes, [&]<class T>(T) { repeat_typed_row<T>(tile, destination, count); });
}

}  // namespace fw::runtime
