"""The error bounds, branch cuts and special values of complex functions, as docs/complex.md states them."""

import numpy as np
import pytest

import fusewise as fw

# The normwise bounds, in units of the component dtype's epsilon.
BOUNDS = {
    **dict.fromkeys(["z * w", "abs(z)", "abs(z)**2", "angle(z)", "sqrt(z)", "exp(1j * z.real)"], 2),
    **dict.fromkeys(["z / w", "z / w.real", "reciprocal(z)", "exp(z)", "log(z)", "sign(z)"], 3),
    **dict.fromkeys(["log2(z)", "log10(z)", "log1p(z)", "sin(z)", "cos(z)", "sinh(z)", "cosh(z)"], 4),
    **dict.fromkeys(["arcsin(z)", "arccos(z)", "arctan(z)", "arcsinh(z)", "arccosh(z)", "arctanh(z)"], 4),
    **dict.fromkeys(["tan(z)", "tanh(z)"], 6),
}
NAMES = {name: getattr(np, name) for name in np.__all__}
DTYPES = ["complex64", "complex128"]


def combine_components(real, imag, dtype):
    z = np.empty(np.broadcast_shapes(np.shape(real), np.shape(imag)), dtype)
    z.real, z.imag = real, imag
    return z.ravel()


def make_arguments(dtype, seed, count=4000):
    """Returns points of all magnitudes, and points near the axes, the unit circle and the branch points."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)

    def draw_logarithmic(low, high):
        return rng.choice([-1, 1], count) * 2 ** rng.uniform(low, high, count)

    def draw_any():
        return draw_logarithmic(info.minexp - info.nmant, info.maxexp - 0.01)

    def draw_small():
        return draw_logarithmic(-info.nmant - 8, 0)

    circle = np.exp(1j * rng.uniform(-4, 4, count)) * (1 + draw_small() / 2)
    overflow_limit = float(np.log(info.max))
    parts = [
        (rng.uniform(-5, 5, count), rng.uniform(-5, 5, count)),
        (draw_logarithmic(-40, 60), draw_logarithmic(-40, 60)),
        (draw_any(), draw_any()),
        (draw_small(), draw_small()),
        (circle.real, circle.imag),
        (rng.choice([-1, 1], count) + draw_small(), draw_small()),
        (rng.choice([-1, 1], count), draw_any()),
        (
            rng.choice([-1, 1], count) * (overflow_limit + rng.uniform(-3, 1, count)),
            rng.uniform(-5, 5, count),
        ),
    ]
    return np.concatenate([combine_components(*part[::order], dtype) for part in parts for order in (1, -1)])


def make_special_values(dtype):
    magnitudes = np.array([0, 0.5, 1, 2, 1e4, np.inf])
    values = np.concatenate([magnitudes, -magnitudes, [np.nan]])
    return combine_components(values[:, None], values, dtype)


def evaluate_exactly(expression, z, w):
    """Uses long double, which has 11 more bits than float64 and a far wider range."""
    z, w = z.astype(np.clongdouble), w.astype(np.clongdouble)
    if expression == "log1p(z)":  # NumPy's formula loses the real part near 0.
        x, y = z.real, z.imag
        near_zero = 0.5 * np.log1p(x * (2 + x) + y * y) + 1j * np.arctan2(y, 1 + x)
        return np.where(abs(z) < 0.5, near_zero, np.log1p(z))
    return eval(expression, NAMES, {"z": z, "w": w})


def measure_errors(actual, exact):
    """Returns the normwise errors in epsilons, and 0 where the exact result is not in the finite range."""
    info = np.finfo(actual.dtype)
    is_in_range = np.maximum(abs(exact.real), abs(exact.imag)) < info.max / (1 + 8 * info.eps)
    errors = abs(actual - exact) / np.maximum(abs(exact), info.tiny) / info.eps
    return np.where(is_in_range, np.nan_to_num(errors, nan=np.inf), 0)


def assert_same_special_values(actual, expected, arguments, tolerance):
    """The sign of a component beside a NaN is unspecified."""
    has_nan = np.isnan(expected)
    for part in (np.real, np.imag):
        left, right = part(actual), part(expected)
        is_equal = np.isclose(
            abs(left), abs(right), 0, tolerance * np.nan_to_num(abs(expected), posinf=0), True
        )
        is_equal |= np.isclose(abs(left), abs(right), tolerance, 0)
        is_rounding_error = (
            (left != right) & (abs(left) + abs(right) < tolerance * abs(expected)) & np.isfinite(expected)
        )
        is_equal &= has_nan | is_rounding_error | (np.signbit(left) == np.signbit(right))
        index = is_equal.argmin()
        assert is_equal.all(), ([array[index] for array in arguments], actual[index], expected[index])


@pytest.fixture(autouse=True)
def ignore_float_errors():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("expression", BOUNDS)
def test_error_bound_and_special_values(expression, dtype):
    kernel = fw.compile(f"def function(z, w):\n    return {expression}")
    z = make_arguments(dtype, 0, 500)
    w = np.random.default_rng(1).permutation(z)
    exact = evaluate_exactly(expression, z, w)
    if expression == "sign(z)":  # As in NumPy, it divides by the rounded magnitude.
        info = np.finfo(dtype)
        exact[(abs(z) < info.tiny) | np.isinf(abs(z))] = np.nan
    errors = measure_errors(kernel(z, w), exact)
    assert errors.max() <= BOUNDS[expression], (z[errors.argmax()], w[errors.argmax()])

    z = w = make_special_values(dtype)
    if "w" in expression:
        z, w = (grid.ravel() for grid in np.meshgrid(z, w))
    expected = eval(expression, NAMES, {"z": z, "w": w})
    assert_same_special_values(kernel(z, w), expected, (z, w), 16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("expression", ["power(z, w)", "exp2(z)", "expm1(z)"])
def test_functions_whose_bound_depends_on_the_argument(expression, dtype):
    kernel = fw.compile(f"def function(z, w):\n    return {expression}")
    z, w = combine_components(*np.random.default_rng(0).uniform(-6, 6, (2, 8000)), dtype).reshape(2, -1)
    w[::2] = np.round(w[::2].real * 2)
    exact = evaluate_exactly(expression, z, w)
    bounds = {
        "power(z, w)": 3 + 3 * abs(w) * np.maximum(abs(np.log(z)), 1),
        "exp2(z)": 3 + abs(z),
        "expm1(z)": 6,
    }
    assert (measure_errors(kernel(z, w), exact) <= bounds[expression]).all()

    z = w = make_special_values(dtype)
    z = z[(abs(z.real) != 1e4) & (abs(z.imag) != 1e4)]
    if "w" in expression:
        z, w = (grid.ravel() for grid in np.meshgrid(z, np.append(z, [3, 4, 7, -3]).astype(dtype)))
    else:
        w = z
    expected = eval(expression, NAMES, {"z": z, "w": w})
    assert_same_special_values(kernel(z, w), expected, (z, w), 64 * np.finfo(dtype).eps)


@pytest.mark.parametrize("exponent", [2, -1, 0.5, 3, -2, 2.0])
def test_power_operator_has_the_special_cases_of_numpy(exponent):
    z = make_special_values("complex128")
    for actual in (fw.compile(f"z ** {exponent}")(z), fw.compile("z ** p")(z, exponent)):
        assert_same_special_values(actual, z**exponent, (z,), 1e-15)


@pytest.mark.parametrize("dtype", DTYPES)
def test_product_has_the_bits_of_numpy(dtype):
    z, w = combine_components(*np.random.default_rng(0).normal(size=(2, 2000)), dtype).reshape(2, -1)
    np.testing.assert_array_equal(fw.evaluate("z * w"), z * w)
