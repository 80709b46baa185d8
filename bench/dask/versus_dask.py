"""Benchmarks the workloads of bench/league on Dask arrays, through fusewise and in plain dask.array.

Both get the same chunks, held in memory, and Dask's threaded scheduler on all cores. A time runs from the
call that builds the graph until every chunk of every result is in memory, minimised over the rounds. The
results are compared first. The `lead` column is the speedup: dask.array's time divided by that of fusewise.
"""

import argparse
import functools
import statistics
import sys
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np

import fusewise as fw

LEAGUE_DIRECTORY = Path(__file__).parents[1] / "league"
sys.path.insert(0, str(LEAGUE_DIRECTORY))
import engines  # noqa: E402
from league import make_inputs  # noqa: E402


def find_dask_function(name: str) -> Any:
    if name in engines.DTYPES:
        return lambda array: array.astype(name)
    return getattr(da, name, None) or engines.find_numpy_function(
        name
    )  # a ufunc dispatches Dask arrays to Dask


def chunk_inputs(inputs: engines.Inputs, chunk_element_count: int) -> dict[str, Any]:
    """Makes chunks of about `chunk_element_count` elements.

    Axes of up to 256 elements are not split, and an input with only such axes stays a NumPy array.
    """
    arrays = {}
    for name, array in inputs.items():
        requested_chunks = ["auto" if extent > 256 else -1 for extent in array.shape]
        if "auto" in requested_chunks:
            chunks = da.core.normalize_chunks(
                tuple(requested_chunks), array.shape, limit=chunk_element_count, dtype=np.uint8
            )
            array = da.from_array(array, chunks, name=False).map_blocks(np.copy).persist()
        arrays[name] = array
    return arrays


def call_and_persist(function: Callable[..., Any], arrays: dict[str, Any]) -> Any:
    results = function(**arrays)
    return dask.persist(*(results if isinstance(results, tuple) else [results]))


def measure_min_seconds(call: engines.Call, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def assert_results_close(actual_results: Any, expected_results: Any) -> None:
    for actual, expected in zip(actual_results, expected_results, strict=True):
        tolerance = 1e-4 if expected.dtype == np.float32 else 1e-9
        has_same_type = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if not has_same_type or not da.allclose(actual, expected, tolerance, tolerance).compute():
            raise AssertionError("the results of fusewise and dask.array differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="workload names")
    parser.add_argument("--size", type=int, default=100_000_000, help="element count of a workload")
    parser.add_argument("--chunk", type=int, default=12_500_000, help="element count of a chunk")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    print(f"n = {args.size:,} in chunks of {args.chunk:,}, milliseconds")
    print(f"{'':18}{'fusewise':>11}{'dask.array':>11}{'lead':>11}")
    speedups = []
    for name, workload in tomllib.loads((LEAGUE_DIRECTORY / "workloads.toml").read_text()).items():
        if args.only and name not in args.only:
            continue
        formula = workload["formula"].strip()
        arrays = chunk_inputs(make_inputs(workload["inputs"], args.size), args.chunk)
        fusewise_call = functools.partial(call_and_persist, fw.compile(formula), arrays)
        if engines.has_control_flow(formula):  # which dask.array cannot express
            print(
                f"{name:18}{measure_min_seconds(fusewise_call, args.rounds) * 1e3:11.0f}{'-':>11}", flush=True
            )
            continue
        dask_call = functools.partial(
            call_and_persist, engines.make_array_function(formula, arrays, find_dask_function), arrays
        )
        assert_results_close(fusewise_call(), dask_call())
        fusewise_seconds, dask_seconds = (
            measure_min_seconds(fusewise_call, args.rounds),
            measure_min_seconds(dask_call, args.rounds),
        )
        speedups.append(dask_seconds / fusewise_seconds)
        print(
            f"{name:18}{fusewise_seconds * 1e3:11.0f}{dask_seconds * 1e3:11.0f}{speedups[-1]:10.2f}x",
            flush=True,
        )
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print(f"lead: geometric mean {mean:.2f}x, worst {min(speedups):.2f}x, {len(speedups)} workloads")


if __name__ == "__main__":
    main()
