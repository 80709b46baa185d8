#pragma once

#include <numeric>

#include "ir/reduction.hpp"

namespace fw::ir {

/// The blocks of a sum with a fixed order, which `ir/reduction.hpp` describes.
struct SumBlocks {
  std::size_t axis = 0;          ///< The index of the block axis among the reduced axes.
  std::int64_t inner_count = 1;  ///< The terms at each index of the block axis.
  std::int64_t length = 0;       ///< The indices of the block axis in each block.
};

/// `extents` are those of the reduced axes, outermost first. It is not empty, and none of them is 1.
inline SumBlocks choose_sum_blocks(ReductionOrder order, const Dims& extents) {
  const bool is_interleaved = order == ReductionOrder::interleaved;
  const std::int64_t capacity = is_interleaved ? interleaved_block_length : sequential_block_length;
  SumBlocks blocks{.axis = extents.size() - 1};
  while (blocks.axis > 0 && extents[blocks.axis] <= capacity / 2 / blocks.inner_count)
    blocks.inner_count *= extents[blocks.axis--];
  // If possible, a block is a whole number of vectors.
  constexpr std::int64_t max_accumulator_count = interleaved_bytes / sizeof(float);
  const std::int64_t unit =
      is_interleaved ? max_accumulator_count / std::gcd(max_accumulator_count, blocks.inner_count) : 1;
  blocks.length = capacity / blocks.inner_count;
  if (blocks.length >= unit && blocks.length < extents[blocks.axis]) blocks.length -= blocks.length % unit;
  return blocks;
}

}  // namespace fw::ir
