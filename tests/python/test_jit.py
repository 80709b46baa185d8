import linecache
import math
import pickle
import sys
import types
from math import pi, sqrt

import numpy
import numpy as onp
import pytest
import scipy.special
from numpy import absolute as magnitude
from numpy.testing import assert_allclose, assert_array_equal

import fusewise as fw

X = numpy.linspace(0.25, 2, 12).reshape(3, 4)
RATE = 0.5
AXIS = 1
TABLE = numpy.arange(4.0)
INNER = numpy.s_[..., 1:-1]
FIRST = numpy.int64(0)
BOTH = (0, -1)
DTYPE = numpy.float32
SETTINGS = types.SimpleNamespace(gain=2.0, weights={"a": 3.0}, steps=[1, 2.5])


def scale_and_offset(x, by=2, *, offset=0.25):
    return x * by * RATE + offset


def exp(x):
    return x + 1


@fw.jit
def apply_jitted_helper(x):
    return scale_and_offset(x) - RATE


def use_module_aliases(x):
    """A docstring,
    that is not indented."""
    y: numpy.ndarray = onp.exp(-x) + numpy.pi
    return magnitude(y) + abs(x) + scipy.special.erf(x)


def use_math_module(x):
    return x * math.sqrt(2) * math.e + pi / sqrt(3)


def call_helpers(x):
    RATE = 7  # must not be confused with the global that `scale_and_offset` reads
    return (
        scale_and_offset(x, offset=x)
        + scale_and_offset(by=RATE, x=x)
        + apply_jitted_helper(x)
        + exp(x)
        + numpy.exp(x)
    )


def read_free_variables(x):
    low, high = SETTINGS.steps
    x = low + high * x
    return (
        x * SETTINGS.gain + SETTINGS.weights["a"] * SETTINGS.steps[1] + TABLE[::-1] + TABLE.sum() + TABLE[1]
    )


def use_static_values(x):
    return x[:, AXIS:].astype(DTYPE).sum(AXIS) + numpy.max(x, axis=AXIS) + numpy.min(x, AXIS) ** AXIS


def use_named_subscripts(x):
    return x[INNER].sum(axis=FIRST) + x.max(axis=BOTH)


def call_builtin_sum(x):
    return sum(x)


@pytest.mark.parametrize(
    "function",
    [
        use_module_aliases,
        use_math_module,
        call_helpers,
        read_free_variables,
        use_static_values,
        use_named_subscripts,
        call_builtin_sum,
    ],
)
def test_result_matches_python_function(function):
    assert_allclose(fw.jit(function)(X), function(X), rtol=1e-6, strict=True)


def test_lambdas_on_one_line():
    first, second = fw.jit(lambda x: x + 1), fw.jit(lambda x: x * RATE)
    assert (first(4), second(4)) == (5, 2)


def test_call_signature_matches_function():
    function = fw.jit(scale_and_offset)
    assert function.input_names == ("x", "by", "offset") and function.__name__ == "scale_and_offset"
    assert_array_equal(function(X, offset=1), scale_and_offset(X, offset=1))
    out = numpy.empty_like(X)
    assert function(X, out=out) is out
    assert_array_equal(out, scale_and_offset(X))
    with pytest.raises(TypeError, match="'x'"):
        function()


def test_control_flow_and_options():
    @fw.jit(max_turns=200, disable=["stage"])
    def collatz(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    assert collatz([1, 6, 27]).tolist() == [0, 8, 111]
    with pytest.raises(fw.FormulaValueError, match="200"):
        collatz([0])


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (call_helpers, "RATE", 4.0),
        (call_helpers, "exp", lambda x: x - 5),
        (read_free_variables, "TABLE", numpy.ones(4, numpy.int8)),
        (read_free_variables, "SETTINGS", types.SimpleNamespace(gain=1, weights={"a": 0}, steps=[0, 0])),
        (use_static_values, "DTYPE", numpy.dtype("int32")),
        (use_math_module, "sqrt", math.log),
    ],
)
def test_changed_global_takes_effect(function, name, value, monkeypatch):
    jitted = fw.jit(function)
    original_result = jitted(X)
    monkeypatch.setattr(sys.modules[__name__], name, value)
    assert_allclose(jitted(X), function(X), rtol=1e-6)
    assert not numpy.allclose(jitted(X), original_result)


def test_changed_number_does_not_recompile_and_changed_axis_takes_effect():
    rate, axis = 2.0, 0
    function = fw.jit(lambda x: numpy.max(x * rate, axis=axis))
    function(X)
    function(X)  # the second call compiles
    compilations, rate = fw.statistics().compilations, 3.0
    assert_array_equal(function(X), 3 * X[-1])
    assert fw.statistics().compilations == compilations
    axis = 1
    assert_array_equal(function(X), 3 * X[:, -1])


def test_select_explain_and_pickle():
    @fw.jit
    def compute_three_results(a, b):
        return a + TABLE, b * RATE, a - b

    selected = compute_three_results.select(1)
    assert selected.input_names == ("b",) and selected.explain(X).kernels == 1
    for function in (
        selected,
        pickle.loads(pickle.dumps(selected)),
        pickle.loads(pickle.dumps(compute_three_results)).select(1),
    ):
        assert_array_equal(function(b=X), X * RATE)


def run_cell(text, name):
    scope = {"fw": fw}
    exec(compile(text, name, "exec"), scope)
    return scope


def test_in_a_notebook_cell(monkeypatch):
    text = "@fw.jit\ndef f(x):\n    return g(x) + x**0.5\ndef g(x):\n    return 2 * x\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>"))
    function = run_cell(text, "<cell>")["f"]
    assert function(numpy.full(2, 4.0)).tolist() == [10, 10] and function.explain(X).kernels == 1


def test_function_without_source_runs_as_it_is():
    function = run_cell("@fw.jit\ndef f(x):\n    return x + 1\n", "<nowhere>")["f"]
    assert_array_equal(function(X), X + 1)
    assert "source of 'f'" in function.explain(X).fallbacks[0].reason


def call_recursively(x):
    return call_recursively(x - 1)


@pytest.mark.parametrize(
    ("function", "expected_message"),
    [
        (call_recursively, "calls itself"),
        (lambda *xs: xs[0], r"\*xs"),
        (lambda x: numpy.fft.fft(x), "fft"),
        (lambda x: sys.getsizeof(x), "getsizeof"),
        (lambda x: x + undefined, "undefined"),  # noqa: F821
        (lambda x: scale_and_offset(x, 1, 2), "too many"),
        (lambda x: x * SETTINGS.absent, "absent"),
        (numpy.exp, "ufunc"),
    ],
)
def test_function_outside_the_language_has_no_source(function, expected_message):
    with pytest.raises(fw.Error, match=expected_message):
        _ = fw.jit(function).source
