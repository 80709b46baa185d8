#pragma once

#include "rewrites/term.hpp"

// The expansions. Each has the name of the operation that it replaces.
namespace fw::rewrites::math {

// exponential.cpp
Term exp(Term x);
Term exp2(Term x);
Term expm1(Term x);
Term expit(Term x);
Term sinh(Term x);
Term cosh(Term x);
Term tanh(Term x);

// logarithm.cpp
Term log(Term x);
Term log2(Term x);
Term log10(Term x);
Term log1p(Term x);
Term logit(Term x);
Term arcsinh(Term x);
Term arccosh(Term x);
Term arctanh(Term x);
Term xlogy(Term x, Term y);
Term logaddexp(Term x, Term y);
Term logaddexp2(Term x, Term y);

// power.cpp
Term pow(Term x, Term y);
Term cbrt(Term x);
Term hypot(Term x, Term y);

// scalar_power.cpp
Term scalar_pow(Term x, Term y);

// trigonometry.cpp
Term sin(Term x);
Term cos(Term x);
Term tan(Term x);
Term arcsin(Term x);
Term arccos(Term x);
Term arctan(Term x);
Term arctan2(Term y, Term x);

// error_functions.cpp
Term erf(Term x);
Term erfc(Term x);
Term erfcx(Term x);
Term erfinv(Term x);
Term ndtr(Term x);
Term log_ndtr(Term x);
Term ndtri(Term x);

// log_gamma.cpp
Term gammaln(Term x);

// gamma.cpp
Term gamma(Term x);
Term digamma(Term x);
Term trigamma(Term x);
Term betaln(Term x, Term y);

// bessel.cpp
Term i0(Term x);
Term i1(Term x);
Term j0(Term x);
Term j1(Term x);

// remainder.cpp
Term fmod(Term x, Term y);
Term mod(Term x, Term y);
Term floor_div(Term x, Term y);

}  // namespace fw::rewrites::math
