#include <numbers>

#include "rewrites/math/coefficients.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/logarithm.hpp"
#include "rewrites/math/polynomial.hpp"
#include "rewrites/math/trigonometry.hpp"

namespace fw::rewrites::math {
namespace {

/// From 1/2 to 8, the zeros at 1 and 2 are factored out. The remaining factor is smooth in log(x / 2).
Term evaluate_gammaln_medium(Term x, Term log_half_x) {
  const Term x_minus_one = x - 1.0;
  return fma(x_minus_one, x_minus_one, -x_minus_one) /
         evaluate_polynomial(log_half_x, tables::gammaln_medium, 2);
}

/// Stirling's series, given `log_minus_one` = log(x) - 1.
Term evaluate_gammaln_large(Term x, Term log_minus_one) {
  constexpr double offset = 0.41893853320467274178;  // (log(2 pi) - 1) / 2
  const Term inverse = 1.0 / x;
  return fma(x - 0.5, log_minus_one,
             fma(inverse, evaluate_polynomial(inverse * inverse, tables::gammaln_large), offset));
}

/// The reflection formula, for an `x` so far below 0 that Stirling's series dominates it.
Term evaluate_gammaln_reflection(Term x) {
  const Term fraction = x - rint(x);
  const Term log_product = log(abs(x * evaluate_sin_pi(fraction)));
  return where(abs(fraction) > 0.0, -(evaluate_gammaln_large(-x, log(-x) - 1.0) + log_product), infinity);
}

/// gamma(x) = gamma(x + n) / (x (x + 1) ... (x + n - 1)). The reflection formula would cancel near the poles.
Term evaluate_gammaln_negative(Term x) {
  const int max_factor_count = x.get_format().is_float64() ? 168 : 32;  // whose product does not overflow
  const Term is_large_negative = x < 2.0 - max_factor_count;
  const auto step = [](const Terms& state) -> Terms {
    const DoubleWord product = two_product(state[1], state[0]);
    return {state[0] + 1.0, product.high, fma(state[2], state[0], product.low)};
  };
  const auto is_below_one = [](const Terms& state) { return state[0] < 1.0; };
  const Terms final_state =
      emit_while({where(is_large_negative, 1.0, x), make_constant(1.0, x), make_constant(0.0, x)},
                 is_below_one, step, max_factor_count);
  const Term shifted = evaluate_gammaln_medium(final_state[0], log(final_state[0] * 0.5));
  return emit_slow_path(is_large_negative,
                        -evaluate_log_plus(abs(final_state[1]), final_state[2] / final_state[1] - shifted),
                        [&] { return evaluate_gammaln_reflection(x); });
}

}  // namespace

Term gammaln(Term x) {
  using std::numbers::ln2;
  const DecomposedFloat parts = decompose_float(x);
  const Term log_of_fraction = make_log_series(parts.m).evaluate();
  const BranchBody<Term> emit_small = [&] {
    return fma(parts.shift, ln2, fma(x, evaluate_polynomial(x, tables::gammaln_small, 1), -log_of_fraction));
  };
  const BranchBody<Term> emit_medium = [&] {
    return evaluate_gammaln_medium(x, fma(parts.shift + 1.0, -ln2, log_of_fraction));
  };
  const BranchBody<Term> emit_large = [&] {
    return evaluate_gammaln_large(x, fma(parts.shift, -ln2, log_of_fraction - 1.0));
  };
  const Term fast_result =
      emit_branch(x < 8.0, [&] { return emit_branch(x < 0.5, emit_small, emit_medium); }, emit_large);
  return emit_slow_path(x < 0.0, fast_result, [&] { return evaluate_gammaln_negative(x); });
}

}  // namespace fw::rewrites::math
