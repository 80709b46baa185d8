#include "frontend/operators.hpp"

#include <utility>

#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"
#include "frontend/labels.hpp"
#include "frontend/masked.hpp"
#include "frontend/promotion.hpp"
#include "frontend/temporal/temporal.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

Opcode get_opcode(Operator op) {
  switch (op) {
    case Operator::add: return Opcode::add;
    case Operator::subtract: return Opcode::sub;
    case Operator::multiply: return Opcode::mul;
    case Operator::divide: return Opcode::div;
    case Operator::floor_divide: return Opcode::floor_div;
    case Operator::remainder: return Opcode::mod;
    case Operator::left_shift: return Opcode::shl;
    case Operator::right_shift: return Opcode::shr;
    case Operator::bitwise_and: return Opcode::bit_and;
    case Operator::bitwise_or: return Opcode::bit_or;
    case Operator::bitwise_xor: return Opcode::bit_xor;
    case Operator::equal: return Opcode::eq;
    case Operator::not_equal: return Opcode::ne;
    case Operator::less: return Opcode::lt;
    case Operator::less_equal: return Opcode::le;
    case Operator::invert: return Opcode::bit_not;
    default: return Opcode::neg;
  }
}

Term compare_same_dtype(Opcode code, Term a, Term b) {
  if (ir::accepts_dtype(code, a.get_dtype())) return apply(code, a, b);
  return code == Opcode::lt ? ~a & b : ~a | b;
}

/// Compares two integers, of which `operands[wide_index]` may be out of range for the other's dtype. The
/// comparison uses the narrow dtype: against an out-of-range operand, every value of that dtype compares as 0
/// does.
Value compare_exactly(Emitter& emitter, Operator op, std::array<Value, 2> operands, std::size_t wide_index) {
  const Value wide_operand = operands[wide_index];
  const Value narrow_operand = operands[1 - wide_index];
  operands[1 - wide_index] = Value::from_integer(0);
  const Value out_of_range_result = apply_operator(emitter, op, operands[0], operands[1]);
  if (wide_operand.is_literal())
    return emitter.broadcast(emitter.to_term(out_of_range_result), emitter.get_shape(narrow_operand))
        .to_value();

  const Term wide = emitter.to_term(wide_operand);
  const Term low = emitter.constant(
      wide.get_dtype(), std::max(get_min_value(narrow_operand.dtype), get_min_value(wide.get_dtype())));
  const Term high = emitter.constant(
      wide.get_dtype(), std::min(get_max_value(narrow_operand.dtype), get_max_value(wide.get_dtype())));
  const Term fits = get_max_value(wide.get_dtype()) <= get_max_value(narrow_operand.dtype)
                        ? wide >= low
                        : (wide >= low) & (wide <= high);
  std::array<Term, 2> terms{emitter.to_term(narrow_operand), emitter.to_term(narrow_operand)};
  terms[wide_index] = wide.cast_to(narrow_operand.dtype);
  return where(fits, apply(get_opcode(op), terms[0], terms[1]), emitter.to_term(out_of_range_result))
      .to_value();
}

Value emit_comparison(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  if (op == Operator::greater) return emit_comparison(emitter, Operator::less, b, a);
  if (op == Operator::greater_equal) return emit_comparison(emitter, Operator::less_equal, b, a);
  if (a.is_literal() && b.is_literal()) return emitter.to_term(apply_operator(emitter, op, a, b)).to_value();
  if (a.weak && b.weak) return emit_comparison(emitter, op, a.as_weak(false), b.as_weak(false));
  const DType dtype = Promotion(a, b).get_dtype();
  const std::array operands{a, b};
  for (std::size_t index = 0; index < 2 && !is_float(a.dtype) && !is_float(b.dtype); ++index) {
    const Value& value = operands[index];
    const bool may_be_out_of_range =
        is_float(dtype) ? is_signed(value.dtype)
                        : value.is_weak_integer() && !emitter.is_provably_in_range(value, dtype);
    if (may_be_out_of_range) return compare_exactly(emitter, op, operands, index);
  }
  const Term left = emitter.convert_operand(a, dtype);
  return compare_same_dtype(get_opcode(op), left, emitter.convert_operand(b, dtype)).to_value();
}

[[noreturn]] void reject_float_operands(Emitter& emitter, Operator op, DType dtype) {
  emitter.throw_error(
      Error::Kind::type,
      {"`", get_operator_symbol(op), "` takes integers or bools, but its operands have the type ",
       name_of(dtype),
       is_bitwise(op) ? "; put comparisons in parentheses, as in `(a > 0) & (b > 0)`, and write a "
                        "power with `**`"
                      : ""});
}

