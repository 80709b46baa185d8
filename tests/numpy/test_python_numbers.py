"""Arithmetic on Python numbers alone gives Python's results and raises Python's errors."""

import itertools
import math

import dask.array as da
import numpy as np
import pytest
from oracle import assert_same, check_formula, make_python_function

import fusewise as fw

INTEGERS = [0, 1, -1, 2, -7, 64, 3_000_000, 2**53 + 1, -(2**63), 2**63 - 1, 2**64 - 1]
FLOATS = [0.0, -0.0, 1.1, -2.5, 2.675, 2.0**53, 1e200, math.inf, math.nan]
BINARY = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", "==", ">="]
UNARY = [
    *("-a", "+a", "~int(a)", "abs(a)", "int(a)", "float(a)", "round(a)", "round(a, 2)", "round(a, -1)"),
    *(f"math.{name}(a)" for name in ["floor", "ceil", "sqrt", "log", "exp", "sin", "acos", "atanh"]),
]
PYTHON_ERRORS = (ZeroDivisionError, OverflowError, TypeError, ValueError)


def evaluate_in_python(expression, **numbers):
    """Returns the result, or the class of the error that Python raises."""
    try:
        result = eval(expression, {"math": math}, numbers)
    except PYTHON_ERRORS as error:
        return type(error)
    return ValueError if isinstance(result, complex) else result


def assert_matches_python(call, expected, max_bits, description):
    if type(expected) is int and expected.bit_length() > max_bits and expected != -(2**max_bits):
        expected = OverflowError
    if isinstance(expected, type):
        with pytest.raises(expected) as caught:
            call()
        assert isinstance(caught.value, fw.Error), description
    else:
        assert_same(call(), np.float64(expected), description)


@pytest.mark.parametrize("symbol", BINARY)
def test_operators_on_arguments(symbol):
    kernel = fw.compile(f"x * (a {symbol} b)")
    for a, b in itertools.product([*INTEGERS, *FLOATS, True], repeat=2):
        if symbol in ("**", "<<") and type(a) is not float and type(b) is int and b > 200:
            continue  # Python would take minutes to compute the result
        if symbol == "**" and a < 0 and b % 1 > 0 and abs(a) > 1e100:
            continue  # a complex number that also overflows
        expected = evaluate_in_python(f"a {symbol} b", a=a, b=b)
        assert_matches_python(lambda: kernel(np.ones(()), a, b), expected, 127, f"{a} {symbol} {b}")  # noqa: B023


@pytest.mark.parametrize("expression", UNARY)
def test_functions_on_arguments(expression):
    kernel = fw.compile(f"x * ({expression})")
    for a in [*INTEGERS, *FLOATS[:6], *FLOATS[7:], True]:
        expected = evaluate_in_python(expression, a=a)
        assert_matches_python(lambda: kernel(np.ones(()), a), expected, 127, f"{expression} of {a}")  # noqa: B023


@pytest.mark.parametrize("symbol", ["+", "-", "*", "//", "%", "**", "<<", ">>"])
def test_per_element_integers_are_exact_or_raise(symbol):
    kernel = fw.compile(f"float64(int(a) {symbol} int(b))")
    for a, b in itertools.product([*INTEGERS[:-1], 3, 39, 40, 62, 63, 3_037_000_500], repeat=2):
        if symbol in ("**", "<<") and b > 200:
            continue
        expected = ValueError if symbol == "**" and b < 0 else evaluate_in_python(f"a {symbol} b", a=a, b=b)
        arrays = np.full(11, a), np.full(11, b)
        assert_matches_python(lambda: kernel(*arrays)[-1], expected, 63, f"{a} {symbol} {b}")  # noqa: B023


