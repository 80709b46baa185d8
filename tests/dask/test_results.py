import os
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest

import fusewise as fw
from chunking import EXACT_FORMULAS, ROUNDED_FORMULAS, check_chunked_call, choose_random_chunks, make_inputs

INPUTS = make_inputs()


@pytest.mark.parametrize("formula", EXACT_FORMULAS + ROUNDED_FORMULAS)
def test_any_chunking_matches_in_memory_call(formula):
    rng = np.random.default_rng(len(formula))
    for _ in range(4):
        check_chunked_call(
            formula,
            INPUTS,
            choose_random_chunks(rng, formula, INPUTS),
            rtol=1e-13 if formula in ROUNDED_FORMULAS else 0,
        )


def make_random_formula(rng, inputs):
    """Returns integer operations on shared values. NumPy accepts each statement."""
    scope, names, lines = vars(np) | inputs, list(inputs), []
    steps = [
        "{a} + {b}", "{a} * 3 - {b}", "where({a} > {b}, {a}, 1)", "{a}.T", "{a}[{slice}]",
        "{a}[..., {slice}]", "{a}[1:] - {a}[:-1]", "{a}[..., 1]", "{a}[:, None]", "{a}.sum(axis={axis})",
        "{a}.argmax(axis={axis})", "{a} - {a}.max(axis={axis}, keepdims=True)", "{a} + {b}.sum()",
        "{a}[{b} % 2]", "stack([{a}, {a} // 2], axis={axis})", "{a} + arange({a}.shape[-1])",
    ]  # fmt: skip
    while len(lines) < 7:
        text = rng.choice(steps).format(
            a=rng.choice(names[-3:]),
            b=rng.choice(names),
            axis=rng.integers(-1, 2),
            slice=rng.choice(["::-1", "1::2", "-2::-3", "1:-1", ":1"]),
        )
        try:
            value = eval(text, scope)
        except (IndexError, ValueError):
            continue
        if value.ndim <= 4 and value.size <= 2000:
            names.append(f"v{len(lines)}")
            scope[names[-1]] = value
            lines.append(f"{names[-1]} = {text}")
    return "\n".join([*lines, f"return {names[-1]}, {names[-2]}, {rng.choice(names)}"])


@pytest.mark.parametrize("seed", range(60))
def test_generated_formulas(seed):
    rng = np.random.default_rng(seed)
    inputs = {name: rng.integers(-9, 9, shape) for name, shape in {"p": 9, "q": (9, 1), "r": (9, 9)}.items()}
    formula = make_random_formula(rng, inputs)
    check_chunked_call(formula, inputs, choose_random_chunks(rng, formula, inputs))


def test_deep_reduction_tree_returns_first_index_on_ties():
    values = np.tile([1, 5, 5, 0], 50)
    check_chunked_call(
        "return v.argmax(), v.argmin(), v[::-1].argmax(), v.sum()", {"v": values}, {"v": 3}, "threads"
    )


def test_large_numpy_operand_is_chunked_like_dask_operand():
    inputs = {"a": np.arange(3000.0), "b": np.arange(3001.0)}
    (result,) = check_chunked_call("a * b[1:] + b[:-1]", inputs, {"a": 700})
    assert result.chunks == ((700, 700, 700, 700, 200),)


def test_evaluate_jit_and_select_accept_dask_arrays():
    x, scale = da.arange(10.0, chunks=4), 3

    @fw.jit
    def scale_and_increment(x, y, unused=0):
        return x * scale, y + 1

    results = [
        fw.evaluate("x * scale"),
        scale_and_increment(x, 1)[0],
        scale_and_increment.select(0)(x),
        scale_and_increment.select(1)(y=x * 3 - 1),
    ]
    for result in results:
        np.testing.assert_array_equal(result.compute(), np.arange(10.0) * 3)


def test_mutating_an_argument_after_the_call_does_not_change_the_result():
    small, large = np.ones(1), np.ones(1000)
    result = fw.compile("x + small + large")(da.zeros(1000, chunks=300), small, large)
    small[:] = large[:] = 9
    assert (result.compute() == 2).all()


@pytest.mark.parametrize(
    "options", [{"fuse": False}, {"disable": ["recompute", "push_views"]}, {"cpu": "avx2"}]
)
def test_options_propagate_to_stages(options):
    i = INPUTS["i"]
    result = fw.compile("((i * 2)[1:] - i.sum(axis=0)).max(axis=1)", **options)(da.from_array(i, 4))
    np.testing.assert_array_equal(result.compute(), ((i * 2)[1:] - i.sum(axis=0)).max(axis=1))


def test_each_result_is_a_distinct_object():
    x = da.ones(4, chunks=2)
    first, second = fw.compile("return x, x")(x)
    first[0] = 5
    assert (x.compute()[0], second.compute()[0]) == (1, 1)


def test_with_query_planning():
    script = """
import dask.array as da, numpy as np, fusewise as fw
values = np.arange(24.0).reshape(6, 4) ** 2
kernel = fw.compile("return x - x.mean(axis=0), x[1:] - y[:-1], x.T, x.max(), roll(x, 1), x.reshape(2, 3, 4)")
results = kernel((da.from_array(values, 3) * 2)[::-1], da.from_array(values, 2))
for actual, expected in zip(results, kernel((values * 2)[::-1], values), strict=True):
    assert isinstance(actual, da.Array) and hasattr(actual, "expr")
    np.testing.assert_allclose((actual + 1).compute(), expected + 1, rtol=1e-14)
"""
    subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"},
        check=True,
    )
