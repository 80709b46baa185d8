#pragma once

#include <optional>

#include "frontend/affine_access.hpp"
#include "frontend/emitter.hpp"

// Subscripts and comparisons that are affine in the counters of traced loops.
namespace fw::frontend {

/// Abandons the trace of a loop, which may succeed once some iterations at its ends run separately.
struct PeelRequest {
  ir::ValueId counter = ir::no_value;
  std::int64_t first_count = 0;
  std::int64_t last_count = 0;
};

/// Returns the view that a basic `key` selects, if it depends on a counter and neither wraps nor leaves
/// `shape` in any iteration. Throws `PeelRequest` if it does so only in a few iterations.
std::optional<AffineAccess> resolve_affine_key(Emitter& emitter, const ir::Shape& shape, const Value& key);
/// Returns the result of a comparison of counters, if it is the same in every iteration.
std::optional<bool> fold_counter_comparison(Emitter& emitter, Operator op, const Value& a, const Value& b);

}  // namespace fw::frontend
