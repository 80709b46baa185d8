#pragma once

#include <cstdint>
#include <span>

#include "ir/operations.hpp"

namespace fw::ir {

/// The scalar semantics of `complex_math`, from the C library. `operands` are the bits of the components, of
/// the float `dtype`. Returns those of component `index` of the result.
std::uint64_t evaluate_complex_math(Opcode function, std::int64_t index, DType dtype,
                                    std::span<const std::uint64_t> operands);

}  // namespace fw::ir
