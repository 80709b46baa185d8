#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/exponential.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"
#include "rewrites/math/polynomial.hpp"
#include "rewrites/math/special_coefficients.hpp"
#include "rewrites/math/trigonometry.hpp"

namespace fw::rewrites::math {
namespace {

/// The power series of order 0 or 1 at `a`, given the polynomial `higher_terms` that multiplies a^2.
Term complete_bessel_series(int order, Term a, Term higher_terms) {
  return order == 0 ? fma(a * a, higher_terms, 1.0) : a * fma(a * a, higher_terms, 0.5);
}

/// I(a) for a >= 0. From 8, it is e^a / sqrt(a) times a polynomial in 1 / a.
Term evaluate_bessel_i(int order, Term a, const Table& small, const Table& large) {
  const BranchBody<Term> emit_small = [&] {
    return complete_bessel_series(order, a, evaluate_polynomial(a * a, small));
  };
  const BranchBody<Term> emit_large = [&] {
    // As in SciPy, the result at infinity is NaN.
    const Term clamped =
        where(a < infinity, clamp_above(a, a.get_format().is_float64() ? 720.0 : 100.0), not_a_number);
    const Term inverse = 1.0 / clamped;
    return make_natural_exponential({clamped, 0.0})
        .multiply(evaluate_polynomial(inverse - 1.0 / 16, large, 2) * sqrt(inverse));
  };
  return emit_branch(a < 8.0, emit_small, emit_large);
}

struct BesselJTables {
  const Table& small;
  const Table& modulus;
  const Table& phase;
};

/// J(a) for a >= 0. From 4, it is modulus / sqrt(a) * sin(a + (1 - 2 order) pi / 4 + phase).
Term evaluate_bessel_j(int order, Term a, const BesselJTables& coefficients) {
  const BranchBody<Term> emit_small = [&] {
    return complete_bessel_series(order, a, evaluate_polynomial(fma(a, a, -8.0), coefficients.small));
  };
  const BranchBody<Term> emit_large = [&] {
    // Angles are in units of pi.
    const auto inverse_pi = get_entries(tables::inverse_pi, a.get_format());
    const double offset = order == 0 ? 0.25 : -0.25;
    const Term inverse = 1.0 / a;
    const Term square = inverse * inverse;
    const RoundedInteger n = round_to_integer(fma(a, inverse_pi[0], offset));
    const Term r = fma(a, inverse_pi[0], offset - n.value) +
                   fma(inverse, evaluate_polynomial(square, coefficients.phase, 1), a * inverse_pi[1]);
    const Term modulus = evaluate_polynomial(square, coefficients.modulus, 1) * sqrt(inverse);
    return flip_sign(modulus * evaluate_sin_pi(r), shift_bit_to_sign(n.bits, 0));
  };
  // Two parts of 1 / pi are too few to reduce a huge argument.
  return emit_slow_path(a > (a.get_format().is_float64() ? 0x1p48 : 0x1p20),
                        emit_branch(a < 4.0, emit_small, emit_large),
                        [&] { return scalar_call(order == 0 ? ir::Opcode::j0 : ir::Opcode::j1, {a}); });
}

}  // namespace

Term i0(Term x) { return evaluate_bessel_i(0, abs(x), tables::i0_small, tables::i0_large); }

Term i1(Term x) {
  // As in SciPy, i1(-0) is +0.
  const Term value = evaluate_bessel_i(1, abs(x), tables::i1_small, tables::i1_large);
  return where(x < 0.0, -value, value);
}

Term j0(Term x) {
  return evaluate_bessel_j(0, abs(x), {tables::j0_small, tables::j0_modulus, tables::j0_phase});
}

Term j1(Term x) {
  return flip_sign(evaluate_bessel_j(1, abs(x), {tables::j1_small, tables::j1_modulus, tables::j1_phase}), x);
}

}  // namespace fw::rewrites::math
