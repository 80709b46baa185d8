#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/operations.hpp"

namespace fw::interpreter {

/// One operation on `count` adjacent elements of any alignment. Operands that it does not take are null.
/// It reads any bool other than 0 as true, and writes only 0 and 1. The CPU must have AVX2 and FMA.
using Loop = void(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* out,
                  std::int64_t count);

/// For an elementwise operation, comparison or math function whose last operand is a `dtype`.
Loop* get_operation_loop(ir::Opcode code, DType dtype);
Loop* get_cast_loop(DType from, DType to);

/// Null unless xsimd computes the operation exactly.
Loop* find_xsimd_loop(ir::Opcode code, DType dtype);

}  // namespace fw::interpreter
