#include "frontend/weak_arithmetic.hpp"

#include <cmath>
#include <functional>
#include <limits>

#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

using ir::CheckReason;
using ir::Opcode;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Interval int64_range{INT64_MIN, INT64_MAX};

Integer get_max_magnitude(const Interval& range) { return std::max(-range.low, range.high); }

/// Returns a range of the exact result for operands within int64, or `nullopt` if no bound is known.
std::optional<Interval> infer_range(Operator op, const Interval& a, const Interval& b) {
  const auto evaluate_at_corners = [&](auto function) {
    const auto [low, high] = std::minmax(
        {function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
    return Interval{low, high};
  };
  const Integer magnitude = get_max_magnitude(a);
  switch (op) {
    case Operator::add: return evaluate_at_corners(std::plus());
    case Operator::subtract: return evaluate_at_corners(std::minus());
    case Operator::multiply: return evaluate_at_corners(std::multiplies());
    case Operator::negative: return Interval{-a.high, -a.low};
    case Operator::positive: return a;
    case Operator::invert: return Interval{~a.high, ~a.low};
    case Operator::floor_divide: return b.low >= 0 ? a.unite({}) : Interval{-magnitude, magnitude};
    case Operator::remainder: return b.unite({});
    case Operator::right_shift: return a.unite({});
    case Operator::bitwise_and:
      return b.low >= 0 ? Interval{0, b.high} : a.low >= 0 ? Interval{0, a.high} : int64_range;
    case Operator::left_shift:
    case Operator::power: {
      const auto bound = try_evaluate(op, Number::from_integer(magnitude),
                                      Number::from_integer(std::max<Integer>(b.high, 0)));
      if (!bound) return std::nullopt;
      return Interval{a.low >= 0 ? 0 : -bound->integer, std::max<Integer>(bound->integer, 1)};
    }
    default: return int64_range;
  }
}

/// Emits a test for whether `result`, computed with wraparound, differs from the exact result.
Term detect_overflow(Operator op, Term a, Term b, Term result) {
  const auto differ_in_sign = [](Term x, Term y) { return apply(Opcode::bit_xor, x, y); };
  const auto to_float = [](Term x) { return x.cast_to(DType::float64); };
  // A result that has wrapped is a multiple of 2**64 from the exact one, far more than an estimate's error.
  const auto differs_from = [&](Term estimate) { return magnitude(estimate - to_float(result)) > 0x1p62; };
  switch (op) {
    case Operator::add: return (differ_in_sign(a, result) & differ_in_sign(b, result)) < 0;
    case Operator::subtract: return (differ_in_sign(a, result) & differ_in_sign(a, b)) < 0;
    case Operator::multiply: return differs_from(to_float(a) * to_float(b));
    case Operator::power: return differs_from(apply(Opcode::pow, to_float(a), to_float(b)));
    case Operator::left_shift: return not_equal(result >> b, a);
    case Operator::floor_divide: return (a & b & result) < 0;
    default: return (a & result) < 0;
  }
}

Term check_divisor(Emitter& emitter, Operator op, Term result, const Value& divisor) {
  if (op != Operator::divide && op != Operator::floor_divide && op != Operator::remainder) return result;
  const bool is_nonzero = is_float(divisor.dtype) ? emit_truth_test(emitter, divisor).is_true()
                                                  : !emitter.get_range(divisor).contains({});
  if (is_nonzero) return result;
  return emitter.check(result, equal(emitter.to_term(divisor), 0), CheckReason::division_by_zero);
}

Value apply_integer_operator(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  const Term left = emitter.convert_value(a, DType::int64);
  const Term right = emitter.convert_value(b, DType::int64);
  const Interval right_range = emitter.get_range(right.to_value());
  const std::optional<Interval> range = infer_range(op, emitter.get_range(left.to_value()), right_range);
  Term result = check_divisor(
      emitter, op, emitter.to_term(apply_ufunc(emitter, op, left.to_value(), right.to_value())), b);
  if ((op == Operator::left_shift || op == Operator::right_shift) && right_range.low < 0)
    result = emitter.check(result, right < 0, CheckReason::negative_shift);
  if (!range || !range->fits(DType::int64)) {
    result = emitter.check(result, detect_overflow(op, left, right, result), CheckReason::int64_overflow);
  } else if (result.id != left.id) {
    emitter.set_range(result.id, *range);
  }
  return result.to_value();
}

Value apply_float_operator(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  // Python computes a negative power of an integer as a float.
  const Value right = op == Operator::power && b.is_literal() ? Value::from_real(b.number.real) : b;
  Term result = check_divisor(emitter, op, emitter.to_term(apply_ufunc(emitter, op, a, right)), b);
  if (op != Operator::power) return result.to_value();
  const Term base = emitter.convert_value(a, DType::float64);
  const Term exponent = emitter.convert_value(b, DType::float64);
  const Term are_finite = (magnitude(base) < infinity) & (magnitude(exponent) < infinity);
  const Term is_infinite = are_finite & equal(magnitude(result), infinity);
  const std::optional<Number> constant_exponent = emitter.get_constant_number(b);
  if (!constant_exponent || constant_exponent->real != std::floor(constant_exponent->real))
    result = emitter.check(result, are_finite & is_nan(result), CheckReason::complex_power);
  if (!constant_exponent || constant_exponent->real < 0)
    result = emitter.check(result, is_infinite & equal(base, 0), CheckReason::division_by_zero);
  return emitter.check(result, is_infinite, CheckReason::float_overflow).to_value();
}

Value convert_to_integer(Emitter& emitter, Builtin builtin, const Value& value) {
  if (!is_float(value.dtype))
    return emitter.convert_value(value, value.dtype == DType::uint64 ? DType::uint64 : DType::int64)
        .to_value();
  Term x = emitter.convert_operand(value, value.dtype);
  if (builtin != Builtin::to_integer)
    x = apply(builtin == Builtin::floor  ? Opcode::floor
              : builtin == Builtin::ceil ? Opcode::ceil
                                         : Opcode::rint,
              x);
  Term result = x.cast_to(DType::int64);
  // Python rejects an array here, so its elements saturate as in a cast.
  if (emitter.get_rank(value) > 0) return result.to_value();
  result = emitter.check(result, is_nan(x), CheckReason::nan_to_integer);
  return emitter.check(result, (x < -0x1p63) | (x >= 0x1p63), CheckReason::int64_overflow).to_value();
}

std::optional<Integer> find_increment(Emitter& emitter, ir::ValueId next, ir::ValueId current,
                                      const Interval& resets, int& remaining_nodes) {
  const auto get_range = [&](ir::ValueId id) { return emitter.get_range(emitter.make_array_value(id)); };
  if (next == current || resets.contains(get_range(next))) return 0;
  const ir::Op* op = emitter.get_builder().function().get_producer(next);
  if (op == nullptr || --remaining_nodes < 0) return std::nullopt;
  const auto trace_operand = [&](std::size_t index) {
    return find_increment(emitter, op->operands[index], current, resets, remaining_nodes);
  };
  if (op->code == Opcode::where) {
    const std::optional<Integer> first = trace_operand(1);
    const std::optional<Integer> second = first ? trace_operand(2) : std::nullopt;
    return second ? std::max(first, second) : std::nullopt;
  }
  if (op->code != Opcode::add && op->code != Opcode::sub) return std::nullopt;
  const Integer left = get_max_magnitude(get_range(op->operands[0]));
  const Integer right = get_max_magnitude(get_range(op->operands[1]));
  const bool traces_right = op->code == Opcode::add && left < right;
  return trace_operand(traces_right ? 1 : 0).transform([&](Integer increment) {
    return increment + (traces_right ? left : right);
  });
}

}  // namespace

Value apply_weak_operator(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  const Value& last = is_unary(op) ? a : b;
  const bool has_float = is_float(a.dtype) || is_float(last.dtype);
  // NumPy's error for floats is the one to raise.
  if (has_float && takes_only_integers(op)) return apply_ufunc(emitter, op, a, b);
  ScalarRecorder& scalars = emitter.get_scalar_recorder();
  if (scalars.is_host_value(a) && scalars.is_host_value(last)) {
    // The graph computes these as Python does, so a formula with no others needs no scalar program.
    const bool is_exact_in_graph = has_float && (op <= Operator::multiply || op == Operator::negative);
    if (!is_exact_in_graph || (emitter.get_constant_number(a) && emitter.get_constant_number(last)))
      return scalars.apply_operation(op, a, last);
    const Value result = apply_ufunc(emitter, op, a, b).as_weak();
    scalars.record_operation(op, a, last, result);
    return result;
  }
  const bool is_logical = is_bitwise(op) && a.dtype == DType::boolean && b.dtype == DType::boolean;
  if (is_comparison(op) || is_logical) return apply_ufunc(emitter, op, a, b).as_weak();
  const bool returns_float =
      has_float || op == Operator::divide || (op == Operator::power && b.is_literal() && b.number.real < 0);
  return (returns_float ? apply_float_operator : apply_integer_operator)(emitter, op, a, last).as_weak();
}

Value apply_builtin(Emitter& emitter, Builtin builtin, const Value& value) {
  const bool is_identity = value.weak &&
                           value.dtype == (builtin == Builtin::to_float ? DType::float64 : DType::int64) &&
                           builtin != Builtin::absolute;
  if (is_identity) return value;
  if (emitter.get_scalar_recorder().is_host_value(value))
    return emitter.get_scalar_recorder().apply_operation(builtin, value, value);
  if (builtin == Builtin::to_float) return emitter.convert_value(value, DType::float64).to_value().as_weak();
  if (builtin != Builtin::absolute) return convert_to_integer(emitter, builtin, value).as_weak();
  if (is_float(value.dtype)) return magnitude(emitter.to_term(value)).to_value().as_weak();
  const Term x = emitter.convert_value(value, DType::int64);
  const Term result = magnitude(x);
  const Interval range{0, get_max_magnitude(emitter.get_range(x.to_value()))};
  if (!range.fits(DType::int64))
    return emitter.check(result, result < 0, CheckReason::int64_overflow).to_value().as_weak();
  emitter.set_range(result.id, range);
  return result.to_value().as_weak();
}

Value to_python_number(Emitter& emitter, const Value& value) {
  if (value.dtype == DType::boolean) return value.as_weak();
  if (is_complex(value.dtype)) return emitter.convert_value(value, DType::complex128).to_value().as_weak();
  return apply_builtin(emitter, is_float(value.dtype) ? Builtin::to_float : Builtin::to_integer, value);
}

Value check_math_result(Emitter& emitter, const Value& result, std::span<const Value> operands) {
  if (!is_float(result.dtype) || emitter.get_rank(result) > 0) return result;
  Term value = emitter.to_term(result);
  Term is_undefined = is_nan(value);
  Term is_infinite = equal(magnitude(value), infinity);
  for (const Value& operand : operands) {
    const Term x = emitter.convert_value(operand, DType::float64);
    is_undefined = is_undefined & ~is_nan(x);
    is_infinite = is_infinite & (magnitude(x) < infinity);
  }
  const Term is_pole = is_infinite & (magnitude(emitter.convert_value(operands[0], DType::float64)) <= 1);
  value = emitter.check(value, is_undefined | is_pole, CheckReason::math_domain);
  return emitter.check(value, is_infinite, CheckReason::float_overflow).to_value();
}

std::optional<Integer> find_max_increment(Emitter& emitter, ir::ValueId next, ir::ValueId current,
                                          const Interval& resets) {
  int remaining_nodes = 256;
  return find_increment(emitter, next, current, resets, remaining_nodes);
}

}  // namespace fw::frontend
