"""Compares branches and loops with Python, run on each element's NumPy scalars."""

import numpy as np
import pytest
from oracle import as_tuple, assert_same, check_formula, evaluate_with_fusewise, make_python_function

import fusewise as fw

TABLE = np.array([10.0, 20, 30])

FORMULAS = {
    "elif": """
        y = 7.0
        z = 1
        if x < -2: y = -x
        elif x < 0: z = n
        elif n % 2: y, z = x * x, 2
        return y, z
    """,
    "nested": """
        if x > 0:
            if n > 20: return 1.0
            x = x + 1
        elif n < 5:
            return 2.0
        else:
            x = x * 2
        if n % 3 == 0: return x
        return -x
    """,
    "expressions": """
        y = x if n > 9 else -x if n > 3 else 0.5
        return y, n % 3 and n, n % 2 or 7, not n % 4, -1 < x <= n < 30
    """,
    "collatz": """
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps
    """,
    "break and continue": """
        total = 0
        for k in range(1, 30):
            if k % 3 == 0: continue
            if k > n: break
            total += k
            if total > 100:
                total = -total
                break
        return total, k
    """,
    "ranges": """
        a = b = c = 0
        for k in range(n): a = a + k
        for k in range(n, -3, -4): b = b * 2 + k
        for k in range(0, 20 * (n % 2) - 10, n % 2 * 4 - 1): c = c + k
        for k in range(0): c = 99
        return a, b, c
    """,
    "nested loops": """
        count = 0
        for i in range(n % 7):
            j = i
            while j < 5:
                j += 1
                if (i + j + n) % 4 == 0: break
                count += j
        return count
    """,
    "return from loops": """
        for i in range(2, 6):
            for j in range(i):
                if i * j == n: return i, x
                if i + j > n: break
            x = x + 1
        return -1, x
    """,
    "while true": """
        while True:
            x = x * 0.5 + 1
            n = n - 3
            if n < 0:
                last = x
                break
        while True:
            last = last + 1
            if last > 6: return last
    """,
    "swap": """
        a, b = 0, 1
        for _ in range(n): a, b = b, a + b
        return a
    """,
    "helpers": """
        def root(v, iterations=4):
            if v <= 0: return 0.0, 0
            guess = v
            for iteration in range(iterations):
                guess = (guess + v / guess) / 2
            return guess, iteration
        if n > 10:
            y, k = root(x)
        else:
            y, k = root(-x, iterations=2)
        return y + root(y)[0], k
    """,
    "escape": """
        re = im = 0.0
        for iteration in range(50):
            re, im = re * re - im * im + x / 4, 2 * re * im + n / 40
            if re * re + im * im > 4: break
        return iteration
    """,
    "untaken gathers": """
        a = table[n] if n < 3 else 0.0
        b = n < 3 and table[n] > 15
        c = 0 <= n < 3 > table[n] - 20
        k = 0
        while k < 3 and table[k] < n: k += 1
        if n >= 3: return a, b, c, k
        return table[n], b, c, k
    """,
    "untaken powers": """
        total = 0
        for k in range(5):
            if n - 3 * k < 0: break
            total += 2 ** (n - 3 * k) % 1000
        return total
    """,
    "untaken loop": """
        if n % 2 == 0:
            while n != 0:
                n = n - 2
                x = x + 1
        return x
    """,
    "untaken overflow": """
        small = int8(n)
        if n > 1000: small = small + 300
        return small
    """,
    "coefficients": """
        terms = (0.5, -2.0, 3.0)
        y = 0.0
        for k in range(len(terms)): y = y * x + terms[k] + table[k]
        return y
    """,
    "math": "return math.floor(x) if x > 0 else int(x), math.sqrt(n) + float(x)",
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("shapes", [((67,), (67,)), ((5, 1), (37,)), ((), ())])
def test_each_element_matches_scalar_python(name, shapes):
    rng = np.random.default_rng(4)
    x, n = rng.uniform(-4, 4, shapes[0]), rng.integers(1, 40, shapes[1])
    function = make_python_function(FORMULAS[name], ["x", "n", "table"])
    elements = [as_tuple(function(a, b, TABLE)) for a, b in np.broadcast(x, n)]
    results = evaluate_with_fusewise(FORMULAS[name], {"x": x, "n": n, "table": TABLE}, max_turns=500)
    shape = np.broadcast_shapes(*shapes)
    for actual, expected in zip(results, zip(*elements, strict=True), strict=True):
        np.testing.assert_array_equal(np.broadcast_to(actual, shape), np.reshape(expected, shape))


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ("f if u else 0.5", "float32"),
        ("u if f else i", "int16"),
        ("u if f else i if u else h", "float16"),
        ("1 if f else 2", "int64"),
        ("f * (1 if f else 2.5)", "float32"),
        ("f > 0 and u", "uint8"),
        ("s = 0\nfor k in range(3): s = s + f * k\ns", "float32"),
        ("s = 0\nwhile s < u: s += 1\ns * i", "int8"),
        ("s = 0\nwhile s < u: s += 0.5\ns", "float64"),
        ("a = b = c = 0\nfor k in range(3): a, b, c = b, c, h\na", "float16"),
        ("s = u\nfor k in range(2): s = s + i\ns", "int16"),
        ("if f > 1: return u\nreturn f", "float32"),
    ],
)
def test_merged_value_has_promoted_dtype(source, dtype):
    dtypes = {"f": "float32", "u": "uint8", "i": "int8", "h": "float16"}
    (result,) = evaluate_with_fusewise(source, {name: np.arange(3, dtype=dtypes[name]) for name in dtypes})
    assert (result.dtype, result.shape) == (dtype, (3,))


