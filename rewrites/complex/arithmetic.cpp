#include "rewrites/complex/arithmetic.hpp"

#include <cmath>
#include <numbers>
#include <utility>

namespace fw::rewrites {
namespace {

using ir::Opcode;

/// Unlike `apply_op`, it never folds constants, since generated code may round a math function differently.
Term emit_unfolded(Opcode code, const Terms& operands, ir::Attributes attributes = {}) {
  const TermContext& context = operands.front().get_context();
  return {context, context.builder.apply(code, get_values(operands), std::move(attributes))};
}

ComplexTerm emit_complex_math(Opcode function, const Terms& operands) {
  return {emit_unfolded(Opcode::complex_math, operands, {std::to_underlying(function), 0}),
          emit_unfolded(Opcode::complex_math, operands, {std::to_underlying(function), 1})};
}

ComplexTerm emit_complex_math(Opcode function, ComplexTerm z) {
  return emit_complex_math(function, Terms{z.real, z.imag});
}

/// Whether each element of `value` is a zero or NaN, as in the real part of `1j * x`. At most
/// `remaining_nodes` operations are visited.
bool is_zero_or_nan(const ir::Function& function, ir::ValueId value, int& remaining_nodes) {
  if (const auto bits = function.constant_bits(value))
    return is_float(function.dtype(value)) && *bits << (65 - 8 * size_of(function.dtype(value))) == 0;
  const ir::Op* op = function.get_producer(value);
  if (op == nullptr || --remaining_nodes < 0) return false;
  const auto holds_for = [&](std::size_t index) {
    return is_zero_or_nan(function, op->operands[index], remaining_nodes);
  };
  // A constant factor is tested first, so that the other one, which may be a long expression, is not visited.
  const auto holds_for_product = [&] {
    const std::size_t first = function.constant_bits(op->operands[1]) ? 1 : 0;
    return holds_for(first) || holds_for(1 - first);
  };
  switch (op->code) {
    case Opcode::neg:
    case Opcode::cast:
    case Opcode::copy:
    case Opcode::view:
    case Opcode::copysign:
    case Opcode::div: return holds_for(0);
    case Opcode::check: return holds_for(1);
    case Opcode::add:
    case Opcode::sub: return holds_for(0) && holds_for(1);
    case Opcode::where: return holds_for(1) && holds_for(2);
    case Opcode::mul: return holds_for_product();
    case Opcode::fma: return holds_for(2) && holds_for_product();
    default: return false;
  }
}

ComplexTerm expand_complex_exp(ComplexTerm z) {
  const auto [x, y] = z;
  if (int remaining_nodes = 1000; !is_zero_or_nan(x.get_builder().function(), x.get_value(), remaining_nodes))
    return emit_complex_math(Opcode::exp, z);
  const Term modulus = x + 1.0;
  return {emit_unfolded(Opcode::cos, {y}) * modulus,
          where(equal(y, 0.0), y, emit_unfolded(Opcode::sin, {y}) * modulus)};
}

ComplexTerm expand_complex_expm1(ComplexTerm z) {
  const auto [x, y] = z;
  const Term half_chord = emit_unfolded(Opcode::sin, {y * 0.5});
  return {emit_unfolded(Opcode::expm1, {x}) * emit_unfolded(Opcode::cos, {y}) - half_chord * 2.0 * half_chord,
          emit_unfolded(Opcode::exp, {x}) * emit_unfolded(Opcode::sin, {y})};
}

ComplexTerm expand_complex_log1p(ComplexTerm z) {
  const auto [x, y] = z;
  const Term sum = x + 1.0;
  const ComplexTerm logarithm = emit_complex_math(Opcode::log, ComplexTerm{sum, y});
  // The first-order term for the rounding error of `sum`.
  const Term correction = (x - (sum - 1.0)) * sum / fma(sum, sum, y * y);
  return {logarithm.real + where(abs(x) < 0.5, correction, 0.0), logarithm.imag};
}

/// NumPy's vector loop rounds the products of `a.imag`, and fuses those of `a.real`.
ComplexTerm multiply_fused(ComplexTerm a, ComplexTerm b) {
  return {fma(a.real, b.real, -(a.imag * b.imag)), fma(a.real, b.imag, a.imag * b.real)};
}

/// The products with `ratio` give the signed zeros and the NaNs of NumPy's general division.
ComplexTerm divide_by_real(ComplexTerm z, Term divisor) {
  const Term ratio = copysign(0.0, divisor);
  const ComplexTerm dividend =
      where(equal(divisor, 0.0), z, {fma(z.imag, ratio, z.real), fma(-z.real, ratio, z.imag)});
  return {dividend.real / (divisor + 0.0), dividend.imag / (divisor + 0.0)};
}

/// `min` and `max` select the first operand that has a NaN, and `fmin` and `fmax` the other one.
ComplexTerm select_complex_extremum(Opcode code, ComplexTerm a, ComplexTerm b) {
  const bool is_maximum = code == Opcode::max || code == Opcode::fmax;
  const Term has_nan = has_nan_component(code == Opcode::max || code == Opcode::min ? a : b);
  return where(has_nan | compare_complex(Opcode::le, is_maximum ? b : a, is_maximum ? a : b), a, b);
}

template <class Real>
double find_greatest_square(Real limit, bool is_inclusive) {
  const auto is_within = [&](Real square) {
    return is_inclusive ? std::sqrt(square) <= limit : std::sqrt(square) < limit;
  };
  Real square = limit * limit * (1 + 4 * std::numeric_limits<Real>::epsilon());
  while (!is_within(square)) square = std::nextafter(square, Real{0});
  return square;
}

}  // namespace

std::optional<ComplexTerm> expand_complex_unary(Opcode code, ComplexTerm z) {
  switch (code) {
    case Opcode::neg:
    case Opcode::rint: return ComplexTerm{dsl::apply_op(code, {z.real}), dsl::apply_op(code, {z.imag})};
    case Opcode::exp: return expand_complex_exp(z);
    case Opcode::exp2: return expand_complex_exp(scale_components(z, std::numbers::ln2));
    case Opcode::expm1: return expand_complex_expm1(z);
    case Opcode::log2: return scale_components(emit_complex_math(Opcode::log, z), std::numbers::log2e);
    case Opcode::log10: return scale_components(emit_complex_math(Opcode::log, z), std::numbers::log10e);
    case Opcode::log1p: return expand_complex_log1p(z);
    case Opcode::sin: return swap_components(emit_complex_math(Opcode::sinh, swap_components(z)));
    case Opcode::cos: return emit_complex_math(Opcode::cosh, ComplexTerm{-z.imag, z.real});
    case Opcode::tan: return swap_components(emit_complex_math(Opcode::tanh, swap_components(z)));
    case Opcode::arcsin: return swap_components(emit_complex_math(Opcode::arcsinh, swap_components(z)));
    case Opcode::arctan: return swap_components(emit_complex_math(Opcode::arctanh, swap_components(z)));
    case Opcode::arccosh: {
      const ComplexTerm angle = emit_complex_math(Opcode::arccos, z);
      return ComplexTerm{abs(angle.imag), copysign(angle.real, z.imag)};
    }
    case Opcode::sqrt:
    case Opcode::log:
    case Opcode::sinh:
    case Opcode::cosh:
    case Opcode::tanh:
    case Opcode::arcsinh:
    case Opcode::arccos:
    case Opcode::arctanh: return emit_complex_math(code, z);
    default: return std::nullopt;
  }
}

std::optional<ComplexTerm> expand_complex_binary(Opcode code, ComplexTerm a, ComplexTerm b) {
  switch (code) {
    case Opcode::add: return ComplexTerm{a.real + b.real, a.imag + b.imag};
    case Opcode::sub: return ComplexTerm{a.real - b.real, a.imag - b.imag};
    case Opcode::mul: return multiply_fused(a, b);
    case Opcode::div:
      if (b.imag.get_constant_bits() == 0U) return divide_by_real(a, b.real);
      [[fallthrough]];
    case Opcode::pow: return emit_complex_math(code, Terms{a.real, a.imag, b.real, b.imag});
    case Opcode::min:
    case Opcode::max:
    case Opcode::fmin:
    case Opcode::fmax: return select_complex_extremum(code, a, b);
    default: return std::nullopt;
  }
}

Term compare_complex(Opcode code, ComplexTerm a, ComplexTerm b) {
  const Term of_imaginary_parts = dsl::apply_op(code, {a.imag, b.imag});
  if (code == Opcode::ne) return not_equal(a.real, b.real) | of_imaginary_parts;
  const Term is_tie = equal(a.real, b.real) & of_imaginary_parts;
  if (code == Opcode::eq) return is_tie;
  return is_tie | ((a.real < b.real) & equal(a.imag, a.imag) & equal(b.imag, b.imag));
}

Term emit_squared_magnitude(ComplexTerm z) {
  const Term real_square = z.real * z.real;
  const Term imag_square = z.imag * z.imag;
  return where(has_infinite_component(z), math::infinity, real_square + imag_square);
}

std::optional<double> find_squared_limit(DType dtype, double limit, bool is_inclusive) {
  if (!(limit > 0x1p-32 && limit < 0x1p32)) return std::nullopt;
  return dtype == DType::float32 ? find_greatest_square(static_cast<float>(limit), is_inclusive)
                                 : find_greatest_square(limit, is_inclusive);
}

}  // namespace fw::rewrites
