#pragma once

#include "rewrites/pass.hpp"

// Passes on the nest and kernel levels, which `ir/nest.hpp` describes. Each source file has an example.
namespace fw::rewrites {

/// Converts each fused group to a loop nest, or to two if its reduction is split across threads, and assigns
/// a buffer to every array. An output that overlaps an input is written directly only where that is safe.
int lower(ir::Function& function, const Context& context);

/// Unroll-and-jam: computes several rows per iteration if they share the loads of a stencil or of a
/// transposed operand.
int band(ir::Function& function, const Context& context);

/// Operand packing: redirects loads of transposed, strided or short broadcast operands to a copy in scratch
/// memory.
int stage(ir::Function& function, const Context& context);

/// Buffer reuse: assigns the buffer of a dead temporary or of a donated input to a result or a temporary.
int in_place(ir::Function& function, const Context& context);

/// Guards an expensive operation that only one arm of a `where` uses, so that it is skipped when no lane
/// selects that arm.
int skip_arms(ir::Function& function, const Context& context);

/// Replaces float divisions by a lane-invariant value with multiplications that round identically.
int invert_divisors(ir::Function& function, const Context& context);

/// Computes float minimum and maximum reductions on integers that have the same order.
int rank_floats(ir::Function& function, const Context& context);

/// Instruction scheduling: moves independent operations into the latency of a division or a square root.
int overlap_divisions(ir::Function& function, const Context& context);

}  // namespace fw::rewrites
