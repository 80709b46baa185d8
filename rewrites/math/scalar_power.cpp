// x ** y for a `y` that is the same in all lanes. Branches on `y` are then predictable, so one kernel has a
// fast path for each common exponent.
#include <cmath>
#include <vector>

#include "rewrites/math/control_flow.hpp"
#include "rewrites/math/double_word.hpp"
#include "rewrites/math/float_bits.hpp"
#include "rewrites/math/functions.hpp"

namespace fw::rewrites::math {
namespace {

constexpr int integer_exponent_bit_count = 4;

/// Exponentiation by squaring in double words, so that the result is nearly always correctly rounded. The
/// constructor emits the tests of the exponent, which must be outside every branch to be loop-invariant.
class IntegerExponent {
 public:
  explicit IntegerExponent(Term y)
      : is_supported_(equal(y, rint(y)) & (abs(y) < std::ldexp(1.0, integer_exponent_bit_count))),
        is_zero_(equal(y, 0.0)),
        is_negative_(y < 0.0) {
    const Term count = cast(abs(y), DType::int32);
    for (int bit = integer_exponent_bit_count - 2; bit >= 0; --bit)
      steps_.push_back({count >= (2 << bit), not_equal(count & (1 << bit), 0)});
  }

  /// Returns NaN where the exponent is unsupported, or an intermediate result is out of range.
  [[nodiscard]] Term raise(Term x) const {
    return emit_branch(is_supported_, [&] { return raise_supported(x); }, [] { return Term(not_a_number); });
  }

 private:
  struct Step {
    Term squares;
    Term multiplies;
  };

  static TermPair apply_step(const Step& step, TermPair power, Term x) {
    const DoubleWord product = two_product(power.first, power.first);
    const TermPair square{product.high, fma(power.first + power.first, power.second, product.low)};
    const BranchBody<TermPair> multiply = [&] {
      const auto [high, low] = two_product(square.first, x);
      return TermPair{high, fma(square.second, x, low)};
    };
    return emit_branch(step.multiplies, multiply, [&] { return square; });
  }

  static Term invert(TermPair power) {
    const Term inverse = 1.0 / power.first;
    const Term error = fma(-inverse, power.second, fma(-inverse, power.first, 1.0));
    // The low word of a nearly subnormal `power` has underflowed.
    return where(abs(inverse) < std::ldexp(1.0, inverse.get_format().max_exponent - 8),
                 fma(inverse, error, inverse), not_a_number);
  }

  [[nodiscard]] Term raise_supported(Term x) const {
    TermPair power{where(is_zero_, 1.0, x), make_constant(0.0, x)};
    for (const Step& step : steps_)
      power = emit_branch(step.squares, [&] { return apply_step(step, power, x); }, [&] { return power; });
    return emit_branch(
        is_negative_, [&] { return invert(power); },
        [&] { return copysign(power.first + power.second, power.first); });
  }

  Term is_supported_;
  Term is_zero_;
  Term is_negative_;
  std::vector<Step> steps_;
};

}  // namespace

Term scalar_pow(Term x, Term y) {
  const IntegerExponent integer_exponent(y);
  const Term is_square = equal(y, 2.0);
  const Term is_root = equal(y, 0.5);
  const Term is_reciprocal = equal(y, -1.0);
  const BranchBody<Term> emit_general = [&] {
    const Term result = integer_exponent.raise(x);
    return emit_branch(
        not_equal(result, result) & equal(x, x), [&] { return pow(x, y); }, [&] { return result; });
  };
  const BranchBody<Term> emit_root_or_reciprocal = [&] {
    return emit_branch(is_root, [&] { return sqrt(x); }, [&] { return 1.0 / x; });
  };
  const Term uses_divider = is_root | is_reciprocal;
  return emit_branch(
      is_square, [&] { return x * x; },
      [&] { return emit_branch(uses_divider, emit_root_or_reciprocal, emit_general); });
}

}  // namespace fw::rewrites::math
