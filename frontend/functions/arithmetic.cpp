#include "frontend/functions.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

Value build_operator(const Invocation& call) {
  const auto op = call.get_variant<Operator>();
  const Value first = call.get_numeric(0);
  return apply_ufunc(call.emitter, op, first, is_unary(op) ? Value() : call.get_numeric(1));
}

Value build_divmod(const Invocation& call) {
  const Value a = call.get_numeric(0);
  const Value b = call.get_numeric(1);
  return call.emitter.pack_items({apply_ufunc(call.emitter, Operator::floor_divide, a, b),
                                  apply_ufunc(call.emitter, Operator::remainder, a, b)});
}

Value build_fmod(const Invocation& call) {
  const Value a = call.get_numeric(0);
  const Value b = call.get_numeric(1);
  const DType dtype = promote_bool_to_int8(Promotion(a, b).get_dtype());
  const Term dividend = call.emitter.convert_operand(a, dtype);
  return apply(Opcode::fmod, dividend, call.emitter.convert_operand(b, dtype)).to_value(dtype);
}

Value build_power(const Invocation& call) {
  const Value base = call.get_numeric(0);
  return emit_power(call.emitter, base, call.get_numeric(1));
}

Value build_float_power(const Invocation& call) {
  const Value base = call.emitter.convert_value(call.get_numeric(0), DType::float64).to_value();
  return emit_power(call.emitter, base, call.get_numeric(1));
}

Term emit_absolute_value(Term x) {
  return is_signed(x.get_dtype()) || is_float(x.get_dtype()) ? magnitude(x) : x;
}

enum class UnaryFunction : std::uint8_t { absolute, sign, square, reciprocal, conjugate };

Term emit_unary(UnaryFunction kind, Term x) {
  const bool is_float_operand = is_float(x.get_dtype());
  switch (kind) {
    case UnaryFunction::absolute: return emit_absolute_value(x);
    case UnaryFunction::square: return x * x;
    case UnaryFunction::sign:
      if (is_float_operand)
        return where(
            x > 0, 1,
            where(x < 0, -1, x - x));  // NOLINT(misc-redundant-expression): 0 or NaN, with derivative 0
      return is_signed(x.get_dtype()) ? clamp(x, -1, 1) : apply(Opcode::min, x, 1);
    case UnaryFunction::reciprocal:
      return is_float_operand ? reciprocal(x) : where(equal(emit_absolute_value(x), 1), x, 0);
    default: return x;
  }
}

Value build_unary(const Invocation& call) {
  const auto kind = call.get_variant<UnaryFunction>();
  const Value x = call.get_numeric(0);
  if (kind == UnaryFunction::sign && x.dtype == DType::boolean) call.reject_dtype(x.dtype);
  const DType dtype = kind == UnaryFunction::absolute ? x.dtype : promote_bool_to_int8(x.dtype);
  return emit_unary(kind, call.emitter.convert_operand(x, dtype)).to_value(dtype);
}

/// `gcd`, or with the variant `mul`, `lcm`.
Value build_gcd_or_lcm(const Invocation& call) {
  const Value first = call.get_numeric(0);
  const Value second = call.get_numeric(1);
  const DType dtype = Promotion(first, second).get_dtype();
  if (!is_integer(dtype)) call.reject_dtype(dtype);
  const Term a = call.emitter.convert_value(first, dtype);
  const Term b = call.emitter.convert_value(second, dtype);
  const Term divisor = apply(Opcode::gcd, a, b);
  if (call.get_variant<Opcode>() == Opcode::gcd) return divisor.to_value();
  // The absolute value of the minimum signed integer fits only an unsigned dtype.
  const DType unsigned_dtype = integer_dtype(size_of(dtype), false);
  const Term quotient = apply(Opcode::floor_div, emit_absolute_value(a).cast_to(unsigned_dtype),
                              divisor.cast_to(unsigned_dtype));
  return (quotient * emit_absolute_value(b).cast_to(unsigned_dtype)).to_value(dtype);
}

Value build_logical(const Invocation& call) {
  const Term a = call.emitter.to_term(emit_truth_test(call.emitter, call.get_numeric(0)));
  return apply(call.get_variant<Opcode>(), a,
               call.emitter.to_term(emit_truth_test(call.emitter, call.get_numeric(1))))
      .to_value();
}

Value build_bitwise_count(const Invocation& call) {
  const Value x = call.get_numeric(0);
  if (is_float(x.dtype)) call.reject_dtype(x.dtype);
  return apply(Opcode::popcount,
               emit_absolute_value(call.emitter.convert_value(x, promote_bool_to_int8(x.dtype))))
      .to_value(DType::uint8);
}

constexpr std::string_view binary_parameters = "x1, x2";

