#include "frontend/arrays.hpp"

#include <algorithm>

#include "frontend/complex_numbers.hpp"
#include "frontend/masked.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {

Value to_numeric(Emitter& emitter, const Value& value) {
  if (value.is_numeric()) return value;
  if (is_masked(value)) return compact_masked(emitter, value);
  if (value.is(Value::Kind::sequence))
    return {.id = value.id,
            .kind = Value::Kind::array,
            .dtype = value.dtype,
            .is_predicated = value.is_predicated};
  return value.is(Value::Kind::tuple) ? stack_arrays(emitter, value.items, 0)
                                      : emitter.to_term(value).to_value();
}

Value stack_arrays(Emitter& emitter, std::span<const Value> items, std::int64_t axis) {
  if (items.empty()) emitter.throw_error(Error::Kind::value, {"there must be at least one array to stack"});
  std::vector<Value> parts;
  Promotion promotion;
  for (const Value& item : items) {
    const Value& part = parts.emplace_back(to_numeric(emitter, item));
    // A stack is materialised for all elements, so unlike a view it rejects a predicated 0-d value too.
    emitter.require_unpredicated(part.is_predicated ? emitter.reshape(emitter.to_term(part), {1}).to_value()
                                                    : part);
    promotion.add_operand(part.dtype, false);
    if (emitter.get_shape(part) != emitter.get_shape(parts[0])) {
      emitter.throw_error(
          Error::Kind::value,
          {"arrays of shapes ", ir::to_string(emitter.get_shape(parts[0])), " and ",
           ir::to_string(emitter.get_shape(part)), " cannot be stacked; use `broadcast_to` or `full_like`"});
    }
  }
  ir::Type type{promotion.get_dtype(), emitter.get_shape(parts[0])};
  require_rank(emitter, type.shape.size() + 1);
  type.shape.push_back(1);
  axis = normalize_axis(emitter, axis, type.shape.size());
  std::rotate(type.shape.begin() + axis, type.shape.end() - 1, type.shape.end());
  ir::Values operands;
  for (const Value& part : parts) {
    operands.push_back(emitter.reshape(emitter.convert_value(part, type.dtype), type.shape).id);
  }

  type.shape[axis] = static_cast<std::int64_t>(operands.size());
  Value result = emitter.make_array_value(
      operands.size() == 1 ? operands[0]
                           : emitter.get_builder().emit(ir::Opcode::stack, operands, type, {axis}));
  result.is_predicated = false;
  return result;
}

std::span<const Value> get_items(const Value& value) {
  return value.is(Value::Kind::tuple) ? value.items : std::span(&value, 1);
}

std::optional<Number> pin_or_probe_value(Emitter& emitter, const Value& value) {
  ScalarRecorder& scalars = emitter.get_scalar_recorder();
  const bool depends_on_data = value.is(Value::Kind::array) && emitter.get_rank(value) == 0 &&
                               !value.is_predicated && !scalars.is_host_value(value);
  return scalars.pin_value(depends_on_data ? emitter.probe_value(emitter.to_term(value)) : value);
}

std::int64_t require_constant_integer(Emitter& emitter, const Value& value, std::string_view description) {
  if (!value.is_numeric() || is_inexact(value.dtype)) {
    emitter.throw_error(Error::Kind::type, {description, " must be an integer, not ", describe_value(value)});
  }
  const std::optional<Number> number = pin_or_probe_value(emitter, value);
  if (!number) {
    emitter.throw_error(Error::Kind::type,
                        {description,
                         " must be a constant; compute it from literals, from numbers that are "
                         "passed as arguments, or from `x.shape`"});
  }
  return static_cast<std::int64_t>(std::clamp<Integer>(number->integer, -INT64_MAX, INT64_MAX));
}

std::int64_t normalize_axis(Emitter& emitter, std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    emitter.throw_error(
        Error::Kind::axis,
        {"axis ", to_string(axis), " is out of bounds for an array of dimension ", to_string(count)});
  }
  return axis < 0 ? axis + count : axis;
}

Dims normalize_axes(Emitter& emitter, const Value& axes, std::size_t rank) {
  Dims result;
  for (const Value& item : get_items(axes)) {
    const std::int64_t axis =
        normalize_axis(emitter, require_constant_integer(emitter, item, "an axis"), rank);
    if (std::ranges::count(result, axis) != 0) {
      emitter.throw_error(Error::Kind::value, {"axis ", to_string(axis), " is repeated"});
    }
    result.push_back(axis);
  }
  return result;
}

void require_rank(Emitter& emitter, std::size_t rank) {
  if (rank > Dims::capacity) emitter.throw_error(Error::Kind::limit, {"an array has at most 32 axes"});
}

Dims replace_axes(const Dims& dims, std::size_t first_axis, std::size_t count, const Dims& replacement) {
  auto result = Dims(std::span(dims).first(first_axis));
  for (const std::int64_t value : replacement) result.push_back(value);
  for (const std::int64_t value : std::span(dims).subspan(first_axis + count)) result.push_back(value);
  return result;
}

ir::Shape append_unit_axes(const ir::Shape& shape, std::size_t count) {
  return replace_axes(shape, shape.size(), 0, Dims::filled(count, 1));
}

Dims get_element_strides(const ir::Shape& shape) {
  Dims strides = Dims::filled(shape.size(), shape.product() == 0 ? 0 : 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace fw::frontend
