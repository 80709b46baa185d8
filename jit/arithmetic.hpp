#pragma once

#include <span>

#include "jit/vector_builder.hpp"

namespace fw::jit {

/// Emits any elementwise operation but `where`. `operands` are all scalars, or all have the result's lanes.
Value emit_elementwise(VectorBuilder& builder, const ir::Function& function, const ir::Op& op,
                       std::span<const Value> operands);

/// Without `saturate`, a float outside the range of an integer type `to` converts to an arbitrary value.
Value emit_conversion(VectorBuilder& builder, Value value, DType from, DType to, bool saturate);

/// Rounds `x` toward zero. The result may be poison if it is outside the range of `to`.
Value emit_float_to_integer(VectorBuilder& builder, Value x, DType to);

}  // namespace fw::jit
