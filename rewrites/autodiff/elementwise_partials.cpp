// The derivatives of elementwise operations. Where a function has a corner, the value is that of JAX.
#include <format>
#include <limits>
#include <numbers>

#include "rewrites/autodiff/differentiate.hpp"
#include "rewrites/autodiff/partials.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

namespace {

constexpr double two_over_root_pi = 2 * std::numbers::inv_sqrtpi;
constexpr double inverse_root_two = 1 / std::numbers::sqrt2;

template <class... Operands>
Term call_math(Opcode code, Operands... operands) {
  return dsl::apply_op(code, {operands...});
}

/// `erfcx'(x) = 2 x erfcx(x) - 2 / sqrt(pi)` cancels for large `x`, where the asymptotic series takes over.
Term build_erfcx_derivative(Term x, Term result) {
  const double threshold = x.get_format().is_float64() ? 8.0 : 4.5;
  const Term step = -0.5 / (x * x);
  Term series = make_constant(1.0, x);
  for (int factor = x.get_format().is_float64() ? 41 : 21; factor > 1; factor -= 2)
    series = 1.0 + static_cast<double>(factor) * step * series;
  return where(x > threshold, two_over_root_pi * step * series, 2.0 * x * result - two_over_root_pi);
}

/// Returns `result / x` for `i1` or `j1`, whose series is `x / 2 + curvature * x**3 + ...`.
Term divide_bessel_by_argument(Term x, Term result, double curvature) {
  const Term square = x * x;
  return where(abs(x) < 1e-3, 0.5 + square * (curvature + square / 384.0), result / x);
}

/// A constant divisor is often an element count. If it were folded, each new size would compile a kernel.
Term prevent_folding(Term divisor) {
  const std::optional<std::uint64_t> bits = divisor.get_constant_bits();
  if (!bits) return divisor;
  return {divisor.get_context(), divisor.get_builder().emit(Opcode::runtime_constant, {}, divisor.get_type(),
                                                            {static_cast<std::int64_t>(*bits)})};
}

std::optional<Differential> build_unary_partial(DifferentialBuilder& differentials, Opcode code, Term x,
                                                Term y) {
  const auto product = [&](auto... factors) {
    return differentials.make_product(y.get_dtype(), {factors...});
  };
  const auto gaussian = [](Term square) { return call_math(Opcode::exp, -square); };
  switch (code) {
    case Opcode::neg: return product(-1.0);
    case Opcode::abs: return product(where(x >= 0.0, 1.0, -1.0));
    case Opcode::sqrt: return product(0.5, 1.0 / y);
    case Opcode::cbrt: return product(1.0 / 3, 1.0 / (y * y));
    case Opcode::exp: return product(y);
    case Opcode::exp2: return product(std::numbers::ln2, y);
    case Opcode::expm1: return product(call_math(Opcode::exp, x));
    case Opcode::log: return product(1.0 / x);
    case Opcode::log2: return product(std::numbers::log2e, 1.0 / x);
    case Opcode::log10: return product(std::numbers::log10e, 1.0 / x);
    case Opcode::log1p: return product(1.0 / (1.0 + x));
    case Opcode::sin: return product(call_math(Opcode::cos, x));
    case Opcode::cos: return product(-1.0, call_math(Opcode::sin, x));
    case Opcode::tan: return product(1.0 + y * y);
    case Opcode::arcsin: return product(1.0 / sqrt((1.0 - x) * (1.0 + x)));
    case Opcode::arccos: return product(-1.0, 1.0 / sqrt((1.0 - x) * (1.0 + x)));
    case Opcode::arctan: return product(1.0 / (1.0 + x * x));
    case Opcode::sinh: return product(call_math(Opcode::cosh, x));
    case Opcode::cosh: return product(call_math(Opcode::sinh, x));
    case Opcode::tanh: return product((1.0 - y) * (1.0 + y));
    case Opcode::arcsinh: return product(1.0 / call_math(Opcode::hypot, x, 1.0));
    case Opcode::arccosh: return product(1.0 / (sqrt(x - 1.0) * sqrt(x + 1.0)));
    case Opcode::arctanh: return product(1.0 / ((1.0 - x) * (1.0 + x)));
    case Opcode::erf: return product(two_over_root_pi, gaussian(x * x));
    case Opcode::erfc: return product(-two_over_root_pi, gaussian(x * x));
    case Opcode::erfcx: return product(build_erfcx_derivative(x, y));
    case Opcode::erfinv: return product(1 / two_over_root_pi, call_math(Opcode::exp, y * y));
    case Opcode::ndtr: return product(std::numbers::inv_sqrtpi * inverse_root_two, gaussian(0.5 * x * x));
    case Opcode::ndtri:
      return product(std::numbers::sqrt2 / std::numbers::inv_sqrtpi, call_math(Opcode::exp, 0.5 * y * y));
    case Opcode::log_ndtr:
      return product(two_over_root_pi * inverse_root_two,
                     1.0 / call_math(Opcode::erfcx, -inverse_root_two * x));
    case Opcode::gamma: return product(y, call_math(Opcode::digamma, x));
    case Opcode::gammaln: return product(call_math(Opcode::digamma, x));
    case Opcode::digamma: return product(call_math(Opcode::trigamma, x));
    case Opcode::expit: return product(y, 1.0 - y);
    case Opcode::logit: return product(1.0 / (x * (1.0 - x)));
    case Opcode::i0: return product(call_math(Opcode::i1, x));
    case Opcode::i1: return product(call_math(Opcode::i0, x) - divide_bessel_by_argument(x, y, 1.0 / 16));
    case Opcode::j0: return product(-1.0, call_math(Opcode::j1, x));
    case Opcode::j1: return product(call_math(Opcode::j0, x) - divide_bessel_by_argument(x, y, -1.0 / 16));
    default: return std::nullopt;
  }
}

/// `x` is the operand to differentiate by, and `other` the other one.
std::optional<Differential> build_binary_partial(DifferentialBuilder& differentials, Opcode code, Term x,
                                                 Term other, Term y, bool is_first) {
  const auto product = [&](auto... factors) {
    return differentials.make_product(y.get_dtype(), {factors...});
  };
  const auto select = [&](Term mask, auto... factors) {
    return differentials.apply_mask(product(factors...), mask);
  };
  switch (code) {
    case Opcode::add: return product();
    case Opcode::sub: return is_first ? product() : product(-1.0);
    case Opcode::mul: return product(other);
    case Opcode::div: return is_first ? product(1.0 / prevent_folding(other)) : product(-1.0, y, 1.0 / x);
    case Opcode::mod: return is_first ? product() : product(-1.0, call_math(Opcode::floor_div, other, x));
    case Opcode::fmod: return is_first ? product() : product(-1.0, call_math(Opcode::rint, (other - y) / x));
    case Opcode::copysign: return product(copysign(1.0, x), copysign(1.0, other));
    case Opcode::min:
    case Opcode::max: return select(equal(x, y), where(equal(other, y), 0.5, 1.0));
    case Opcode::fmin:
    case Opcode::fmax: return select(is_first ? equal(x, y) & not_equal(other, y) : equal(x, y));
    case Opcode::pow:
    case Opcode::scalar_pow: {
      if (!is_first) return select(not_equal(other, 0.0) | (x < 0.0), y, call_math(Opcode::log, other));
      return select(not_equal(other, 0.0) | not_equal(x, 0.0), other, call_math(code, x, other - 1.0));
    }
    case Opcode::arctan2: {
      const Term inverse_radius = 1.0 / call_math(Opcode::hypot, is_first ? x : other, is_first ? other : x);
      return product(is_first ? 1.0 : -1.0, other * inverse_radius, inverse_radius);
    }
    case Opcode::hypot: return select(not_equal(y, 0.0), x / y);
    // The difference of equal infinities would be NaN.
    case Opcode::logaddexp:
    case Opcode::logaddexp2: {
      const Term is_infinite_tie = equal(x, other) & equal(abs(x), std::numeric_limits<double>::infinity());
      const Term difference = where(is_infinite_tie, 0.0, x - other);
      return product(
          call_math(Opcode::expit, code == Opcode::logaddexp ? difference : std::numbers::ln2 * difference));
    }
    case Opcode::xlogy:
      if (is_first) return product(call_math(Opcode::log, other));
      return select(not_equal(other, 0.0) | not_equal(x, 0.0), other / x);
    case Opcode::betaln:
      return product(call_math(Opcode::digamma, x) - call_math(Opcode::digamma, x + other));
    default: return std::nullopt;
  }
}

}  // namespace

