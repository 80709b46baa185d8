#pragma once

#include "frontend/emitter.hpp"

// Python's arithmetic on weak numbers. What the host can compute before the call goes into the scalar
// program. Values that come from a loop, a branch or an array are computed in the graph, in int64 or float64,
// with a `check` wherever Python would raise an error or int64 could overflow.
namespace fw::frontend {

/// A unary operator ignores `b`.
Value apply_weak_operator(Emitter& emitter, Operator op, const Value& a, const Value& b);

/// Applies a built-in such as `int`, `float` or `math.floor` to a number or to each element. The result is
/// weak.
Value apply_builtin(Emitter& emitter, Builtin builtin, const Value& value);

/// Converts `value` to the equal weak bool, integer or float.
Value to_python_number(Emitter& emitter, const Value& value);

/// Adds the domain and overflow checks of the module `math` to a float `result`. An array result is not
/// checked, because Python rejects array operands.
Value check_math_result(Emitter& emitter, const Value& result, std::span<const Value> operands);

/// Returns an upper bound on `abs(next - current)`, if `next` is computed from `current` by additions and
/// selections alone. `next` may also be reset to a value in `resets`.
std::optional<Integer> find_max_increment(Emitter& emitter, ir::ValueId next, ir::ValueId current,
                                          const Interval& resets);

}  // namespace fw::frontend
