"""`bincount`, histograms and `ufunc.at`, compared with NumPy. Weights are integers, whose sums are exact."""

import numpy as np
import pytest
from oracle import check_expressions, check_formula, make_small_integers

import fusewise as fw


def make_sample_around_edges(low, high, bin_count, dtype):
    """Returns each edge of equal bins, and its two neighbours in `dtype`."""
    edges = np.linspace(low, high, bin_count + 1).astype(dtype)
    return np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])


def test_bincount():
    check_expressions(
        [
            *("bincount(i)", "bincount(i, w)", "bincount(i, minlength=30)", "bincount(i > 3, minlength=2)"),
            *("bincount(i[:0], w[:0], 2)", "bincount(i[w > 0], w[w > 0])", "bincount(i[w > 99])"),
            "bincount((i - 2)[i > 1])",
            *("bincount(i - 1)", "bincount(w)", "bincount(i[None])", "bincount(i, w[1:])"),
            "bincount(i, minlength=-1)",
        ],
        i=abs(make_small_integers(500, "int16")),
        w=make_small_integers(500, "float32", seed=1),
    )


def test_bincount_length_follows_the_data():
    kernel = fw.compile("bincount(i)")
    assert kernel(np.array([0, 2, 2])).tolist() == [1, 0, 2]
    assert kernel(np.array([1, 0, 1])).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_histogram_at_the_edges(dtype):
    kernel = fw.compile(
        """
        given_counts, given_edges = histogram(x, n, (low, high))
        counts, edges = histogram(x, n)
        return given_counts, given_edges, counts, edges
        """
    )
    narrow_range = (1.0, 1.0 + 41 * float(np.finfo(dtype).eps), 13)
    for low, high, n in [(0.0, 1.0, 10), (-3.3, 7.1, 97), (100.1, 107.3, 7), narrow_range]:
        x = make_sample_around_edges(low, high, n, dtype)
        expected = (*np.histogram(x, n, (low, high)), *np.histogram(x, n))
        for actual, expected_array in zip(kernel(x, n, low, high), expected, strict=True):
            np.testing.assert_array_equal(actual, expected_array, strict=True)


@pytest.mark.parametrize(
    "arguments",
    [
        "x",
        "i, 7, weights=i",
        "0 * x, 4",
        "x[:0], 3",
        "x / i, 5, (-2, 2), weights=x",
        "i, 3, (2, 2)",
        "x[i > 0], 6, (x.min(), 4), density=True",
        "x / i, [-3, 0, 0, 0.5, 2, 2]",
        "i, arange(-40, 8), weights=x, density=True",
    ],
)
def test_histogram_options(arguments):
    x = make_small_integers((20, 9), "float32")
    check_formula(f"histogram({arguments})", x=x, i=make_small_integers((20, 9), "int8", seed=1))


def test_histogram_errors():
    arguments = ["x, 0", "x, 2.5", "x, 3, (2, 1)", "x, 3, (0, np.inf)", "x / x", "x, [1, 3, 2]", "x, x[None]"]
    arguments += ["x, 100, (1, 1 + 1e-15)", "x, weights=x[1:]"]
    check_expressions([f"histogram({text})[0]" for text in arguments], x=np.arange(5.0))
    with pytest.raises(fw.Error, match="estimators of `bins`"):
        fw.compile("histogram(x, 'auto')")(np.arange(5.0))


@pytest.mark.parametrize(
    "arguments",
    [
        "x, y",
        "x, y, (7, 3), [[-0.3, 1.1], [0, 1]], weights=rint(9 * y)",
        "x, y, [[0, 0.5, 1], 4], density=True",
        "x, y, 40, [[1, 1 + 1e-15], None]",
    ],
)
def test_histogram2d(arguments):
    x = make_sample_around_edges(-0.3, 1.1, 7, "float32")
    check_formula(f"histogram2d({arguments})", x=x, y=np.random.default_rng(0).permutation(x))


@pytest.mark.parametrize(
    ("name", "target_dtype", "value_dtype"),
    [
        ("add", "float64", "float64"),
        ("add", "float32", "float64"),
        ("subtract", "int8", "int64"),
        ("multiply", "int64", "int8"),
        ("maximum", "float16", "float64"),
        ("fmin", "int32", "int16"),
        ("bitwise_xor", "uint8", "uint8"),
        ("logical_and", "bool", "float32"),
    ],
)
def test_ufunc_at(name, target_dtype, value_dtype):
    check_formula(
        f"y = a.copy()\nnp.{name}.at(y, i, b)\nreturn y",
        a=make_small_integers(12, "int64").astype(target_dtype),
        i=make_small_integers(40, "int32", seed=1),
        b=make_small_integers(40, "int64", seed=2).astype(value_dtype),
    )


@pytest.mark.parametrize("arguments", ["(i, i[::-1]), 0.1", "i, a[0]", "(slice_index, i), 1", "a > 0, 2"])
def test_ufunc_at_keys(arguments):
    check_formula(
        f"y = a.copy()\nnp.maximum.at(y, {arguments})\nreturn y",
        a=make_small_integers((4, 4), "float32"),
        i=np.array([0, -1, 3, 0, 2]),
        slice_index=np.array([[1], [1], [2]]),
    )


def test_ufunc_at_errors():
    a, i = np.zeros(3, "int8"), np.array([0, 3])
    for statement, error, message in [
        ("np.add.at(y, i, 1)", IndexError, "index 3 is out of bounds"),
        ("np.add.at(y[:0], i, 1)", IndexError, "out of bounds"),
        ("np.add.at(y, i // 2, 300)", OverflowError, "300"),
        ("np.add.at(y, i // 2, a)", ValueError, "shape"),
        ("np.add.at(y, i // 2, 0.5)", fw.Error, "from float64 to int8"),
        ("np.maximum.at(y, i // 2, i)", fw.Error, "from int64 to int8"),
    ]:
        with pytest.raises(error, match=message):
            fw.compile(f"y = a.copy()\n{statement}\nreturn y")(a=a, i=i)
