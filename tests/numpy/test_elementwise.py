"""Every elementwise function on every dtype, at its edge values."""

import ctypes
import itertools

import numpy as np
import pytest
from oracle import (
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_same,
    check_expressions,
    check_formula,
    evaluate_with_both,
    evaluate_with_fusewise,
    evaluate_with_numpy,
    make_edge_value_pairs,
    make_edge_values,
)

import fusewise as fw

PAIRS = list(itertools.product(DTYPES, DTYPES))
OPERATORS = ["+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="]
EXACT_BINARY = "fmod copysign nextafter heaviside ldexp gcd lcm logical_and logical_or logical_xor isclose"
EXTREMA = ["maximum", "minimum", "fmax", "fmin"]
EXACT_UNARY = """negative positive abs fabs sign square conj sqrt floor ceil trunc rint round invert
    logical_not bitwise_count isnan isinf isfinite isposinf isneginf signbit spacing
    deg2rad rad2deg nan_to_num"""


def load_libm_function(name):
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.restype, function.argtypes = ctypes.c_longdouble, [ctypes.c_longdouble]
    return np.vectorize(lambda x: function(float(x)))


def compute_power(x, y):
    # glibc's powl(-inf, -2**63) returns inf.
    return np.power(x, np.where(y == -(2**63), -(2**62), y))


# Each math function in long double, since NumPy's and SciPy's own results have errors of a few ULP.
PRECISE_UNARY = {
    name: getattr(np, name)
    for name in """exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh
        arccosh arctanh cbrt""".split()  # noqa: SIM905
} | {
    "erf": load_libm_function("erfl"),
    "erfc": load_libm_function("erfcl"),
    "gammaln": load_libm_function("lgammal"),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logit": lambda x: np.log(x / (1 - x)),
}
PRECISE_BINARY = {name: getattr(np, name) for name in ["arctan2", "hypot", "logaddexp", "logaddexp2"]} | {
    "xlogy": lambda x, y: np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y)),
    "float_power": compute_power,
}


def evaluate_in_long_double(function, dtype, *operands):
    with np.errstate(all="ignore"):
        return function(*(np.asarray(x).astype(dtype).astype(np.longdouble) for x in operands)).astype(dtype)


def check_math(functions, **inputs):
    calls = {f"{name}({', '.join(inputs)})": name for name in functions}
    for call, actual, numpy_result in evaluate_with_both(calls, inputs):
        expected = evaluate_in_long_double(functions[calls[call]], numpy_result.dtype, *inputs.values())
        if calls[call] == "gammaln":
            # Its bound for a negative argument is relative to at least 1.
            is_near_zero = (inputs["a"] < 0) & (np.abs(expected) < 1)
            assert np.all(
                np.abs(actual[is_near_zero] - expected[is_near_zero]) <= 4 * np.finfo(expected.dtype).eps
            )
            actual = np.where(is_near_zero, expected, actual)
        assert_same(actual, expected, call, ulp=4 if calls[call] in ("erfc", "gammaln") else 2)


@pytest.mark.parametrize("dtype", DTYPES)
def test_unary_functions(dtype):
    a = make_edge_values(dtype)
    parts = [f"{name}(a)[{part}]" for name in ("modf", "frexp") for part in (0, 1)]
    check_expressions([f"{name}(a)" for name in EXACT_UNARY.split()] + parts + ["-a", "+a", "~a"], a=a)
    check_expressions(["reciprocal(a)"], a=a if dtype in FLOATS else a[a != 0])
    check_math(PRECISE_UNARY, a=a)
    check_expressions(["sinc(a)"], ulp=4, a=a)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_exact_binary_functions(first, second):
    a, b = make_edge_value_pairs(first, second)
    calls = [f"{name}(a, b)" for name in EXACT_BINARY.split() + EXTREMA]
    others = ["where(a, a, b)", "np.divmod(a, b)[1]", "clip(a, b, 5)"]
    for text, actual, expected in evaluate_with_both(
        [f"a {op} b" for op in OPERATORS] + calls + others, {"a": a, "b": b}
    ):
        assert_same(actual, expected, text, signed_zeros=text.split("(")[0] not in [*EXTREMA, "clip"])


