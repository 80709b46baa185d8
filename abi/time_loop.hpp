#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fw::abi {

/// Where the iterations of a step lie along a `SkewedAxis`.
struct StepPlacement {
  /// The axis of the nest whose index is added to `origin`, or -1 if the entire step is at `origin`.
  std::int64_t nest_axis = -1;
  std::int64_t origin = 0;
  /// The step's skew in the first iteration of the loop.
  std::int64_t skew = 0;
};

/// An axis of the arrays of a time loop, along which it is tiled. The skew of a step grows by
/// `skew_per_iteration` in each iteration. The distance between two dependent elements is at most the
/// difference of their skews.
struct SkewedAxis {
  std::int64_t extent = 0;
  std::int64_t skew_per_iteration = 0;
  bool is_periodic = false;      ///< Distances are modulo `extent`.
  std::int64_t tile_extent = 0;  ///< Of a tile that stays in cache.
  /// Threads get segments of at least this extent.
  std::int64_t min_segment_extent = 1;
  std::int64_t alignment = 1;             ///< Divides each skew, and the boundaries of segments.
  std::vector<StepPlacement> placements;  ///< One for each step of the loop.
};

/// Consecutive steps of a plan that run `trip_count` times.
struct TimeLoop {
  std::size_t first_step = 0;
  std::size_t end_step = 0;
  std::int64_t trip_count = 0;
  std::vector<SkewedAxis> axes;  ///< Two if it is tiled, and otherwise none. A tiled loop contains no other.
};

}  // namespace fw::abi