void refuse_operation(const Op& op) {
  throw Refusal{Error::Kind::unsupported, op.source_offset,
                std::format("the derivative of `{}` is not supported", get_op_info(op.code).name)};
}

Differential build_elementwise_partial(DifferentialBuilder& differentials, const Op& op, std::size_t index) {
  const auto get_operand = [&](std::size_t operand) { return differentials.make_term(op.operands[operand]); };
  const Term result = differentials.make_term(op.result());
  Differential one = differentials.make_product(result.get_dtype());
  switch (op.code) {
    case Opcode::copy:
    case Opcode::cast:
    case Opcode::bitcast:
    case Opcode::check: return one;
    case Opcode::where: return differentials.apply_mask(one, index == 1 ? get_operand(0) : ~get_operand(0));
    case Opcode::fma:
      return index == 2 ? one : differentials.make_product(result.get_dtype(), {get_operand(1 - index)});
    default: break;
  }
  const std::optional<Differential> partial =
      op.operands.size() == 1 ? build_unary_partial(differentials, op.code, get_operand(0), result)
                              : build_binary_partial(differentials, op.code, get_operand(index),
                                                     get_operand(1 - index), result, index == 0);
  if (!partial) refuse_operation(op);
  return *partial;
}

}  // namespace fw::rewrites::autodiff
