#pragma once

#include "rewrites/term.hpp"

// Error-free transformations, under their published names.
namespace fw::rewrites::math {

/// The unevaluated sum `high + low`, which has about twice the precision of the format.
struct DoubleWord {
  Term high;
  Term low;
};

/// The exact sum.
inline DoubleWord two_sum(Term a, Term b) {
  const Term sum = a + b;
  const Term b_virtual = sum - a;
  return {sum, (a - (sum - b_virtual)) + (b - b_virtual)};
}

/// The exact sum in half the operations, if `large` is 0 or its exponent is not less than that of `small`.
inline DoubleWord fast_two_sum(Term large, Term small) {
  const Term sum = large + small;
  return {sum, (large - sum) + small};
}

/// The exact product.
inline DoubleWord two_product(Term a, Term b) {
  const Term product = a * b;
  return {product, fma(a, b, -product)};
}

}  // namespace fw::rewrites::math
