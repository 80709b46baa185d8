#pragma once

#include "rewrites/math/control_flow.hpp"
#include "rewrites/term.hpp"

namespace fw::rewrites::math {

/// y log2 x = first + second, where `first` is an integer and |`second`| is at most slightly above 1/2.
TermPair compute_log2_of_power(Term x, Term y);

}  // namespace fw::rewrites::math
