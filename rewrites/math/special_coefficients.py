"""Writes special_coefficients.hpp, and prints the length and the weighted error of each polynomial.

Sollya, which writes the other coefficients, has none of these functions. Each polynomial is the weighted
least-squares fit at Chebyshev nodes, which is close to the minimax polynomial, with the fewest coefficients
that reach `TOLERANCE`.
"""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mpmath import mp, mpf

Real = Any
# Maps the variable to the value that the polynomial approximates, and to the weight of its error.
Target = Callable[[Real], tuple[Real, Real]]
# The coefficients for float32 and for float64, in ascending degree.
Table = list[list[Real]]

PRECISIONS = (24, 53)
TOLERANCE = 0.3  # in units of 2**-precision
NODE_COUNT = 64
MAX_COEFFICIENT_COUNT = 32
INVERSE_ERF_BINADES = range(2, 10)


def round_to_precision(value: Real, precision: int) -> Real:
    with mp.workprec(precision):
        return +value


def solve_normal_equations(moments: list[Real], projections: list[Real], precision: int) -> list[Real]:
    """Back substitution rounds from the lowest degree up, so higher degrees compensate for each rounding."""
    count = len(projections)
    rows = [[*moments[degree : degree + count], projections[degree]] for degree in range(count)]
    for pivot in reversed(range(count)):
        for row in rows[:pivot]:
            factor = row[pivot] / rows[pivot][pivot]
            for column in (*range(pivot), count):
                row[column] -= factor * rows[pivot][column]
    coefficients: list[Real] = []
    for degree, row in enumerate(rows):
        remainder = row[count] - mp.fdot(row[:degree], coefficients)
        coefficients.append(round_to_precision(remainder / row[degree], precision))
    return coefficients


