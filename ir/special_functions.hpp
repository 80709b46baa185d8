#pragma once

// The reference semantics of the functions of `scipy.special` that the C library lacks. They sum series and
// solve equations in `long double`, and share no method or coefficient with the expansions.
namespace fw::ir::scalar {

long double compute_digamma(long double x);
long double compute_trigamma(long double x);
long double compute_erfcx(long double x);
long double compute_erfinv(long double x);
long double compute_ndtr(long double x);
long double compute_log_ndtr(long double x);
long double compute_ndtri(long double x);
long double compute_betaln(long double a, long double b);
/// `order` is 0 or 1.
long double compute_bessel_i(int order, long double x);
long double compute_bessel_j(int order, long double x);

}  // namespace fw::ir::scalar
