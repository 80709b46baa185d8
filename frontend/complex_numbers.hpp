#pragma once

#include "frontend/emitter.hpp"

// The front end applies ordinary opcodes to complex dtypes, and `rewrites::expand_complex` expands them.
namespace fw::frontend {

/// Whether `dtype` is a float or a complex type, like NumPy's `inexact`.
constexpr bool is_inexact(DType dtype) { return is_float(dtype) || is_complex(dtype); }

/// `z` is complex.
Term emit_real_part(Term z);
Term emit_imaginary_part(Term z);
Term emit_complex_magnitude(Term z);
/// The components have one dtype, float32 or float64.
Term make_complex(Term real, Term imag);
/// Returns a real `z` unchanged.
Term emit_conjugate(Term z);
Term emit_complex_reciprocal(Term z);

/// Casts from or to a complex dtype. Throws if that would discard the imaginary part.
Term emit_complex_cast(Term value, DType dtype);

// At least one operand of these is complex. They correspond to the functions of operators.hpp.

Value apply_complex_ufunc(Emitter& emitter, Operator op, const Value& a, const Value& b);
Value apply_complex_operator(Emitter& emitter, Operator op, const Value& a, const Value& b);

}  // namespace fw::frontend
