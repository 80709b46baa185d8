#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "abi/time_loop.hpp"
#include "ir/function.hpp"
#include "target/features.hpp"

namespace fw::rewrites {

/// A buffer of the body of a time loop that is, in iteration `i`, the array `(i + shift) mod length` of a
/// ring.
struct RingPosition {
  std::int64_t ring = 0;
  std::int64_t length = 1;
  std::int64_t shift = 0;
};

/// By the index of an `input` or an `output`. Any other input is constant during the loop.
struct RingAssignment {
  std::map<std::int64_t, RingPosition> inputs;
  std::map<std::int64_t, RingPosition> outputs;
};

/// Returns the two axes along which to tile a time loop whose body is the nest-level `program`, or none if
/// its dependences have no short distances. The second axis may have an extent of 1.
std::vector<abi::SkewedAxis> choose_skewed_axes(const ir::Function& program, const RingAssignment& rings,
                                                const target::TargetFeatures& target);

}  // namespace fw::rewrites
