#pragma once

#include "frontend/emitter.hpp"

namespace fw::frontend {

/// Applies `op` with Python's semantics: weak operands give a weak result. A unary operator ignores `b`.
Value apply_operator(Emitter& emitter, Operator op, const Value& a, const Value& b = {});

/// Applies NumPy's ufunc for `op` to numbers or arrays. The result is not weak.
Value apply_ufunc(Emitter& emitter, Operator op, const Value& a, const Value& b = {});

/// Emits an elementwise maximum or minimum. `code` is `max`, `min`, `fmax` or `fmin`.
Value emit_extremum(Emitter& emitter, ir::Opcode code, const Value& a, const Value& b);

/// Defined in powers.cpp.
Value emit_power(Emitter& emitter, const Value& base, const Value& exponent);

// Boolean operations on conditions. Literal operands are folded, and unknown ones propagate.
Value emit_truth_test(Emitter& emitter, const Value& value);
Value emit_not(Emitter& emitter, const Value& condition);
Value emit_and(Emitter& emitter, const Value& a, const Value& b);
Value emit_or(Emitter& emitter, const Value& a, const Value& b);

}  // namespace fw::frontend
