#include <array>
#include <numbers>

#include "rewrites/math/coefficients.hpp"
#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/exponential.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/logarithm.hpp"
#include "rewrites/math/polynomial.hpp"
#include "rewrites/math/power.hpp"
#include "rewrites/math/special_coefficients.hpp"
#include "rewrites/math/trigonometry.hpp"

namespace fw::rewrites::math {
namespace {

/// gamma(n) at index n, as far as float64 represents it exactly.
constexpr auto gamma_at_integers = [] {
  std::array<double, 24> values{infinity, 1};
  for (std::size_t n = 2; n < values.size(); ++n) values[n] = values[n - 1] * static_cast<double>(n - 1);
  return values;
}();

/// gammaln(x) - ((x - 1/2) log x - x + log(2 pi) / 2), for x >= 1.
Term evaluate_stirling_remainder(Term x) {
  const Term inverse = 1.0 / x;
  return inverse * evaluate_polynomial(inverse - 0.5, tables::stirling, 0);
}

/// gamma(x) = first * 2^second for x >= 1, by Stirling's formula with a double-word exponent.
TermPair evaluate_gamma_large(Term x) {
  // log2(2 pi) / 2 in two parts. The first adds to an integer exactly.
  constexpr double offset_high = 1.3125;
  constexpr double offset_low = 0.01324806473615939902;
  const auto log2_e = get_entries(tables::log2_e, x.get_format());
  const auto [power_integer, power_fraction] = compute_log2_of_power(x, x - 0.5);
  const DoubleWord linear = two_product(x, -log2_e[0]);
  const Term low =
      fma(evaluate_stirling_remainder(x), log2_e[0], fma(x, -log2_e[1], linear.low) + offset_low);
  const RoundedInteger n = round_to_integer((linear.high + offset_high) + (power_fraction + low));
  const Term r = ((linear.high - (n.value - offset_high)) + power_fraction) + low;
  return {make_binary_exponential(n, r).evaluate_significand(), power_integer + n.value};
}

/// Below 3, the zero and the poles at 0 and -1 are factored out.
Term evaluate_digamma_small(Term x) {
  const auto root = get_entries(tables::digamma_root, x.get_format());
  const Term factor = fma(x, evaluate_polynomial(x - 1.5, tables::digamma_small, 2),
                          get_entries(tables::digamma_inverse_root, x.get_format())[0]);
  return fma(x - root[0], factor, factor * -root[1]) / copysign(fma(x, x, x), x);
}

Term evaluate_digamma_large(Term x) {
  const Term inverse = 1.0 / x;
  const Term series = fma(inverse, evaluate_polynomial(inverse * inverse, tables::digamma_large, 0), 0.5);
  return evaluate_log_plus(x, -inverse * series);
}

}  // namespace

Term gamma(Term x) {
  const Term a = clamp_above(abs(x), x.get_format().is_float64() ? 200.0 : 50.0);
  const BranchBody<TermPair> emit_small = [&] {
    return TermPair{1.0 / fma(a * a, evaluate_polynomial(a - 0.5, tables::reciprocal_gamma, 2), a), 0.0};
  };
  const TermPair positive = emit_branch(a < 1.0, emit_small, [&] { return evaluate_gamma_large(a); });
  const Term nearest = rint(x);
  const BranchBody<TermPair> emit_reflection = [&] {
    const Term sine = copysign(evaluate_sin_pi(x - nearest), fma(rint(x * 0.5), -2.0, x));
    return TermPair{1.0 / (a * positive.first * sine), -positive.second};
  };
  const auto [significand, exponent] = emit_branch(x < 0.0, emit_reflection, [&] { return positive; });
  const Term is_tiny = a < 0x1p-60;
  const Term is_exact = equal(x, nearest) & (x < static_cast<double>(gamma_at_integers.size()));
  return emit_slow_path(is_tiny | is_exact, scale_full_range(significand, exponent), [&] {
    return where(is_tiny, 1.0 / x,
                 where(x < 0.0, not_a_number, lookup(round_to_integer(x).bits, gamma_at_integers)));
  });
}

Term digamma(Term x) {
  const Term a = where(x < 0.0, 1.0 - x, x);
  const Term value = emit_branch(
      a < 3.0, [&] { return evaluate_digamma_small(a); }, [&] { return evaluate_digamma_large(a); });
  return emit_slow_path(x < 0.0, value, [&] {
    const Term r = x - rint(x);
    const Term cotangent = evaluate_sin_pi(0.5 - abs(r)) / evaluate_sin_pi(r);
    return where(equal(r, 0.0), not_a_number, fma(cotangent, -std::numbers::pi, value));
  });
}

Term trigamma(Term x) {
  const Term a = where(x < 0.0, 1.0 - x, x);
  const Term inverse = 1.0 / a;
  const Term t = 1.0 / (a + 2.0);
  const Term value = fma(inverse, inverse, fma(t * t, evaluate_polynomial(t - 0.25, tables::trigamma, 2), t));
  return emit_slow_path(x < 0.0, value, [&] {
    const Term cosecant = 1.0 / evaluate_sin_pi(x - rint(x));
    return where(equal(x, rint(x)), infinity, fma(cosecant, cosecant, -value));
  });
}

Term betaln(Term x, Term y) {
  // With p <= q, Stirling's formula at p + 1, q + 1 and p + q + 1 gives terms whose large parts share a sign:
  //   p log((p + 1) / (q + 1)) - (p + q + 1/2) log1p(p / (q + 1)) - log(p / (sqrt(p + 1) (1 + p / q))).
  constexpr double offset = -0.08106146679532725822;  // log(2 pi) / 2 - 1
  const Term p = where(x < y, x, y);
  const Term q = where(x < y, y, x);
  const Term remainder = (evaluate_stirling_remainder(p + 1.0) + offset) +
                         (evaluate_stirling_remainder(q + 1.0) - evaluate_stirling_remainder(p + (q + 1.0)));
  const Term growth = log1p(p / (q + 1.0));
  const Term small_terms = evaluate_log_plus(p / (sqrt(p + 1.0) * (1.0 + p / q)), -remainder);
  const Term fast_result = fma(p, log((p + 1.0) / (q + 1.0)) - growth, -fma(q + 0.5, growth, small_terms));
  const double min_argument = 4 * x.get_format().get_min_normal();
  const Term is_special =
      is_outside_range(x, min_argument, infinity) | is_outside_range(y, min_argument, infinity);
  return emit_slow_path(is_special, fast_result, [&] { return scalar_call(ir::Opcode::betaln, {x, y}); });
}

}  // namespace fw::rewrites::math
