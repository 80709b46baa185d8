#include "frontend/functions/float_format.hpp"

#include <algorithm>
#include <limits>

#include "frontend/functions.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

constexpr double infinity = std::numeric_limits<double>::infinity();

DType get_bits_dtype(DType dtype) { return integer_dtype(size_of(dtype), true); }

/// Returns the first argument, converted to the dtype in which NumPy's float functions compute.
Term get_float_argument(const Invocation& call) {
  const Value x = call.get_numeric(0);
  return call.emitter.convert_value(x, Promotion(x, x).get_float_dtype());
}

Value build_round_to_integral(const Invocation& call) {
  const Value x = call.get_numeric(0);
  const Term term = call.emitter.convert_operand(x, x.dtype);
  return (is_float(x.dtype) ? apply(call.get_variant<Opcode>(), term) : term).to_value(x.dtype);
}

/// Computes `10 ** exponent` as NumPy does, with a rounding at each multiplication after 1e9.
double compute_power_of_ten(std::int64_t exponent) {
  double power = 1;
  for (; exponent > 0 && power < infinity; --exponent) power *= 10;
  return power;
}

Value build_round(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value x = emitter.to_term(call.get_numeric(0)).to_value();
  const std::int64_t decimals = call.get_integer(1, 0);
  if (is_integer(x.dtype) && decimals >= 0) return x;
  if (x.dtype == DType::boolean && decimals != 0) call.reject_dtype(x.dtype);
  const DType dtype = is_integer(x.dtype) ? DType::float64 : Promotion(x, x).get_float_dtype();
  const auto round_to_nearest = [&](const Value& value) {
    return apply(Opcode::rint, emitter.convert_operand(value, dtype)).to_value(dtype);
  };
  if (decimals == 0) return round_to_nearest(x);
  const Value scale = Value::from_real(compute_power_of_ten(std::abs(decimals)));
  const Value scaled = apply_ufunc(emitter, decimals > 0 ? Operator::multiply : Operator::divide, x, scale);
  const Value rounded = apply_ufunc(emitter, decimals > 0 ? Operator::divide : Operator::multiply,
                                    round_to_nearest(scaled), scale);
  // NumPy converts to 8 and 16 bits through int32, which wraps on every platform.
  const bool wraps = is_integer(x.dtype) && size_of(x.dtype) < 4;
  return emitter.convert_value(rounded, wraps ? DType::int32 : x.dtype).to_value(x.dtype);
}

enum class FloatClass : std::uint8_t { nan, infinite, finite, positive_infinity, negative_infinity };

Value build_class_test(const Invocation& call) {
  const auto kind = call.get_variant<FloatClass>();
  const Value value = call.get_numeric(0);
  if (!is_float(value.dtype)) {
    const Term result = call.emitter.to_term(Value::from_bool(kind == FloatClass::finite));
    return call.emitter.broadcast(result, call.emitter.get_shape(value)).to_value();
  }
  const Term x = call.emitter.convert_operand(value, value.dtype);
  switch (kind) {
    case FloatClass::nan: return is_nan(x).to_value();
    case FloatClass::infinite: return equal(magnitude(x), infinity).to_value();
    case FloatClass::finite: return (magnitude(x) < infinity).to_value();
    default: return equal(x, kind == FloatClass::positive_infinity ? infinity : -infinity).to_value();
  }
}

Value build_signbit(const Invocation& call) {
  const Term x = get_float_argument(call);
  return (x.bitcast_to(get_bits_dtype(x.get_dtype())) < 0).to_value();
}

Value build_modf(const Invocation& call) {
  const Term argument = get_float_argument(call);
  const Term x = argument.widen_float16();
  const Term integral_part = apply(Opcode::trunc, x);
  const Term fraction = apply(Opcode::copysign, where(equal(x, integral_part), 0, x - integral_part), x);
  return call.emitter.pack_items(
      {fraction.to_value(argument.get_dtype()), integral_part.to_value(argument.get_dtype())});
}

Value build_frexp(const Invocation& call) {
  const Term argument = get_float_argument(call);
  const Term x = argument.widen_float16();
  const FloatFormat format = FloatFormat::from_dtype(x.get_dtype());
  const Term abs_x = magnitude(x);
  const Term is_subnormal = abs_x < format.get_min_normal();
  const Term bits =
      where(is_subnormal, abs_x / format.get_epsilon(), abs_x).bitcast_to(get_bits_dtype(x.get_dtype()));
  // The difference between the exponent field of the value and that of a fraction in [0.5, 1).
  const Term shift = (bits >> format.fraction_bits) - (format.bias - 1);
  const Term fraction =
      apply(Opcode::copysign, (bits - (shift << format.fraction_bits)).bitcast_to(x.get_dtype()), x);
  const Term exponent = where(is_subnormal, shift - format.fraction_bits, shift).cast_to(DType::int32);
  const Term is_finite_nonzero = (abs_x > 0) & (abs_x < infinity);
  return call.emitter.pack_items({where(is_finite_nonzero, fraction, x).to_value(argument.get_dtype()),
                                  where(is_finite_nonzero, exponent, 0).to_value()});
}

