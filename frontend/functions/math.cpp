#include <limits>
#include <numbers>
#include <string>

#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

std::vector<Value> get_numeric_operands(const Invocation& call) {
  std::vector<Value> operands;
  while (operands.size() < call.arguments.size()) operands.push_back(call.get_numeric(operands.size()));
  return operands;
}

Value apply_in_dtype(const Invocation& call, const std::vector<Value>& operands, DType dtype) {
  ir::Values ids;
  for (const Value& operand : operands) ids.push_back(call.emitter.convert_operand(operand, dtype).id);
  return call.emitter.apply(call.get_variant<Opcode>(), std::move(ids)).to_value(dtype);
}

Value build_float_function(const Invocation& call) {
  const std::vector<Value> operands = get_numeric_operands(call);
  return apply_in_dtype(call, operands, Promotion(operands).get_float_dtype());
}

/// SciPy has no half-precision loops. The first loop of its `logit` is float64, so only a float32 operand
/// gives float32.
Value build_special_function(const Invocation& call) {
  const std::vector<Value> operands = get_numeric_operands(call);
  const DType dtype = Promotion(operands).get_float_dtype();
  if (call.get_variant<Opcode>() == Opcode::logit && operands[0].dtype != DType::float32)
    return apply_in_dtype(call, operands, DType::float64);
  return apply_in_dtype(call, operands, is_half_precision(dtype) ? DType::float32 : dtype);
}

/// SciPy's `polygamma` is not a ufunc, and its result is always float64.
Value build_polygamma(const Invocation& call) {
  const std::int64_t order = require_constant_integer(call.emitter, call[0], "the order `n` of `polygamma`");
  if (order != 0 && order != 1) {
    call.emitter.throw_error(Error::Kind::unsupported,
                             {"`polygamma` supports the orders 0 and 1, and n is ", std::to_string(order)});
  }
  const Value argument = call.get_numeric(1);
  const Term x = call.emitter.convert_operand(argument, DType::float64);
  return apply(order == 0 ? Opcode::digamma : Opcode::trigamma, x).to_value();
}

/// Unlike SciPy's `i0`, NumPy's keeps float16, converts integers and bfloat16 to float64, and is infinite at
/// infinity.
Value build_numpy_i0(const Invocation& call) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value argument = call.get_numeric(0);
  const bool keeps_dtype = is_float(argument.dtype) && argument.dtype != DType::bfloat16;
  const DType dtype = keeps_dtype ? argument.dtype : DType::float64;
  const Term x = call.emitter.convert_operand(argument, dtype);
  return where(equal(magnitude(x), infinity), infinity, apply(Opcode::i0, x)).to_value(dtype);
}

Value build_sinc(const Invocation& call) {
  const Value argument = call.get_numeric(0);
  const DType dtype = is_float(argument.dtype) ? argument.dtype : DType::float64;
  const Value angle =
      apply_ufunc(call.emitter, Operator::multiply, Value::from_real(std::numbers::pi), argument);
  const Term x = call.emitter.convert_operand(angle, dtype);
  const Term quotient = apply(Opcode::sin, x).cast_to(dtype).widen_float16() / x;
  // The first arm is 1, and has the derivatives of the Taylor series.
  return where(equal(x, 0), x * x * (-1.0 / 6) + 1, quotient).to_value(dtype);
}

enum class AngleUnit : std::uint8_t { radians, degrees };

template <class Real>
double get_conversion_factor(AngleUnit unit) {
  return unit == AngleUnit::radians ? std::numbers::pi_v<Real> / 180 : 180 / std::numbers::pi_v<Real>;
}

Value build_angle_conversion(const Invocation& call) {
  const Value x = call.get_numeric(0);
  const DType dtype = Promotion(x, x).get_float_dtype();
  const auto unit = call.get_variant<AngleUnit>();
  const double factor =
      dtype == DType::float64 ? get_conversion_factor<double>(unit) : get_conversion_factor<float>(unit);
  return (call.emitter.convert_operand(x, dtype) * factor).to_value(dtype);
}

