#pragma once

#include <span>

#include "frontend/emitter.hpp"

namespace fw::frontend {

/// Returns a number or an array unchanged, compacts a masked value, and converts a list as NumPy's `asarray`
/// does.
Value to_numeric(Emitter& emitter, const Value& value);
Value stack_arrays(Emitter& emitter, std::span<const Value> items, std::int64_t axis);
/// Returns the items of a tuple, or a span of `value` alone.
std::span<const Value> get_items(const Value& value);

/// Returns the number that a scalar has in this call, and specialises the plan for it. One that depends on
/// the data costs a probe.
std::optional<Number> pin_or_probe_value(Emitter& emitter, const Value& value);
/// Returns an integer that determines a shape and so must be a constant, saturated to 64 bits. `description`
/// names it in error messages.
std::int64_t require_constant_integer(Emitter& emitter, const Value& value, std::string_view description);
/// Converts a possibly negative `axis` to the range [0, `rank`).
std::int64_t normalize_axis(Emitter& emitter, std::int64_t axis, std::size_t rank);
/// Normalises one axis or a tuple of axes, and rejects duplicates.
Dims normalize_axes(Emitter& emitter, const Value& axes, std::size_t rank);

/// Throws if `rank` exceeds the maximum rank of an array.
void require_rank(Emitter& emitter, std::size_t rank);

/// Returns `dims` with `replacement` in place of the `count` axes from `first_axis`.
Dims replace_axes(const Dims& dims, std::size_t first_axis, std::size_t count, const Dims& replacement);
ir::Shape append_unit_axes(const ir::Shape& shape, std::size_t count);
/// Returns the strides, in elements, of an array of `shape` in C order.
Dims get_element_strides(const ir::Shape& shape);

// Defined in subscripts.cpp.

/// Evaluates `base[key]`.
Value apply_subscript(Emitter& emitter, const Value& base, const Value& key);
/// Whether `key` has no index array and no mask, so that in NumPy it gives a view or a scalar.
bool is_basic_key(const Emitter& emitter, const Value& key);

// Defined in assignments.cpp.

/// Returns `base` after `base[key] = value`. It does not update the aliases of `base`.
Value assign_subscript(Emitter& emitter, const Value& base, const Value& key, const Value& value);
/// Converts a value that is stored in an array of `dtype`. NumPy casts an array unsafely, but converts a
/// Python number to an integer dtype as `int` does, with a range check. With `checks_scalars` it treats its
/// own scalars in that way too, if `dtype` is signed.
Value convert_assigned_value(Emitter& emitter, const Value& value, DType dtype, bool checks_scalars);

struct ScatterOperands {
  Term index;   ///< The checked linear index in C order, or -1 for an element that a mask excludes.
  Value value;  ///< Has its original dtype, and broadcasts to the shape of `index`.
};

/// Pairs the elements that `key` selects from an array of `shape` with those of `value`.
ScatterOperands emit_scatter_operands(Emitter& emitter, const ir::Shape& shape, const Value& key,
                                      const Value& value);

}  // namespace fw::frontend
