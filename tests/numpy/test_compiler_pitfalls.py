"""Inputs that array compilers are known to miscompile."""

import numpy as np
import pytest
from numpy import array, inf, nan
from oracle import (
    FLOATS,
    INTEGERS,
    assert_same,
    check_expressions,
    check_formula,
    evaluate_with_fusewise,
    evaluate_with_numpy,
    make_edge_value_pairs,
)

import fusewise as fw


def make_float16(*values):
    return array(values, "float16")


def make_float32(*values):
    return array(values, "float32")


def make_int32(*values):
    return array(values, "int32")


@pytest.mark.parametrize("dtype", FLOATS)
def test_identities_invalid_for_floats_are_not_applied(dtype):
    a, b = make_edge_value_pairs(dtype, dtype)
    texts = [
        "a * b + -a * b",
        "(a + b) - b",
        "a * b / b",
        "a - a",
        "a / a",
        "a * 0",
        "a + 0",
        "0 - a",
        "a / 10",
    ]
    texts += [
        "sqrt(a * a)",
        "sqrt(a) ** 2",
        "1 / (1 / a)",
        "a * 3 * 7",
        "(a + 1e4) + -1e4",
        "a == a",
        "-(a - b)",
    ]
    check_expressions([*texts, "~(a < b)", "where(a < b, a, b)", "where(a > 0, a, 0)", "a * b + 1"], a=a, b=b)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_identities_invalid_for_wrapping_integers_are_not_applied(dtype):
    a, b = make_edge_value_pairs(dtype, dtype)
    texts = ["a + 1 > a", "a * 2 // 2", "int64(a + b)", "float64(a * b)", "abs(a) >= 0", "a // a", "-a // 3"]
    constants = [0, 1, -1, 2, 7, -7, 64, 100]
    check_expressions(texts + [f"a {op} {k}" for op in ("//", "%", "<<", ">>") for k in constants], a=a, b=b)
    for k in np.unique(b):
        check_formula("a // k, a % k", a=a, k=k)


@pytest.mark.parametrize(
    ("source", "inputs"),
    [
        (
            "a * x + b * x",
            {"a": make_float32(3e19, 0.1), "b": make_float32(-3e19, -0.1), "x": make_float32(7e9, 0.3)},
        ),
        ("log(exp(x)), sqrt(y * y)", {"x": make_float32(95, -120), "y": make_float32(3e20, 1e-30)}),
        ("exp(log(x))", {"x": make_float32(-1, 0, nan)}),
        ("int16(x + x)", {"x": array([128, 200, 7], "uint8")}),
        ("a + b, a * b", {"a": array([1, 1, 0, 0], bool), "b": array([1, 0, 1, 0], bool)}),
        ("a ** -2.0", {"a": make_int32(1, 2, 8)}),
        ("a % b, a // b", {"a": array([-(2**63), 7]), "b": array([-1, -2])}),
        ("a % 0, a % b", {"a": array([-3, 0, 4]), "b": array([0, 0, 3])}),
        ("a << n, a >> n", {"a": make_int32(5, -5, 5, -5, 5), "n": make_int32(32, 32, 100, 100, 1)}),
        ("x == 0, y == 0, x > 0, bool(y)", {"x": make_float32(2.0**-149, 0), "y": array([2.0**-1074, 0])}),
        (
            "a * b, b / 4",
            {"a": make_float32(-inf, inf, 0.5), "b": make_float32(2.0**-149, 2.0**-130, 2.0**-126)},
        ),
        ("x - 0.5", {"x": np.arange(120_000.0).reshape(60, 1000, 2)[::-1, :, 0]}),
        ("sum(x), x + x", {"x": array([1, 2, 3.5], ">f4")}),
        ("x * 2, sum(x)", {"x": np.frombuffer(b"\0" + np.arange(99.0).tobytes(), offset=1)}),
        ("x + 1", {"x": array([(1, 2.5)] * 41, "i1, f4")["f1"]}),
        ("sum(x), mean(x)", {"x": np.broadcast_to(array([1.0, 2, 6]), (4, 3))}),
        ("float32(float16(x))", {"x": make_float32(0.1, 2049, 70000)}),
        ("float16(x)", {"x": array([1 + 2.0**-11 + 2.0**-40, 65519.99999999, 2.0**-25 + 2.0**-70])}),
        ("y = x * x\nreturn y, y / x, isinf(y)", {"x": make_float16(400, 3)}),
        ("mean(x)", {"x": np.full(70_000, 2, "float16")}),
        ("sum(x, axis=1), sum(x, axis=0), x + 1", {"x": np.zeros((0, 3))}),
        ("sum(x, axis=0), prod(x, axis=0)", {"x": array([[2, 5, 7]])}),
        ("sum(x)", {"x": array(6)}),
        ("max(x), max(y), min(x)", {"x": make_float32(2, nan, inf), "y": make_float32(nan, 2, 3)}),
    ],
)
def test_edge_cases_match_numpy(source, inputs):
    check_formula(source, **inputs)


