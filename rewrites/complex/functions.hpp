#pragma once

#include "rewrites/complex/complex_term.hpp"
#include "rewrites/math/control_flow.hpp"

// The kernel-level expansions of `complex_math`. Each has a fast path, and a rarely taken one for special
// values and for arguments whose intermediate results would overflow or underflow.
namespace fw::rewrites::math {

/// A function of one argument ignores `b`.
ComplexTerm expand_complex_function(ir::Opcode function, ComplexTerm a, ComplexTerm b);

// algebraic.cpp
ComplexTerm divide_complex(ComplexTerm z, ComplexTerm w);
ComplexTerm complex_sqrt(ComplexTerm z);
ComplexTerm complex_pow(ComplexTerm base, ComplexTerm exponent);

// exponential.cpp
ComplexTerm complex_exp(ComplexTerm z);
ComplexTerm complex_sinh(ComplexTerm z);
ComplexTerm complex_cosh(ComplexTerm z);
ComplexTerm complex_tanh(ComplexTerm z);

// logarithmic.cpp
ComplexTerm complex_log(ComplexTerm z);
ComplexTerm complex_arcsinh(ComplexTerm z);
ComplexTerm complex_arccos(ComplexTerm z);
ComplexTerm complex_arctanh(ComplexTerm z);

inline TermPair to_pair(ComplexTerm z) { return {z.real, z.imag}; }
inline ComplexTerm to_complex(TermPair pair) { return {pair.first, pair.second}; }

inline ComplexTerm emit_slow_path(Term condition, ComplexTerm fast_result,
                                  const BranchBody<ComplexTerm>& slow_path) {
  return to_complex(emit_slow_path(condition, to_pair(fast_result), [&] { return to_pair(slow_path()); }));
}

/// Whether a sum of two squares has overflowed, is NaN, or has lost bits to underflow, or its reciprocal
/// would.
Term is_unsafe_square_sum(Term sum);
/// An even power of two that brings the squares of such an argument into the safe range, as a factor if their
/// sum is below 1 and otherwise as a divisor.
int get_rescaling_exponent(const FloatFormat& format);

}  // namespace fw::rewrites::math
