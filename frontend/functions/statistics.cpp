#include <array>
#include <limits>

#include "frontend/functions.hpp"
#include "frontend/promotion.hpp"

// Functions of `scipy.special` that are short formulas of the math primitives.
namespace fw::frontend {
namespace {

using ir::Opcode;

/// SciPy has float32 and float64 loops.
DType get_statistics_dtype(const Value& first, const Value& second) {
  const DType dtype = Promotion(first, second).get_float_dtype();
  return is_half_precision(dtype) ? DType::float32 : dtype;
}

/// It is computed in float64, so a float32 result is within 1 ULP.
Value build_normal_cdf(const Invocation& call) {
  const Value operand = call.get_numeric(0);
  const Term x = call.emitter.convert_operand(operand, DType::float64);
  return apply(Opcode::ndtr, x).to_value(get_statistics_dtype(operand, operand));
}

Value build_log_sigmoid(const Invocation& call) {
  const Value operand = call.get_numeric(0);
  const Term x = call.emitter.convert_operand(operand, get_statistics_dtype(operand, operand));
  return (apply(Opcode::logaddexp, x * -1, 0) * -1).to_value();
}

Value build_entropy_term(const Invocation& call) {
  const Value operand = call.get_numeric(0);
  const Term x = call.emitter.convert_operand(operand, get_statistics_dtype(operand, operand));
  const Term entropy = where(equal(x, 0), 0, apply(Opcode::xlogy, x * -1, x));
  return where(x < 0, -std::numeric_limits<double>::infinity(), entropy).to_value();
}

Value build_scaled_log1p(const Invocation& call) {
  const Value first = call.get_numeric(0);
  const Value second = call.get_numeric(1);
  const DType dtype = get_statistics_dtype(first, second);
  const Term x = call.emitter.convert_operand(first, dtype);
  const Term y = call.emitter.convert_operand(second, dtype);
  return where(equal(x, 0) & ~is_nan(y), 0, x * apply(Opcode::log1p, y)).to_value();
}

constexpr unsigned statistics_traits = ufunc | trait::special;

constexpr std::array statistics_functions{
    Function{"ndtr",
             one_operand,
             statistics_traits,
             build_normal_cdf,
             {},
             "The standard normal distribution function, `erfc(-sqrt(0.5) * x) / 2`."},
    Function{"log_expit",
             one_operand,
             statistics_traits,
             build_log_sigmoid,
             {},
             "`log(expit(x))`, accurate in both tails."},
    Function{"entr",
             one_operand,
             statistics_traits,
             build_entropy_term,
             {},
             "`-x * log(x)`, but 0 at 0 and `-inf` below."},
    Function{"xlog1py",
             two_operands,
             statistics_traits,
             build_scaled_log1p,
             {},
             "`x1 * log1p(x2)`, but 0 where `x1` is 0."},
};

}  // namespace

Section get_statistics_section() { return {"Statistics", statistics_functions}; }

}  // namespace fw::frontend