@pytest.mark.parametrize(("first", "second"), [pair for pair in PAIRS if pair[0] >= pair[1]])
def test_binary_math_functions(first, second):
    a, b = make_edge_value_pairs(first, second)
    check_math(PRECISE_BINARY, a=a, b=b)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_power_of_arrays(first, second):
    a, b = make_edge_value_pairs(first, second)
    if np.result_type(a, b).kind == "f":
        check_math({"power": compute_power}, a=a, b=b)
    else:
        check_expressions(["a ** b"], a=a, b=b)
        check_expressions(["a ** b"], a=a[b >= 0], b=b[b >= 0])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("number", [True, 3, -1, 300, 2**31, -(2**63), 0.1, 1e300])
def test_weak_numbers_as_literals_and_as_arguments(dtype, number):
    forms = [f"a {op} {{}}" for op in OPERATORS] + [
        f"{{}} {op} a" for op in ["-", "/", "//", "<<", "<", ">="]
    ]
    forms += ["maximum(a, {})", "where(a, a, {})", "copysign({}, a)", "clip(a, {}, None)", "clip(a, 1, {})"]
    for operand in (f"({number})", "k"):
        check_expressions(
            [form.format(operand) for form in forms], signed_zeros=False, a=make_edge_values(dtype), k=number
        )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_comparisons_with_out_of_range_integers_are_exact(dtype):
    numbers = ["k", "2**63", "2**64 - 1", "2**64", "-2**63 - 1", "10**30"]
    forms = ["-3 < {}", "j >= {}", "(j > 0) < {}", "a < {}", "a == {}", "a != {}", "{} <= a"]
    check_expressions(
        [form.format(number) for form in forms for number in numbers],
        a=make_edge_values(dtype),
        k=2**64 - 1,
        j=-1,
    )


def test_operators_keep_numbers_weak_and_functions_do_not():
    weak = [
        "2**0.5",
        "(k + 1) / 2",
        "-w",
        "k // 2 % 3",
        "k**2",
        "k**-1",
        "t + t",
        "(k > 1) * 2",
        "~k",
        "t & t",
    ]
    weak += ["abs(-w)", "float(k)", "int(w)", "pow(w, 2)", "divmod(k, 2)[0]", "np.pi", "math.tau", "len(x)"]
    weak += ["math.sqrt(k)", "math.floor(w)", "math.ceil(2.5)", "math.gcd(k, 21)", "math.ldexp(k, 2)"]
    weak += ["math.frexp(w)[1]", "math.isnan(w)", "np.iinfo(np.int8).max", "math.radians(k)"]
    strong = ["np.sqrt(2.0)", "np.abs(w)", "np.add(k, 1)", "np.float64(w)", "where(t, 1, 2)", "np.sum(k)"]
    strong += ["np.finfo(np.float64).eps", "np.int16(k)", "maximum(w, 0)", "np.round(w)", "np.asarray(w)"]
    for x in (np.arange(4, dtype="float32"), np.arange(4, dtype="int8")):
        check_expressions([f"x * ({number})" for number in weak + strong] + weak, x=x, k=7, w=2.5, t=True)


def test_round_of_weak_number_matches_python():
    x = np.ones(1, "int8")
    for actual in evaluate_with_fusewise("x * round(2.5), x * round(w)", {"x": x, "w": 1.5}):
        assert_same(actual, x * 2)


def test_literals_fold_as_in_python():
    texts = ["-7 // 2", "-7 % 3", "7 % -3", "-7.5 // 2", "7.5 % -2", "-2**2", "2**-1", "2**3**2", "-1 >> 200"]
    texts += [
        "(1 << 100) >> 98",
        "2**53 + 1 > 2.0**53",
        "True + True",
        "True & False",
        "-0.0",
        "1e999",
        "1e-999",
    ]
    texts += [
        "0b1_01 | 0o17 ^ 0xfF",
        "1 < 2 < 2",
        "0 or 2.5",
        "3 and 0",
        "not 3",
        "2**64 - 1",
        "10**30 / 3e29",
    ]
    check_expressions(texts)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    a = make_edge_values(source)
    results = evaluate_with_fusewise(", ".join(f"{name}(a)" for name in DTYPES), {"a": a})
    for target, actual in zip(DTYPES, results, strict=True):
        if source in FLOATS and target in INTEGERS:
            low, high = np.iinfo(target).min, np.iinfo(target).max
            expected = np.array([0 if x != x else int(min(max(x, low), high)) for x in a.tolist()], target)
        else:
            (expected,) = evaluate_with_numpy(f"a.astype(np.{target})", {"a": a})
        assert_same(actual, expected, target)
    same_width = [name for name in DTYPES[1:] if np.dtype(name).itemsize == a.itemsize]
    check_expressions([f"a.view(np.{name})" for name in same_width], a=a)