constexpr std::array arithmetic_functions{
    Function{"add", two_operands, ufunc, build_operator, Operator::add, "`x1 + x2`. Logical OR on bools."},
    Function{"subtract", two_operands, ufunc, build_operator, Operator::subtract, "`x1 - x2`."},
    Function{"multiply", two_operands, ufunc, build_operator, Operator::multiply,
             "`x1 * x2`. Logical AND on bools."},
    Function{"divide true_divide", two_operands, ufunc, build_operator, Operator::divide,
             "`x1 / x2`. Integers give float64."},
    Function{"floor_divide", two_operands, ufunc, build_operator, Operator::floor_divide, "`x1 // x2`."},
    Function{"remainder mod", two_operands, ufunc, build_operator, Operator::remainder,
             "`x1 % x2`, with the divisor's sign."},
    Function{"fmod", two_operands, ufunc | trait::math | trait::primitive, build_fmod, Opcode::fmod,
             "The remainder with the dividend's sign."},
    Function{"divmod",
             binary_parameters,
             trait::numpy | trait::returns_pair,
             build_divmod,
             {},
             "The pair `x1 // x2, x1 % x2`."},
    Function{"power", two_operands, ufunc, build_operator, Operator::power,
             "`x1 ** x2`. A negative power of an integer is an error."},
    Function{"pow", two_operands, ufunc | trait::math | trait::primitive, build_power, Opcode::pow,
             "The same as `power`."},
    Function{"float_power", binary_parameters, trait::numpy, build_float_power, {}, "The power in float64."},
    Function{"negative", one_operand, ufunc, build_operator, Operator::negative, "`-x`."},
    Function{"positive", one_operand, ufunc, build_operator, Operator::positive, "`+x`."},
    Function{"absolute abs", one_operand, ufunc, build_unary, UnaryFunction::absolute, "The absolute value."},
    Function{"sign", one_operand, ufunc, build_unary, UnaryFunction::sign, "-1, 0 or 1, or NaN for NaN."},
    Function{"square", one_operand, ufunc, build_unary, UnaryFunction::square, "`x * x`."},
    Function{"reciprocal", one_operand, ufunc, build_unary, UnaryFunction::reciprocal,
             "`1 / x`, which for integers rounds toward zero."},
    Function{"conjugate conj", one_operand, ufunc, build_unary, UnaryFunction::conjugate,
             "The complex conjugate."},
    Function{"gcd", two_operands, ufunc, build_gcd_or_lcm, Opcode::gcd, "The greatest common divisor."},
    Function{"lcm", two_operands, ufunc, build_gcd_or_lcm, Opcode::mul, "The least common multiple."},
};

constexpr std::array logic_functions{
    Function{"equal", binary_parameters, trait::numpy, build_operator, Operator::equal, "`x1 == x2`."},
    Function{"not_equal", binary_parameters, trait::numpy, build_operator, Operator::not_equal,
             "`x1 != x2`."},
    Function{"less", binary_parameters, trait::numpy, build_operator, Operator::less, "`x1 < x2`."},
    Function{"less_equal", binary_parameters, trait::numpy, build_operator, Operator::less_equal,
             "`x1 <= x2`."},
    Function{"greater", binary_parameters, trait::numpy, build_operator, Operator::greater, "`x1 > x2`."},
    Function{"greater_equal", binary_parameters, trait::numpy, build_operator, Operator::greater_equal,
             "`x1 >= x2`."},
    Function{"logical_and", binary_parameters, trait::numpy, build_logical, Opcode::bit_and,
             "Whether both are nonzero."},
    Function{"logical_or", binary_parameters, trait::numpy, build_logical, Opcode::bit_or,
             "Whether either is nonzero."},
    Function{"logical_xor", binary_parameters, trait::numpy, build_logical, Opcode::bit_xor,
             "Whether exactly one is nonzero."},
    Function{"logical_not", "x", trait::numpy, build_operator, Operator::logical_not, "Whether it is zero."},
    Function{"bitwise_and", two_operands, ufunc, build_operator, Operator::bitwise_and, "`x1 & x2`."},
    Function{"bitwise_or", two_operands, ufunc, build_operator, Operator::bitwise_or, "`x1 | x2`."},
    Function{"bitwise_xor", two_operands, ufunc, build_operator, Operator::bitwise_xor, "`x1 ^ x2`."},
    Function{"invert bitwise_not bitwise_invert", one_operand, ufunc, build_operator, Operator::invert,
             "`~x`."},
    Function{"left_shift bitwise_left_shift", two_operands, ufunc, build_operator, Operator::left_shift,
             "`x1 << x2`."},
    Function{"right_shift bitwise_right_shift", two_operands, ufunc, build_operator, Operator::right_shift,
             "`x1 >> x2`."},
    Function{"bitwise_count",
             "x",
             trait::numpy,
             build_bitwise_count,
             {},
             "The number of set bits in the absolute value, as uint8."},
};

}  // namespace

Section get_arithmetic_section() { return {"Arithmetic", arithmetic_functions}; }

Section get_logic_section() { return {"Comparison, logical and bitwise operations", logic_functions}; }

}  // namespace fw::frontend
