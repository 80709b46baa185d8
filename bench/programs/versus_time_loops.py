"""Times the simulations of time_loops.py under `fw.jit`, beside parallel Numba loops, JAX and Halide.

Every engine uses all cores. A time is the median of repeated warm calls. Results are checked against NumPy's
on a small grid. `lead` is the time of the faster of Numba and JAX divided by that of fusewise. Halide runs in
another interpreter, which `--halide-python` names, and only on the stencils that halide_time_loops.py has.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import engines
import league
import time_loops

CHECKED_SIZE = 30_000
Simulation = Callable[..., Any]


def prepare_fusewise(name: str) -> Simulation:
    import fusewise

    return fusewise.jit(getattr(time_loops, name))


def prepare_numba(name: str) -> Simulation:
    import numba_time_loops

    simulation: Simulation = getattr(numba_time_loops, name)
    return simulation


def prepare_jax(name: str) -> Simulation:
    """The fields stay on the device between calls, and each call may overwrite them."""
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax_time_loops

    step = getattr(jax_time_loops, name)
    loop = jax.jit(
        lambda steps, fields: jax.lax.fori_loop(0, steps, lambda t, state: step(t, *state), fields),
        static_argnums=0,
        donate_argnums=1,
    )
    states: dict[tuple[int, ...], Any] = {}

    def run_loop(steps: int, *fields: engines.Array) -> Any:
        shape = fields[0].shape
        states[shape] = jax.block_until_ready(
            loop(steps, states.get(shape) or tuple(map(jax.numpy.array, fields)))
        )
        return states[shape]

    return run_loop


ENGINES: dict[str, Callable[[str], Simulation]] = {
    "fusewise": prepare_fusewise,
    "numba": prepare_numba,
    "jax": prepare_jax,
}


def check_simulation(name: str, simulation: Simulation, steps: int) -> None:
    def compute_results(function: Simulation) -> Any:
        fields = league.make_inputs(time_loops.INPUTS[name], CHECKED_SIZE).values()
        return function(steps, *fields) or fields

    for actual, expected in zip(
        compute_results(simulation), compute_results(getattr(time_loops, name)), strict=False
    ):
        tolerance = 1e-3 if expected.dtype == np.float32 else 1e-9
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=name)


def measure_halide(python: str, name: str, size: int, steps: int) -> dict[str, float]:
    script = Path(__file__).with_name("halide_time_loops.py")
    output = subprocess.check_output([python, script, name, str(size), str(steps)])
    times: dict[str, float] = json.loads(output)
    return times


def print_row(name: str, times: dict[str, float], columns: list[str]) -> None:
    cells = [f"{times[engine] * 1e3:11.2f}" if engine in times else f"{'-':>11}" for engine in columns]
    lead = league.compute_speedup({engine: times[engine] for engine in times.keys() & ENGINES.keys()})
    halide_ratio = (
        f"{times['halide'] / times['fusewise']:12.2f}x" if {"halide", "fusewise"} <= set(times) else ""
    )
    print(f"{name:14}{''.join(cells)}{lead:10.2f}x{halide_ratio}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(time_loops.INPUTS), choices=time_loops.INPUTS)
    parser.add_argument("--engines", nargs="+", default=list(ENGINES), choices=ENGINES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 10_000_000])
    parser.add_argument("--steps", type=int, help="by default 200, and 20 above 1,000,000 elements")
    parser.add_argument("--budget", type=float, default=0.2, help="seconds of timing for each measurement")
    parser.add_argument("--halide-python", help="a Python interpreter that has the packages halide and numpy")
    arguments = parser.parse_args()
    simulations = {
        (name, engine): ENGINES[engine](name) for name in arguments.only for engine in arguments.engines
    }
    for (name, _), simulation in simulations.items():
        check_simulation(name, simulation, 20)
    columns = [*arguments.engines, *(["halide"] if arguments.halide_python else [])]
    for size in arguments.sizes:
        steps = arguments.steps or (200 if size <= 1_000_000 else 20)
        titles = "".join(f"{title:>11}" for title in [*columns, "lead"])
        print(
            f"\nn = {size:,}, {steps} steps, milliseconds\n{'':14}{titles}"
            + "  over halide" * ("halide" in columns)
        )
        leads = []
        for name in arguments.only:
            inputs = (steps, *league.make_inputs(time_loops.INPUTS[name], size).values())
            times = {}
            for engine in arguments.engines:
                call = engines.bind_arguments(simulations[name, engine], inputs)
                call()
                times[engine] = league.measure_median_seconds(call, arguments.budget)
            leads.append(league.compute_speedup(times))
            if arguments.halide_python:
                times |= measure_halide(arguments.halide_python, name, size, steps)
            print_row(name, times, columns)
        if len(arguments.engines) > 1:
            print(f"lead: geometric mean {statistics.geometric_mean(leads):.2f}x, worst {min(leads):.2f}x")


if __name__ == "__main__":
    main()