/// 2 ** exponent as a float64, for an int64 exponent of a normal number.
Term emit_power_of_two(Term exponent) {
  constexpr FloatFormat format = FloatFormat::from_dtype(DType::float64);
  return ((exponent + format.bias) << format.fraction_bits).bitcast_to(DType::float64);
}

/// Scales in three steps. A step down stops 53 bits above the subnormals, so that only one step rounds.
Term scale_float64(Term x, Term exponent) {
  for (int step = 0; step < 2; ++step) {
    const Term part =
        where(exponent > 1023, 1023, where(exponent < -1022, exponent.make_constant(-1022 + 53), 0));
    x = x * emit_power_of_two(part);
    exponent = exponent - part;
  }
  return x * emit_power_of_two(clamp(exponent, -1022, 1023));
}

Value build_ldexp(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value argument = call.get_numeric(0);
  const Value count = call.get_numeric(1);
  if (is_float(count.dtype) || count.dtype == DType::uint64) call.reject_dtype(count.dtype);
  // With a strong integer exponent, NumPy converts a weak integer to the dtype of its first loop, float16.
  const DType dtype = argument.is_weak_integer() && !count.weak
                          ? DType::float16
                          : Promotion(argument, argument).get_float_dtype();
  const Term x = emitter.convert_operand(argument, dtype);
  const auto constant_exponent = emitter.get_constant_number(count);
  if (constant_exponent && std::abs(constant_exponent->real) < FloatFormat::from_dtype(x.get_dtype()).bias) {
    return (x * std::ldexp(1.0, static_cast<int>(constant_exponent->integer))).to_value(dtype);
  }
  const Term exponent = emitter.convert_value(count, DType::int64);
  if (dtype == DType::float64) return scale_float64(x, exponent).to_value();
  return (x.cast_to(DType::float64) * emit_power_of_two(clamp(exponent, -400, 400))).to_value(dtype);
}

/// Returns the float adjacent to `x`: further from zero where `away_from_zero` is true, and otherwise nearer.
Term emit_adjacent_float(Term x, Term away_from_zero) {
  const Term bits = x.bitcast_to(get_bits_dtype(x.get_dtype()));
  return (bits + where(away_from_zero, bits.make_constant(1), -1)).bitcast_to(x.get_dtype());
}

Value build_nextafter(const Invocation& call) {
  const Value first = call.get_numeric(0);
  const Value second = call.get_numeric(1);
  const DType dtype = Promotion(first, second).get_float_dtype();
  const Term from = call.emitter.convert_value(first, dtype);
  const Term toward = call.emitter.convert_value(second, dtype);
  const Term x = from.widen_float16();
  const Term y = toward.widen_float16();
  const Term is_zero = equal(x, 0);
  const Term start = where(is_zero, apply(Opcode::copysign, x, y).cast_to(dtype), from);
  const Term next = emit_adjacent_float(start, is_zero | equal(x < y, x > 0));
  const Term equal_or_nan_result = where(equal(x, y), toward, (x + y).cast_to(dtype));
  return where((x < y) | (x > y), next, equal_or_nan_result).to_value();
}

/// NumPy measures away from zero, but for float16 toward infinity.
Value build_spacing(const Invocation& call) {
  const Term argument = get_float_argument(call);
  const Term x = argument.widen_float16();
  const Term start = (x + 0).cast_to(argument.get_dtype());
  const Term away_from_zero =
      argument.get_dtype() == DType::float16 ? x >= 0 : call.emitter.to_term(Value::from_bool(true));
  const Term gap = emit_adjacent_float(start, away_from_zero).widen_float16() - x;
  return where(magnitude(x) < infinity, gap, std::numeric_limits<double>::quiet_NaN())
      .to_value(argument.get_dtype());
}

Value build_heaviside(const Invocation& call) {
  const Value first = call.get_numeric(0);
  const Value second = call.get_numeric(1);
  const DType dtype = Promotion(first, second).get_float_dtype();
  const Term x = call.emitter.convert_operand(first, dtype);
  const Term step = where(x > 0, 1, where(x < 0, 0, x));
  return where(equal(x, 0), call.emitter.convert_operand(second, dtype), step).to_value(dtype);
}

