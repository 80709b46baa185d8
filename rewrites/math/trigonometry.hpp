#pragma once

#include "rewrites/term.hpp"

namespace fw::rewrites::math {

/// sin(pi r) / pi, for |r| up to slightly above 1/2.
Term evaluate_sin_pi(Term r);

/// A number whose sign bit is the given bit of `integer`.
Term shift_bit_to_sign(Term integer, int bit);

}  // namespace fw::rewrites::math
