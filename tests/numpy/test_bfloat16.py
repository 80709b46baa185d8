"""bfloat16, against ml_dtypes."""

import dask.array as da
import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import fusewise as fw

EVERY_VALUE = np.arange(2**16, dtype=np.uint16).view(bfloat16)
SHUFFLED = np.random.default_rng(0).permutation(EVERY_VALUE)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_same_values(actual, expected):
    assert actual.dtype == expected.dtype
    is_number = actual == actual
    assert_array_equal(is_number, expected == expected)
    assert actual[is_number].tobytes() == expected[is_number].tobytes()


@pytest.mark.parametrize("cpu", ["host", "avx2"])
@pytest.mark.parametrize(
    "text",
    [
        "x + y, x * y - x, x / y, np.sqrt(x), -x * 0.1, abs(x - y) + 3, x * x * y * y",
        "x < y, np.where(x > y, x, 0.3), np.floor(x), np.rint(x), np.isfinite(x * y), np.copysign(x, y) * y",
    ],
)
def test_each_operation_is_rounded(text, cpu):
    actual = fw.compile(text, cpu=cpu)(x=EVERY_VALUE, y=SHUFFLED)
    for result, expected in zip(actual, eval(text, {"np": np, "x": EVERY_VALUE, "y": SHUFFLED}), strict=True):
        assert_same_values(result, expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "i4", "i8", "u8"])
def test_cast_rounds_once(dtype):
    if dtype[0] == "f":
        midpoints = ((np.arange(2**16, dtype=np.uint32) << 16) | 0x8000).view(np.float32).astype(dtype)
        payloads = np.array([0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF], np.uint32).view(np.float32).astype(dtype)
        values = np.concatenate(
            [midpoints, np.nextafter(midpoints, 0), np.nextafter(midpoints, np.inf), payloads]
        )
    else:
        midpoints = np.array([(m << s) + d for m in (257, 259, 511) for s in range(55) for d in (-1, 0, 1)])
        values = np.concatenate([midpoints, -midpoints]).astype(dtype)
    assert_same_values(fw.compile("x.astype(bfloat16)")(values), values.astype(bfloat16))


def test_promotion():
    x = np.ones(2, bfloat16)
    add = fw.compile("x + y")
    for dtype in ("?", "i1", "u1", "i2", "i4", "u8", "f2", "f4", "f8"):
        assert add(x, np.ones(2, dtype)).dtype == (x + np.ones(2, dtype)).dtype
    assert add(x, 1e3).dtype == add(np.int8(1), bfloat16(2)).dtype == bfloat16


def test_math_function_is_within_one_ulp():
    x = EVERY_VALUE[np.abs(EVERY_VALUE) < 80]
    actual = fw.compile("exp(x)")(x)
    expected = np.exp(x.astype(np.float64)).astype(bfloat16)
    assert np.abs(actual.view(np.int16) - expected.view(np.int16)).max() <= 1


def test_reductions_accumulate_in_float32():
    x = np.ones((3, 1024), bfloat16)
    total, mean, product = fw.compile("x.sum(axis=1), (x * 3).mean(), x[0] @ x[1]")(x)
    assert total.dtype == mean.dtype == product.dtype == bfloat16
    assert (total.tolist(), mean, product) == ([1024] * 3, 3, 1024)


def test_dask_array():
    x = np.linspace(-2, 2, 64).astype(bfloat16)
    actual = fw.compile("(x - x.max()) * k")(da.from_array(x, 20), bfloat16(0.3))
    assert_same_values(actual.compute(scheduler="sync"), (x - x.max()) * bfloat16(0.3))


def test_jit_has_the_results_of_ml_dtypes():
    def compute(x, y):
        return x * y + 0.1, np.nan_to_num(x) - y, np.clip(x, -1, 1), np.ones_like(x).sum()

    for actual, expected in zip(
        fw.jit(compute)(EVERY_VALUE, SHUFFLED), compute(EVERY_VALUE, SHUFFLED), strict=True
    ):
        assert_same_values(np.atleast_1d(actual), np.atleast_1d(expected))
