#pragma once

#include "rewrites/autodiff/differential.hpp"

// The derivative rules, which both modes share. `op` has the operands and results of the function being
// built.
namespace fw::rewrites::autodiff {

/// Returns the derivative of each element of an elementwise operation with respect to operand `index`.
Differential build_elementwise_partial(DifferentialBuilder& differentials, const ir::Op& op,
                                       std::size_t index);

/// Returns the weight with which each element of operand `index` of a reduction or a `scatter` adds to the
/// differential of its result.
Differential build_combining_partial(DifferentialBuilder& differentials, const ir::Op& op, std::size_t index);

/// Returns the element of `table` at each `index` of a `scatter`, and zero where that is out of range.
Differential gather_scattered(DifferentialBuilder& differentials, const Differential& table,
                              std::int64_t length, ir::ValueId index);

/// Throws a `Refusal` that names the operation.
[[noreturn]] void refuse_operation(const ir::Op& op);

}  // namespace fw::rewrites::autodiff
