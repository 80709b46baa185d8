#pragma once

#include "rewrites/term.hpp"

namespace fw::rewrites::math {

/// x = m / 2^shift, with sqrt(1/2) <= m < sqrt(2). `m` is always finite. `shift` is not finite where log x is
/// not, so special values need no further handling. Negating the exponent preserves the sign of log1p(-0).
struct DecomposedFloat {
  Term m;
  Term shift;
};

DecomposedFloat decompose_float(Term x);

/// log(1 + f) = f - s * tail, where s = f / (2 + f).
struct LogSeries {
  Term f;
  Term s;
  Term tail;

  [[nodiscard]] Term evaluate() const { return fma(-s, tail, f); }
};

/// The series for 1 + f = `m`.
LogSeries make_log_series(Term m);

/// log x + addend. An `addend` that is NaN or at least 1 in magnitude comes from a special value of `x`, and
/// is ignored.
Term evaluate_log_plus(Term x, Term addend);

}  // namespace fw::rewrites::math
