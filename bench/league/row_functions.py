"""Times `frame.apply(function, axis=1)` with `engine=fw.jit` beside pandas' Numba engine.

The peer takes its rows as arrays, with `raw=True`. `--series` times its far slower default.
"""

import argparse
import functools
import math
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import engines
import fusewise as fw
import league

COLUMNS = ["price", "tax", "units", "rate"]
FUNCTIONS = {
    "total": 'return row["price"] * row["units"] * (1 + row["tax"])',
    "discount": """
gross = row["price"] * row["units"]
if gross > 500:
    return gross * 0.8
elif row["units"] >= 5:
    return gross * 0.95
return gross""",
    "payment": """
if row["rate"] < 0.001:
    return row["price"] / 120
growth = math.exp(120 * math.log1p(row["rate"]))
return row["price"] * row["rate"] * growth / (growth - 1)""",
    "clamp": 'return min(max(row["price"] * row["tax"], 1.0), 15.0)',
    "halvings": """
value, count = row["price"], 0
while value > 1:
    value /= 2
    count += 1
return count""",
}


def define_row_function(body: str, is_raw: bool) -> Callable[..., Any]:
    for index, label in enumerate(COLUMNS if is_raw else []):
        body = body.replace(f'"{label}"', str(index))
    return engines.define_function(body.strip(), ["row"], {"math": math})


def measure_speedup(name: str, frame: Any, budget: float, has_raw_peer: bool) -> float:
    labelled, peer = (define_row_function(FUNCTIONS[name], is_raw) for is_raw in (False, has_raw_peer))
    calls = {
        "fusewise": functools.partial(frame.apply, labelled, axis=1, engine=fw.jit(strict=True)),
        "numba": functools.partial(frame.apply, peer, axis=1, engine="numba", raw=has_raw_peer),
    }
    expected = frame.head(200).apply(labelled, axis=1)
    for call in calls.values():
        np.testing.assert_allclose(call().head(200), expected, rtol=1e-12)
    seconds = {engine: league.measure_median_seconds(call, budget) for engine, call in calls.items()}
    speedup = seconds["numba"] / seconds["fusewise"]
    times = "".join(f"{value * 1e3:>12.2f}" for value in seconds.values())
    print(f"{name:10}{len(frame):>11,}{times}{speedup:>9.1f}x", flush=True)
    return speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FUNCTIONS), help="the functions to run")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the row count")
    parser.add_argument("--budget", type=float, default=0.2, help="seconds of timing for each table entry")
    parser.add_argument("--series", action="store_true", help="give the peer its rows as Series")
    options = parser.parse_args()
    uniform = functools.partial(np.random.default_rng(0).uniform, size=options.rows)
    columns = [uniform(1, 100), uniform(0, 0.3), np.round(uniform(1, 10)), uniform(0, 0.01)]
    frame = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    print(f"{'ms':10}{'rows':>11}{'fusewise':>12}{'numba':>12}{'speedup':>10}")
    speedups = [measure_speedup(name, frame, options.budget, not options.series) for name in options.names]
    print(f"geometric mean: {statistics.geometric_mean(speedups):.1f}x")


if __name__ == "__main__":
    main()
