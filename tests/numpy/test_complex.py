"""Complex dtypes in array programs, compared with NumPy. test_complex_math.py has the math functions."""

import numpy as np
import pytest
from oracle import DTYPES, evaluate_with_both, evaluate_with_fusewise, evaluate_with_numpy

import fusewise as fw

COMPLEX_DTYPES = ["complex64", "complex128"]


def make_gaussian_integers(shape, dtype="complex128", seed=0):
    """Returns small complex integers, whose sums and products are exact in any order."""
    real, imag = np.random.default_rng(seed).integers(-4, 5, (2, *np.atleast_1d(shape)))
    return (real + 1j * imag).astype(dtype)


def assert_close(actual, expected, description, epsilons=0):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype.newbyteorder("="), expected.shape), description
    tolerance = epsilons * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=description)


def check_expressions(text, epsilons=0, **inputs):
    for line in text.strip().splitlines():
        check_program(line.strip(), epsilons, **inputs)


def check_program(source, epsilons=0, **inputs):
    copies = {
        name: value.copy() if isinstance(value, np.ndarray) else value for name, value in inputs.items()
    }
    results = evaluate_with_fusewise(source, inputs)
    for actual, expected in zip(results, evaluate_with_numpy(source, copies), strict=True):
        assert_close(actual, expected, source, epsilons)


@pytest.mark.parametrize("dtype", DTYPES + COMPLEX_DTYPES)
def test_promotion(dtype):
    inputs = {"x": np.ones(2, dtype), "s": np.ones(2, "complex64"), "d": np.ones(2, "complex128"), "k": 2j}
    check_expressions(
        "x + s, x * d, x * 1j, x / k, x == s, where(x, k, x), s * 2.0, s + np.float64(1)", 2, **inputs
    )
    check_expressions(
        "x.real, x.imag, angle(x), x.conj(), conj(x), isreal(x), x.astype(complex)", 2, **inputs
    )


@pytest.mark.parametrize(
    "literal", ["2j", "1.5J", "1_0j", "007j", "1e3j", ".5j", "2.j", "1e999j", "-0j", "1-2j"]
)
def test_literals(literal):
    assert repr(complex(fw.compile(literal)())) == repr(eval(literal))


def test_python_complex_numbers():
    single = np.ones(2, "float32")
    check_expressions(
        """
        x * (a * b), x * a.real, x * abs(a), x * a.conjugate(), x * (a / b), x * a**2, x * complex(2, 3)
        a == b, a != 1, not a, x * (-a), x * (a + 1).imag, x * a.imag.real
        """,
        4, x=single, a=1.5 - 2j, b=0.25 + 1j,
    )  # fmt: skip
    assert fw.compile("(a * a.conjugate()).imag")(0.1 + 0.7j) == 0
    for source in ("1 / a", "a ** -1"):
        with pytest.raises(ZeroDivisionError):
            fw.compile(source)(0j)


