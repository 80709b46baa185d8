"""Each derivative rule agrees with mpmath, in both modes and to the second order."""

import mpmath as mp
import numpy as np
import pytest

import fusewise as fw

ANY = [-2.3, -0.7, 0.0, 0.4, 1.9]
NONZERO = [-2.3, -0.7, 0.4, 1.9]
POSITIVE = [0.02, 0.7, 1.0, 3.3, 41.5]
UNIT = [-0.95, -0.3, 0.0, 0.6]
PROBABILITY = [0.01, 0.3, 0.5, 0.97]

UNARY_RULES = {
    "-x * abs(x)": (lambda x: -x * abs(x), NONZERO),
    "sqrt(x)": (mp.sqrt, POSITIVE),
    "cbrt(x)": (mp.cbrt, POSITIVE),
    "exp(x)": (mp.exp, ANY),
    "exp2(x)": (lambda x: 2**x, ANY),
    "expm1(x)": (mp.expm1, [*ANY, -40.0]),
    "log(x)": (mp.log, POSITIVE),
    "log2(x)": (lambda x: mp.log(x, 2), POSITIVE),
    "log10(x)": (mp.log10, POSITIVE),
    "log1p(x)": (mp.log1p, POSITIVE),
    "sin(x)": (mp.sin, ANY),
    "cos(x)": (mp.cos, ANY),
    "tan(x)": (mp.tan, ANY),
    "arcsin(x)": (mp.asin, UNIT),
    "arccos(x)": (mp.acos, UNIT),
    "arctan(x)": (mp.atan, ANY),
    "sinh(x)": (mp.sinh, ANY),
    "cosh(x)": (mp.cosh, ANY),
    "tanh(x)": (mp.tanh, ANY),
    "arcsinh(x)": (mp.asinh, ANY),
    "arccosh(x)": (mp.acosh, [1.01, 2.5, 1e5]),
    "arctanh(x)": (mp.atanh, UNIT),
    "erf(x)": (mp.erf, ANY),
    "erfc(x)": (mp.erfc, ANY),
    "erfcx(x)": (lambda x: mp.exp(x * x) * mp.erfc(x), [*ANY, 7.5, 8.5, 1e4]),
    "erfinv(x)": (mp.erfinv, UNIT),
    "ndtr(x)": (mp.ncdf, ANY),
    "ndtri(x)": (lambda x: mp.sqrt(2) * mp.erfinv(2 * x - 1), PROBABILITY),
    "log_ndtr(x)": (lambda x: mp.log(mp.ncdf(x)), [*ANY, -30.0]),
    "gamma(x)": (mp.gamma, POSITIVE),
    "gammaln(x)": (mp.loggamma, POSITIVE),
    "expit(x)": (mp.sigmoid, ANY),
    "logit(x)": (lambda x: mp.log(x / (1 - x)), PROBABILITY),
    "i0(x)": (lambda x: mp.besseli(0, x), ANY),
    "i1(x)": (lambda x: mp.besseli(1, x), [*ANY, 9e-4]),
    "j0(x)": (mp.j0, ANY),
    "j1(x)": (mp.j1, [*ANY, 9e-4]),
    "sinc(x)": (mp.sincpi, ANY),
    "x**3 + x**-2": (lambda x: x**3 + x**-2, NONZERO),
    "x**2.5": (lambda x: x**2.5, POSITIVE),
    "sign(x) + floor(x + 0.5) + x": (lambda x: x, ANY),
}

BINARY_RULES = {
    "x * y - x / y": lambda x, y: x * y - x / y,
    "x**y": lambda x, y: x**y,
    "x * (x % y) + y * fmod(-x, y)": lambda x, y: (x - y) * mp.fmod(x, y),
    "copysign(x * x, -y)": lambda x, y: -x * x,
    "maximum(x, y) * fmax(x, y) + minimum(x, y) * fmin(x, y)": lambda x, y: x * x + y * y,
    "arctan2(x, y)": mp.atan2,
    "hypot(x, y)": mp.hypot,
    "logaddexp(x, y)": lambda x, y: mp.log(mp.exp(x) + mp.exp(y)),
    "logaddexp2(x, y)": lambda x, y: mp.log(2**x + 2**y, 2),
    "xlogy(x, y)": lambda x, y: x * mp.log(y),
    "betaln(x, y)": lambda x, y: mp.log(mp.beta(x, y)),
}


