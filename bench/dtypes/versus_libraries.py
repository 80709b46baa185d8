"""Times bfloat16 formulas against TorchInductor, and nullable columns against Polars and pyarrow.

Every library allocates its results and may use all cores. The timing code is that of bench/league/, which
must be on the module path.
"""

import argparse
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import engines
import fusewise as fw
import league

ELEMENT_COUNTS = (100_000, 10_000_000)
BFLOAT16_FORMULAS = ("a * b + c * a - b", "a * tanh(b) + exp(c)", "((a - b) * c).sum()")
# Each has five operations. pyarrow has a function for each operator.
NULLABLE_FORMULAS = {
    "(a + b) * c - a / b + c": "add(subtract(multiply(add(a, b), c), divide(a, b)), c)",
    "(a * b > c) & (a + c < 1.0)": "and_kleene(greater(multiply(a, b), c), less(add(a, c), 1.0))",
    "((a - b) * c + a * 2.0).sum()": "sum(add(multiply(subtract(a, b), c), multiply(a, 2.0)))",
}
NULL_FRACTION = 0.1
SPIN_WAIT_SECONDS = 0.15  # for which the threads of the previous library may keep the cores busy

# A formula, a call of fusewise, and a call of each peer.
Case = tuple[str, engines.Call, dict[str, engines.Call]]


@functools.cache
def make_arrays(element_count: int) -> engines.Inputs:
    return league.make_inputs(dict.fromkeys("abc", "float64 n 0.1 1"), element_count)


def define_expression(formula: str, scope: dict[str, Any]) -> Callable[..., Any]:
    return engines.define_function(f"return {formula}", "abc", scope)


def bind_formula(formula: str, arguments: tuple[Any, ...]) -> engines.Call:
    return engines.bind_arguments(fw.compile(f"def kernel(a, b, c): return {formula}"), arguments)


def list_bfloat16_cases(element_count: int, formula_count: int) -> Iterator[Case]:
    import ml_dtypes
    import torch

    arrays = tuple(array.astype(ml_dtypes.bfloat16) for array in make_arrays(element_count).values())
    tensors = tuple(torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) for array in arrays)
    for formula in BFLOAT16_FORMULAS[:formula_count]:
        torch.compiler.reset()
        function = define_expression(formula, {"tanh": torch.tanh, "exp": torch.exp})
        peer = engines.bind_arguments(torch.compile(function, dynamic=False, fullgraph=True), tensors)
        call = bind_formula(formula, tensors)
        # TorchInductor rounds only its result, and fusewise rounds after each operation.
        np.testing.assert_allclose(
            np.asarray(call(), np.float32),
            peer().float().numpy(),
            0.05,
            0.05 if "sum" not in formula else element_count / 1000,
        )
        yield formula, call, {"TorchInductor": peer}


def list_nullable_cases(element_count: int, formula_count: int) -> Iterator[Case]:
    import polars as pl
    import pyarrow as pa
    import pyarrow.compute as pc

    rng = np.random.default_rng(0)
    arrays = make_arrays(element_count).values()
    columns = tuple(pa.array(array, mask=rng.random(element_count) < NULL_FRACTION) for array in arrays)
    frame = pl.DataFrame(dict(zip("abc", columns, strict=True)))
    for formula, arrow_formula in list(NULLABLE_FORMULAS.items())[:formula_count]:
        function = define_expression(formula, {})
        query = frame.lazy().select(function(*map(pl.col, "abc")))
        peers: dict[str, engines.Call] = {
            "pyarrow": engines.bind_arguments(define_expression(arrow_formula, vars(pc)), columns),
            "Polars eager": engines.bind_arguments(function, tuple(frame)),
            "Polars in-memory": functools.partial(query.collect, engine="in-memory"),
            "Polars streaming": functools.partial(query.collect, engine="streaming"),
        }
        call = bind_formula(formula, columns)
        actual, expected = call(), peers["pyarrow"]()
        assert (
            actual.equals(expected) if isinstance(actual, pa.Array) else np.isclose(actual, expected.as_py())
        )
        yield formula, call, peers


def measure_seconds(call: engines.Call, budget: float) -> float:
    time.sleep(SPIN_WAIT_SECONDS)
    return league.measure_median_seconds(call, budget)


def main() -> None:
    suites = {"bfloat16": list_bfloat16_cases, "nullable": list_nullable_cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=suites)
    parser.add_argument(
        "--quick", action="store_true", help="time briefly, and compile one formula with Torch"
    )
    options = parser.parse_args()
    budget = 0.05 if options.quick else 0.5
    print(
        "| dtype | formula | elements | fusewise, us | fastest peer | its time, us | ratio |\n"
        + "|---" * 7
        + "|"
    )
    for suite in [options.only] if options.only else suites:
        for element_count in ELEMENT_COUNTS:
            for formula, call, peers in suites[suite](
                element_count, 1 if options.quick and suite == "bfloat16" else 3
            ):
                call()  # the second call generates machine code
                seconds = measure_seconds(call, budget)
                peer_seconds, peer = min((measure_seconds(peers[name], budget), name) for name in peers)
                cells = (
                    f"{seconds * 1e6:.0f} | {peer} | {peer_seconds * 1e6:.0f} | {peer_seconds / seconds:.1f}x"
                )
                print(f"| {suite} | `{formula}` | {element_count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
