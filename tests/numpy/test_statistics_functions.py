"""The functions of `scipy.special` that are formulas of the math primitives, against SciPy."""

import numpy as np
import pytest

import fusewise as fw

special = pytest.importorskip("scipy.special")

SPECIAL_VALUES = [0.0, -0.0, 1.0, -1.0, 1e-30, 800.0, -800.0, np.inf, -np.inf, np.nan]
NAMES = ["ndtr", "log_expit", "entr", "xlog1py"]


def evaluate_both(name, x):
    operands = (x[:, None], x) if name == "xlog1py" else (x,)
    formula = f"scipy.special.{name}({', '.join('xy'[: len(operands)])})"
    with np.errstate(all="ignore"):
        return fw.compile(formula)(*operands), getattr(special, name)(*operands)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_values_match_scipy(name, dtype):
    x = np.concatenate([SPECIAL_VALUES, np.random.default_rng(0).uniform(-3, 3, 100)]).astype(dtype)
    actual, expected = evaluate_both(name, x)
    # Each side is within 4 ULP of the formula, and SciPy's `erfc` loses a further `x**2 / 2` ULP.
    np.testing.assert_allclose(actual, expected, rtol=12 * np.finfo(dtype).eps, strict=True)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("dtype", [np.bool, np.int8, np.uint16, np.int32, np.uint64, np.float16])
@pytest.mark.parametrize("name", NAMES)
def test_dtypes_match_scipy(name, dtype):
    actual, expected = evaluate_both(name, np.arange(4).astype(dtype))
    np.testing.assert_allclose(actual, expected, rtol=12 * np.finfo(expected.dtype).eps, strict=True)


def test_ndtr_is_accurate_in_the_float32_tail():
    x = np.linspace(-12, -3, 100, dtype=np.float32)
    expected = special.ndtr(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_array_max_ulp(fw.compile("ndtr(x)")(x), expected, 1)
