"""Times whole array programs in fusewise, NumPy, hand-written Numba loops, JAX and a specialist library.

Every engine uses all cores and allocates its results. Every result is checked against NumPy's first. A time
is the median of repeated warm calls. `lead` is the time of the fastest peer divided by that of fusewise.
The timing code is that of bench/league/, which must be on the module path; `./dev programs` adds it.
"""

import argparse
import functools
import json
import math
import statistics
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import engines
import league

Program = dict[str, Any]
MAX_COMPARED_ELEMENTS = 200_000


def bind_formula(source: str, inputs: engines.Inputs, **scope: Any) -> engines.Call:
    function = engines.define_function(source.strip(), inputs, {"np": np, **scope})
    return engines.bind_arguments(function, tuple(inputs.values()))


def prepare_fusewise(program: Program, inputs: engines.Inputs) -> engines.Call:
    return engines.prepare_fusewise(program["formula"], inputs)[0]


def prepare_numpy(program: Program, inputs: engines.Inputs) -> engines.Call:
    return bind_formula(program["formula"], inputs)


@functools.cache
def compile_numba_loop(name: str) -> Any:
    import numba

    import numba_loops

    loop = getattr(numba_loops, name)
    flags = {"contract", "reassoc"} if name in numba_loops.REASSOCIATED_LOOPS else {"contract"}
    return numba.njit(loop, parallel="prange" in loop.__code__.co_names, error_model="numpy", fastmath=flags)


def prepare_numba(program: Program, inputs: engines.Inputs) -> engines.Call:
    return engines.bind_arguments(compile_numba_loop(program["name"]), tuple(inputs.values()))


def prepare_jax(program: Program, inputs: engines.Inputs) -> engines.Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    source = program["jax" if "jax" in program else "formula"].strip()
    function = engines.define_function(source, inputs, {"np": jax.numpy, "jax": jax})
    kernel = function if program.get("is_jax_eager") else jax.jit(function)
    arguments = tuple(jax.device_put(array) for array in inputs.values())
    return lambda: kernel(*arguments).block_until_ready()


def prepare_specialist(program: Program, inputs: engines.Inputs) -> engines.Call:
    if "specialist" not in program:
        raise NotImplementedError("no library specialises in this program")
    import bottleneck
    import fast_histogram
    import scipy

    return bind_formula(
        program["specialist"], inputs, bottleneck=bottleneck, fast_histogram=fast_histogram, scipy=scipy
    )


ENGINES: dict[str, Callable[[Program, engines.Inputs], engines.Call]] = {
    "fusewise": prepare_fusewise,
    "numpy": prepare_numpy,
    "numba": prepare_numba,
    "jax": prepare_jax,
    "specialist": prepare_specialist,
}


def check_agreement(actual: engines.Array, expected: engines.Array) -> None:
    """Compares the shapes, and evenly spaced elements of a large result."""
    step = expected.size // MAX_COMPARED_ELEMENTS + 1
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-9
    if actual.shape != expected.shape or not np.allclose(
        actual.flat[::step], expected.flat[::step], tolerance, tolerance
    ):
        raise AssertionError("the result differs from NumPy's")


def measure_program(program: Program, size: int, engine_names: list[str], budget: float) -> list[league.Row]:
    inputs = league.make_inputs(program["inputs"], size)
    exec(program.get("setup", ""), dict(inputs))
    expected = np.asarray(prepare_numpy(program, inputs)())
    rows = []
    for engine in engine_names:
        row = {"kind": program["kind"], "workload": program["name"], "n": size, "engine": engine}
        try:
            call = ENGINES[engine](program, inputs)
            if engine != "numpy":
                check_agreement(np.asarray(call()), expected)
            row["seconds"] = league.measure_median_seconds(call, budget)
        except Exception as error:
            if engine == "fusewise" or not isinstance(error, NotImplementedError):
                row["error"] = f"{type(error).__name__}: {error}"[:200]
        rows.append(row)
    return rows


def print_speedups_by_kind(rows: list[league.Row]) -> None:
    sizes = sorted({row["n"] for row in rows})
    print("\nlead by kind: geometric mean (worst)\n" + " " * 18 + "".join(f"{size:>20,}" for size in sizes))
    for kind in dict.fromkeys(row["kind"] for row in rows):
        cells = []
        for size in sizes:
            cases = league.collect_best_times(
                [row for row in rows if (row["kind"], row["n"]) == (kind, size)]
            )
            speedups = [league.compute_speedup(times) for times in cases.values()]
            is_complete = not any(math.isnan(speedup) for speedup in speedups)
            cells.append(
                f"{statistics.geometric_mean(speedups):.2f}x ({min(speedups):.2f}x)" if is_complete else "-"
            )
        print(f"{kind:18}" + "".join(f"{cell:>20}" for cell in cells))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path(__file__).with_name("programs.toml"))
    parser.add_argument("--only", nargs="+", help="names of programs or kinds")
    parser.add_argument("--engines", nargs="+", default=list(ENGINES), choices=ENGINES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 10_000_000])
    parser.add_argument("--budget", type=float, default=0.1, help="seconds of timing for each measurement")
    parser.add_argument("--json", type=Path, help="also write every measurement here")
    arguments = parser.parse_args()
    rows = []
    for kind, programs in tomllib.loads(arguments.programs.read_text()).items():
        for name, fields in programs.items():
            if arguments.only and not {kind, name} & set(arguments.only):
                continue
            program = fields | {"kind": kind, "name": name}
            for size in arguments.sizes:
                rows += measure_program(program, size, arguments.engines, arguments.budget)
    if arguments.json:
        arguments.json.write_text(json.dumps(rows))
    league.print_speedup_tables(rows, arguments.engines)
    print_speedups_by_kind(rows)
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
