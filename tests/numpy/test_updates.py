"""Updates in place and their aliases, against NumPy."""

import numpy as np
import pandas as pd
import pytest
from oracle import assert_same, evaluate_with_fusewise, evaluate_with_numpy, expect_same_error

import fusewise as fw

INPUTS = {
    "x": np.arange(1.0, 9.0),
    "m": np.arange(12.0).reshape(3, 4) - 4,
    "f": np.asfortranarray(np.arange(12.0).reshape(3, 4)),
    "k": np.array([2, -1, 0, 3, 2, -3, 1, 0]),
    "scalar": np.array(1.5),
    "n": 2,
}


def copy_inputs():
    return {
        name: value.copy("K") if isinstance(value, np.ndarray) else value for name, value in INPUTS.items()
    }


def check_program(source):
    source = source.replace(" | ", "\n")
    inputs = copy_inputs()
    results = evaluate_with_fusewise(source, inputs)
    for actual, expected in zip(results, evaluate_with_numpy(source, copy_inputs()), strict=True):
        assert_same(actual, expected, source)
    for name, value in inputs.items():
        assert_same(value, INPUTS[name], f"the input {name}")


@pytest.mark.parametrize(
    "source",
    [
        "x[1:-1] = x[2:] + x[:-2] | x[0] *= 3 | return x",
        "y = np.empty_like(x) | y[0] = y[-1] = 7 | y[1:-1] = x[2:] | return y",
        "x[0], x[1] = x[1], x[0] | (x[2], a), [x[3]] = (1, 2), [3] | return x, a",
        "m[0], m[1] = m[1], m[0] | return m",
        "m.T[0] = 9 | m[1][2] = 5 | m[:, ::-1][1:, 0] += 1 | return m",
        "x[x > 3] += 10 | x[k] -= 1 | return x",
        "k[0] += 0.75 | k[1:3] = 2.5 | return k",
        "y = x.astype(np.float32) | y += x / 3 | return y",
        "a = scalar | scalar += 1 | b = x[0] | c = b | b += 1 | d = x[..., 1] | d += 1 | return a, c, x",
        "v = m[1:] | v @= np.ones((4, 4)) | return m",
        "v = x[k > 2] if (k > 2).any() else x | return v",
        "y = np.arange(5)[np.arange(5) > 2][1:] | y[0] = n | return y, np.bincount([1, 1, 3])",
        "a = n | n += 1 | return a, n",
        "(x * 2)[0] = 1 | np.flip(x)[0] = 0 | return x",
        "if x.sum() > 0: x[0] = 5 | else: x[1] = 5 | if n > 2: x[2] = 5 | return x",
        "if x[0] > 5: return x | x[0] = 0 | return x",
    ],
)
def test_stores(source):
    check_program(source)


@pytest.mark.parametrize(
    "source",
    [
        "y = x * 2 | v = y[2:] | w = y[::-1] | v[0] = 0 | y *= 3 | return y, v, w",
        "a = x.copy() | b = x + 0 | c = +x | d = x[k] | e = x[x > 2] | x[:] = 0 | return a, b, c, d, e",
        "t = x, x[1:] | t[1][0] = 9 | a, b = t | return a, b",
        "def reset(a): |   a[0] = 0 |   return 1 | return x + reset(x), x",
        "def scale(a, s): |   if s == 0: return |   a *= s | scale(m[1], n) | return m",
        "row = m[n] | row += 1 | m *= 2 | return row, m",
        "row = m[n] | if n > 2: row += 1 | if n > 1: row[0] = 0 | if n < 0: m[n + 5][1] = 0 | return row, m",
        "y = x if x.sum() > 0 else -x | z = x if x[0] > 5 else -x | y[0] = 9 | z[1] = 9 | return x, y, z",
        "a, b, c = m | b[1:] = 0 | return m, a",
        "v = np.broadcast_to(x, (2, 8)) | x[0] = 7 | return v",
        "y = np.zeros(8) | v = y[1:] | v += x[1:] | return y",
        "y = np.arange(8) | v = y[::2] | v[1] = 50 | return y + k",
        "v = x[x > 2] | w = v | v += 1 | v[0] = 0 | return w, x",
        "v = m.reshape(2, 6) | v[1, 1:3] = 0 | m[0] += 1 | return m, v",
        "y = m * 2 | y.ravel()[5] = 0 | return y",
        "f.reshape(-1)[0] = 5 | f.T.reshape(-1)[1] = 6 | m[:, :2].reshape(-1)[0] = 7 | return f, m",
        "x[::2].ravel()[1] = 0 | x[2:].ravel()[1] = 0 | m.flatten()[0] = 0 | return x, m",
        "a, b = np.split(x, 2) | b[0] = 0 | a += b | return x",
    ],
)
def test_aliases(source):
    check_program(source)


