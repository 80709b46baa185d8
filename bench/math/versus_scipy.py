"""Times the special functions against SciPy, and `x ** k` with a variable exponent against NumPy.

Both sides allocate their results, and fusewise uses all cores. The timing code is that of bench/league/,
which must be on the module path.
"""

import argparse
import functools
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.special

import engines
import fusewise as fw
import league

# The range of the arguments of each call.
SPECIAL_CALLS = {
    "gamma(x)": "0 20",
    "digamma(x)": "0 20",
    "polygamma(1, x)": "0 20",
    "betaln(x, y)": "0 20",
    "erfinv(x)": "-1 1",
    "erfcx(x)": "-2 9",
    "ndtri(x)": "0 1",
    "log_ndtr(x)": "-6 6",
    "i0(x)": "-12 12",
    "i1(x)": "-12 12",
    "j0(x)": "-20 20",
    "j1(x)": "-20 20",
}
EXPONENTS = (2, 0.5, -1, 3, 8, -2, 2.4)
# SciPy is bound by arithmetic, so with `--quick` its time for more elements is extrapolated from this many.
QUICK_PEER_ELEMENT_COUNT = 100_000


def list_cases(dtype: str, element_count: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    make_inputs = functools.cache(
        lambda limits: league.make_inputs(dict.fromkeys("xy", f"{dtype} n {limits}"), element_count)
    )
    for call, limits in SPECIAL_CALLS.items():
        yield call, call, make_inputs(limits)
    for exponent in EXPONENTS:
        yield f"x ** k, k = {exponent}", "x ** k", make_inputs("0 20") | {"k": exponent}


def measure_case(formula: str, inputs: dict[str, Any], is_quick: bool) -> tuple[float, float]:
    """Returns the seconds per element of fusewise and of its peer."""
    kernel = fw.compile(formula)
    arguments = tuple(inputs[name] for name in kernel.input_names)
    is_sliced = is_quick and formula in SPECIAL_CALLS
    peer_arguments = (
        tuple(array[:QUICK_PEER_ELEMENT_COUNT] for array in arguments) if is_sliced else arguments
    )
    peer = engines.define_function(f"return {formula}", kernel.input_names, dict(vars(scipy.special)))
    sample = [argument[:1000] if np.ndim(argument) else argument for argument in arguments]
    tolerance = 1e4 * np.finfo(arguments[0].dtype).eps
    np.testing.assert_allclose(kernel(*sample), peer(*sample), tolerance, tolerance)
    kernel(*arguments)
    budget = 0.03 if is_quick else 0.3
    seconds = league.measure_median_seconds(engines.bind_arguments(kernel, arguments), budget)
    peer_seconds = league.measure_median_seconds(engines.bind_arguments(peer, peer_arguments), budget)
    return seconds / arguments[0].size, peer_seconds / peer_arguments[0].size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 10_000_000])
    parser.add_argument("--dtypes", nargs="+", default=["float64", "float32"])
    parser.add_argument("--quick", action="store_true", help="time SciPy on at most 100,000 elements")
    options = parser.parse_args()
    # New worker threads take a moment to migrate to their own cores.
    league.measure_median_seconds(functools.partial(fw.compile("exp(x)"), np.ones(100_000)), 1)
    for dtype in options.dtypes:
        for element_count in options.sizes:
            print(
                f"\n{dtype}, {element_count:,} elements: ns per element of fusewise and its peer, and ratio"
            )
            ratios = []
            for label, formula, inputs in list_cases(dtype, element_count):
                seconds, peer_seconds = measure_case(formula, inputs, options.quick)
                print(f"{label:18}{seconds * 1e9:8.2f}{peer_seconds * 1e9:8.2f}{peer_seconds / seconds:8.1f}")
                if formula in SPECIAL_CALLS:
                    ratios.append(peer_seconds / seconds)
            mean = statistics.geometric_mean(ratios)
            print(f"over SciPy: geometric mean {mean:.1f}, minimum {min(ratios):.1f} (target 4)")


if __name__ == "__main__":
    main()