constexpr unsigned math_ufunc = ufunc | trait::math;
constexpr unsigned primitive_ufunc = math_ufunc | trait::primitive;
constexpr unsigned scipy_ufunc = ufunc | trait::special;
constexpr unsigned numpy_array_function = trait::numpy | trait::drops_labels | trait::returns_ndarray;
constexpr unsigned scipy_array_function = numpy_array_function | trait::special;

constexpr std::array math_functions{
    Function{"sqrt", one_operand, primitive_ufunc, build_float_function, Opcode::sqrt,
             "The square root, correctly rounded."},
    Function{"cbrt", one_operand, primitive_ufunc, build_float_function, Opcode::cbrt, "The cube root."},
    Function{"hypot", two_operands, primitive_ufunc, build_float_function, Opcode::hypot,
             "`sqrt(x1**2 + x2**2)`, without intermediate overflow."},
    Function{"exp", one_operand, primitive_ufunc, build_float_function, Opcode::exp, "`e ** x`."},
    Function{"exp2", one_operand, primitive_ufunc, build_float_function, Opcode::exp2, "`2 ** x`."},
    Function{"expm1", one_operand, primitive_ufunc, build_float_function, Opcode::expm1,
             "`exp(x) - 1`, accurate near 0."},
    Function{"log", one_operand, ufunc, build_float_function, Opcode::log, "The natural logarithm."},
    Function{"log2", one_operand, primitive_ufunc, build_float_function, Opcode::log2,
             "The logarithm to base 2."},
    Function{"log10", one_operand, primitive_ufunc, build_float_function, Opcode::log10,
             "The logarithm to base 10."},
    Function{"log1p", one_operand, primitive_ufunc, build_float_function, Opcode::log1p,
             "`log(1 + x)`, accurate near 0."},
    Function{"logaddexp", two_operands, ufunc, build_float_function, Opcode::logaddexp,
             "`log(exp(x1) + exp(x2))`."},
    Function{"logaddexp2", two_operands, ufunc, build_float_function, Opcode::logaddexp2,
             "`log2(2**x1 + 2**x2)`."},
    Function{"sin", one_operand, primitive_ufunc, build_float_function, Opcode::sin, "The sine."},
    Function{"cos", one_operand, primitive_ufunc, build_float_function, Opcode::cos, "The cosine."},
    Function{"tan", one_operand, primitive_ufunc, build_float_function, Opcode::tan, "The tangent."},
    Function{"sinc",
             "x",
             trait::numpy | trait::drops_labels,
             build_sinc,
             {},
             "`sin(pi * x) / (pi * x)`, and 1 at 0."},
    Function{"arcsin asin", one_operand, primitive_ufunc, build_float_function, Opcode::arcsin,
             "The inverse sine."},
    Function{"arccos acos", one_operand, primitive_ufunc, build_float_function, Opcode::arccos,
             "The inverse cosine."},
    Function{"arctan atan", one_operand, primitive_ufunc, build_float_function, Opcode::arctan,
             "The inverse tangent."},
    Function{"arctan2 atan2", two_operands, primitive_ufunc, build_float_function, Opcode::arctan2,
             "The angle of the point `(x2, x1)`."},
    Function{"sinh", one_operand, primitive_ufunc, build_float_function, Opcode::sinh,
             "The hyperbolic sine."},
    Function{"cosh", one_operand, primitive_ufunc, build_float_function, Opcode::cosh,
             "The hyperbolic cosine."},
    Function{"tanh", one_operand, primitive_ufunc, build_float_function, Opcode::tanh,
             "The hyperbolic tangent."},
    Function{"arcsinh asinh", one_operand, primitive_ufunc, build_float_function, Opcode::arcsinh,
             "The inverse hyperbolic sine."},
    Function{"arccosh acosh", one_operand, primitive_ufunc, build_float_function, Opcode::arccosh,
             "The inverse hyperbolic cosine."},
    Function{"arctanh atanh", one_operand, primitive_ufunc, build_float_function, Opcode::arctanh,
             "The inverse hyperbolic tangent."},
    Function{"radians deg2rad", one_operand, math_ufunc, build_angle_conversion, AngleUnit::radians,
             "Converts degrees to radians."},
    Function{"degrees rad2deg", one_operand, math_ufunc, build_angle_conversion, AngleUnit::degrees,
             "Converts radians to degrees."},
    Function{"fabs", one_operand, primitive_ufunc, build_float_function, Opcode::abs,
             "The absolute value, as a float."},
    Function{"copysign", two_operands, primitive_ufunc, build_float_function, Opcode::copysign,
             "`x1` with the sign of `x2`."},
    Function{"rint", one_operand, ufunc, build_float_function, Opcode::rint,
             "The nearest integer as a float, ties to even."},
    Function{"erf", one_operand, primitive_ufunc | trait::special, build_special_function, Opcode::erf,
             "The error function."},
    Function{"erfc", one_operand, primitive_ufunc | trait::special, build_special_function, Opcode::erfc,
             "`1 - erf(x)`, accurate in the tail."},
    Function{"gammaln lgamma", one_operand, primitive_ufunc | trait::special, build_special_function,
             Opcode::gammaln, "`log(abs(gamma(x)))`."},
    Function{"erfcx", one_operand, scipy_ufunc, build_special_function, Opcode::erfcx,
             "`exp(x**2) * erfc(x)`, without intermediate overflow."},
    Function{"erfinv", one_operand, scipy_ufunc, build_special_function, Opcode::erfinv,
             "The inverse of `erf`."},
    Function{"log_ndtr", one_operand, scipy_ufunc, build_special_function, Opcode::log_ndtr,
             "`log(ndtr(x))`, accurate in both tails."},
    Function{"ndtri", one_operand, scipy_ufunc, build_special_function, Opcode::ndtri,
             "The standard normal quantile function, the inverse of `ndtr`."},
    Function{"gamma", one_operand, primitive_ufunc | trait::special, build_special_function, Opcode::gamma,
             "The gamma function."},
    Function{"digamma psi", one_operand, scipy_ufunc, build_special_function, Opcode::digamma,
             "The derivative of `gammaln`."},
    Function{"trigamma", one_operand, ufunc, build_special_function, Opcode::trigamma,
             "The derivative of `digamma`. Unlike `polygamma(1, x)`, it keeps float32."},
    Function{"polygamma",
             "n, x",
             scipy_array_function,
             build_polygamma,
             {},
             "`digamma(x)` if `n` is 0 and its derivative if `n` is 1, in float64."},
    Function{"betaln", two_operands, scipy_ufunc, build_special_function, Opcode::betaln,
             "`log(abs(gamma(x1) * gamma(x2) / gamma(x1 + x2)))`."},
    Function{"i0", one_operand, trait::casts | trait::special, build_special_function, Opcode::i0,
             "The modified Bessel function of the first kind and order 0, with SciPy's dtypes. The prefix is "
             "optional."},
    Function{"i0",
             "x",
             numpy_array_function,
             build_numpy_i0,
             {},
             "After `np.`, the same function with NumPy's dtypes."},
    Function{"i1", one_operand, scipy_ufunc, build_special_function, Opcode::i1,
             "The modified Bessel function of the first kind and order 1."},
    Function{"j0", one_operand, scipy_ufunc, build_special_function, Opcode::j0,
             "The Bessel function of the first kind and order 0."},
    Function{"j1", one_operand, scipy_ufunc, build_special_function, Opcode::j1,
             "The Bessel function of the first kind and order 1."},
    Function{"expit", one_operand, scipy_ufunc, build_special_function, Opcode::expit,
             "`1 / (1 + exp(-x))`."},
    Function{"logit", one_operand, scipy_ufunc, build_special_function, Opcode::logit, "`log(x / (1 - x))`."},
    Function{"xlogy", two_operands, scipy_ufunc, build_special_function, Opcode::xlogy,
             "`x1 * log(x2)`, but 0 where `x1` is 0."},
};

}  // namespace

Section get_math_section() { return {"Math", math_functions}; }

}  // namespace fw::frontend
