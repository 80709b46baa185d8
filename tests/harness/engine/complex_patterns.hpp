#pragma once

#include <array>

#include "tests/harness/engine/patterns.hpp"

// Statements that compute with complex values, in the grammar of patterns.hpp. Each ends with a real value,
// so that every other pattern applies to its result.
namespace fw::harness::patterns {

inline constexpr std::array complex_programs{
    "({complex64;complex128}($a) {+;-;*;*} ($k + 1j * $b)).{real;imag}",
    "(complex64($a) * 1j + $b) {<;<=;==;!=} complex128($b).conj() * {1;1j}",
    "where($c, complex64($a) * (2 - 1j), $b).T.ravel().{real;imag}",
    "complex64($a) + 1j * $b\n$v[$S] {=;+=;*=} {1j;$v[$S] * 2j}\n$v = $v.real - $v.imag",
    "complex128($a) + 1j * $b\n$v.imag[$p1:] = $v.real[$p:-1]\n$v = ($v * $v).{real;imag}",
    "complex64($a) - 1j * $b\n$v = concatenate([$v, roll($v, 1, $x) * 1j], $x){;[::-1]}.{real;imag}",
    "(complex128($t) * (1 + 2j))[@int64($i) % len($t);$i@]{; * 1j}.imag",
    "complex64($a) + 1j * $b\n$v = ($v[$c] * 1j).{real;imag}",
    "{cumsum;cumprod;np.maximum.accumulate}(complex128($a) + 1j * $b, $x).{real;imag}",
    "{sum;max;min}(complex64($q) * (1 - 2j) + 1j$A).{real;imag}",
    "complex64($a) * 1j\nfor n$v in range($i & 3):\n    $v = $v * $v + complex64($b)\n$v = $v.imag",
};

// The bounds of docs/complex.md, plus 4 for the reference. A component's error is relative to the magnitude.
inline constexpr std::array complex_math{
    InexactPattern{"exp(complex64($q) * (0.3 + 1j)).{real;imag}", 0,
                   "7 * abs(exp(complex64($q) * (0.3 + 1j)))"},
    InexactPattern{"sqrt(complex128($q) + 0.5j).{real;imag}", 0, "6 * abs(sqrt(complex128($q) + 0.5j))"},
    InexactPattern{"log(complex64($q) - 0.7j).{real;imag}", 0, "7 * abs(log(complex64($q) - 0.7j))"},
    InexactPattern{"((1 + 0.3j) / (complex128($q) + 0.7j)).{real;imag}", 0, "8 / abs(complex128($q) + 0.7j)"},
};

}  // namespace fw::harness::patterns