@pytest.mark.parametrize("dtype", COMPLEX_DTYPES)
def test_functions_of_the_table(dtype):
    z, w = make_gaussian_integers((4, 3), dtype), make_gaussian_integers((4, 3), dtype, 1)
    holes = np.where(z.real > 2, complex(1, np.nan), z).astype(dtype)
    check_expressions(
        """
        z < w, z <= w, z > 1, z >= w, z == w, z != 0, logical_and(z, w), logical_xor(z, w), logical_not(z)
        maximum(n, w), minimum(w, n), fmax(n, w), fmin(w, n), select([z > 0], [w], 1j), +z, square(z), sign(z)
        isnan(n), isinf(z / 0), isfinite(n), nan_to_num(n), round(z / 3, 1), rint(z / 3), isclose(z, w, 0.5)
        isclose(n, n, equal_nan=True), iscomplex(z), iscomplexobj(z), isrealobj(z), angle(z, deg=True)
        float_power(z, 2), np.pow(z, 2), pow(z, 3), z.astype(bool), complex64(z), z.real.astype("c16")
        z.sum(), z.prod(0), z.mean(1), z.var(), z.std(0, ddof=1), z.max(), z.min(0), ptp(z), z.any(), z.all(1)
        n.max(1), n.argmax(), z.argmin(1), z.argmax(0, keepdims=True)
        count_nonzero(z), z.prod(), z[:0].prod(0)
        nansum(n), nanprod(n, 0), nanmean(n), nanvar(n)
        nanstd(n), nanmax(n), nanmin(n), z.real.sum(dtype=complex)
        z.sum(where=w > 0, initial=1j), z.max(where=w > 0, initial=-9), z[w > 0].mean(), z[w > 0].min()
        average(z, 0, w.real + 5), average(z.real, weights=w + 9)
        np.multiply.reduce(z), np.subtract.outer(z, w)
        z.cumsum(), z.cumprod(1), nancumsum(n), nancumprod(n, 0), np.subtract.accumulate(z)
        np.divide.accumulate(z + 9), np.maximum.accumulate(z)
        np.minimum.accumulate(n), np.logical_or.accumulate(z)
        cumulative_prod(z, axis=0, include_initial=True), cumulative_sum(z[0], include_initial=True)
        z.T, z.T.ravel(), (z * w).reshape(2, 6), flip(z)
        rot90(z), z[:0].reshape(0, 5), expand_dims(z, 0), z.size
        stack([z, w.real]), concatenate([z, w.real])
        append(z, 1j), hstack([z, w]), column_stack([z[0], w[0]])
        roll(z, 1), tile(z, 2), repeat(z, 2, 0)
        repeat(z[0], [1, 0, 2]), split(z, 2)[1], meshgrid(z[0], w[0])[1]
        pad(z, 1), pad(z, 1, constant_values=2j), pad(z, 2, "reflect"), pad(z, 1, "edge"), pad(z, 1, "wrap")
        tril(z), diag(z[0]), diagonal(z), trace(z)
        eye(2, dtype=complex), tri(2, dtype=z.dtype), z.tolist()[0][1]
        diff(z), gradient(z, axis=0), gradient(z[0], 2j), trapezoid(z), outer(z[0], w[1]), cross(z, w)
        convolve(z[:, 0], w[0]), correlate(z[:, 0], w[0], "full"), correlate(z[0], w[:, 0], "full")
        np.linalg.norm(z), np.linalg.norm(z, 1, 0)
        np.linalg.norm(z, np.inf), polyval(z[0], w), polyval([1, 2], w)
        z @ w.T, dot(z[0], w[0]), vdot(z, w), vecdot(z, w), vecmat(z[0], w.T), matvec(z, w[0]), inner(z, w)
        tensordot(z, w), einsum("ij,ij->i", z, w), vdot(z.real, w), z.real @ w.T
        z[[2, 0]], z[:, [1]], take(z, [5, 1])
        take_along_axis(z, z.real.argmax(1)[:, None], 1), choose([1, 0, 1], z[:2])
        z[w > 0], z[z.real > 9], flatnonzero(z), argwhere(z), compress(z[0], w, 1), extract(z, w)
        zeros(2, complex), ones(2, np.complex64), full(2, 1j), full_like(z, 2.5), ones_like(z), array([1, 2j])
        """,
        8, z=z, w=w, n=holes,
    )  # fmt: skip


@pytest.mark.parametrize(
    "expression",
    [
        *("z // 2", "z % 2", "z & 1", "~z", "z << 1", "1j < 2j", "float(z)", "int(1j)", "math.sqrt(z)"),
        *("floor(z)", "hypot(z, 1)", "arctan2(z, 1)", "cbrt(z)", "erf(z)", "clip(z, 0, 1)", "sinc(z)"),
        *("z.astype(float)", "z.sum(dtype=float)", "z.view(np.int64)", "z.var(dtype=float)", "round(1j)"),
        *("searchsorted(z, 1)", "interp(1, x, z)", "histogram(z)[0]", "linspace(0, 1j, 3)", "arange(2j)"),
        *("x[z]", "x[1j]", "take(x, z)", "roll(x, 1j)", "x.sum(axis=1j)", "repeat(x, z)", "zeros(1j)"),
        *("x.max(initial=1j)", "full_like(x, 1j)", "pad(x, 1, constant_values=1j)", "nan_to_num(x, nan=1j)"),
        *("x[0] = z[0]\nreturn x", "x += z\nreturn x", "np.multiply.at(z, [0], 2)\nreturn z"),
        "for i in range(1j): x = x + 1\nreturn x",
    ],
)
def test_unsupported_uses_are_refused(expression):
    with pytest.raises(fw.Error, match="complex") as caught:
        evaluate_with_fusewise(expression, {"z": np.ones(3, "complex64"), "x": np.ones(3)})
    assert not isinstance(caught.value, fw.InternalError)