Value apply_unary(Emitter& emitter, Operator op, const Value& a) {
  if (op == Operator::logical_not) return (~emitter.to_term(emit_truth_test(emitter, a))).to_value();
  if (op == Operator::invert && is_float(a.dtype)) reject_float_operands(emitter, op, a.dtype);
  if (op == Operator::negative && a.dtype == DType::boolean) {
    emitter.throw_error(Error::Kind::type, {"a bool cannot be negated; write `~x` to invert it, or cast it"});
  }
  if (op == Operator::positive) return emitter.to_term(a).to_value();
  return apply(get_opcode(op), emitter.convert_operand(a, a.dtype)).to_value(a.dtype);
}

/// `+` concatenates two tuples or lists, and `*` repeats one. Returns `nullopt` for other operands.
std::optional<Value> apply_sequence_operator(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  if (op == Operator::multiply && a.weak && b.is(Value::Kind::tuple))
    return apply_sequence_operator(emitter, op, b, a);
  if (!a.is(Value::Kind::tuple)) return std::nullopt;
  std::vector<Value> items;
  if (op == Operator::add && b.is(Value::Kind::tuple)) {
    items.append_range(a.items);
    items.append_range(b.items);
  } else if (op == Operator::multiply && b.is_weak_integer()) {
    const std::int64_t count =
        a.items.empty() ? 0 : require_constant_integer(emitter, b, "the count of repetitions");
    for (std::int64_t index = 0; index < count && items.size() <= max_operation_count; ++index)
      items.append_range(a.items);
  } else {
    return std::nullopt;
  }
  return emitter.pack_items(std::move(items)).as_list(a.is_list);
}

/// Records in the scalar program an operation that the graph computes, if `a` and `b` are host values.
Value record_on_host(Emitter& emitter, Operator op, const Value& a, const Value& b, const Value& result) {
  ScalarRecorder& scalars = emitter.get_scalar_recorder();
  if (scalars.is_host_value(a) && scalars.is_host_value(b)) scalars.record_operation(op, a, b, result);
  return result;
}

/// Whether NumPy's scalars give the result that Python's numbers do.
bool agrees_with_python(Operator op, const Value& a, const Value& b) {
  if (is_bitwise(op)) return a.dtype == DType::boolean && b.dtype == DType::boolean;
  const auto is_exact_in_float64 = [](const Value& value) {
    return value.dtype == DType::float64 || (value.is_literal() && value.number.fits(DType::int32));
  };
  return is_comparison(op) &&
         ((!is_float(a.dtype) && !is_float(b.dtype)) || (is_exact_in_float64(a) && is_exact_in_float64(b)));
}

/// In arithmetic with a Series, pandas converts a NumPy scalar to a Python number.
bool is_converted_by_pandas(const Emitter& emitter, const Value& operand, const Value& other) {
  return is_series(other) && operand.is_numeric() && !operand.weak && operand.dtype != DType::boolean &&
         emitter.get_rank(operand) == 0;
}

bool has_complex_operand(Operator op, const Value& a, const Value& b) {
  return is_complex(a.dtype) || (!is_unary(op) && is_complex(b.dtype));
}

Value compare_dtypes(Operator op, const Value& a, const Value& b) {
  return Value::from_bool((a.dtype == b.dtype) == (op == Operator::equal));
}

}  // namespace

Value apply_ufunc(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  if (is_temporal(a.dtype) || is_temporal(b.dtype)) return apply_temporal_ufunc(emitter, op, a, b);
  if (is_comparison(op) || is_unary(op)) {
    if (has_complex_operand(op, a, b)) return apply_complex_ufunc(emitter, op, a, b);
    return is_unary(op) ? apply_unary(emitter, op, a) : emit_comparison(emitter, op, a, b);
  }
  if (!is_bitwise(op) && is_converted_by_pandas(emitter, a, b))
    return apply_ufunc(emitter, op, to_python_number(emitter, a), b);
  if (!is_bitwise(op) && is_converted_by_pandas(emitter, b, a))
    return apply_ufunc(emitter, op, a, to_python_number(emitter, b));
  if (has_complex_operand(op, a, b)) return apply_complex_ufunc(emitter, op, a, b);
  if (op == Operator::power) return emit_power(emitter, a, b);
  DType dtype = Promotion(a, b).get_dtype();
  Opcode code = get_opcode(op);
  if (op == Operator::divide && !is_float(dtype)) dtype = DType::float64;
  if (is_float(dtype) && !ir::accepts_dtype(code, DType::float64)) reject_float_operands(emitter, op, dtype);
  if (dtype == DType::boolean && !is_bitwise(op)) {
    if (op == Operator::subtract) {
      emitter.throw_error(Error::Kind::type,
                          {"bools cannot be subtracted; write `a ^ b`, or cast one of them"});
    }
    if (op == Operator::add || op == Operator::multiply) {
      code = op == Operator::add ? Opcode::bit_or : Opcode::bit_and;
    } else {
      dtype = DType::int8;
    }
  }
  const Term left = emitter.convert_operand(a, dtype);
  const Term right = emitter.convert_operand(b, dtype);
  const Term result = apply(code, left, right);
  if (!is_series(a) && !is_series(b)) return result.to_value(dtype);
  // Where pandas differs from NumPy.
  if (is_bitwise(op) && (a.dtype == DType::boolean || b.dtype == DType::boolean))
    return result.to_value(DType::boolean);
  const bool divides_integers = is_integer(dtype) && (code == Opcode::floor_div || code == Opcode::mod);
  if (!divides_integers || !emitter.get_range(b).contains({})) return result.to_value(dtype);
  return emitter.check(result, equal(right, 0), ir::CheckReason::pandas_division_by_zero).to_value();
}

