import itertools
import math

import numpy as np
import pytest
from oracle import (
    DTYPES,
    FLOATS,
    assert_same,
    check_expressions,
    check_formula,
    evaluate_with_fusewise,
    make_edge_values,
    make_small_integers,
)

import fusewise as fw

EXACT = ["sum", "mean", "min", "max", "any", "all", "count_nonzero", "argmin", "argmax", "ptp"]
SKIP_NAN = ["nansum", "nanmean", "nanmin", "nanmax"]
AXES = [None, 0, 1, -1, (0, 1), (2, 0), (1, 2), (), 3, (0, 0)]

LAYOUTS = {
    "c": lambda x: x,
    "fortran": np.asfortranarray,
    "rotated": lambda x: np.ascontiguousarray(x.transpose(1, 2, 0)).transpose(2, 0, 1),
    "reversed": lambda x: x[::-1, :, ::-1],
    "strided": lambda x: np.repeat(x, 3, axis=2)[:, :, ::3],
    "repeated": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_every_reduction_of_every_dtype(dtype, axis):
    x = np.abs(make_small_integers((5, 37))).astype(dtype)
    check_expressions([f"{name}(x, axis={axis})" for name in EXACT + SKIP_NAN], x=x)
    check_expressions([f"{name}(x[:3, :1], axis={axis})" for name in ("prod", "nanprod")], x=x)
    # NumPy's float16 sums along a column round at every term.
    dispersions = [f"{name}(x, axis={axis})" for name in ("var", "std", "nanstd", "linalg.norm")]
    check_expressions([text.replace("linalg", "np.linalg") for text in dispersions], ulp=8, x=x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_extreme_values(dtype):
    x = np.stack(np.meshgrid(make_edge_values(dtype), make_edge_values(dtype)), axis=-1).reshape(-1, 2)
    names = [name for name in EXACT + SKIP_NAN if dtype != "float16" or name != "nanmean"]
    check_expressions([f"{name}(x, axis=1)" for name in [*names, "prod"]], signed_zeros=False, x=x)
    order_independent = ["min", "max", "argmin", "argmax", "nanmin", "nanmax", "count_nonzero"]
    check_expressions([f"{name}(x, axis={axis})" for name in order_independent for axis in (None, 0)], x=x)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", AXES)
def test_every_axis_of_every_layout(layout, axis):
    x = LAYOUTS[layout](make_small_integers((4, 19, 35), "float32"))
    texts = [f"{name}(x, axis={axis})" for name in ("sum", "max", "argmin")]
    check_expressions([*texts, f"x - mean(x, axis={axis}, keepdims=True)"], x=x)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (0, 3), (3, 0), (0, 0), (1, 5), (5, 1)])
def test_degenerate_shapes(shape):
    axes = [None, *range(len(shape)), 2]
    texts = [f"{name}(x, axis={axis})" for name in [*EXACT, "prod", "nansum", "nanmax"] for axis in axes]
    check_expressions(
        [*texts, "sum(x, keepdims=True)", "sum(x, axis=-1)", "sum(-0.0 * abs(x))"],
        x=make_small_integers(shape),
    )


def test_options():
    texts = ["x.sum(0, np.float32)", "sum(x, dtype=int8)", "x.mean(dtype='float32')", "np.max(x, 1)"]
    texts += ["x.std(axis=1, ddof=1)", "var(x, ddof=k)", "var(x, axis=0, ddof=9)", "x.argmax(keepdims=True)"]
    texts += ["sum(x, dtype=bool)", "mean(x, dtype=int32)", "np.sum([x, x], axis=0)", "sum(x * 0.5 > 1)"]
    check_expressions(texts, ulp=4, x=make_small_integers((4, 50), "int8") * 13, k=2)


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_nan_reductions_skip_nans(dtype):
    x = make_small_integers((6, 40), dtype)
    x[x > 5] = x[2] = x[:, 7] = np.nan
    calls = [f"{name}(x, axis={axis}" for name in SKIP_NAN for axis in (None, 0, 1)]
    check_expressions(
        [call + ")" for call in calls] + ["argmax(x, axis=1)", "argmin(x)", "max(x, axis=0)"], x=x
    )
    check_expressions(["nanvar(x, axis=0, ddof=3)", "nanstd(x, axis=1)"], ulp=8, x=x)


