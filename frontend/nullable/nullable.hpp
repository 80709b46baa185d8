#pragma once

#include <functional>
#include <span>

#include "frontend/functions.hpp"

// A *nullable value* is a column, or a scalar, as a pair: its values, which are arbitrary at a null, and its
// *null mask*, a bool value that broadcasts to them. It is not numeric, so an operation that is not
// implemented here refuses it.
namespace fw::frontend {

inline bool is_nullable(const Value& value) { return value.is(Value::Kind::nullable); }
/// Whether `value` is nullable, or has a nullable item at any depth.
bool contains_nullable(const Value& value);

/// Returns `values` itself if `null_mask` is the literal False.
Value make_nullable(Emitter& emitter, const Value& values, const Value& null_mask);
/// Both accept any value: one that is not nullable is its own values, and its mask is the literal False.
inline Value get_nullable_values(const Value& value) { return is_nullable(value) ? value.items[0] : value; }
inline Value get_null_mask(const Value& value) {
  return is_nullable(value) ? value.items[1] : Value::from_bool(false);
}

/// Returns whether `value` is true and not null.
Value emit_known_true(Emitter& emitter, const Value& value);

/// The operation on operands without nulls.
using PlainOperation = std::function<Value(std::span<const Value>)>;

/// Applies an elementwise `operation` to the values of `operands`. Its result is null where any of them is,
/// and it does not fail there.
Value propagate_nulls(Emitter& emitter, std::span<const Value> operands, const PlainOperation& operation);

Value apply_nullable_operator(Emitter& emitter, Operator op, std::span<const Value> operands,
                              const PlainOperation& operation);
Value apply_nullable_subscript(Emitter& emitter, const Value& base, const Value& key);
/// Defined in calls.cpp.
Value emit_nullable_call(Emitter& emitter, const Call& call, std::span<const Value> arguments,
                         const PlainOperation& operation);

}  // namespace fw::frontend
