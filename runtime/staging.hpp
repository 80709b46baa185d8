#pragma once

#include <cstdint>

namespace fw::runtime {

/// A 2-D source of a staging copy. The steps are in bytes.
struct Tile {
  const char* data = nullptr;
  std::int64_t element_bytes = 0;
  std::int64_t rows = 1;
  std::int64_t row_step = 0;
  std::int64_t columns = 1;
  std::int64_t column_step = 0;
};

/// Copies `tile` to contiguous rows that are `row_bytes` apart.
void copy_tile(const Tile& tile, char* destination, std::int64_t row_bytes);

/// Fills `count` elements at `destination` with repetitions of the first row of `tile`.
void repeat_row(const Tile& tile, char* destination, std::int64_t count);

}  // namespace fw::runtime
