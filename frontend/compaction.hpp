#pragma once

#include "frontend/emitter.hpp"

namespace fw::frontend {

/// Emits `value[mask]` for operands of one shape, reshaped to `result_shape`, in which one extent is -1. A
/// probe counts the true elements of each tile.
///
/// With `is_result`, if that extent is the first, the count does not specialise the plan, and the term has
/// room for all elements. It must then have no use except as one result, for which the caller gives no
/// output.
Term emit_compaction(Emitter& emitter, Term mask, Term value, ir::Shape result_shape, bool is_result);

}  // namespace fw::frontend