@pytest.mark.parametrize(
    "source",
    [
        "y = np.add(x, 1, out=x) | y[0] = 0 | np.negative(x, x) | return x, y",
        "np.multiply(x[:-1], 2, out=x[1:]) | np.less(x, 5, out=(k,)) | return x, k",
        "np.divide(1, m, out=m, where=m != 0) | np.multiply(k, 1.5, out=k, casting='unsafe') | return m, k",
        "y = np.zeros_like(k) | np.power(2, k, out=y, where=k >= 0) | return y",
        "y = x * 0 | np.divmod(x, 3, out=(y, x)) | np.clip(x, 0, 1, out=x) | return x, y",
        "np.sum(m, axis=0, out=x[:4]) | return x",
        "np.copyto(m, x[:4], where=m > 0) | np.copyto(k, x, casting='unsafe') | return m, k",
        "np.putmask(m, m > 0, [1, 2, 3, 4, 5]) | np.putmask(x, k, -x) | return m, x",
        "np.place(m, m % 2 == 0, [10, 20, 30, 40]) | np.place(x, k > 0, 0) | return m, x",
        "m[1].fill(2) | k.fill(2.5) | return m, k",
        "np.put(m, k, [1, 2, 3]) | x.put([9, -20], 0, mode='wrap') | np.put(k, 99, 5, 'clip') | "
        "return m, x, k",
        "np.fill_diagonal(m, [1, 2]) | y = np.zeros((7, 2)) | np.fill_diagonal(y, x, wrap=True) | "
        "return m, y",
        "np.add.at(x[1:], k, 1) | return x",
    ],
)
def test_update_functions(source):
    check_program(source)


@pytest.mark.parametrize(
    "source",
    [
        "for t in range(n): |   x[1:-1] = (x[2:] + x[:-2]) / 2 | return x",
        "for t in range(3): |   x = x[::-1] - x.max() | return x",
        "s = 0 | for i in range(3): |   s += x[i:].sum() | return s, i",
        "for i in range(3): |   for j in range(i + 1): |     m[i, j] += m[j, i] | return m",
        "y = x * 2 | for t in range(3): |   y[1:] = x[:-1] |   x, y = y, x | return x, y",
        "t = 0 | while t < n: |   t += 1 |   x[t] = 0 | return x",
        "def step(a): |   a[0] += a[1] | for t in range(3): step(x) | return x",
        "for t in range(5): |   if x[t] == 2: continue |   if x[t] > 3: break |   x[t] = -t | return x, t",
        "for t in range(4): |   x[t] = 0 |   if x.sum() < 32: return x, t | return -x, -1",
        "v = x[2:] | for t in range(100_000): |   x += 1 | return v",
        "v = x[::-1] | for t in range(2): |   x += v | return x",
        "s = 0 | for t in range(2): |   a = s |   s += x |   k = k * 2 + (s - a) | return k",
        "v = x[k > 0] | for i in range(1, len(v)): v[i] = (v[i - 1] + v[i]) % 7 | return v",
        "for t in range(2): |   np.add(x, 1, out=x) | return x",
        "for i in range(3): |   row = m[i] |   row *= i | return m",
    ],
)
def test_loops_on_whole_arrays(source):
    check_program(source)


