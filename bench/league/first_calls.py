"""Measures first calls beside the peers, and how compile time grows with the size of a formula.

Each engine runs in its own process, after a trivial formula has done its one-time set-up.
`--quick` leaves out Numba and TorchInductor, which take minutes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import engines
import league

Workloads = dict[str, dict[str, Any]]
Seconds = dict[str, float]

SHORT_ROW_FORMULAS = {
    "softmax": "e = exp(x - max(x, axis=-1, keepdims=True))\nreturn e / sum(e, axis=-1, keepdims=True)",
    "p_norm": "return sum(abs(x) ** 2.7, axis=-1) ** (1 / 2.7)",
    "cross_entropy": "return -mean(y * log(x) + (1 - y) * log1p(-x), axis=-1)",
    "phase_sum": "return sum(sin(x) * cos(y), axis=-1)",
}


def load_workloads() -> Workloads:
    workloads: Workloads = {}
    for file_name in ("workloads.toml", "more_workloads.toml"):
        workloads |= tomllib.loads(Path(__file__).with_name(file_name).read_text())
    for name, formula in SHORT_ROW_FORMULAS.items():
        inputs = {array: "float32 n/10,10 0.1 0.9" for array in "xy" if f"({array}" in formula}
        workloads[f"{name}_of_10"] = {"formula": formula, "inputs": inputs}
    return workloads


def measure_first_calls(engine: str, size: int) -> Seconds:
    prepare = engines.ENGINES[engine]
    prepare("return x + x", {"x": np.ones(size)})[0]()
    seconds = {}
    for name, workload in load_workloads().items():
        inputs = league.make_inputs(workload["inputs"], size)
        start = time.perf_counter()
        try:
            call = prepare(workload["formula"].strip(), inputs)[0]
            if engine not in ("numexpr", "jax"):  # their `prepare` makes the first call
                call()
        except Exception:  # the engine cannot express this formula
            if engine == "fusewise":
                raise
            continue
        seconds[name] = time.perf_counter() - start
    return seconds


def measure_in_subprocess(engine: str, size: int) -> Seconds:
    command = [sys.executable, __file__, "--worker", engine, str(size)]
    seconds: Seconds = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    return seconds


def report_first_calls(size: int, peers: list[str]) -> None:
    own = measure_in_subprocess("fusewise", size)
    print(f"\nfirst call on {size:,} elements: median {statistics.median(own.values()) * 1e3:.2f} ms")
    print(f"{'peer':10}{'formulas':>9}{'median ms':>11}{'median lead':>13}{'behind on':>11}  least lead")
    for peer in peers:
        seconds = measure_in_subprocess(peer, size)
        leads = {name: seconds[name] / own[name] for name in seconds}
        worst = min(leads, key=leads.__getitem__)
        print(
            f"{peer:10}{len(seconds):9}{statistics.median(seconds.values()) * 1e3:11.2f}"
            f"{statistics.median(leads.values()):12.1f}x{sum(lead < 1 for lead in leads.values()):11}"
            f"  {leads[worst]:.2f}x ({worst}, {own[worst] * 1e3:.1f} ms)"
        )


def generate_large_formulas(term_count: int) -> Iterator[tuple[str, str]]:
    terms = range(term_count)
    yield "picked columns", f"x[:, {[k * 7 % 2003 for k in terms]}] * 2"
    yield "summed columns", " + ".join(f"x[:, {k}] * x[0, {k}]" for k in terms)
    yield "stacked columns", f"stack([{', '.join(f'x[:, {k * 7 % 2003}]' for k in terms)}], axis=1)"
    yield "stacked terms", f"stack([{', '.join(f'x[0] * {k + 2}' for k in terms)}], axis=1)"
    loops = "".join(f"while y < {k + 2}:\n    y = y + 0.7\n" for k in range(term_count // 4))
    yield "sequential loops / 4", f"y = x[0]\n{loops}return y"
    depth = term_count // 16
    headers = "".join(" " * k + f"while y < 1 + {k} / 64:\n" for k in range(depth))
    yield "nested loops / 16", f"y = x[0]\n{headers}{' ' * depth}y = y + 3\nreturn y"


def report_compile_time_growth(term_counts: list[int]) -> None:
    import fusewise as fw

    x = np.random.default_rng(0).random((100, 2003))
    rows: dict[str, str] = {}
    for term_count in term_counts:
        for name, formula in generate_large_formulas(term_count):
            fw.release_caches()
            start = time.perf_counter()
            kernel = fw.compile(formula)
            kernel(x)
            kernel(x)
            rows[name] = rows.get(name, "") + f"{(time.perf_counter() - start) * 1e3:9.0f}"
    print(f"\n{'ms until machine code':24}" + "".join(f"{count:9}" for count in term_counts))
    for name, row in rows.items():
        print(f"{name:24}{row}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        print(json.dumps(measure_first_calls(args.worker[0], int(args.worker[1]))))
        return
    compilers = ["jax"] if args.quick else ["jax", "numba", "inductor"]
    report_first_calls(1_000, ["numexpr", *compilers])
    report_first_calls(1_000_000, compilers)
    report_compile_time_growth([125, 250, 500, 1000])


if __name__ == "__main__":
    main()
