"""The option `fast_math`."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from oracle import assert_same, make_edge_value_pairs, make_edge_values

import fusewise as fw

A, B, C = np.random.default_rng(0).normal(size=(3, 203))


def compute_fma(a, b, c):
    return np.array([float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in np.broadcast(a, b, c)])


def multiply_add(a, b, c):
    return a * b + c


@pytest.mark.parametrize(
    ("formula", "signs"),
    [("a * b + c", (1, 1)), ("c + a * b", (1, 1)), ("a * b - c", (1, -1)), ("c - a * b", (-1, 1))],
)
def test_product_and_sum_round_once(formula, signs):
    inputs = {"a": A, "b": B, "c": C}
    assert_same(fw.evaluate(formula, inputs, fast_math=True), compute_fma(signs[0] * A, B, signs[1] * C))
    assert_same(fw.evaluate(formula, inputs), eval(formula, inputs))


def test_division_by_a_broadcast_or_shared_divisor_multiplies_by_its_reciprocal():
    assert_same(fw.compile("a / s", fast_math=True)(A, 3.0), A * (1 / 3.0))
    assert_same(fw.compile("a / 7 + c", fast_math=True)(A, C), compute_fma(A, 1 / 7, C))
    assert_same(fw.compile("a / s", fast_math=True)(A, B[:3, None]), A * (1 / B[:3, None]))
    assert_same(fw.compile("a / b, c / b", fast_math=True)(A, B, C)[1], C * (1 / B))
    assert_same(fw.compile("a / b", fast_math=True)(A, B), A / B)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values_keep_their_meaning(dtype):
    x, y = make_edge_value_pairs(dtype, dtype)
    values = make_edge_values(dtype)
    with np.errstate(all="ignore"):
        assert_same(fw.evaluate("values / values[:, None]", fast_math=True), values / values[:, None], ulp=2)
        assert_same(fw.evaluate("x * y + 0.5", fast_math=True), x * y + 0.5, ulp=1)


@pytest.mark.parametrize(
    "formula",
    ["floor(x / 49)", "(x / 49).astype(np.int64)", "round(x * 0.1 + 0.25, 1)", "histogram(x / 49, 10)[0]"],
)
def test_values_that_become_integers_are_exact(formula):
    x = np.arange(101) * 49.0
    assert_same(fw.evaluate(formula, fast_math=True), eval(formula, vars(np) | {"np": np, "x": x}))


def test_bits_do_not_depend_on_fusion_or_on_the_index():
    formula = "t = a * b + c\nreturn roll(t, 1) * 0.3 + t / 3 - roll(t, -1) * b"
    expected = fw.compile(formula, fast_math=True)(A, B, C)
    assert_same(fw.compile(formula, fast_math=True, fuse=False)(A, B, C), expected)
    rolled_inputs = (np.roll(operand, 5) for operand in (A, B, C))
    assert_same(fw.compile(formula, fast_math=True)(*rolled_inputs), np.roll(expected, 5))


def test_option_reaches_pickles_jit_dask_and_explain():
    expected = compute_fma(A, B, C)
    assert (expected != multiply_add(A, B, C)).any()
    kernel = pickle.loads(pickle.dumps(fw.compile("a * b + c", fast_math=True)))
    assert kernel.options["fast_math"]
    assert_same(kernel(A, B, C), expected)
    assert_same(fw.jit(multiply_add, fast_math=True)(A, B, C), expected)
    report = kernel.explain(A, B, C)
    assert "fast_math" in str(report) and "fma" in report.ir("frontend")
    chunked = pytest.importorskip("dask.array").from_array(A, chunks=101)
    assert_same(kernel(chunked, B, C).compute(scheduler="sync"), expected)