Value apply_operator(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  if (const std::optional<Value> sequence = apply_sequence_operator(emitter, op, a, b)) return *sequence;
  if (!a.is_known() || !b.is_known()) return emitter.merge_unknown(a, b);
  if (is_masked(a) || is_masked(b)) {
    return apply_under_mask(emitter, {a, b}, [&](std::span<const Value> operands) {
      return apply_operator(emitter, op, operands[0], operands[1]);
    });
  }
  if (op == Operator::logical_not) return emit_not(emitter, emit_truth_test(emitter, a)).as_weak();
  const Value& last = is_unary(op) ? a : b;
  if (has_complex_operand(op, a, b) && a.is_numeric() && last.is_numeric())
    return apply_complex_operator(emitter, op, a, b);
  if (a.weak && last.weak) return apply_weak_operator(emitter, op, a, b);
  const bool tests_equality = op == Operator::equal || op == Operator::not_equal;
  if (tests_equality && a.is(Value::Kind::dtype) && b.is(a.kind)) return compare_dtypes(op, a, b);
  const auto is_strong = [](const Value& value) { return value.is(Value::Kind::array) && !value.weak; };
  if (!is_strong(a) && !is_strong(last)) {
    emitter.throw_error(Error::Kind::type, {"`", get_operator_symbol(op), "` takes numbers and arrays, not ",
                                            describe_value(a.is_numeric() ? b : a)});
  }
  // NumPy rewrites `x ** 2` to `square(x)`, which differs from `power` in the type that it gives to bools.
  if (op == Operator::power && a.dtype == DType::boolean && b.is_literal() && b.number.integer == 2) {
    return emitter.convert_value(to_numeric(emitter, a), DType::int8).to_value();
  }
  const Value left = to_numeric(emitter, a);
  const Value result = apply_ufunc(emitter, op, left, is_unary(op) ? b : to_numeric(emitter, b));
  return !is_unary(op) && agrees_with_python(op, a, b) ? record_on_host(emitter, op, a, b, result) : result;
}

Value emit_extremum(Emitter& emitter, Opcode code, const Value& a, const Value& b) {
  const DType dtype = Promotion(a, b).get_dtype();
  if (is_temporal(dtype)) {
    const Term first = emitter.convert_value(a, dtype);
    return emit_temporal_extremum(code, first, emitter.convert_value(b, dtype)).to_value();
  }
  const bool is_maximum = code == Opcode::max || code == Opcode::fmax;
  if (is_integer(dtype)) code = is_maximum ? Opcode::max : Opcode::min;
  if (dtype == DType::boolean) code = is_maximum ? Opcode::bit_or : Opcode::bit_and;
  const Term left = emitter.convert_operand(a, dtype);
  return apply(code, left, emitter.convert_operand(b, dtype)).to_value(dtype);
}

Value emit_truth_test(Emitter& emitter, const Value& value) {
  if (!value.is_known()) return Value::make_unknown(value.dependency);
  if (const auto number = emitter.get_constant_number(value)) return Value::from_bool(number->is_nonzero());
  if (!value.is_given()) return Value::from_bool(false);
  if (value.is(Value::Kind::tuple)) return Value::from_bool(!value.items.empty());
  const Term term = emitter.convert_operand(value, value.dtype);
  const Value result = (value.dtype == DType::boolean ? term : not_equal(term, 0)).to_value();
  return record_on_host(emitter, Operator::not_equal, value, Value::from_integer(0), result)
      .with_labels(value.labels);
}

Value emit_not(Emitter& emitter, const Value& condition) {
  if (!condition.is_known()) return condition;
  if (condition.is_literal()) return Value::from_bool(condition.is_false());
  return record_on_host(emitter, Operator::equal, condition, Value::from_integer(0),
                        (~emitter.to_term(condition)).to_value())
      .with_labels(condition.labels);
}

Value emit_and(Emitter& emitter, const Value& a, const Value& b) {
  if (a.is_true() || b.is_false()) return b;
  if (b.is_true() || a.is_false()) return a;
  return apply_operator(emitter, Operator::bitwise_and, a, b)
      .with_labels(a.labels != nullptr ? a.labels : b.labels);
}

Value emit_or(Emitter& emitter, const Value& a, const Value& b) {
  if (a.is_false() || b.is_true()) return b;
  if (b.is_false() || a.is_true()) return a;
  return apply_operator(emitter, Operator::bitwise_or, a, b)
      .with_labels(a.labels != nullptr ? a.labels : b.labels);
}

}  // namespace fw::frontend