Value build_nan_to_num(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value argument = call.get_numeric(0);
  const Term original = emitter.to_term(argument);
  if (!is_float(argument.dtype)) return original.to_value();
  const double max_finite = FloatFormat::from_dtype(argument.dtype).get_max_finite();
  const auto get_replacement = [&](std::size_t index, double default_value) {
    return emitter.convert_value(
        call[index].is_given() ? call.get_numeric(index) : Value::from_real(default_value), argument.dtype);
  };
  const Term x = original.widen_float16();
  Term result = where(equal(x, -infinity), get_replacement(3, -max_finite), original);
  result = where(equal(x, infinity), get_replacement(2, max_finite), result);
  return where(is_nan(x), get_replacement(1, 0), result).to_value();
}

Value build_isclose(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const auto emit_abs = [&](const Value& value) {
    return magnitude(emitter.convert_operand(value, value.dtype)).to_value(value.dtype).as_weak(value.weak);
  };
  const auto get_argument_or = [&](std::size_t index, double default_value) {
    return call[index].is_given() ? call.get_numeric(index) : Value::from_real(default_value);
  };
  const Value a = call.get_numeric(0);
  Value b = call.get_numeric(1);
  if (!is_float(b.dtype)) b = emitter.convert_value(b, DType::float64).to_value().as_weak(b.weak);
  const Value relative = apply_operator(emitter, Operator::multiply, get_argument_or(2, 1e-5), emit_abs(b));
  const Value tolerance = apply_operator(emitter, Operator::add, get_argument_or(3, 1e-8), relative);
  const Value distance = emit_abs(apply_operator(emitter, Operator::subtract, a, b));
  const Term y = emitter.convert_operand(b, b.dtype);
  Term is_close = emitter.to_term(apply_operator(emitter, Operator::less_equal, distance, tolerance)) &
                  (magnitude(y) < infinity);
  is_close = is_close | emitter.to_term(apply_operator(emitter, Operator::equal, a, b));
  if (call.get_flag(4) && is_float(a.dtype))
    is_close = is_close | (is_nan(emitter.convert_operand(a, a.dtype)) & is_nan(y));
  return is_close.to_value();
}

constexpr unsigned numpy_and_math = trait::numpy | trait::math;

constexpr std::array float_functions{
    Function{"floor", one_operand, ufunc, build_round_to_integral, Opcode::floor,
             "Rounds down. Integers stay integers."},
    Function{"ceil", one_operand, ufunc, build_round_to_integral, Opcode::ceil, "Rounds up."},
    Function{"trunc fix", one_operand, ufunc, build_round_to_integral, Opcode::trunc, "Rounds toward zero."},
    Function{"round around",
             "a, decimals=0",
             trait::numpy | trait::method,
             build_round,
             {},
             "Rounds to a constant number of decimals, ties to even."},
    Function{"isnan", "x", numpy_and_math, build_class_test, FloatClass::nan, "Whether it is NaN."},
    Function{"isinf", "x", numpy_and_math, build_class_test, FloatClass::infinite,
             "Whether it is an infinity."},
    Function{"isfinite", "x", numpy_and_math, build_class_test, FloatClass::finite,
             "Whether it is neither NaN nor infinite."},
    Function{"isposinf", "x", trait::numpy, build_class_test, FloatClass::positive_infinity,
             "Whether it is `inf`."},
    Function{"isneginf", "x", trait::numpy, build_class_test, FloatClass::negative_infinity,
             "Whether it is `-inf`."},
    Function{
        "signbit", "x", trait::numpy, build_signbit, {}, "Whether the sign bit is set, as it is in `-0.0`."},
    Function{"modf",
             "x",
             numpy_and_math | trait::returns_pair,
             build_modf,
             {},
             "The pair of the fractional and the integral part."},
    Function{"frexp",
             "x",
             numpy_and_math | trait::returns_pair,
             build_frexp,
             {},
             "The pair of a fraction in [0.5, 1) and an int32 exponent."},
    Function{"ldexp", "x1, x2", trait::numpy, build_ldexp, {}, "`x1 * 2**x2`, rounded once."},
    Function{"nextafter",
             two_operands,
             ufunc | trait::math,
             build_nextafter,
             {},
             "The next float after `x1` toward `x2`."},
    Function{"spacing", one_operand, ufunc, build_spacing, {}, "The distance to the next float."},
    Function{
        "heaviside", two_operands, ufunc, build_heaviside, {}, "0 below zero, `x2` at zero and 1 above."},
    Function{"nan_to_num",
             "x, *, nan=0.0, posinf=None, neginf=None",
             trait::numpy | trait::drops_labels,
             build_nan_to_num,
             {},
             "Replaces NaN and the infinities with numbers."},
    Function{"isclose",
             "a, b, rtol=1e-05, atol=1e-08, equal_nan=False",
             trait::numpy | trait::drops_labels,
             build_isclose,
             {},
             "`abs(a - b) <= atol + rtol * abs(b)`."},
};

}  // namespace

Section get_float_section() { return {"Rounding and floating-point manipulation", float_functions}; }

}  // namespace fw::frontend