@pytest.mark.parametrize("length", [*range(1, 18), 31, 33, 37, 63, 65, 127, 129])
def test_loop_tail_matches_main_loop(length):
    values = {
        "a": 2.5,
        "b": inf,
        "c": 2.0**70,
        "d": 3.0,
        "i": np.int32(45),
        "j": np.int32(16),
        "u": np.uint8(9),
    }
    inputs = {name: np.full(length, value) for name, value in values.items()}
    check_formula("a % b, c % d, i % j, u // u, i ** j", **inputs)
    for result in evaluate_with_fusewise("sin(c), exp(a), a ** d", inputs):
        assert np.all(result == result[0])


@pytest.mark.parametrize(
    ("source", "x", "expected", "ulp"),
    [
        ("expm1(x)", make_float32(1e-10, -3e-08, 0.0001), make_float32(1e-10, -3e-08, 0.000100004996), 2),
        ("log1p(x)", make_float32(2e38, 3.4e38), make_float32(88.19138, 88.72201), 2),
        ("log1p(x)", array([5e307, 1.7e308]), array([708.5030614616061, 709.7268368932282]), 2),
        ("sum(x / 255)", np.ones(10**6, "float32"), np.float32(3921.5688), 8),
        ("mean(x, axis=0)", np.full((200_000, 2), 0.1, "float32"), make_float32(0.1, 0.1), 8),
    ],
)
def test_accuracy_on_numerically_sensitive_inputs(source, x, expected, ulp):
    assert_same(fw.compile(source)(x), expected, source, ulp)


@pytest.mark.parametrize(
    ("source", "x", "ulp"),
    [
        ("erfc(x)", make_float32(0.25, 0.625, 0.75, 0.875, 0.125, 1.5, 3, 8), 4),
        ("sin(x), cos(x), tan(x)", make_float32(275.5, 281.25, 1e6, 1e22, 3e38, 0.5), 2),
        ("exp(x), sinh(x), cosh(x), tanh(x)", make_float32(88.7, 89.4, -103, -87.5, 1e-30), 2),
        ("arcsinh(x), arccosh(x), hypot(x, x), log(1 / x)", make_float32(1e20, 2e38, 1), 2),
    ],
)
def test_adjacent_lanes_in_different_argument_ranges(source, x, ulp):
    float64_results = evaluate_with_numpy(source, {"x": x.astype("float64")})
    for actual, expected in zip(evaluate_with_fusewise(source, {"x": x}), float64_results, strict=True):
        with np.errstate(over="ignore"):
            assert_same(actual, expected.astype("float32"), source, ulp)


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("x - x * 0.25", "x"),
        ("x[:-1] * 2", "x[1:]"),
        ("x[1:] * 2", "x[:-1]"),
        ("x[:, :-1] + 1", "x[:, 1:]"),
        ("x + x.T", "x"),
        ("x * 2", "x[::-1, ::-1]"),
        ("x + x[0]", "x"),
        ("x - mean(x, axis=0)", "x"),
        ("sum(x, axis=1)", "x[0]"),
        ("x[int64(x[0])[::-1] % 100]", "x"),
        ("float32(x)", "x.view(np.float32)[:, :100]"),
    ],
)
def test_output_may_overlap_input(source, output):
    inputs = {"x": np.arange(10_000.0).reshape(100, 100)}
    (expected,), (out,) = evaluate_with_numpy(source, inputs), evaluate_with_numpy(output, inputs)
    fw.compile(source)(inputs["x"], out=out)
    assert_same(out, expected)


def test_output_is_cast_under_same_kind_rule():
    out = np.zeros((2, 3), "float32")
    fw.compile("x + 1")(np.arange(3), out=out)
    assert_same(out, array([[1, 2, 3]] * 2, "float32"))
    with pytest.raises(TypeError, match="float64"):
        fw.compile("x / 2")(np.arange(3), out=np.zeros(3, "int64"))


def test_masked_strided_store_of_doubled_bytes_compiles():
    x = np.arange(68, dtype=np.int8)
    expected = x.copy()
    expected[::2] *= 2
    kernel = fw.compile("y = x.copy()\ny[::2] = x[::2] * 2\nreturn y")
    for _ in range(2):  # the first call may be interpreted
        np.testing.assert_array_equal(kernel(x), expected)
