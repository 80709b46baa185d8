#include <cmath>
#include <limits>

#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

constexpr double max_expanded_exponent = 8;

/// Exponentiation by squaring. `exponent` is at least 1.
Term expand_positive_power(Term base, Integer exponent) {
  if (exponent == 1) return base;
  const Term half = expand_positive_power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

/// Emits `base ** -count`. `base ** count` may overflow where the result is subnormal, so the reciprocal is
/// taken of `base ** (count / 2)`.
Term expand_negative_power(Term base, int count) {
  const Term half = reciprocal(expand_positive_power(base, count / 2));
  if (count % 2 == 0) return half * half;
  return count == 3 ? half * half * half : half * half / base;
}

/// Emits `base ** (count + 0.5)`, or its reciprocal. Unlike `sqrt`, `pow` is positive at -0 and at -inf.
Term expand_half_integer_power(Term base, int count, bool is_negative) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Term radicand = where(equal(base, -infinity), infinity, base);
  // The root has an infinite derivative at 0, and the power does not.
  const Term root = apply(Opcode::sqrt, is_negative ? radicand : where(equal(base, 0), 0, radicand));
  if (!is_negative) return magnitude(expand_positive_power(base, count) * root);
  const int first = count / 2;
  const Term part = reciprocal(first == 0 ? root : expand_positive_power(base, first) * root);
  return magnitude(count == 0 ? part : part / expand_positive_power(base, count - first));
}

Term emit_constant_power(Term base, double exponent) {
  if (exponent == 0.5) return apply(Opcode::sqrt, base);
  if (exponent == -1) return reciprocal(base);
  const double abs_exponent = std::abs(exponent);
  if (!(abs_exponent <= max_expanded_exponent) || std::floor(2 * abs_exponent) != 2 * abs_exponent) {
    return apply(Opcode::pow, base, exponent);
  }
  const auto count = static_cast<int>(abs_exponent);
  if (count != abs_exponent) return expand_half_integer_power(base, count, exponent < 0);
  return exponent < 0 ? expand_negative_power(base, count) : expand_positive_power(base, count);
}

}  // namespace

Value emit_power(Emitter& emitter, const Value& base, const Value& exponent) {
  const DType dtype = promote_bool_to_int8(Promotion(base, exponent).get_dtype());
  const Term x = emitter.convert_operand(base, dtype);
  const Term p = emitter.convert_operand(exponent, dtype);
  const std::optional<Number> constant_exponent = emitter.get_constant_number(p.to_value());
  if (constant_exponent && constant_exponent->real == 0) {
    const Term one = x.make_constant(1).cast_to(dtype);
    return emitter.broadcast(one, emitter.get_shape(base)).to_value();
  }
  if (!is_float(dtype)) {
    if (constant_exponent && constant_exponent->integer > 0)
      return expand_positive_power(x, constant_exponent->integer).to_value();
    return emitter.emit_guarded(Opcode::int_pow, {x.id, p.id}, dtype).to_value();
  }
  if (constant_exponent) return emit_constant_power(x, constant_exponent->real).to_value(dtype);
  return apply(emitter.get_rank(exponent) == 0 ? Opcode::scalar_pow : Opcode::pow, x, p).to_value(dtype);
}

}  // namespace fw::frontend