def fit_polynomial(name: str, target: Target, low: float, high: Real, centre: float = 0) -> Table:
    """Fits `target` on [`low`, `high`] with a polynomial in the variable minus `centre`."""
    nodes = [low + (high - low) * (1 + mp.cospi((k + mpf(0.5)) / NODE_COUNT)) / 2 for k in range(NODE_COUNT)]
    with mp.workdps(45):
        values, weights = zip(*map(target, nodes), strict=True)
    weighted_values = [value * weight for value, weight in zip(values, weights, strict=True)]
    rows = [
        [weight * (node - centre) ** degree for degree in range(MAX_COEFFICIENT_COUNT)]
        for node, weight in zip(nodes, weights, strict=True)
    ]
    columns = list(zip(*rows, strict=True))
    moments = [mp.fdot(columns[k // 2], columns[(k + 1) // 2]) for k in range(2 * MAX_COEFFICIENT_COUNT - 1)]
    projections = [mp.fdot(column, weighted_values) for column in columns]

    def measure_error(coefficients: list[Real]) -> Real:
        fitted = (mp.fdot(row[: len(coefficients)], coefficients) for row in rows)
        return max(abs(actual - expected) for actual, expected in zip(fitted, weighted_values, strict=True))

    table, count = [], 2
    for precision in PRECISIONS:
        max_error = TOLERANCE * mpf(2) ** -precision
        while measure_error(solve_normal_equations(moments, projections[:count], mp.prec)) > max_error:
            count += 1
            if count > MAX_COEFFICIENT_COUNT:
                raise ValueError(f"{name} needs more than {MAX_COEFFICIENT_COUNT} coefficients")
        table.append(solve_normal_equations(moments, projections[:count], precision))
        print(f"{name} {precision} bits: {count}, {float(measure_error(table[-1])) * 2**precision:.2f}")
    return table


def factor_out(value: Real, constant: Real, factor: Real, error_scale: Real = None) -> tuple[Real, Real]:
    """The target p for `value = constant + factor * p`, with errors relative to `error_scale` or `value`."""
    return (value - constant) / factor, factor / (value if error_scale is None else error_scale)


def split_constant(value: Real) -> Table:
    highs = [round_to_precision(value, precision) for precision in PRECISIONS]
    return [
        [high, round_to_precision(value - high, precision)]
        for high, precision in zip(highs, PRECISIONS, strict=True)
    ]


def fit_gamma_functions() -> Iterator[tuple[str, Table]]:
    root = mp.findroot(mp.digamma, 1.46)

    def sin_pi(square: Real) -> tuple[Real, Real]:
        return factor_out(mp.sincpi(mp.sqrt(square)), 1, square)

    def reciprocal_gamma(x: Real) -> tuple[Real, Real]:
        return factor_out(mp.rgamma(x), x, x * x)

    def stirling(inverse: Real) -> tuple[Real, Real]:
        x = 1 / inverse
        return factor_out(mp.loggamma(x), (x - 0.5) * mp.log(x) - x + mp.log(2 * mp.pi) / 2, inverse, 1)

    def digamma_small(x: Real) -> tuple[Real, Real]:
        return factor_out(mp.digamma(x) * x * (x + 1) / (x - root), 1 / root, x)

    def digamma_large(inverse_square: Real) -> tuple[Real, Real]:
        x = 1 / mp.sqrt(inverse_square)
        return factor_out(mp.digamma(x), mp.log(x) - 0.5 / x, -inverse_square)

    def trigamma(inverse: Real) -> tuple[Real, Real]:
        x = 1 / inverse - 2
        return factor_out(mp.psi(1, x), 1 / x**2 + inverse, inverse**2)

    yield "digamma_root", split_constant(root)
    yield "digamma_inverse_root", split_constant(1 / root)
    # The Bessel functions exceed half a turn by their phase.
    yield fit_named(sin_pi, 0, 0.3)
    yield fit_named(reciprocal_gamma, 0, 1, 0.5)
    yield fit_named(stirling, 0, 1, 0.5)
    yield fit_named(digamma_small, 0, 3, 1.5)
    yield fit_named(digamma_large, 0, mpf(1) / 9)
    yield fit_named(trigamma, 0, 0.5, 0.25)


def compute_erfcx(x: Real) -> Real:
    return mp.exp(x * x) * mp.erfc(x)


def compute_inverse_erf_ratio(w: Real) -> Real:
    """erfinv(x) / x, where w = -log(1 - x**2). Newton's method solves for log(erfc(y))."""
    x = mp.sqrt(-mp.expm1(-w))
    y, step = mp.sqrt(w), 1
    while abs(step) > 1e-18 * y:
        scaled = compute_erfcx(y)
        step = (mp.log(scaled) - y * y + w + mp.log1p(x)) * scaled * mp.sqrt(mp.pi) / 2
        y += step
    return y / x


def fit_error_functions() -> Iterator[tuple[str, Table]]:
    def erfcx(ratio: Real) -> tuple[Real, Real]:
        x = 4 * ratio / (1 - ratio)
        return factor_out((x + 0.5) * compute_erfcx(x), 0.5, ratio)

    def normal_tail(ratio: Real) -> tuple[Real, Real]:
        x = 6 * ratio / (1 - ratio)
        return factor_out((x + 0.75) * compute_erfcx(x / mp.sqrt(2)) / 2, 0.375, ratio)

    def inverse_erf(w: Real) -> tuple[Real, Real]:
        return factor_out(compute_inverse_erf_ratio(w), mp.sqrt(mp.pi) / 2, w)

    def fit_tail_piece(exponent: int) -> Table:
        def target(significand: Real) -> tuple[Real, Real]:
            return factor_out(compute_inverse_erf_ratio(significand * 2**exponent), 0, 1)

        return fit_polynomial(f"inverse_erf_tail 2**{exponent}", target, 1.5 if exponent == 2 else 1, 2, 1.5)

    yield fit_named(erfcx, 0, 1, 0.5)
    yield fit_named(normal_tail, 0, 1, 0.5)
    yield fit_named(inverse_erf, 0, 6, 3)
    # One piece for each binade of w. The low three bits of the biased exponent select a piece.
    exponents = sorted(INVERSE_ERF_BINADES, key=lambda exponent: (exponent - 1) % 8)
    yield (
        "inverse_erf_tail",
        [interleave(pieces) for pieces in zip(*map(fit_tail_piece, exponents), strict=True)],
    )


def interleave(pieces: tuple[list[Real], ...]) -> list[Real]:
    """Orders the coefficients of `pieces` by degree, and pads shorter pieces with zeros."""
    count = max(map(len, pieces))
    return [piece[degree] if degree < len(piece) else mpf(0) for degree in range(count) for piece in pieces]


def fit_bessel_functions(order: int) -> Iterator[tuple[str, Table]]:
    def i_small(square: Real) -> tuple[Real, Real]:
        x = mp.sqrt(square)
        return factor_out(mp.besseli(order, x) / x**order, 0.5**order, square)

    def i_large(inverse: Real) -> tuple[Real, Real]:
        x = 1 / inverse
        return factor_out(mp.besseli(order, x) * mp.sqrt(x) / mp.exp(x), 0, 1)

    def j_small(square: Real) -> tuple[Real, Real]:
        x = mp.sqrt(square)
        return factor_out(mp.besselj(order, x) / x**order, 0.5**order, square, 0.5 / (1 + x) ** order)

    def compute_scaled_hankel(x: Real) -> Real:
        """J + iY, without its decay and without the phase x - (2 * order + 1) * pi / 4."""
        return mp.hankel1(order, x) * mp.sqrt(x) * mp.expj((2 * order + 1) * mp.pi / 4 - x)

    def j_modulus(inverse_square: Real) -> tuple[Real, Real]:
        return factor_out(mp.pi * abs(compute_scaled_hankel(1 / mp.sqrt(inverse_square))), 0, 1)

    def j_phase(inverse_square: Real) -> tuple[Real, Real]:
        inverse = mp.sqrt(inverse_square)
        return factor_out(mp.arg(compute_scaled_hankel(1 / inverse)) / mp.pi, 0, inverse, 1 / mp.pi)

    for target, high, centre in [
        (i_small, 64, 0),
        (i_large, 1 / 8, 1 / 16),
        (j_small, 16, 8),
        (j_modulus, 1 / 16, 0),
        (j_phase, 1 / 16, 0),
    ]:
        name = target.__name__.replace("_", f"{order}_")
        yield name, fit_polynomial(name, target, 0, high, centre)


def fit_named(target: Target, low: float, high: Real, centre: float = 0) -> tuple[str, Table]:
    return target.__name__, fit_polynomial(target.__name__, target, low, high, centre)


def format_number(value: Real) -> str:
    significand, exponent = float(value).hex().split("p")
    return f"{significand.rstrip('0').rstrip('.')}p{int(exponent)}"


def format_table(name: str, table: Table) -> str:
    lists = [
        textwrap.fill(
            ", ".join(map(format_number, row)), 108, initial_indent="    {", subsequent_indent=" " * 5
        )
        for row in table
    ]
    return f"inline constexpr Table {name}{{\n{lists[0]}}},\n{lists[1]}}}}};\n\n"


def write_header() -> None:
    mp.dps = 90
    tables = [
        ("inverse_pi", split_constant(1 / mp.pi)),
        *fit_gamma_functions(),
        *fit_error_functions(),
        *fit_bessel_functions(0),
        *fit_bessel_functions(1),
    ]
    Path(__file__).with_suffix(".hpp").write_text(
        "// Written by special_coefficients.py, which defines what each table approximates.\n"
        '#pragma once\n\n#include "rewrites/math/polynomial.hpp"\n\n'
        "// clang-format off\n// NOLINTBEGIN(modernize-use-std-numbers)\n"
        "namespace fw::rewrites::math::tables {\n\n"
        + "".join(format_table(name, table) for name, table in tables)
        + "}  // namespace fw::rewrites::math::tables\n"
        "// NOLINTEND(modernize-use-std-numbers)\n// clang-format on\n"
    )


if __name__ == "__main__":
    write_header()
