"""Measures the overhead for Python callers: a small warm call, calls on new shapes, and the import."""

import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import fusewise as fw


def measure_nanoseconds(statement: str, **names: Any) -> float:
    return min(timeit.repeat(statement, globals=names, number=10_000, repeat=50)) / 10_000 * 1e9


def report_warm_call() -> None:
    a, b = np.random.default_rng(0).random((2, 16))
    numpy_ns = measure_nanoseconds("a + b", a=a, b=b)
    fusewise_ns = measure_nanoseconds("k(a, b)", k=fw.compile("a + b"), a=a, b=b)
    ratio = fusewise_ns / numpy_ns
    print(f"16 elements: {fusewise_ns:.0f} ns, NumPy {numpy_ns:.0f} ns, {ratio:.2f}x (target: at most 1.5x)")
    jit_ns = measure_nanoseconds("f(a, b)", f=fw.jit(lambda a, b: a + b), a=a, b=b)
    evaluate_ns = measure_nanoseconds("evaluate('a + b')", evaluate=fw.evaluate, a=a, b=b)
    print(f"  through jit: {jit_ns:.0f} ns; through evaluate: {evaluate_ns:.0f} ns")


# Each case is a NumPy expression, and the shapes of its inputs for two extents.
NEW_SHAPE_CASES: dict[str, Callable[[int, int], dict[str, tuple[int, ...]]]] = {
    "2 * a + 3 * b": lambda m, n: {"a": (m,), "b": (m,)},
    "x[1:] - x[:-1]": lambda m, n: {"x": (m,)},
    "x[::2] * x[::2]": lambda m, n: {"x": (m,)},
    "x.sum()": lambda m, n: {"x": (m,)},
    "(x * x).sum()": lambda m, n: {"x": (100 * m + n,)},
    "(x - x.mean()) / x.std()": lambda m, n: {"x": (m,)},
    "x * w + b": lambda m, n: {"x": (m, 64), "w": (64,), "b": (64,)},
    "a[:, None] - b": lambda m, n: {"a": (m,), "b": (n,)},
    "x.max(axis=1)": lambda m, n: {"x": (m, n)},
    "x - x.mean(axis=0)": lambda m, n: {"x": (m, n)},
    "((a - b) ** 2).mean()": lambda m, n: {"a": (m, n), "b": (m, n)},
    "np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)": lambda m, n: {"x": (m, n)},
    "x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] + x[:-2, 1:-1]": lambda m, n: {"x": (m, n)},
}


def measure_each_call(function: Callable[..., Any], calls: list[list[Any]]) -> list[float]:
    microseconds = []
    for arguments in calls:
        start = time.perf_counter()
        function(*arguments)
        microseconds.append((time.perf_counter() - start) * 1e6)
    return microseconds


def report_new_shapes() -> None:
    """A new kernel of the same formula shares machine code and no plan, so the times include all planning."""
    rng = np.random.default_rng(0)
    values = rng.random(1 << 18)
    averages: list[Callable[[list[float]], float]] = [statistics.median, statistics.fmean]
    extents = list(zip(rng.permutation(range(100, 1100)), rng.integers(100, 200, 1000), strict=True))
    print("1,000 new shapes in random order, in us for each call (target: at most 1x)")
    print(f"{'':56}{'median':>8}{'NumPy':>8}{'ratio':>8}{'mean':>8}{'NumPy':>8}{'ratio':>8}")
    for source, get_shapes in NEW_SHAPE_CASES.items():
        names = fw.compile(source).input_names
        all_shapes = [get_shapes(int(m), int(n)) for m, n in extents]
        calls = [[np.ndarray(shapes[name], buffer=values) for name in names] for shapes in all_shapes]
        numpy_function = eval(f"lambda {', '.join(names)}: {source}")
        fusewise_times = [measure_each_call(fw.compile(source), calls) for _ in range(3)]
        numpy_times = [measure_each_call(numpy_function, calls) for _ in range(2)]
        columns = ""
        for average in averages:
            fusewise_us, numpy_us = min(map(average, fusewise_times)), min(map(average, numpy_times))
            columns += f"{fusewise_us:8.1f}{numpy_us:8.1f}{fusewise_us / numpy_us:7.2f}x"
        print(f"{source:56}{columns}", flush=True)


def report_import_time() -> None:
    script = (
        "import numpy, time; start = time.perf_counter(); import fusewise; print(time.perf_counter() - start)"
    )
    times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(11)]
    print(f"import, after NumPy's: {statistics.median(times) * 1e3:.1f} ms (target: at most 30 ms)")


if __name__ == "__main__":
    report_warm_call()
    report_new_shapes()
    report_import_time()
