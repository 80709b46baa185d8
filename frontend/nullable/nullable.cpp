#include "frontend/nullable/nullable.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "frontend/arrays.hpp"
#include "frontend/labels.hpp"
#include "frontend/masked.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

/// As `emit_not`, for a value that may be masked.
Value emit_complement(Emitter& emitter, const Value& condition) {
  return is_masked(condition) ? apply_operator(emitter, Operator::invert, condition)
                              : emit_not(emitter, condition);
}

/// Returns whether `value` is not null and its truth value is `expected`.
Value emit_known_truth(Emitter& emitter, const Value& value, bool expected) {
  const Value truth = apply_under_mask(
      emitter, {get_nullable_values(value).with_labels(nullptr)},
      [&](std::span<const Value> operands) { return emit_truth_test(emitter, operands[0]); });
  return emit_and(emitter, expected ? truth : emit_complement(emitter, truth),
                  emit_complement(emitter, get_null_mask(value)));
}

/// pandas stores the NaN that an operation gives as a null.
Value mark_result_nulls(Emitter& emitter, const Value& result, const Value& null_mask) {
  if (result.is(Value::Kind::tuple)) {
    std::vector<Value> items;
    for (const Value& item : result.items) items.push_back(mark_result_nulls(emitter, item, null_mask));
    return emitter.pack_items(std::move(items));
  }
  if (!is_series(result) || !is_float(result.dtype)) return make_nullable(emitter, result, null_mask);
  return make_nullable(
      emitter, result,
      emit_or(emitter, null_mask, is_nan(emitter.convert_operand(result, result.dtype)).to_value()));
}

/// Returns `result`, which is not null where `is_determined` is true.
Value remove_nulls(Emitter& emitter, const Value& result, const Value& is_determined) {
  return make_nullable(emitter, get_nullable_values(result),
                       emit_and(emitter, get_null_mask(result), emit_complement(emitter, is_determined)));
}

}  // namespace

bool contains_nullable(const Value& value) {
  return is_nullable(value) || std::ranges::any_of(value.items, contains_nullable);
}

Value make_nullable(Emitter& emitter, const Value& values, const Value& null_mask) {
  if (null_mask.is_false()) return values;
  if (!values.is_numeric() && !is_masked(values))
    emitter.throw_error(Error::Kind::type,
                        {"a column with nulls cannot be converted to ", describe_value(values)});
  if (emitter.get_rank(is_masked(values) ? get_full_value(values) : values) > 1) {
    emitter.throw_error(
        Error::Kind::unsupported,
        {"a column with nulls has one axis, so it cannot broadcast to more; use `fill_null` first"});
  }
  std::vector items{values, null_mask.with_labels(nullptr)};
  for (Value& item : items) item.storage = Storage::unshared;
  return emitter.pack_items(std::move(items), Value::Kind::nullable);
}

Value emit_known_true(Emitter& emitter, const Value& value) { return emit_known_truth(emitter, value, true); }

Value propagate_nulls(Emitter& emitter, std::span<const Value> operands, const PlainOperation& operation) {
  Value null_mask = Value::from_bool(false);
  std::vector<Value> values;
  for (const Value& operand : operands) {
    null_mask = emit_or(emitter, null_mask, get_null_mask(operand));
    values.push_back(get_nullable_values(operand));
  }
  values.push_back(null_mask);
  const Value result = apply_under_mask(emitter, std::move(values), [&](std::span<const Value> aligned) {
    const Value is_valid = emit_not(emitter, aligned.back());
    const std::span<const Value> plain_operands = aligned.first(operands.size());
    // An element mask does not guard operations on scalars.
    if (emitter.get_rank(is_valid) == 0) {
      const Value guard = std::exchange(emitter.guard, emit_and(emitter, emitter.guard, is_valid));
      const Value guarded = operation(plain_operands);
      emitter.guard = guard;
      return guarded;
    }
    Term is_active = emitter.to_term(is_valid);
    if (emitter.element_mask != ir::no_value) is_active = is_active & Term{&emitter, emitter.element_mask};
    const MaskScope scope(emitter, Mask{is_active.id});
    return operation(plain_operands);
  });
  return mark_result_nulls(emitter, result, null_mask);
}

Value apply_nullable_operator(Emitter& emitter, Operator op, std::span<const Value> operands,
                              const PlainOperation& operation) {
  const Value result = propagate_nulls(emitter, operands, operation);
  const auto emit_either = [&](bool expected) {
    const Value first = emit_known_truth(emitter, operands[0], expected);
    return emit_or(emitter, first, emit_known_truth(emitter, operands[1], expected));
  };
  // In Kleene logic, one operand can determine the result, whatever the value of the other.
  if (result.dtype == DType::boolean && (op == Operator::bitwise_and || op == Operator::bitwise_or))
    return remove_nulls(emitter, result, emit_either(op == Operator::bitwise_or));
  if (op != Operator::power || !is_series(get_nullable_values(result))) return result;
  // In pandas, `1 ** NA` and `NA ** 0` are 1.
  const auto emit_known_equal = [&](const Value& operand, int number) {
    const Value is_equal =
        apply_operator(emitter, Operator::equal, get_nullable_values(operand), Value::from_integer(number));
    return emit_known_true(emitter, make_nullable(emitter, is_equal, get_null_mask(operand)));
  };
  const Value has_unit_base = emit_known_equal(operands[0], 1);
  const Value is_one = emit_or(emitter, has_unit_base, emit_known_equal(operands[1], 0));
  const Value& powers = get_nullable_values(result);
  const Value values =
      emit_named_call(emitter, "where", {is_one, Value::from_integer(1), powers}).with_labels(powers.labels);
  return remove_nulls(emitter, make_nullable(emitter, values, get_null_mask(result)), is_one);
}

Value apply_nullable_subscript(Emitter& emitter, const Value& base, const Value& key) {
  // A filter drops the elements whose condition is null.
  if (is_nullable(key) && key.dtype == DType::boolean)
    return apply_nullable_subscript(emitter, base, emit_known_true(emitter, key));
  if (contains_nullable(key))
    emitter.throw_error(Error::Kind::unsupported,
                        {"an index cannot be a column with nulls; use `fill_null` first"});
  const Value& values = get_nullable_values(base);
  const Value result = apply_subscript(emitter, values, key);
  const Value null_mask = get_null_mask(base);
  if (!is_masked(null_mask) && emitter.get_rank(null_mask) == 0)
    return make_nullable(emitter, result, null_mask);
  return make_nullable(emitter, result, apply_subscript(emitter, null_mask, key));
}

}  // namespace fw::frontend
