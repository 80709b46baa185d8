"""Prints this machine's scaling curve: the speedup of each league workload over one thread.

A time is the median of repeated warm calls, minimised over the rounds. A workload that is bound by memory
stops scaling where the threads saturate the memory bandwidth.
"""

import argparse
import itertools
import math
import statistics
import tomllib
from pathlib import Path

import engines
import fusewise as fw
from league import make_inputs, measure_median_seconds


def list_thread_counts(max_count: int) -> list[int]:
    return sorted({2**exponent for exponent in range(max_count.bit_length())} | {max_count})


def measure_seconds(call: engines.Call, thread_counts: list[int], budget: float, rounds: int) -> list[float]:
    seconds = dict.fromkeys(thread_counts, math.inf)
    for _, thread_count in itertools.product(range(rounds), thread_counts):
        fw.set_threads(thread_count)
        call()
        seconds[thread_count] = min(seconds[thread_count], measure_median_seconds(call, budget))
    return list(seconds.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("workloads.toml"))
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 10_000_000])
    parser.add_argument("--max-threads", type=int, default=fw.get_threads())
    parser.add_argument("--budget", type=float, default=0.05, help="seconds for each measurement")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    thread_counts = list_thread_counts(options.max_threads)
    for size in options.sizes:
        header = "".join(f"{count:>8}" for count in thread_counts[1:])
        print(f"\n{f'{size:,} elements':<22}{'1 thread':>12}{header}")
        curves = []
        for name, workload in tomllib.loads(options.workloads.read_text()).items():
            inputs = make_inputs(workload["inputs"], size)
            call = engines.prepare_fusewise(workload["formula"].strip(), inputs)[0]
            serial, *parallel = measure_seconds(call, thread_counts, options.budget, options.rounds)
            curves.append([serial / seconds for seconds in parallel])
            speedups = "".join(f"{speedup:7.2f}x" for speedup in curves[-1])
            print(f"{name:<22}{serial * 1e6:9.0f} us{speedups}", flush=True)
        means = map(statistics.geometric_mean, zip(*curves, strict=True))
        print(f"{'geometric mean':<34}" + "".join(f"{mean:7.2f}x" for mean in means))


if __name__ == "__main__":
    main()
