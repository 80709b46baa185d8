#pragma once

#include <cstdint>
#include <vector>

#include "abi/time_loop.hpp"
#include "driver/segments.hpp"
#include "rewrites/pipeline.hpp"

namespace fw::driver {

/// Carried values that pass an array on without a copy, as in `previous, current = current, step(current)`.
/// An iteration computes the first, and each other receives the array that its predecessor had.
struct CarriedChain {
  std::vector<std::size_t> members;  ///< Indices of the results of the `repeat`.
  bool is_in_place = true;           ///< The new array overwrites the one that the last member drops.

  /// The number of arrays that rotate.
  [[nodiscard]] std::int64_t get_ring_length() const { return std::ssize(members) + (is_in_place ? 0 : 1); }
};

/// The last segment of an iteration, at the nest level. It has one output for each chain.
struct LoopBody {
  Segment segment;
  rewrites::Context context;
  std::vector<CarriedChain> chains;
  std::vector<abi::SkewedAxis> axes;  ///< Empty unless the loop is tiled.
};

/// Chooses the buffers and the tiling of the `repeat` operation `loop`.
LoopBody lower_loop_body(const ir::Function& graph, const ir::Op& loop, const StoredPredicate& is_stored,
                         const rewrites::Context& context, const rewrites::PipelineOptions& pipeline);

}  // namespace fw::driver
