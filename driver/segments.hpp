#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "ir/function.hpp"

// A graph with time loops is planned in *segments*: graphs without one, which exchange values through memory.
namespace fw::driver {

struct Segment {
  ir::Function graph;
  /// The values that it loads, in C order. Their inputs are numbered from `first_stored_input`.
  ir::Values stored_values;
};

/// Exceeds the index of every input of a formula.
inline constexpr std::int64_t first_stored_input = 1 << 24;

using StoredPredicate = std::function<bool(ir::ValueId)>;

/// Returns the operations of `graph` that compute `roots` from its inputs, from the results and arguments of
/// each `repeat`, and from the values for which `is_stored` holds.
Segment extract_segment(const ir::Function& graph, const ir::Values& roots, const StoredPredicate& is_stored);

/// Returns the values to store before `loop`, so that its iterations repeat no computation.
ir::Values list_loop_invariants(const ir::Function& graph, const ir::Op& loop,
                                const StoredPredicate& is_stored);

}  // namespace fw::driver