def differentiate_exactly(function, points, orders):
    with mp.workdps(40):
        return np.array([float(mp.diff(function, point, orders)) for point in zip(*points, strict=True)])


def assert_close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=1e-25)


@pytest.mark.parametrize("formula", UNARY_RULES)
def test_unary_rule(formula):
    function, points = UNARY_RULES[formula]
    x = np.array(points)
    gradient = fw.grad(fw.compile(f"({formula}).sum()"))
    first, second = fw.jvp(gradient, (x,), (np.ones_like(x),))
    assert_close(first, differentiate_exactly(function, [points], (1,)))
    assert_close(second, differentiate_exactly(function, [points], (2,)), 1e-10)


@pytest.mark.parametrize("formula", BINARY_RULES)
def test_binary_rule(formula):
    points = [0.3, 1.7, 5.2, 2.0], [1.1, 0.5, 2.0, 3.5]
    x, y = map(np.array, points)
    gradient = fw.grad(fw.compile(f"def f(x, y): return ({formula}).sum()"), (0, 1))
    first, second = fw.jvp(gradient, (x, y), (None, np.ones_like(y)))
    for actual, orders in zip([*first, *second], [(1, 0), (0, 1), (1, 1), (0, 2)], strict=True):
        assert_close(actual, differentiate_exactly(BINARY_RULES[formula], points, orders), 1e-11)


def test_float32_keeps_its_dtype():
    x = np.float32([0.3, 4.4, 4.6, 20])
    actual = fw.grad(fw.compile("(erfcx(x) + sqrt(x)).sum()"))(x)
    assert actual.dtype == np.float32
    expected = differentiate_exactly(lambda x: mp.exp(x * x) * mp.erfc(x) + mp.sqrt(x), [x.tolist()], (1,))
    assert_close(actual, expected, 1e-5)


@pytest.mark.parametrize(
    ("formula", "points", "expected"),
    [
        ("abs(x)", [-1, 0, 1], [-1, 1, 1]),
        ("maximum(x, 0)", [-1, 0, 1], [0, 0.5, 1]),
        ("clip(x, 0, 1)", [-1, 0, 0.5, 1, 2], [0, 0.5, 1, 0.5, 0]),
        ("x.max()", [1, 3, 3], [0, 0.5, 0.5]),
        ("x.prod()", [2, 0, 3], [0, 6, 0]),
        ("cumprod(x)", [2, 0, 3], [1, 8, 0]),
        ("x**1.5", [0, 4], [0, 3]),
        ("hypot(x, 0)", [0, -2], [0, -1]),
        ("logaddexp(x, -np.inf)", [-np.inf, 1], [0.5, 1]),
        ("where(x > 0, log(x), 0)", [-1, 0, 2], [0, 0, 0.5]),
        ("sqrt(where(x > 0, x, 0))", [-1, 0, 4], [0, 0, 0.25]),
        ("where(x[1:] > 0, sqrt(x[0]) * x[1:], 0)", [0, -1, -2], [0, 0, 0]),
        ("sqrt(x) if x > 0 else 2 * x", [-1, 0, 4], [2, 2, 0.25]),
        ("sqrt(x)[1:]", [0, 4], [0, 0.25]),
        ("sqrt(x)[x > 0]", [0, 4, -1], [0, 0.25, 0]),
        ("nansum(x * x)", [np.nan, 3], [0, 6]),
        ("cumsum(sqrt(x))[:2]", [1, 4, -1], [1, 0.25, 0]),
    ],
)
def test_corners_and_unselected_elements(formula, points, expected):
    kernel, x = fw.compile(f"np.sum({formula})"), np.array(points, float)
    np.testing.assert_array_equal(fw.grad(kernel)(x), expected)
    assert fw.jvp(kernel, (x,), (np.ones_like(x),))[1] == sum(expected)
