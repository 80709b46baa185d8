"""The interpreted first call, the size of compiled code, and the interruption of planning and compilation."""

import contextlib
import signal

import numpy as np
import pytest

import fusewise as fw

RNG = np.random.default_rng(0)
X = RNG.uniform(0.1, 3, (37, 10))


@pytest.fixture(autouse=True)
def use_default_tiering(monkeypatch):
    """With FUSEWISE_VERIFY, every first call also generates code."""
    for name in ("FUSEWISE_VERIFY", "FUSEWISE_INTERPRET"):
        monkeypatch.delenv(name, raising=False)
    fw.release_caches()


def call_and_count_compilations(kernel, *arguments, **keywords):
    before = fw.statistics().compilations
    result = kernel(*arguments, **keywords)
    return result, fw.statistics().compilations - before


@pytest.mark.parametrize(
    "formula",
    [
        "sin(x * 1e9) + float32(x) ** 2.7",
        "return sum(log(x), axis=0) + sum(x)",
        "cumsum(x, axis=1)[argmax(x[:, 0])]",
        "x[x > 1]",
        "y = x\nwhile y < 9:\n    y = y * 1.5\nreturn y",
        "bincount(int64(x[:, 0] * 3) // 2, minlength=8)",
    ],
)
def test_first_call_generates_no_code_and_has_the_same_bits(formula):
    kernel = fw.compile(formula)
    first, first_count = call_and_count_compilations(kernel, X)
    second, second_count = call_and_count_compilations(kernel, X)
    assert first_count == 0
    assert second_count > 0
    assert first.tobytes() == second.tobytes()
    assert call_and_count_compilations(kernel, X)[1] == 0


def test_large_first_call_is_compiled():
    assert call_and_count_compilations(fw.compile("x + 1"), np.ones(1_000_000))[1] == 1


def test_interpreter_can_be_disabled(monkeypatch):
    monkeypatch.setenv("FUSEWISE_INTERPRET", "0")
    assert call_and_count_compilations(fw.compile("x + 1"), X)[1] == 1


def test_kernel_that_many_formulas_share_is_compiled():
    counts = [call_and_count_compilations(fw.compile("x + 1"), X)[1] for _ in range(12)]
    assert (counts[0], sum(counts)) == (0, 1)


def test_nan_result_restores_the_overwritten_input_before_it_compiles():
    x = np.arange(200.0)
    x[150] = np.nan
    expected = 1 - x * 2
    assert call_and_count_compilations(fw.compile("-x * 2 + 1"), x, out=x)[1] == 1
    np.testing.assert_array_equal(x, expected)


def test_sign_of_a_computed_nan_is_the_same_in_every_call():
    kernel = fw.compile("copysign(1, -x * x + 1)")
    x = np.full(50, np.nan)
    assert kernel(x).tobytes() == kernel(x).tobytes()


def test_long_loop_bails_out_to_machine_code():
    limits = np.ones(100)
    limits[-1] = 200_000
    result, count = call_and_count_compilations(
        fw.compile("y = 0 * x\nwhile y < x:\n    y += 1\nreturn y"), limits
    )
    assert count == 1
    np.testing.assert_array_equal(result, limits)


def test_interpreted_call_reports_the_failing_value():
    before = fw.statistics().compilations
    with pytest.raises(IndexError, match="index -12 is out of bounds for axis 0 with size 10"):
        fw.compile("table[index]")(X[0], np.array([3, -12, 40], np.int8))
    assert fw.statistics().compilations == before


def test_picked_columns_share_their_code():
    x = RNG.random((20, 700))
    columns = RNG.permutation(700)[:500].tolist()
    stacked_columns = ", ".join(f"x[:, {column}]" for column in columns)
    # One kernel serves the parts of 32 operands, and one the rest. A list of indices also needs its gather.
    for formula, kernel_count in (f"x[:, {columns}]", 3), (f"stack([{stacked_columns}], axis=1)", 2):
        kernel = fw.compile(formula)
        count_before = fw.statistics().compilations
        for _ in range(2):  # after the first call, another thread may still be compiling
            np.testing.assert_array_equal(kernel(x), x[:, columns])
        assert fw.statistics().compilations - count_before == kernel_count


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_long_stack_of_mixed_terms(axis):
    terms = ", ".join("full_like(x, 7)" if k % 5 == 0 else f"x * {k}" for k in range(40))
    expected = np.stack([np.full_like(X, 7) if k % 5 == 0 else X * k for k in range(40)], axis)
    np.testing.assert_array_equal(fw.compile(f"stack([{terms}], axis={axis})")(X), expected)


def test_many_columns_or_loops_are_split_into_kernels():
    x = RNG.random((20, 150))
    kernel = fw.compile(" + ".join(f"x[:, {k}]" for k in range(150)))
    np.testing.assert_array_equal(kernel(x), np.cumsum(x, axis=1)[:, -1])
    assert kernel.explain(x).kernels >= 3
    loops = "".join(f"while y < {k}:\n    y = y + 1\n" for k in range(40))
    kernel = fw.compile(f"y = floor(x)\n{loops}return y")
    np.testing.assert_array_equal(kernel(X), np.full_like(X, 39))
    assert kernel.explain(X).kernels == 3


@pytest.mark.parametrize("row_length", [3, 7, 10])
def test_math_over_short_rows_is_not_copied_for_each_element(row_length):
    x = np.ascontiguousarray(X[:, :row_length])
    kernel = fw.compile("sum(where(x > 1, sin(x * 1e3), x) * log(x), axis=-1)", verify=True)
    terms = fw.compile("where(x > 1, sin(x * 1e3), x) * log(x)")
    assert kernel(x).tobytes() == fw.compile("sum(t, axis=-1)")(terms(x)).tobytes()
    assert kernel.explain(x).llvm().count("@llvm.fma") <= 2 * terms.explain(x).llvm().count("@llvm.fma")


@contextlib.contextmanager
def handle_alarm(handler):
    previous_handler = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)


def raise_timeout(*_):
    fw.compile("x * 3")(X)  # a handler may call fusewise
    raise TimeoutError


def test_signal_stops_a_compilation(monkeypatch):
    monkeypatch.setenv("FUSEWISE_INTERPRET", "0")
    fw.compile("x * 3")(X)
    kernel = fw.compile("y = x\nwhile y < 0:\n" + "    y = sin(y)\n" * 40 + "return y")
    before = fw.statistics().compilations
    with pytest.raises(TimeoutError), handle_alarm(raise_timeout):
        kernel(X)
    assert fw.statistics().compilations == before


def test_signal_stops_a_probe():
    kernel = fw.compile("y = x\nwhile y < 1e12:\n    y = y + 1\nreturn x[y > 0]", max_turns=10**13)
    with pytest.raises(TimeoutError), handle_alarm(raise_timeout):
        kernel(X)
