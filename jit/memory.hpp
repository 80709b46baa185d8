#pragma once

#include <span>
#include <vector>

#include "jit/vector_builder.hpp"

// Contiguous, strided, interleaved and partial accesses. Addresses are int64, and strides are in bytes.
namespace fw::jit {

Value emit_read(VectorBuilder& builder, Value address, Value stride, const ir::Type& type,
                const ActiveLanes& active);

/// Reads the adjacent elements that fill `ir::transpose_row_bytes` at each lane's address, into one vector
/// each.
std::vector<Value> emit_transposed_read(VectorBuilder& builder, Value address, Value stride,
                                        const ir::Type& type);

/// Writes `values` interleaved. The stores are non-temporal if `streaming_alignment` is not 0.
void emit_write(VectorBuilder& builder, Value address, Value stride, std::span<const Value> values,
                DType dtype, int streaming_alignment, const ActiveLanes& active);

/// Calls `symbol` once per active lane, passing the vectors through the stack.
Value emit_scalar_call(VectorBuilder& builder, const Symbol& symbol, std::span<const Value> operands,
                       const ActiveLanes& active);

}  // namespace fw::jit
