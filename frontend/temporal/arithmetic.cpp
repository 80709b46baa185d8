// Operators on datetime64 and timedelta64. As in NumPy, NaT propagates and an overflow is an error.
#include <algorithm>
#include <limits>

#include "frontend/temporal/temporal.hpp"
#include "frontend/temporal/units.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

[[noreturn]] void reject_temporal_operands(const Emitter& emitter, Operator op, const Value& a,
                                           const Value& b) {
  emitter.throw_error(Error::Kind::type,
                      {"`", get_operator_symbol(op), "` is not defined for ", name_of(a.dtype),
                       is_unary(op) ? "" : " and ", is_unary(op) ? "" : name_of(b.dtype)});
}

/// Beside a temporal operand, an integer or a bool is a timedelta64 without a unit.
DType get_operand_time_dtype(const Value& value) {
  return is_integer(value.dtype) || value.dtype == DType::boolean ? DType::timedelta64 : value.dtype;
}

struct AlignedCounts {
  Term left;
  Term right;
  Term is_nat;  ///< Of either operand.
  TimeUnit unit;
};

AlignedCounts align_counts(Emitter& emitter, const Value& a, const Value& b) {
  const TimeUnit unit = get_common_unit(get_operand_time_dtype(a), get_operand_time_dtype(b));
  const auto convert = [&](const Value& value) {
    return emit_count(emitter.convert_value(
        value, is_datetime(value.dtype) ? get_datetime_dtype(unit) : get_timedelta_dtype(unit)));
  };
  const Term left = convert(a);
  const Term right = convert(b);
  return {left, right, emit_is_nat(left) | emit_is_nat(right), unit};
}

Term emit_count_comparison(Operator op, const AlignedCounts& counts) {
  const auto& [left, right, is_nat, unit] = counts;
  // NaT is the least count, so only the operand that is to be the lesser needs a test.
  switch (op) {
    case Operator::less: return (left < right) & ~emit_is_nat(left);
    case Operator::less_equal: return (left <= right) & ~emit_is_nat(left);
    case Operator::greater: return (left > right) & ~emit_is_nat(right);
    case Operator::greater_equal: return (left >= right) & ~emit_is_nat(right);
    case Operator::equal: return equal(left, right) & ~emit_is_nat(left);
    default: return not_equal(left, right) | emit_is_nat(left);
  }
}

Term emit_count_sum(Operator op, const AlignedCounts& counts) {
  const auto& [left, right, is_nat, unit] = counts;
  const bool is_addition = op == Operator::add;
  const Term result = is_addition ? left + right : left - right;
  const Term overflow_bits =
      apply(Opcode::bit_xor, left, result) & apply(Opcode::bit_xor, right, is_addition ? result : left);
  return emit_checked_count(result, overflow_bits < 0, is_nat);
}

Term emit_timedelta_division(Operator op, const AlignedCounts& counts) {
  const auto& [left, right, is_nat, unit] = counts;
  if (op == Operator::divide)
    return where(is_nat, std::numeric_limits<double>::quiet_NaN(),
                 left.cast_to(DType::float64) / right.cast_to(DType::float64));
  if (op == Operator::floor_divide) return where(is_nat, 0, apply(Opcode::floor_div, left, right));
  return emit_nat_where(is_nat | equal(right, 0), apply(Opcode::mod, left, right))
      .bitcast_to(get_timedelta_dtype(unit));
}

/// Multiplies or divides `count` by `number`. Both `/` and `//` round toward zero.
Term emit_count_scaling(Emitter& emitter, Operator op, Term count, const Value& number) {
  if (is_float(number.dtype)) {
    const Term real = count.cast_to(DType::float64);
    const Term result = apply(op == Operator::multiply ? Opcode::mul : Opcode::div, real,
                              emitter.convert_value(number, DType::float64));
    return emit_nat_where(emit_is_nat(count), emit_count_from_float(result));
  }
  const Term integer = emitter.convert_value(number, DType::int64);
  if (op == Operator::multiply) return emit_scaled_count(count, integer);
  const Term quotient = apply(Opcode::floor_div, magnitude(count).cast_to(DType::uint64),
                              magnitude(integer).cast_to(DType::uint64))
                            .cast_to(DType::int64);
  const Term is_negative = apply(Opcode::bit_xor, count, integer) < 0;
  return emit_nat_where(emit_is_nat(count) | equal(integer, 0),
                        where(is_negative, apply(Opcode::neg, quotient), quotient));
}

}  // namespace

bool contains_temporal(const Value& value) {
  return is_temporal(value.dtype) || std::ranges::any_of(value.items, contains_temporal);
}

Value apply_temporal_ufunc(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  if (is_timedelta(a.dtype) && op == Operator::positive) return emitter.to_term(a).to_value();
  if (is_timedelta(a.dtype) && op == Operator::negative)
    return apply(Opcode::neg, emit_count(emitter.to_term(a))).bitcast_to(a.dtype).to_value();
  if (is_unary(op)) reject_temporal_operands(emitter, op, a, b);
  if (op == Operator::multiply && is_timedelta(b.dtype) && !is_temporal(a.dtype))
    return apply_temporal_ufunc(emitter, op, b, a);

  const bool is_quotient = op == Operator::divide || op == Operator::floor_divide;
  if ((op == Operator::multiply || is_quotient) && is_timedelta(a.dtype) && !is_temporal(b.dtype) &&
      !is_complex(b.dtype))
    return emit_count_scaling(emitter, op, emit_count(emitter.to_term(a)), b).bitcast_to(a.dtype).to_value();
  if ((is_quotient || op == Operator::remainder) && is_timedelta(a.dtype) && is_timedelta(b.dtype))
    return emit_timedelta_division(op, align_counts(emitter, a, b)).to_value();

  if (!is_temporal(get_operand_time_dtype(a)) || !is_temporal(get_operand_time_dtype(b)))
    reject_temporal_operands(emitter, op, a, b);
  const bool has_same_kind = is_datetime(a.dtype) == is_datetime(b.dtype);
  if (is_comparison(op) && has_same_kind)
    return emit_count_comparison(op, align_counts(emitter, a, b)).to_value();
  const bool is_defined = op == Operator::add
                              ? !is_datetime(a.dtype) || !is_datetime(b.dtype)
                              : op == Operator::subtract && (has_same_kind || is_datetime(a.dtype));
  if (!is_defined) reject_temporal_operands(emitter, op, a, b);
  const AlignedCounts counts = align_counts(emitter, a, b);
  return emit_count_sum(op, counts)
      .bitcast_to(has_same_kind ? get_timedelta_dtype(counts.unit) : get_datetime_dtype(counts.unit))
      .to_value();
}

Term emit_temporal_extremum(Opcode code, Term a, Term b) {
  const Opcode integer_code = code == Opcode::max || code == Opcode::fmax ? Opcode::max : Opcode::min;
  // NaT is the least count, and a subtraction of 1 wraps it to the greatest.
  const double offset = code == Opcode::max || code == Opcode::fmin ? 1 : 0;
  const Term first = emit_count(a) - offset;
  return (apply(integer_code, first, emit_count(b) - offset) + offset).bitcast_to(a.get_dtype());
}

}  // namespace fw::frontend
