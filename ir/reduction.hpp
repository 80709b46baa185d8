#pragma once

#include <cstdint>
#include <span>

#include "ir/function.hpp"

// The order in which a float sum or product combines its terms determines its bits, so it is part of the IR's
// semantics. It depends only on the operand's shape and layout, and every loop structure implements it.
//
// The terms are ordered by the reduced axes as the operation lists them, outermost first. The innermost axes
// that fill at most half a block are not split, and the next one, the block axis, is split into blocks. Each
// block is reduced to a scalar. These are combined as a binary tree along the block axis, and then along each
// outer axis. A tile of 2**k blocks is a subtree, so distributing tiles across threads does not change the
// bits.
namespace fw::ir {

enum class ReductionOrder : std::uint8_t {
  any,          ///< The result does not depend on it.
  sequential,   ///< A block's terms are combined from first to last, to vectorise along another axis.
  interleaved,  ///< Term i goes to accumulator i mod n, where n accumulators fill `interleaved_bytes`. The
                ///< accumulators are then combined by repeated halving.
  pairwise,     ///< Each term is a block: the partial results of tiles.
};

inline constexpr std::int64_t sequential_block_length = 16;
inline constexpr std::int64_t interleaved_block_length = 1024;
inline constexpr std::int64_t interleaved_bytes = 128;
/// A sum of at most this many terms is one sequential block, so that its axes can be unrolled.
inline constexpr std::int64_t max_short_sum_length = 12;

inline std::span<const std::int64_t> get_reduced_axes(const Op& reduction) {
  return std::span(reduction.attributes).first(reduction.attributes.size() - 1);
}

inline ReductionOrder get_reduction_order(const Op& reduction) {
  return static_cast<ReductionOrder>(reduction.attributes.back());
}

/// The order that a reduction, or all reductions of a fused group, must preserve.
struct SumOrder {
  ReductionOrder order = ReductionOrder::any;
  /// The reduced axes whose extent is not 1, outermost first. The last axis of the operand is -1.
  Dims axes;
  std::int64_t term_count = 1;

  static SumOrder of(const Function& function, const Op& op);

  [[nodiscard]] bool is_fixed() const { return order != ReductionOrder::any; }
  [[nodiscard]] bool is_short() const { return term_count <= max_short_sum_length; }
  /// Whether one loop nest can preserve both orders.
  [[nodiscard]] bool is_compatible_with(const SumOrder& other) const {
    return !is_fixed() || !other.is_fixed() || (order == other.order && axes == other.axes);
  }
};

}  // namespace fw::ir
