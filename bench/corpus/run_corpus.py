"""Checks `fw.jit` on functions of published packages, and times it beside the plain calls."""

import argparse
import copy
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

from corpus_cases import CASES, Arguments, Case
from corpus_comparison import find_difference, run_on_copies

import fusewise as fw

DEFAULT_SIZES = [100, 20_000, 1_000_000]
ROUND_COUNT = 3


class MismatchError(Exception):
    """The compiled call and the plain call have different outcomes."""


def time_calls(function: Callable[..., Any], arguments: Arguments, duration: float) -> float:
    """The minimum time of the calls that start within `duration` seconds."""
    args, kwargs = arguments
    minimum, deadline = math.inf, time.perf_counter() + duration
    while True:
        start = time.perf_counter()
        function(*args, **kwargs)
        end = time.perf_counter()
        minimum = min(minimum, end - start)
        if end >= deadline:
            return minimum


def time_alternately(
    functions: list[Callable[..., Any]], arguments: Arguments, duration: float
) -> list[float]:
    """The minimum time of each function. They alternate, so that a change of load affects all."""
    minimums = [math.inf] * len(functions)
    for round_index in range(ROUND_COUNT):
        for index, function in enumerate(functions):
            if round_index == 0 or minimums[index] < 3 * duration:
                seconds = time_calls(function, copy.deepcopy(arguments), duration / ROUND_COUNT)
                minimums[index] = min(minimums[index], seconds)
    return minimums


def measure_case(case: Case, element_count: int, duration: float | None) -> list[float]:
    """Checks `case`, and returns the times of the plain and the compiled call unless `duration` is None."""
    function, arguments = case.import_function(), case.make_arguments(element_count)
    compiled = fw.jit(function)
    expected = run_on_copies(function, arguments)
    for _ in range(2):  # a small first call is interpreted, and the second compiles
        if difference := find_difference(run_on_copies(compiled, arguments), expected, function, arguments):
            raise MismatchError(difference)
    return [] if duration is None else time_alternately([function, compiled], arguments, duration)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the functions whose names contain one of these")
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=DEFAULT_SIZES, help="element counts, at least 100"
    )
    parser.add_argument("--duration", type=float, default=0.05, help="seconds of timing for each table entry")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="compare the outcomes without timing")
    mode.add_argument("--explain", action="store_true", help="print each function's report without timing")
    options = parser.parse_args()
    options.cases = [case for case in CASES if any(text in case.name for text in options.filters or [""])]
    if not options.cases:
        parser.error(f"no function's name contains one of {options.filters}")
    if min(options.sizes) < 100:
        parser.error(f"--sizes must be at least 100, not {min(options.sizes)}")
    return options


def print_reports(cases: list[Case], element_count: int) -> None:
    for case in cases:
        args, kwargs = case.make_arguments(element_count)
        print(f"{case.name}\n{fw.jit(case.import_function()).explain(*args, **kwargs)}\n")


def print_summary(speedups: dict[int, dict[str, float]]) -> None:
    for size, by_name in speedups.items():
        if by_name:
            slowest = min(by_name, key=by_name.__getitem__)
            print(
                f"{size:>9,} elements: geometric mean {statistics.geometric_mean(by_name.values()):.2f}x "
                f"of {len(by_name)} functions, {sum(value < 0.9 for value in by_name.values())} below 0.9x, "
                f"minimum {by_name[slowest]:.2f}x ({slowest})"
            )


def main() -> int:
    options = parse_options()
    warnings.simplefilter("ignore")
    if options.explain:
        print_reports(options.cases, max(options.sizes))
        return 0
    speedups: dict[int, dict[str, float]] = {size: {} for size in options.sizes}
    failures: list[str] = []
    name_width = max(len(case.name) for case in options.cases)
    print(f"{'plain time, speedup':{name_width}}" + "".join(f"{size:>22,}" for size in options.sizes))
    for case in options.cases:
        row = f"{case.name:{name_width}}"
        for size in options.sizes:
            entry = "correct"
            try:
                if times := measure_case(case, size, None if options.check else options.duration):
                    speedups[size][case.name] = speedup = times[0] / times[1]
                    entry = f"{times[0] * 1e6:,.0f} us {speedup:6.2f}x"
            except Exception as error:
                failures.append(f"{case.name} at {size:,} elements: {type(error).__name__}: {error}")
                entry = "FAILED"
            row += f"{entry:>22}"
        print(row, flush=True)
    print(*failures, f"{len(failures)} of {len(options.cases) * len(options.sizes)} checks failed", sep="\n")
    print_summary(speedups)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
