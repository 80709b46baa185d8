#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/operations.hpp"

namespace fw::ir {

/// Evaluates an elementwise operation, comparison, conversion or math function on one element. Values are
/// encoded like the bits of a constant, and `operand` is the dtype of the last operand. Returns nullopt if
/// the operation fails. Only `lookup`, `wrap_index` and `scalar_call` read `attributes`.
std::optional<std::uint64_t> evaluate(Opcode code, DType operand, DType result,
                                      std::span<const std::uint64_t> operands,
                                      std::span<const std::int64_t> attributes = {});

/// Returns the address of `T f(T)` or `T f(T, T)`, which implements a math function, `fmod`, `mod` or
/// `floor_div` on float32 or float64. It is accurate to 1 ULP, and thread-safe.
const void* get_scalar_function(Opcode code, DType dtype);

}  // namespace fw::ir
