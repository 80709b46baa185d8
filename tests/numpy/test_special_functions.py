"""The gamma, error and Bessel functions of `scipy.special`, against mpmath and SciPy."""

import ml_dtypes
import mpmath
import numpy as np
import pytest
import scipy.special
from oracle import assert_same

import fusewise as fw

SPECIAL_VALUES = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 2, -2, 0.5, -0.5, 1e30, -1e30])


def compute_log_ndtr(x):
    return mpmath.log1p(-mpmath.ncdf(-x)) if x > 0 else mpmath.log(mpmath.ncdf(x))


def get_bessel_error_scale(x):
    return 1 / np.sqrt(abs(x)) if abs(x) > 1 else 0


# Each row has the exact function, the range of the arguments, the bound in ULP and the minimum error scale.
FUNCTIONS = {
    "gamma": (mpmath.gamma, (-30, 34), 6, None),
    "digamma": (mpmath.digamma, (-5, 10), 8, lambda x: 1 + np.log1p(-x) if x < 0 else 0),
    "erfinv": (mpmath.erfinv, (-1, 1), 4, None),
    "erfcx": (lambda x: mpmath.exp(x * x) * mpmath.erfc(x), (-9, 30), 4, None),
    "ndtr": (mpmath.ncdf, (-35, 8), 4, None),
    "ndtri": (lambda x: mpmath.sqrt(2) * mpmath.erfinv(2 * x - 1), (0, 1), 4, None),
    "log_ndtr": (compute_log_ndtr, (-20, 10), 6, None),
    "i0": (lambda x: mpmath.besseli(0, x), (-20, 20), 6, None),
    "i1": (lambda x: mpmath.besseli(1, x), (-20, 20), 6, None),
    "j0": (mpmath.j0, (-20, 20), 6, get_bessel_error_scale),
    "j1": (mpmath.j1, (-20, 20), 6, get_bessel_error_scale),
}


def assert_within_bound(actual, exact_function, operands, max_ulp, get_error_scale=None):
    for result, *point in zip(actual, *(operand.tolist() for operand in operands), strict=True):
        with mpmath.workprec(100):
            expected = exact_function(*map(mpmath.mpf, point))
            scale = max(abs(float(expected)), get_error_scale(*point) if get_error_scale else 0)
            assert abs(float(result) - expected) <= max_ulp * float(np.spacing(actual.dtype.type(scale))), (
                point
            )


def evaluate_with_both(name, *operands):
    kernel = fw.compile(f"scipy.special.{name}({', '.join('xy'[: len(operands)])})")
    return kernel(*operands), getattr(scipy.special, name)(*operands)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_within_bound_of_mpmath(name, dtype):
    exact_function, (low, high), max_ulp, get_error_scale = FUNCTIONS[name]
    x = np.random.default_rng(0).uniform(low, high, 40).astype(dtype)
    actual = fw.evaluate(f"{name}(x)")
    assert actual.dtype == dtype
    assert_within_bound(actual, exact_function, [x], max_ulp, get_error_scale)


def test_trigamma_and_betaln_are_within_bound_of_mpmath():
    x, y = np.exp(np.random.default_rng(0).uniform(-5, 12, (2, 40)))
    assert_within_bound(fw.evaluate("polygamma(1, x)"), lambda x: mpmath.psi(1, x), [x], 6)
    assert_within_bound(
        fw.evaluate("betaln(x, y)"),
        lambda x, y: mpmath.log(mpmath.beta(x, y)),
        [x, y],
        6,
        lambda x, y: 1 + abs(np.log(min(x, y))),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_match_scipy(name, dtype):
    # SciPy's phase is inaccurate at a huge argument.
    x = (SPECIAL_VALUES[:-2] if name in ("j0", "j1") else SPECIAL_VALUES).astype(dtype)
    assert_same(*evaluate_with_both(name, x), name, ulp=16)


def test_special_values_of_betaln_match_scipy():
    x, y = (grid.ravel() for grid in np.meshgrid(*[[*SPECIAL_VALUES[:-2], 3, -7]] * 2))
    np.testing.assert_allclose(*evaluate_with_both("betaln", x, y), rtol=0, atol=4e-15, strict=True)


@pytest.mark.parametrize("dtype", [np.bool, np.int16, np.int32, np.float16, ml_dtypes.bfloat16])
def test_dtypes_match_scipy(dtype):
    x = np.ones(0, dtype)
    calls = [f"special.{name}(x)" for name in [*FUNCTIONS, "psi", "logit", "entr"]]
    calls += ["special.betaln(x, x)", "special.betaln(x, 2.0)", "special.polygamma(1, x)", "np.i0(x)"]
    for call, result in zip(calls, fw.evaluate(", ".join(calls)), strict=True):
        assert result.dtype == eval(call, {"special": scipy.special, "np": np, "x": x}).dtype, call


def test_polygamma_takes_its_order_as_an_argument():
    kernel = fw.compile("polygamma(n, x)")
    for order in (0, 1):
        assert_same(kernel(order, SPECIAL_VALUES), scipy.special.polygamma(order, SPECIAL_VALUES), ulp=16)
    with pytest.raises(fw.UnsupportedError, match="orders 0 and 1, and n is 2"):
        kernel(2, SPECIAL_VALUES)


def test_numpy_i0_is_infinite_at_infinity():
    x = SPECIAL_VALUES[:-2]
    with np.errstate(all="ignore"):
        assert_same(fw.evaluate("np.i0(x)"), np.i0(x), ulp=16)


def test_gamma_is_exact_at_integers():
    x = np.arange(1.0, 24.0)
    assert fw.evaluate("gamma(x)").tolist() == [1, *np.cumprod(x[:-1])]


def test_function_names_remain_valid_input_names():
    assert fw.compile("gamma * i0 + j1")(2.0, np.ones(2), 1.0).tolist() == [3, 3]


def test_jit_fuses_the_functions():
    special = scipy.special

    def compute_terms(x):
        gamma_terms = special.gamma(x) + special.digamma(x) + special.polygamma(1, x) + special.betaln(x, 2.0)
        error_terms = special.erfinv(x) + special.erfcx(x) + special.ndtri(x) + special.log_ndtr(x)
        return gamma_terms + error_terms + special.i0(x) + special.i1(x) + special.j0(x) + special.j1(x)

    x = np.linspace(0.1, 0.9, 20)
    np.testing.assert_allclose(fw.jit(compute_terms, strict=True)(x), compute_terms(x), rtol=1e-14)
