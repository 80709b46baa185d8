#pragma once

#include "rewrites/math/float_bits.hpp"
#include "rewrites/term.hpp"

namespace fw::rewrites {

/// A complex value as its two components, which broadcast to its shape.
struct ComplexTerm {
  Term real;
  Term imag;
};

inline ComplexTerm where(Term condition, ComplexTerm a, ComplexTerm b) {
  return {where(condition, a.real, b.real), where(condition, a.imag, b.imag)};
}

/// i * conj(z). It maps an odd function of the imaginary axis, such as `sin`, to its hyperbolic counterpart.
inline ComplexTerm swap_components(ComplexTerm z) { return {z.imag, z.real}; }

inline ComplexTerm scale_components(ComplexTerm z, Term factor) { return {z.real * factor, z.imag * factor}; }

/// The product in which each real product is rounded, as in NumPy's `power`.
inline ComplexTerm multiply_unfused(ComplexTerm a, ComplexTerm b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

inline Term has_nan_component(ComplexTerm z) { return not_equal(z.real, z.real) | not_equal(z.imag, z.imag); }
inline Term has_infinite_component(ComplexTerm z) {
  return equal(abs(z.real), math::infinity) | equal(abs(z.imag), math::infinity);
}
inline Term is_complex_zero(ComplexTerm z) { return equal(z.real, 0.0) & equal(z.imag, 0.0); }

}  // namespace fw::rewrites
