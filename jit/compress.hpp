#pragma once

#include "jit/vector_builder.hpp"

namespace fw::jit {

/// Moves the lanes of `values` whose `mask` is true to the front; see `ir/vector.hpp`.
Value emit_compress(VectorBuilder& builder, Value mask, Value values);

/// Bit l of the int64 result is lane l of `mask`.
Value emit_mask_bits(VectorBuilder& builder, Value mask);

}  // namespace fw::jit
