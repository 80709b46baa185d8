#include "frontend/complex_numbers.hpp"

#include <limits>

#include "frontend/arrays.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

Term emit_component(Opcode code, Term z) {
  return {z.emitter, z.emitter->get_builder().convert(code, z.id, get_component_dtype(z.get_dtype()))};
}

/// Python's numbers and NumPy's scalars round each of the four products, unlike NumPy's arrays.
Term multiply_complex_scalars(Term a, Term b) {
  const Term x = emit_real_part(a);
  const Term y = emit_imaginary_part(a);
  const Term u = emit_real_part(b);
  const Term v = emit_imaginary_part(b);
  return make_complex(x * u - y * v, x * v + y * u);
}

Term emit_complex_binary(Operator op, Term a, Term b) {
  switch (op) {
    case Operator::add: return a + b;
    case Operator::subtract: return a - b;
    case Operator::multiply: return a * b;
    case Operator::divide: return a / b;
    case Operator::power: return apply(Opcode::pow, a, b);
    case Operator::equal: return equal(a, b);
    case Operator::not_equal: return not_equal(a, b);
    case Operator::less: return a < b;
    case Operator::less_equal: return a <= b;
    case Operator::greater: return a > b;
    default: return a >= b;
  }
}

[[noreturn]] void reject_complex_operator(Emitter& emitter, Operator op, std::string_view operands) {
  emitter.throw_error(Error::Kind::type, {"`", get_operator_symbol(op), "` is not defined for ", operands});
}

/// NumPy's `array ** exponent` is `square`, `reciprocal` or `sqrt` for the Python numbers 2, -1 and 0.5.
std::optional<Term> emit_special_complex_power(Emitter& emitter, Term base, const Value& exponent) {
  ScalarRecorder& scalars = emitter.get_scalar_recorder();
  if (!exponent.weak || !scalars.is_host_value(exponent)) return std::nullopt;
  const auto has_value = [&](double number) {
    return scalars.pin_value(scalars.apply_operation(Operator::equal, exponent, Value::from_real(number)))
        ->is_nonzero();
  };
  if (is_float(exponent.dtype))
    return has_value(0.5) ? std::optional(apply(Opcode::sqrt, base)) : std::nullopt;
  if (has_value(2)) return base * base;
  return has_value(-1) ? std::optional(emit_complex_reciprocal(base)) : std::nullopt;
}

/// Adds the errors that Python raises for its own complex numbers to `result`, which is `a op b`.
Term check_python_complex_result(Operator op, Term result, Term a, Term b) {
  Emitter& emitter = *result.emitter;
  if (op == Operator::divide) return emitter.check(result, equal(b, 0), ir::CheckReason::division_by_zero);
  if (op != Operator::power) return result;
  const Term is_pole = equal(a, 0) & ((emit_real_part(b) < 0) | not_equal(emit_imaginary_part(b), 0));
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Term is_infinite = equal(magnitude(emit_real_part(result)), infinity) |
                           equal(magnitude(emit_imaginary_part(result)), infinity);
  return emitter.check(emitter.check(result, is_pole, ir::CheckReason::division_by_zero), is_infinite,
                       ir::CheckReason::float_overflow);
}

}  // namespace

Term emit_real_part(Term z) { return emit_component(Opcode::real, z); }

Term emit_imaginary_part(Term z) { return emit_component(Opcode::imag, z); }

Term emit_complex_magnitude(Term z) {
  return apply(Opcode::hypot, emit_real_part(z), emit_imaginary_part(z));
}

Term make_complex(Term real, Term imag) {
  ir::Builder& builder = real.emitter->get_builder();
  const ir::Type type{get_complex_dtype(real.get_dtype()),
                      real.emitter->broadcast_shapes(builder.shape(real.id), builder.shape(imag.id))};
  return {real.emitter, builder.emit(Opcode::complex, {real.id, imag.id}, type)};
}

Term emit_conjugate(Term z) {
  if (!is_complex(z.get_dtype())) return z;
  return make_complex(emit_real_part(z), apply(Opcode::neg, emit_imaginary_part(z)));
}

Term emit_complex_reciprocal(Term z) {
  // Unlike `1 / z`, NumPy's `reciprocal` negates an imaginary part of zero.
  const Term one = emit_real_part(z).make_constant(1);
  return make_complex(one, one.make_constant(-0.0)) / z;
}

Term emit_complex_cast(Term value, DType dtype) {
  const DType source = value.get_dtype();
  if (source == dtype) return value;
  if (!is_complex(source)) {
    const Term real = value.cast_to(get_component_dtype(dtype));
    return make_complex(real, real.make_constant(0));
  }
  if (dtype == DType::boolean) return not_equal(value, 0);
  if (is_complex(dtype)) return {value.emitter, value.emitter->get_builder().cast(value.id, dtype)};
  value.emitter->throw_error(Error::Kind::type,
                             {"a conversion from ", name_of(source), " to ", name_of(dtype),
                              " would discard the imaginary part; take `.real` or `abs` first"});
}

Value apply_complex_ufunc(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  if (takes_only_integers(op) || op == Operator::floor_divide || op == Operator::remainder)
    reject_complex_operator(emitter, op, "complex numbers");
  if (op == Operator::logical_not) return equal(emitter.to_term(a), 0).to_value();
  if (op == Operator::negative) return apply(Opcode::neg, emitter.to_term(a)).to_value();
  if (op == Operator::positive) return emitter.to_term(a).to_value();
  const DType dtype = Promotion(a, b).get_dtype();
  const Term left = emitter.convert_value(a, dtype);
  return emit_complex_binary(op, left, emitter.convert_value(b, dtype)).to_value();
}

Value apply_complex_operator(Emitter& emitter, Operator op, const Value& a, const Value& b) {
  if (is_unary(op)) return apply_complex_ufunc(emitter, op, a, b).as_weak(a.weak);
  const bool is_weak = a.weak && b.weak;
  if (is_weak && is_comparison(op) && op != Operator::equal && op != Operator::not_equal)
    reject_complex_operator(emitter, op, "Python's complex numbers, which have no order");
  const bool are_scalars = emitter.get_rank(a) == 0 && emitter.get_rank(b) == 0;
  if (op == Operator::power && !are_scalars && is_complex(a.dtype)) {
    if (const std::optional<Term> power = emit_special_complex_power(emitter, emitter.to_term(a), b))
      return power->to_value();
  }
  const Value result = apply_ufunc(emitter, op, a, b);
  if (is_comparison(op)) return result.as_weak(is_weak);
  const Term left = emitter.convert_value(a, result.dtype);
  const Term right = emitter.convert_value(b, result.dtype);
  if (op == Operator::multiply && are_scalars)
    return multiply_complex_scalars(left, right).to_value().as_weak(is_weak);
  return is_weak ? check_python_complex_result(op, emitter.to_term(result), left, right).to_value().as_weak()
                 : result;
}

}  // namespace fw::frontend
