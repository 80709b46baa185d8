#pragma once

#include <optional>
#include <span>

#include "frontend/functions.hpp"

// NumPy's operations on datetime64 and timedelta64. Whatever is not implemented here is refused.
namespace fw::frontend {

/// Whether `value`, or an item of it at any depth, has a temporal dtype or is one.
bool contains_temporal(const Value& value);

/// Applies NumPy's ufunc for `op` to numbers or arrays, of which at least one is temporal.
Value apply_temporal_ufunc(Emitter& emitter, Operator op, const Value& a, const Value& b);
/// `code` is `max`, `min`, `fmax` or `fmin`, and both terms have the same temporal dtype.
Term emit_temporal_extremum(ir::Opcode code, Term a, Term b);

/// Emits a call with a temporal argument. Returns `nullopt` if the function's general implementation is
/// correct for it, and throws if there is no implementation.
std::optional<Value> emit_temporal_call(Emitter& emitter, const Call& call, std::span<const Value> arguments);

}  // namespace fw::frontend
