#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "jit/vector_builder.hpp"

// Reads with a run-time index per lane: from an array, from a table of constants, or from a register.
namespace fw::jit {

/// The int64 address of a constant copy of `table`.
Value emit_table_address(VectorBuilder& builder, std::span<const std::int64_t> table);

/// Emits `read_at`. Inactive lanes read at index 0.
Value emit_gather(VectorBuilder& builder, Value address, Value indices, std::int64_t scale, DType dtype,
                  const ActiveLanes& active);

/// Emits `rotate`. `vector` fills at most one register.
Value emit_lane_rotation(VectorBuilder& builder, Value vector, Value count);

/// Emits `permute`. The lane count of `table` is a power of two.
Value emit_table_permute(VectorBuilder& builder, Value table, Value indices);

Value emit_lookup(VectorBuilder& builder, Value indices, std::span<const std::int64_t> table, DType dtype);

/// Whether `emit_lookup` loads from `table` one lane at a time, as it is too large to permute in registers.
bool is_table_in_memory(const VectorBuilder& builder, std::span<const std::int64_t> table, DType dtype);

/// Emits two lookups in memory with one load per lane. `first` and `second` have the same length, and 64-bit
/// entries.
std::array<Value, 2> emit_paired_lookup(VectorBuilder& builder, Value indices,
                                        std::span<const std::int64_t> first,
                                        std::span<const std::int64_t> second, DType dtype);

}  // namespace fw::jit