@pytest.mark.parametrize("cpu", ["host", "avx2"])
@pytest.mark.parametrize("dtype", COMPLEX_DTYPES)
def test_memory_layouts(dtype, cpu):
    kernel = fw.compile("a * b + 1j", cpu=cpu)
    z, w = make_gaussian_integers((70, 70), dtype), make_gaussian_integers((70, 70), dtype, 1)
    unaligned = np.ndarray(z.shape, dtype, bytearray(z.nbytes + 1), 1)
    unaligned[...] = z
    swapped = z.astype(z.dtype.newbyteorder())
    pairs = [(z[0, :count], w[0, :count]) for count in (0, 1, 7, 37)]
    pairs += [(unaligned, w), (swapped, w), (z.T, w), (z[::-1, ::2], w[0, 0]), (z.reshape(-1, 2), w[0, :2])]
    pairs += [(z[:, :3], w[:, :1]), (z.T, w.T)]
    for a, b in pairs * 2:  # The first call of a small kernel is interpreted.
        assert_close(kernel(a, b), a * b + 1j, f"strides {a.strides} and {b.strides}")
    assert kernel(z.T, w.T).flags.f_contiguous
    expected = z * w + 1j
    for output in (swapped, np.empty((70, 140), dtype)[:, ::2], z):
        kernel(z, w, out=output)
        assert_close(output.astype(dtype), expected, f"output strides {output.strides}")


def test_contiguous_arrays_need_one_kernel_and_no_scalar_access():
    z = make_gaussian_integers(100_000)
    report = fw.compile("w = z * z\nreturn w * exp(1j * t), abs(w)**2").explain(z, z.real.copy())
    assert (report.kernels, report.temporary_bytes) == (1, 0)
    assert not {"hypot", "complex_math"} & set(report.ir("frontend").split())
    llvm_ir = fw.compile("z * z").explain(z).llvm()
    assert "shufflevector" in llvm_ir and "load volatile" not in llvm_ir and "gather" not in llvm_ir


@pytest.mark.parametrize(
    "source",
    [
        "y = z.copy(); y[1:-1] = z[2:] - z[:-2] * 1j; y[::3] += 2; y[w > 2] = 1j; return y",
        "z[1:] = z[:-1] * w[1:]; return z",
        "y = zeros(len(z), z.dtype); y[i] = w; np.add.at(y, i, z); np.subtract.at(y, i, 1j); return y",
        "y = z * 1; part = y.imag; y *= 2; part[::2] = 7; y.real[1:] += part[:-1]; return y, part",
        "x = z.real * 1; same = x.conj(); same[0] = 9; return x",
        "y = z * 1; putmask(y, w > 0, w); place(y, z < -2, [1j, 2]); put(y, [0], 5j); return y",
        "return z[i] * w[:9][i % 9], concatenate([z, w * 2])[::-1], roll(z, 1) - z, z[w.real > 0] * 2",
        "return (z * w).sum(), z.cumsum(), z.max(), (z - z.mean()).var(), sign(z + 9).prod()",
        "m = z.reshape(-1, 2, 2); return m @ m.conj().mT, m.sum(0), m.cumprod(1), m / m.sum(1).real.max()",
        "y = z.copy()\nfor k in range(1, len(y)):\n    y[k] = y[k - 1] * 1j + 1 / (y[k - 1] + 20)\nreturn y",
        "total = 0j\nfor k in range(len(z)):\n    total += z[k] * w[k].conjugate()\nreturn total",
    ],
)
def test_array_programs(source):
    indices = np.random.default_rng(0).integers(0, 100, 100)
    check_program(source, 64, z=make_gaussian_integers(100), w=make_gaussian_integers(100, seed=1), i=indices)


@pytest.mark.parametrize("dtype", COMPLEX_DTYPES)
def test_mandelbrot(dtype):
    kernel = fw.compile("""
        z = 0
        count = 0
        while count < 30 and abs(z) <= 2:
            z = z * z + c
            count += 1
        return count, (z if count < 30 else table[count % 2])
    """)
    c = (np.linspace(-2, 1, 41) + 1j * np.linspace(-1, 1, 23)[:, None]).astype(dtype)
    table = np.array([1j, 2], dtype)
    z, counts = np.zeros_like(c), np.zeros(c.shape, int)
    for _ in range(30):
        is_active = abs(z) <= 2
        z = np.where(is_active, z * z + c, z)
        counts += is_active
    for _ in range(2):
        actual_counts, actual = kernel(c=c, table=table)
        assert_close(actual_counts, counts, "counts")
        assert_close(actual, np.where(counts < 30, z, table[0]), "values")


def test_comparisons_with_a_magnitude_equal_those_of_its_value():
    angles = np.linspace(0, 7, 5000)
    z = np.append(0.7 * np.exp(1j * angles), [complex(np.inf, np.nan), np.nan, 1e200, 1e-200])
    magnitudes = fw.evaluate("abs(z)")
    expressions = [f"abs(z) {symbol} 0.7" for symbol in ("<", "<=", ">", ">=")]
    for expression, actual, _ in evaluate_with_both(expressions, {"z": z}):
        assert_close(actual, eval(expression.replace("abs(z)", "m"), {"m": magnitudes}), expression)
