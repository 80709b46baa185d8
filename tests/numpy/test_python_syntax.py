"""Aliases, lists, names and precedence have Python's semantics, or the formula is rejected."""

import numpy as np
import pandas as pd
import pytest
from oracle import assert_same, check_formula

import fusewise as fw

X = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    "statements",
    [
        "z = y.astype(float, copy=False)\nz += 1",
        "z = np.float64(y)\nz += 1",
        "z = y.view(np.int64)\nz += 1",
        "z = diff(y, 0)\ny += 1",
        "z = y if n > 0 else -y\nz += 1",
        "z = -y\nif n > 0:\n    z = y\ny += 1",
        "z = (-y, y)[n - 1]\nz += 1",
        "def pick(a):\n    if n > 0:\n        return a\n    return -a\nz = pick(y)\nz += 1",
        "z = -y\nfor i in range(n):\n    z = y\nz += 1",
        "for i in range(2):\n    z = y.T\ny += 1",
        "z = -y\nfor i in range(n):\n    z += 1\n    z = y",
        "z = -y\nw = -y\nfor i in range(3):\n    z += 1\n    z = w\n    w = y",
        "z = -y\nw = -y\nfor i in range(3):\n    z = w\n    w = y\nw = 0\nz += 1",
        "z = -y\nfor i in range(n):\n    z += 1\n    z = x",
    ],
)
def test_an_update_through_an_alias_matches_numpy(statements):
    check_formula(f"y = x * 2\n{statements}\nreturn y, z", x=X.copy(), n=2)


@pytest.mark.parametrize(
    "statements",
    [
        "z = y.astype(float)\nz += 1",
        "z = y.astype(np.float32, copy=False)\nz += 1",
        "z = y.copy() if n > 0 else -y\nz += 1",
        "if n > 0:\n    y = y * 3\ny += 1\nz = y",
        "z = y if n > 0 else -y\nz = z * 2\ny += 1",
        "z = -y\nfor i in range(n):\n    z += y\n    y += 1\nz += 1",
        "z = -y\nfor i in range(3):\n    z += y\n    y, z = z, y",
        "for i in range(3):\n    z = y\n    y = y * 2\n    y += z",
    ],
)
def test_an_update_without_an_alias_is_accepted(statements):
    check_formula(f"y = x * 2\n{statements}\nreturn y, z", x=X.copy(), n=2)


def test_per_element_branch_creates_no_alias():
    y, z = fw.compile("y = x * 2\nz = y if x > 2 else -y\nz += 1\nreturn y, z")(X)
    assert_same(y, X * 2)
    assert_same(z, np.where(X > 2, y, -y) + 1)


@pytest.mark.parametrize(
    "source",
    [
        "rows = [1, 0]\nreturn x[rows]",
        "x * ([1.0] + [2.0, 3.0])",
        "x * ([0.5] * n + [1.0])",
        "x.sum((0,) + (1,))",
        "weights = []\nreturn x * 2 if weights else x",
        "float32(x) * x[1].tolist()[n]",
        "x + x.tolist()[1][::-1]",
    ],
)
def test_lists(source):
    check_formula(source, x=X, n=2)


@pytest.mark.parametrize(
    "source", ["x.tolist() + x.tolist()", "x.tolist() * 2", "w = [1]\nw += [2]\nreturn x"]
)
def test_list_operations_outside_the_language_are_rejected(source):
    with pytest.raises(fw.Error, match="list"):
        fw.compile(source)(X)


@pytest.mark.parametrize(
    ("source", "suggestion"),
    [
        ("p > 3 & q < 5", "(p > 3) & (q < 5)"),
        ("where(p == 1 | q + 1 == 2 ^ p != 0, 1, 0)", "(p == 1) | (q + 1 == 2) ^ (p != 0)"),
    ],
)
def test_a_bitwise_operator_between_comparisons_is_rejected(source, suggestion):
    with pytest.raises(fw.FormulaSyntaxError) as caught:
        fw.compile(source)
    assert suggestion in str(caught.value)


def test_parentheses_disambiguate_chained_comparison_in_text_and_jit():
    p = np.arange(6)
    expected = [0 < (item & 3) < 2 for item in p]
    assert fw.compile("0 < (p & 3) < 2")(p).tolist() == expected
    assert fw.jit(lambda p: 0 < (p & 3) < 2)(p).tolist() == expected
    assert fw.compile("0 < p & 3")(p).tolist() == (p & 3 > 0).tolist()
    with pytest.raises(ValueError, match="binds more tightly"):
        fw.jit(lambda p: p > 3 & p < 5)(p)


def test_identifiers_are_normalised():
    micro, mu = "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}"
    kernel = fw.compile(f"\N{LATIN SMALL LIGATURE FI}t = {micro} + {mu}\nreturn fit")
    assert kernel.input_names == (mu,)
    assert kernel(**{micro: 2}) == kernel(**{mu: 2}) == 4
    assert fw.evaluate(f"{micro} * 2", pd.DataFrame({micro: [1, 2]})).tolist() == [2, 4]


def test_a_future_import_is_accepted():
    assert fw.compile("from __future__ import annotations\ndef f(x: Undefined):\n    return x + 1")(1) == 2
