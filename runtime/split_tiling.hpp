#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "abi/plan.hpp"

// Split tiling of a time loop. The iterations run in *time blocks*. Along each tiled axis, a block has two
// phases: first a shrinking trapezoid for each segment, and then a growing one around each boundary between
// segments, one of which joins the two ends of the axis. The trapezoids of a phase are independent. Each is
// cut into parallelograms, which fit in cache and run in order:
//
//   skew ^  \ 2 /\  \  \  \  /\ 2 /\  \  \  \  /\ 2 /       1, 2: the phase
//        |   \ /  \ 1\ 1\ 1\/  \ /  \ 1\ 1\ 1\/  \ /
//        +----+-----------------+-----------------+----> position
//
// Two axes give the products of these shapes, in four phases. No element is computed twice.
namespace fw::runtime {

struct IndexRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// At a skew of `s`, it covers the positions from `base.begin - growth * s` to `base.end + growth * s`.
struct Trapezoid {
  IndexRange base;
  std::int64_t growth = 0;
  std::int64_t tile_extent = 0;

  [[nodiscard]] std::int64_t count_tiles(std::int64_t max_skew) const;
  /// Negative positions count from the end of the axis.
  [[nodiscard]] IndexRange get_tile_range(std::int64_t tile_index, std::int64_t skew) const {
    const std::int64_t begin = base.begin + tile_index * tile_extent - skew;
    return {std::max(begin, base.begin - growth * skew),
            std::min(begin + tile_extent, base.end + growth * skew)};
  }
};

/// The segments of one axis.
struct AxisSplit {
  const abi::SkewedAxis* axis = nullptr;
  std::int64_t segment_count = 1;
  std::int64_t max_step_skew = 0;

  /// Whether one tile covers the axis, so that nothing needs to be skewed.
  [[nodiscard]] bool is_whole() const { return segment_count == 1 && axis->tile_extent >= axis->extent; }
  [[nodiscard]] std::int64_t count_phases() const;
  [[nodiscard]] std::int64_t get_max_skew(std::int64_t iteration_count) const {
    return is_whole() ? 0 : (iteration_count - 1) * axis->skew_per_iteration + max_step_skew;
  }
  [[nodiscard]] Trapezoid get_trapezoid(std::int64_t phase, std::int64_t segment) const;
};

struct SplitTiling {
  /// `loop` is tiled, and must outlive it.
  SplitTiling(const abi::Plan& plan, const abi::TimeLoop& loop, int thread_count);

  /// The independent trapezoids of each phase.
  [[nodiscard]] std::int64_t count_tasks() const { return splits[0].segment_count * splits[1].segment_count; }

  std::array<AxisSplit, 2> splits;
  std::int64_t block_length = 1;  ///< The iterations of a time block.
};

}  // namespace fw::runtime