def test_dtype_arguments():
    texts = ["a.astype('f4')", "a.astype(float)", "a.astype(int)", "a.astype(x.dtype)", "astype(a, uint8)"]
    texts += ["add(a, a, dtype=int64)", "sqrt(a, dtype='float32')", "add(x, x, dtype=int8)", "np.uint8(300)"]
    texts += ["divide(a, 3, dtype=float32)", "sqrt(a, dtype=int32)", "np.int8(k)", "np.float16(k)"]
    texts += [f"np.finfo({name}).{limit}" for name in FLOATS for limit in ("eps", "tiny", "min", "max")]
    check_expressions(texts, a=np.array([0, 5, 127], "int8"), x=np.ones(3, "float32"), k=200)


@pytest.mark.parametrize("dtype", FLOATS)
def test_constant_powers(dtype):
    info = np.finfo(dtype)
    magnitudes = np.exp2(np.linspace(np.log2(float(info.smallest_subnormal)), info.maxexp - 0.01, 4001))
    x = np.concatenate([make_edge_values(dtype), magnitudes.astype(dtype), -magnitudes[::7].astype(dtype)])
    exact = {2: "x * x", 0.5: "sqrt(x)", -1: "1 / x"}
    exponents = [half / 2 for half in range(-18, 19)]
    for p, actual in zip(
        exponents, evaluate_with_fusewise(", ".join(f"x ** {p}" for p in exponents), {"x": x}), strict=True
    ):
        if p in exact:
            (expected,) = evaluate_with_numpy(exact[p], {"x": x})
            assert_same(actual, expected, p)
            assert_same(fw.compile("x ** p")(x, p), expected, p)
        else:
            assert_same(
                actual, evaluate_in_long_double(np.power, dtype, x, np.full(x.shape, p)), p, ulp=abs(p) + 2
            )


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_constant_powers_of_integers(dtype):
    check_expressions(
        [f"a ** {p}" for p in (0, 1, 2, 3, 13, 127, 300, -1)] + ["power(a, 2)"], a=make_edge_values(dtype)
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_round_to_decimals(dtype):
    a = np.concatenate(
        [np.linspace(0, 120, 97).astype(dtype), make_edge_values(dtype) if dtype in FLOATS else []]
    )
    check_expressions([f"round(a, {decimals})" for decimals in (-2, -1, 1, 3, 25)], a=a.astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_decomposition_on_random_bits(dtype):
    rng = np.random.default_rng(1)
    a, b = np.frombuffer(rng.bytes(80_000), dtype).reshape(2, -1)
    max_exponent = 3 * np.finfo(dtype).maxexp
    n = rng.integers(-max_exponent, max_exponent, a.size, "int32")
    texts = ["frexp(a)[0]", "frexp(a)[1]", "modf(a)[0]", "ldexp(a, n)", "ldexp(a, -9)", "ldexp(a, 2000)"]
    check_expressions(
        [*texts, "nextafter(a, b)", "spacing(a)", "a % b", "a // b", "a * b + a", "a / 3"], a=a, b=b, n=n
    )


def test_options_of_composite_functions():
    a, b = make_edge_value_pairs("float32", "float32")
    texts = ["nan_to_num(a, nan=1, posinf=2, neginf=-k)", "isclose(a, b, rtol=0.5, atol=k, equal_nan=True)"]
    texts += ["select([a < 0, b < 0], [a, 2], default=b)", "select([a > b], [1])", "a.clip(min=1)"]
    texts += ["np.clip(a, a_min=-1, a_max=k)", "isclose(a, 0.1)", "a.round(decimals=1)", "select([a], [b])"]
    check_expressions(texts, a=a, b=b, k=3)


def test_negative_zero_orders_below_positive_zero():
    a, b = np.array([0.0, -0.0]), np.array([-0.0, 0.0])
    for name in EXTREMA:
        assert_same(fw.compile(f"{name}(a, b)")(a, b), np.full(2, 0.0 if "max" in name else -0.0), name)
    assert_same(fw.compile("max(a), min(a), max(b), min(b)")(a, b), [0.0, -0.0, 0.0, -0.0])


def test_augmented_assignment_to_local_arrays():
    source = """
        y = x.copy()
        y += 1
        y *= y[::-1]
        total = count = 0
        total += y
        count += 2
        first = x[0]
        first -= 1
        step = k
        step /= 2
        return y, total, count, first, step
    """
    check_formula(source, x=np.arange(5, dtype="float32"), k=3)
