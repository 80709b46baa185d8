#pragma once

#include "rewrites/loops/vector/emitter.hpp"

namespace fw::rewrites {

/// Expands `floor_div`, `mod`, `fmod`, `gcd` or `int_pow` of integers into machine operations. This happens
/// at the vector level because the fastest division depends on whether the divisor is uniform across the
/// lanes.
Term expand_integer_op(VectorEmitter& emitter, ir::Opcode code, Term a, Term b);

}  // namespace fw::rewrites
