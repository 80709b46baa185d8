"""Gathers and searches, compared with NumPy."""

import numpy as np
import pytest
from oracle import check_expressions, check_formula, make_edge_values, make_small_integers

import fusewise as fw


def test_take():
    check_expressions(
        [
            "take(a, i)",
            "a.take(i, axis=1)",
            "take(a, -1, axis=2)",
            "take(a, 9 * i, axis=-1, mode='wrap')",
            "take(a, 9 * i, axis=0, mode='clip')",
            "take(a, i > 0, axis=0)",
            "take(a[:0], i[:0], axis=0)",
            "take(a, 9 * i, axis=0)",
            "take(a[:0], i, axis=0, mode='wrap')",
            "take(a[:0], i, axis=0, mode='clip')",
            "take(a, i, axis=3)",
            "take(a, i / 2)",
            "take(a, i, mode='nearest')",
        ],
        a=make_small_integers((3, 4, 5), "float32"),
        i=np.array([[0, -3], [2, 1]], "int16"),
    )


def test_take_along_axis():
    a = make_small_integers((5, 7))
    check_expressions(
        [
            "take_along_axis(a, i)",
            "take_along_axis(a, i % 5 - 5, 0)",
            "take_along_axis(a[:1], i[:, :2], 1)",
            "take_along_axis(a, i[0], None)",
            "take_along_axis(a, argmax(a, axis=1, keepdims=True), 1)",
            "take_along_axis(a, i, 0)",
            "take_along_axis(a, i[:2], 1)",
            "take_along_axis(a, i[0], 1)",
            "take_along_axis(a, i, None)",
            "take_along_axis(a, a, 1)",
        ],
        a=a,
        i=np.argsort(a),
    )


def test_choose():
    check_expressions(
        [
            "choose(i, [x, 2.5, -x])",
            "choose(i > 0, [i, 7])",
            "choose(5 * i - 4, [x, 1, 2], mode='wrap')",
            "(5 * i - 4).choose(m, mode='clip')",
            "choose(i[:, None], m)",
            "choose(0 * i, [1.5])",
            "choose(i, [x])",
            "choose(i - 1, m)",
            "choose(i[:3], m)",
            "choose(x, m)",
        ],
        i=np.array([0, 2, 1, 1], "int8"),
        x=make_small_integers(4, "float32"),
        m=make_small_integers((3, 4)),
    )


@pytest.mark.parametrize("length", [0, 1, 5, 25, 31, 32, 47, 1000])
def test_searchsorted_finds_every_position(length):
    table = np.sort(np.random.default_rng(length).integers(0, length + 1, length)).astype("float64")
    table[length - length // 5 :] = np.nan
    keys = np.append(np.arange(-1, length + 2, 0.5), [np.nan, np.inf, -np.inf])
    check_formula("searchsorted(a, v), a.searchsorted(v, side='right')", a=table, v=keys)


@pytest.mark.parametrize(
    ("table_dtype", "key_dtype"),
    [("float16", "float32"), ("uint64", "int8"), ("bool", "bool"), ("int8", "uint8")],
)
def test_searchsorted_promotes(table_dtype, key_dtype):
    table = np.sort(make_edge_values(table_dtype))
    check_formula("searchsorted(a, v), searchsorted(a, 0.1, 'right')", a=table, v=make_edge_values(key_dtype))


def test_searchsorted_with_many_keys():
    """Many keys use a table of buckets, whatever the distribution of the elements."""
    rng = np.random.default_rng(0)
    uniform = np.sort(rng.uniform(-1, 1, 200))
    tables = [uniform, uniform.round(1), uniform**15, 0 * uniform, 1e-320 * uniform, 1.7e308 * uniform]
    tables += [
        np.r_[-np.inf, uniform[2:], np.inf],
        np.r_[uniform[1:], np.nan],
        np.r_[uniform[3:], [np.nan] * 3],
    ]
    kernel = fw.compile("searchsorted(a, v), searchsorted(a, v, 'right')")
    for table in tables:
        keys = np.r_[table, np.nextafter(table, 0), make_edge_values("float64"), rng.uniform(-2, 2, 20_000)]
        for side, actual in zip(["left", "right"], kernel(table, keys), strict=True):
            np.testing.assert_array_equal(actual, np.searchsorted(table, keys, side), strict=True)
    integers = 2**62 + rng.integers(0, 50_000, 20_000)
    check_formula("searchsorted(a, v)", a=np.sort(integers[:100]), v=integers)


def test_searchsorted_options():
    a = make_small_integers(6)
    check_expressions(
        [
            "searchsorted(a, a[:, None], sorter=order)",
            "searchsorted(a, a, sorter=order - 6)",
            "searchsorted(a, a, sorter=order[1:])",
            "searchsorted(a, a, sorter=a)",
            "searchsorted(a, a, side='middle')",
            "searchsorted(a[None], a)",
        ],
        a=a,
        order=np.argsort(a),
    )


def test_digitize():
    check_expressions(
        [
            "digitize(x, bins)",
            "digitize(x, bins, right=True)",
            "digitize(x, bins[::-1])",
            "digitize(x, bins[::-1], True)",
            "digitize(x, [1, 1])",
            "digitize(x, bins[:0])",
            "digitize(x, bins * bins)",
            "digitize(x, 1)",
        ],
        x=make_edge_values("float32"),
        bins=np.array([-3, 0, 1, 1, 100]),
    )


def test_digitize_fails_only_where_it_is_reached():
    kernel = fw.compile("digitize(x, bins) if x > 0 else -1")
    assert kernel(np.array([-1.0, -2.0]), np.array([1, 3, 2])).tolist() == [-1, -1]
    assert kernel(np.array([-1.0, 2.5]), np.array([1, 2, 3])).tolist() == [-1, 2]


@pytest.mark.parametrize("length", [1, 2, 9, 200])
def test_interp_has_the_bits_of_numpy(length):
    rng = np.random.default_rng(length)
    xp = np.sort(rng.uniform(-3, 3, length)).round(1)
    fp = rng.normal(size=length)
    fp[3:5], fp[7:8] = np.inf, np.nan
    x = np.concatenate([xp, rng.uniform(-4, 4, 300), make_edge_values("float64")])
    check_formula("interp(x, xp, fp), interp(x[-99:], xp, fp, -1, right=7.5)", x=x, xp=xp, fp=fp)


def test_interp_options():
    check_expressions(
        [
            "interp(x, xp, fp, period=-360)",
            "interp(2.5, [1, 3], [10, 20])",
            "interp(x[:0], xp[:0], fp[:0])",
            "interp(x, xp, fp, period=0)",
            "interp(x, xp[:0], fp[:0])",
            "interp(x, xp, fp[1:])",
            "interp(x, xp, fp, left=x)",
        ],
        x=np.arange(-400, 400, 35, "float32"),
        xp=np.array([190, -190, 350, -350, 0]),
        fp=np.array([5, 10, 3, 4, 8], "uint8"),
    )


def test_polyval():
    check_expressions(
        [
            "polyval(p, x)",
            "polyval([2, -1, 0.5], x)",
            "polyval(p[:, None, None] * p[:2, None], x)",
            "polyval([3, 1], 2)",
            "polyval(p[:0], x)",
            "polyval(2, x)",
        ],
        p=np.array([0.3, -1.7, 2.1, 0.9], "float32"),
        x=make_edge_values("float32"),
    )
