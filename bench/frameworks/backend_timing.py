"""Compares a framework's back ends on warm calls, and on the time from a model to its first result."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import league

# Compiles a model for the named back end, and returns a call that gives a sequence of arrays.
Compiler = Callable[[str], Callable[[], Sequence[Any]]]


def compare_backends(models: Mapping[str, Compiler], backends: Sequence[str], tolerance: float) -> None:
    """The first of `backends` is fusewise. Each ratio is that of the best other back end to it."""
    print(f"{'':24} {'microseconds':>14} {'speedup':>9} {'first call, s':>14} {'sooner':>8}")
    rows = []
    for name, compile_model in models.items():
        first_seconds, warm_seconds, results = [], [], []
        for backend in backends:
            start_time = time.perf_counter()
            call = compile_model(backend)
            results.append([np.array(result) for result in call()])
            first_seconds.append(time.perf_counter() - start_time)
            warm_seconds.append(league.measure_median_seconds(call, 0.2))
        for actual, expected in zip(results[0], results[1], strict=True):
            np.testing.assert_allclose(actual, expected, tolerance, tolerance * np.abs(expected).max())
        rows.append((min(warm_seconds[1:]) / warm_seconds[0], min(first_seconds[1:]) / first_seconds[0]))
        print(
            f"{name:24} {warm_seconds[0] * 1e6:14.1f} {rows[-1][0]:9.2f}",
            f"{first_seconds[0]:14.2f} {rows[-1][1]:8.1f}",
            flush=True,
        )
    speedup, sooner = map(statistics.geometric_mean, zip(*rows, strict=True))
    print(f"{'geometric mean':39} {speedup:9.2f} {sooner:23.1f}")