@pytest.mark.parametrize("dtype", FLOATS[1:])
@pytest.mark.parametrize(
    ("shape", "axis"), [((1_000_003, 1), 0), ((300_001, 3), 0), ((3, 300_001), 1), ((9_000, 70), 0)]
)
def test_sum_is_within_error_bound_and_independent_of_thread_count(dtype, shape, axis):
    x = np.random.default_rng(2).uniform(0.1, 0.2, shape).astype(dtype)
    shifted = np.empty(x.size + 1, dtype)[1:].reshape(shape)
    shifted[...] = x
    kernel = fw.compile(f"sum(x, axis={axis})")
    actual = kernel(x)
    expected = np.array([math.fsum(terms) for terms in np.moveaxis(x, axis, -1).tolist()])
    assert np.all(np.abs(actual - expected) <= (32 + math.log2(shape[axis])) * np.finfo(dtype).eps * expected)
    try:
        for thread_count, array in itertools.product([1, 2, 5], [x, shifted]):
            fw.set_threads(thread_count)
            assert_same(kernel(array), actual, thread_count)
    finally:
        fw.set_threads(0)


def test_ties_in_long_array_return_first_index():
    x = np.zeros(400_000, "float32")
    x[[123_457, 300_000, 399_999]] = 1
    check_formula("argmax(x), argmin(x), argmax(x[::-1]), argmin(-x)", x=x)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_reductions_with_consumers(axis):
    x = np.random.default_rng(3).normal(size=(33, 129))
    source = f"""
        e = exp(x - max(x, axis={axis}, keepdims=True))
        p = e / sum(e, axis={axis}, keepdims=True)
        return p, sum(p * p), max(sum(p, axis=0)), sum(x > mean(x), axis=1)
    """
    check_formula(source, ulp=64, x=x)


def test_reduction_counts_broadcast_elements():
    inputs = {"a": make_small_integers((7, 1)), "b": make_small_integers(5), "k": 2}
    check_formula(
        "sum(a + b), sum(a + 0 * b, axis=1), sum(full_like(b, k)), prod(ones_like(a) * k)", **inputs
    )
    assert evaluate_with_fusewise("sum(k)", inputs) == (2,)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint32", "int64", "float32", "float64"])
@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_ties_return_first_index_across_lanes_blocks_and_tiles(name, dtype):
    fill_value, extreme_value = (1, 0) if name == "argmin" else (0, 1)
    kernel = fw.compile(f"return {name}(x), {name}(x, axis=1), {name}(x.T)")
    for size in [9, 70, 8200, 140_001]:
        for first_index in [None, 0, 1, size // 2, size - 1]:
            x = np.full((2, size), fill_value, dtype)
            if first_index is not None:
                x[1, first_index::37] = extreme_value
                x[0, -1] = extreme_value
            numpy_function = getattr(np, name)
            for actual, expected in zip(
                kernel(x), [numpy_function(x), numpy_function(x, axis=1), numpy_function(x.T)], strict=True
            ):
                assert np.array_equal(actual, expected), (size, first_index)


def test_ddof_must_be_scalar():
    check_formula("var(x, ddof=k)", x=np.arange(4.0), k=2)
    with pytest.raises(ValueError, match="ddof"):
        evaluate_with_fusewise("var(x, ddof=k)", {"x": np.arange(4.0), "k": np.arange(4)})


def test_average_and_methods_of_ufuncs():
    texts = [
        "average(x)",
        "average(x, weights=x * x)",
        "average(x, 1, w)",
        "average(x, weights=w)",
        "average(x, 0, w)",
    ]
    texts += [
        "average(x, (1, 0), x.T + 10, keepdims=True)",
        "average(float32(w), weights=w)",
        "np.add.reduce(x)",
    ]
    texts += [
        "np.multiply.reduce(x, None, float64)",
        "np.maximum.reduce([w, -w, w * 2])",
        "np.fmin.reduce(x, 1)",
    ]
    texts += [
        "np.logical_or.reduce(x > 5, keepdims=True)",
        "np.logical_and.reduce(x)",
        "np.subtract.outer(x, w)",
    ]
    check_expressions(
        [*texts, "np.less.outer(w, 2)"], x=make_small_integers((2, 4), "int16"), w=np.arange(4, dtype="int8")
    )
    with pytest.raises(ZeroDivisionError, match="weights"):
        fw.compile("average(x, weights=x - 1)")(np.arange(3))