@pytest.mark.parametrize(
    ("source", "valid", "invalid", "error"),
    [
        ("f = 1\nfor i in range(1, n):\n    f *= i\nreturn x * f", 21, 22, OverflowError),
        ("a, b = 0, 1\nfor i in range(n):\n    a, b = b, a + b\nreturn x * b", 91, 92, OverflowError),
        ("c = 0\nfor i in range(n):\n    c += 2**60\nreturn x * c", 7, 8, OverflowError),
        ("for i in range(1, 5):\n    x = x + 1 / (i - n)\nreturn x", 9, 3, ZeroDivisionError),
        ("for i in range(3):\n    x = x + 1.5 % (i - n)\nreturn x", 9, 2, ZeroDivisionError),
        ("for i in range(3):\n    x = x + math.sqrt(n - i) // 1\nreturn x", 9, 1, ValueError),
        ("t = 1e100\nfor i in range(n):\n    t = t**2\nreturn x * t", 1, 2, OverflowError),
        ("k = 0 if n > 3 else n\nreturn x + 7 // k", 2, 4, ZeroDivisionError),
    ],
)
def test_values_from_loops_and_branches(source, valid, invalid, error):
    check_formula(source, x=np.ones(5), n=valid)
    with pytest.raises(error):
        fw.evaluate(source, {"x": np.ones(5), "n": invalid})


def test_error_is_raised_only_if_reached_and_live():
    x = np.array([-1.0, -2.0])
    kernel = fw.compile("x * (1 / a) if x > 0 else x")
    assert_same(kernel(x, 0), x)
    with pytest.raises(fw.FormulaZeroDivisionError, match="column 8"):
        kernel(-x, 0)
    assert_same(fw.compile("x * (1 / a) if a != 0 else x")(x, 0.0), x)
    assert_same(fw.compile("return x + a, x * (1 // a)").select(0)(x, 0), x)


def test_failed_in_place_call_leaves_input_unmodified():
    x = np.ones(100_000)
    with pytest.raises(ZeroDivisionError):
        fw.compile("x * (1 / a)")(x, 0, out=x)
    assert (x == 1).all()


def test_counters_and_uniform_numbers_add_no_checks_to_the_loop():
    source = "n = 0\nwhile x < 9:\n    x = x + 1 / (2 * s**2)\n    if x > 4:\n        n += 2\nreturn n - 1"
    assert "check" not in fw.compile(source).explain(np.zeros(9), 0.5).ir("frontend")


def test_new_values_do_not_recompile():
    kernel, x = fw.compile("x / n**3 + math.exp(-1 / s)"), np.ones(4)
    kernel(x, 2, 1.0)
    initial_statistics = fw.statistics()
    for n in range(3, 50):
        assert_same(kernel(x, n, n / 7), x / n**3 + math.exp(-1 / (n / 7)))
    assert fw.statistics() == initial_statistics


@pytest.mark.parametrize(
    "source",
    [
        "flip(x, k)",
        "diff(x, k + 1, k)",
        "nanstd(x * 0, k)",
        "moveaxis(x, k, 0)",
        "x.reshape(3, 4, k + 1 - k)",
        "x[k : k + 2, :: 2 * k - 1]",
        "x[0] + arange(k, k + 4)",
        "round(x / 7, k)",
    ],
)
def test_argument_is_usable_as_a_constant(source):
    x = np.arange(12.0).reshape(3, 4) ** 2
    for k in (0, 1, 0, 1):
        check_formula(source, x=x, k=k)
    if "+" not in source:
        check_formula(source, x=x, k=np.int32(1))


def test_on_dask_arrays():
    x = np.arange(12.0).reshape(3, 4)
    source = "flip(x, k) / n**3 + 2**-k"
    for k, n in [(0, 3_000_000), (1, 2)]:
        actual = fw.evaluate(source, {"x": da.from_array(x, 2), "k": k, "n": n})
        assert_same(actual.compute(), make_python_function(source, "xkn")(x, k, n))


@pytest.mark.parametrize("number", [-1, 256])
def test_where_rejects_out_of_range_integer(number):
    x = np.arange(4, dtype=np.uint8)
    for source in (f"where(x > 1, x, {number})", "where(x > 1, n, x)"):
        with pytest.raises(fw.FormulaOverflowError):
            fw.evaluate(source, {"x": x, "n": number})


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_rounding_a_small_integer_wraps(dtype):
    x = np.array([np.iinfo(dtype).min, 15, 25, np.iinfo(dtype).max], dtype)
    check_formula("round(x, -1), round(x, -2), round(x, -3)".replace("round", "np.round"), x=x)
