"""Times the ordinary calls of calls.toml in fusewise and in NumPy, to find those where fusewise is slower.

Every result is checked against NumPy's first. A time is the minimum over batches of warm calls.
The exit status is 1 if a result differs. bench/league/ must be on the module path;
`./dev cliffs` adds it.
"""

import argparse
import ast
import fnmatch
import functools
import math
import statistics
import time
import timeit
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

import engines
import fusewise as fw

MIN_SPEEDUP = 0.9
BATCH_COUNT = 4
IDLE_POLL_SECONDS = 0.005


class Operands:
    """Creates each operand of one size on first use."""

    def __init__(self, expressions: dict[str, str], size: int) -> None:
        self.expressions = expressions
        self.size = size
        self.values: dict[str, Any] = {}

    def get_inputs(self, formula: str) -> engines.Inputs:
        names = {node.id for node in ast.walk(ast.parse(formula)) if isinstance(node, ast.Name)}
        return {name: self.get_operand(name) for name in sorted(names & self.expressions.keys())}

    def get_operand(self, name: str) -> Any:
        def uniform(dtype: str, high: float, *shape: int) -> engines.Array:
            return np.random.default_rng(list(name.encode())).uniform(0, high, shape).astype(dtype)

        if name not in self.values:
            scope = {"np": np, "n": self.size, "s": math.isqrt(self.size), "uniform": uniform}
            self.values[name] = eval(self.expressions[name], scope)
        return self.values[name]


def matches_expected(actual: engines.Array, expected: engines.Array) -> bool:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if np.array_equal(actual, expected):
        return True
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-9
    return expected.dtype.kind == "f" and np.allclose(actual, expected, tolerance, tolerance)


def wait_until_idle() -> None:
    """Waits until no thread spins. Those of OpenBLAS would occupy a core for 0.1 seconds after each call."""
    cpu_seconds = math.inf
    while cpu_seconds > IDLE_POLL_SECONDS / 2:
        start = time.process_time()
        time.sleep(IDLE_POLL_SECONDS)
        cpu_seconds = time.process_time() - start


def measure_min_seconds(call: engines.Call, budget: float) -> float:
    timer = timeit.Timer(call)
    seconds = min(timer.repeat(2, 1))  # the first call may compile a kernel that was interpreted so far
    batch_size = max(1, int(budget / BATCH_COUNT / seconds))
    return min(seconds, min(timer.repeat(BATCH_COUNT, batch_size)) / batch_size)


def measure_speedup(name: str, formula: str, operands: Operands, arguments: argparse.Namespace) -> float:
    """Prints one row. Returns NumPy's time divided by that of fusewise, or NaN if the results differ."""
    source = formula if "return" in formula else f"return {formula}"
    inputs = operands.get_inputs(source)
    kernel = fw.compile(source, cpu=arguments.cpu)
    calls: list[engines.Call] = [
        functools.partial(kernel, *(inputs[name] for name in kernel.input_names)),
        functools.partial(engines.define_function(source, inputs, {"np": np}), *inputs.values()),
    ]
    seconds = measure_min_seconds(calls[0], arguments.budget)
    if not matches_expected(*(np.asarray(call()) for call in calls)):
        print(f"{name:26}the result differs from NumPy's")
        return math.nan
    numpy_seconds = measure_min_seconds(calls[1], arguments.budget)
    if "@" in formula:
        wait_until_idle()
    speedup = numpy_seconds / seconds
    if speedup < arguments.below:
        print(f"{name:26}{seconds * 1e6:11.2f}{numpy_seconds * 1e6:11.2f}{speedup:10.2f}x", flush=True)
    return speedup


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["*"], help="glob patterns for names of calls or kinds"
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000, 100_000, 4_000_000])
    parser.add_argument("--budget", type=float, default=0.006, help="seconds of timing for each measurement")
    parser.add_argument("--below", type=float, default=math.inf, help="print only the speedups below this")
    parser.add_argument("--cpu", default="host", help="the option `cpu` of `compile`")
    arguments = parser.parse_args()
    table = tomllib.loads(Path(__file__).with_name("calls.toml").read_text())
    expressions = table.pop("operands")
    formulas = {
        name: formula
        for kind, calls in table.items()
        for name, formula in calls.items()
        if any(fnmatch.filter([kind, name], pattern) for pattern in arguments.patterns)
    }
    has_mismatch = False
    for size in arguments.sizes:
        print(f"\n{f'n = {size:,}':26}{'fusewise µs':>11}{'NumPy µs':>11}{'speedup':>11}")
        operands = Operands(expressions, size)
        speedups = {name: measure_speedup(name, text, operands, arguments) for name, text in formulas.items()}
        has_mismatch |= any(math.isnan(speedup) for speedup in speedups.values())
        slow_names = [name for name, speedup in speedups.items() if speedup < MIN_SPEEDUP]
        mean = statistics.geometric_mean(speedup for speedup in speedups.values() if not math.isnan(speedup))
        print(
            f"geometric mean {mean:.2f}x; {len(slow_names)} of {len(speedups)} below {MIN_SPEEDUP}x:",
            *slow_names,
        )
    return int(has_mismatch)


if __name__ == "__main__":
    raise SystemExit(main())