@pytest.mark.parametrize(
    "source",
    [
        "k += 0.5 | return k",
        "k[1:] /= 2 | return k",
        "k[k > 0] *= 0.5 | return k",
        "x += x[:, None] | return x",
        "np.sqrt(x, out=k) | return k",
        "np.add(x, 1, out=x[1:]) | return x",
        "np.add(x, 1, out=x, where=k) | return x",
        "np.copyto(k, 1.5) | return k",
        "np.putmask(k, k > 0, x) | return k",
        "np.broadcast_to(x, (8,))[0] = 1 | return x",
        "v = np.diagonal(m) | v += 1 | return m",
        "n[0] = 1 | return n",
        "t = x, x | t[0] = 1 | return x",
        "np.put(x, [8], 1) | return x",
    ],
)
def test_errors_match_numpy(source):
    source = source.replace(" | ", "\n")
    with pytest.raises((TypeError, ValueError, IndexError)) as caught:
        evaluate_with_numpy(source, copy_inputs())
    expect_same_error(caught.value, source, copy_inputs())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("y = m.T * 2 | y.reshape(-1)[0] = 1 | return y", "may share memory"),
        ("if x > 0: x[0] = 1 | return x", "under a condition on an array"),
        ("while x[0] > 0: x[0] -= 1 | return x", "trip count"),
        ("for t in range(10**9): x[t:] += x[0] | return x", "20,000 operations"),
        ("w = [x, x] | w[0] = 1 | return x", "list cannot be updated"),
        ("np.exp(x) | return x", "not used"),
        ("x.T = 1 | return x", "only a name or a subscript"),
    ],
)
def test_unsupported_updates_are_rejected(source, message):
    with pytest.raises(fw.Error, match=message):
        evaluate_with_fusewise(source.replace(" | ", "\n"), copy_inputs())


def test_augmented_assignment_in_a_per_element_loop_has_no_aliases():
    kernel = fw.compile("d = 1.0\nwhile d > 0.5:\n  last = x\n  x /= 2\n  d = last - x\nreturn x, last")
    result, last = kernel(np.array([1.0, 8.0, 3.0]))
    assert_same(result, np.array([0.5, 0.5, 0.375]))
    assert_same(last, result * 2)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("y = a * 2 | z = y + 1 | y[0] = b | return z, y", [["a"], ["a", "b"]]),
        ("y = np.zeros(3) | v = y[1:] | v[0] = a | return y, b", [["a"], ["b"]]),
        ("y = np.zeros(3) | if a: y[0] = 1 | return y, b", [["a"], ["b"]]),
        (
            "y = np.ones(3) | s = 0 | for i in range(2): |   s = s + y[0] |   y[0] = a | return s, b",
            [["a"], ["b"]],
        ),
        (
            "y = a * 1 | z = a * 2 | for i in range(2): |   z += c |   z = y | return y, b",
            [["a", "c"], ["b"]],
        ),
    ],
)
def test_selected_results_depend_on_updates(source, expected):
    source = source.replace(" | ", "\n")
    inputs = {"a": np.array([3.0]) if "a *" in source else 3.0, "b": np.array(4.0), "c": 5.0}
    results = evaluate_with_numpy(source, inputs)
    for index, names in enumerate(expected):
        kernel = fw.compile(source).select(index)
        assert sorted(kernel.input_names) == names
        assert_same(
            np.ravel(kernel(*(inputs[name] for name in kernel.input_names))), np.ravel(results[index])
        )


def test_a_series_takes_only_a_mask_as_a_target():
    series = pd.Series([1.0, -2.0, 3.0], index=[2, 1, 0])
    assert fw.evaluate("s[s < 0] = 0\nreturn s", {"s": series}).tolist() == [1, 0, 3]
    with pytest.raises(fw.Error, match="by label"):
        fw.evaluate("s[0] = 0\nreturn s", {"s": series})