def test_reductions_and_slices_of_outer_values_are_hoisted():
    x = np.arange(-4.0, 5)
    source = """
        y = 0.0
        if x > 0: y = x / sum(x * x) + x[::-1]
        for k in range(2): y = y + max(x)
        return y, sum(y > 8)
    """
    expected = np.where(x > 0, x / np.sum(x * x) + x[::-1], 0) + 4 + 4
    actual, count = fw.compile(source)(x)
    assert_same(actual, expected)
    assert count == np.sum(expected > 8)


@pytest.mark.parametrize("flag", [True, False])
def test_scalar_branch_may_reduce_its_local_values(flag):
    source = """
        def scaled(v, weights=None):
            return v if weights is None else v * weights
        if flag:
            centred = scaled(x) - mean(x)
            x = scaled(centred, 2) / max(centred)
        return x
    """
    check_formula(source, x=np.arange(8.0), flag=flag)


def test_loop_over_rows_and_columns():
    source = """
        rows = columns = 0
        for k in range(m.shape[0]): rows = rows + m[k] * k
        for k in range(m.shape[1]): columns = columns + m[:, k]
        return rows, columns
    """
    check_formula(source, m=np.arange(33, dtype="float32").reshape(3, 11))


def test_iteration_limit_is_exact():
    kernel = fw.compile("while x > 0: x = x - 1\nreturn x", max_turns=10)
    assert_same(kernel(np.array([3, 10])), np.array([0, 0]))
    with pytest.raises(ValueError, match="10 iterations"):
        kernel(np.array([3, 11]))


@pytest.mark.parametrize("source", ["table[n] if n > 1 else 0", "for k in range(n): x = x + table[k]\nx"])
def test_error_in_taken_branch_is_raised(source):
    with pytest.raises(IndexError):
        evaluate_with_fusewise(source, {"table": TABLE, "n": np.arange(5), "x": 0.0})


def test_constant_index_out_of_range_fails_only_if_reached():
    source = "table[3] if n > 1 else table[-3]"
    assert_same(evaluate_with_fusewise(source, {"table": TABLE, "n": np.arange(2)})[0], np.array([10.0, 10]))
    with pytest.raises(IndexError, match="index 3"):
        evaluate_with_fusewise(source, {"table": TABLE, "n": np.arange(3)})
    check_formula("for k in range(n): x = x + table[-4]\nreturn x", table=TABLE, n=0, x=TABLE)
