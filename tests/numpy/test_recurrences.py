"""Loops over an index, whose iterations are computed at once, against Python."""

import pytest
from oracle import assert_same, evaluate_with_fusewise, evaluate_with_numpy, make_small_integers

import fusewise as fw

# No loop over this many elements can be unrolled within the limit on operations.
LENGTH = 5003


def make_inputs(length=LENGTH):
    return {
        "x": make_small_integers(length) / 8,
        "y": make_small_integers(length, seed=1),
        "f": make_small_integers(length, "float32", seed=2) / 3,
        "k": make_small_integers(length, "int32", seed=3),
        "m": make_small_integers((length, 3), seed=4),
        "w": make_small_integers((3, length), seed=5),
        "a": 0.75,
        "n": length,
    }


def check_loop(source, length=LENGTH):
    source = source.replace(" | ", "\n")
    results = evaluate_with_fusewise(source, make_inputs(length))
    for actual, expected in zip(results, evaluate_with_numpy(source, make_inputs(length)), strict=True):
        assert_same(actual, expected, source)


@pytest.mark.parametrize(
    "source",
    [
        "for i in range(1, n): y[i] = a * y[i - 1] + x[i] | return y, i",
        "for i in range(n - 1): y[i + 1] = a * y[i] + x[i] | return y",
        "for i in range(n - 2, -1, -1): y[i] += a * y[i + 1] | return y",
        "for i in range(1, n): y[n - 1 - i] = a * y[-i] - 1 | return y",
        "for i in range(n): y[i] += y[i - 1] | return y",
        "for i in range(3, n, 2): y[i] = y[i - 2] / 2 + y[i - 1] | return y",
        "for i in range(2, n): y[i] = x[i] + 0.5 * y[i - 1] - 0.25 * y[i - 2] | return y",
        "for i in range(1, n): k[i] = k[i - 1] * a + x[i] * 9 | return k",
        "for i in range(1, n): m[i] = a * m[i - 1] + x[i] | return m",
        "for i in range(1, n): w[:, i] = np.maximum(w[:, i - 1] * a, m[i]) | return w",
        "for i in range(1, n): |   x[i] = x[i - 1] + y[i - 1] / 8 |   y[i] = y[i - 1] - x[i] / 8 | "
        "return x, y",
        "for i in range(1, n): |   m[i][0] = m[i - 1][1] * a |   m[i, 1] += m[i, 0] | return m",
        "s = 0.1 | for i in range(n): |   s = a * s + f[i] |   y[i] = s | return y, s",
        "last = 0.0 | for i in range(n): |   y[i] = x[i] - last |   last = x[i] | return y",
        "s = 0.0 | for i in range(n): |   s = a * s + y[i - n + 1] |   x[i] = s | return x",
        "h = np.zeros(3) | for i in range(n): |   h = h * a + m[i] |   w[:, i] = h | return w, h",
        "h = np.zeros(3) | g = h[1:] | for i in range(n): |   h += m[i] |   y[i] = h.sum() | return y, g",
        "c = 0 | for i in range(n): |   c = c + 1 if x[i] > 0 else 0 |   k[i] = c | return k",
        "for i in range(1, n): |   if x[i] > 0: y[i] = y[i - 1] |   elif x[i] == 0: continue | "
        "  y[i] -= 1 | return y",
        "for i in range(n): |   if i == 0: y[0] = 0 |   else: y[i] = y[i - 1] + i | return y",
        "for i in range(1, n): y[0] += y[i] | return y",
        "def smooth(v): |   for i in range(1, len(v)): v[i] += a * v[i - 1] | smooth(y[::-1]) | return y",
        "for j in range(3): |   w[j, 0] = j |   for i in range(1, n): w[j, i] += a * w[j, i - 1] | return w",
        "for i in range(1, n): |   for j in range(3): m[i, j] -= a * m[i - 1, j] | return m",
    ],
)
def test_recurrences(source):
    check_loop(source)


@pytest.mark.parametrize(
    "source",
    [
        "for i in range(n - 1): y[i] = x[i] * y[i + 1] | return y",
        "for i in range(n): y[i] = x[i + 1] if i < n - 1 else x[k[i]] | return y",
        "for i in range(4, n): y[i] = x[i - 4 : i].sum() | return y",
        "for i in range(n - 1): |   y[i + 1] = 1 |   y[i] = x[i] |   y[i + 1] += i | return y",
        "for i in range(n // 2): y[2 * i : 2 * i + 2] = m[i, 1:] | return y",
        "for i in range(n): |   row = m[i] |   row[row < 0] = 0 |   row *= 2 | return m",
        "for i in range(n): |   s = 0.0 |   for j in range(3): s += m[i, j] * w[j, i] | "
        "  y[i] = s | return y",
        "for i in range(n): |   t = 0 |   while y[i] > t: t += 2 |   k[i] = t | return k",
        "for i in range(1, n - 1): | "
        "  for j in range(1, 3): w[j, i] = m[i - 1, j] + m[i + 1, j - 1] | return w",
    ],
)
def test_independent_iterations(source):
    check_loop(source)


@pytest.mark.parametrize(
    "source",
    [
        "for i in range(1, n): y[i] = y[:i].max() - x[i] | return y",
        "row = m[0] | for i in range(1, n): |   m[i - 1] = 0 |   m[i] += row |   row = m[i] | return m",
        "for i in range(n): |   y[i] = 0 |   if x[i] > 0.9: break | return y",
    ],
)
def test_other_dependences_are_unrolled(source):
    check_loop(source, length=6)
    with pytest.raises(fw.Error, match="20,000 operations"):
        check_loop(source)


@pytest.mark.parametrize(
    "source",
    [
        "for i in range(n): y[i] = y[n - 1 - i] + 1 | return y",
        "for i in range(1, n): m[i] = m[i - 1, ::-1] + 1 | return m",
    ],
)
def test_other_dependences_run_as_time_loops(source):
    check_loop(source, length=6)
    check_loop(source)


def test_errors_in_a_recurrence():
    with pytest.raises(IndexError, match=f"index {LENGTH} is out of bounds"):
        evaluate_with_fusewise("for i in range(n): y[i + 1] = y[i]\nreturn y", make_inputs())
    with pytest.raises(OverflowError):
        evaluate_with_fusewise("c = 1\nfor i in range(n):\n  c *= 2\n  y[i] = c\nreturn y", make_inputs())
