"""`jit` returns the results of the function object, even if its source file or free variables change."""

import array
import ast
import functools
import importlib
import linecache
import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusewise as fw

X = np.arange(1.0, 7.0, dtype=np.float32).reshape(2, 3)
MODEL = """import numpy as np
def helper(x):
    return np.abs(x) * {}
def model(x):
    return helper(x) + {}
"""


@pytest.fixture
def module_path(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "jit_model.py"
    path.write_text(MODEL.format(2, 1))
    yield path
    sys.modules.pop("jit_model")


def assert_matches_function(function, *arguments):
    assert_allclose(fw.jit(function)(*arguments), function(*arguments), rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "text", [MODEL.format(30, 1), MODEL.format(2, 10), "\n" + MODEL.format(2, 1), "def ("]
)
def test_a_file_edited_after_import_runs_as_imported(module_path, text):
    module = importlib.import_module("jit_model")
    module_path.write_text(text)
    function = fw.jit(module.model)
    assert_array_equal(function(X), 2 * X + 1)
    assert "changed since its import" in repr(function.explain(X))


def test_a_reloaded_module_is_compiled_from_its_new_source(module_path):
    module = importlib.import_module("jit_model")
    old = fw.jit(module.model)
    assert_array_equal(old(X), 2 * X + 1)
    module_path.write_text(MODEL.format(30, 10))
    new = fw.jit(importlib.reload(module).model)
    assert_array_equal(new(X), 30 * X + 10)
    assert_array_equal(old(X), 30 * X + 1)  # its globals are the module's, as in Python
    assert new.explain(X).kernels == old.explain(X).kernels == 1


def test_notebook_cell_compiled_per_statement(monkeypatch):
    text, scope = MODEL.format(2, 1), {}
    monkeypatch.setitem(linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>"))
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), scope)
    assert fw.jit(scope["model"]).explain(X).kernels == 1


def negate_result(function):
    @functools.wraps(function)
    def wrapper(x):
        return -function(x)

    return wrapper


@pytest.mark.parametrize("wrapped", [fw.jit(lambda x: x / 4), lambda x: x / 4, np.tanh, np.flip])
def test_decorator_is_compiled_with_wrapped_function(wrapped):
    decorated = negate_result(wrapped)
    assert_matches_function(decorated, X)
    assert_matches_function(lambda x: decorated(x) + 1, X)
    assert fw.jit(decorated).explain(X).kernels == 1


def test_a_selected_or_unpickled_helper_is_called():
    two_results = fw.jit(lambda unused, x: (unused + 1, x * 10))
    second = two_results.select(1)
    restored = pickle.loads(pickle.dumps(second))
    assert_array_equal(fw.jit(lambda x: second(x) + restored(x))(X), 20 * X)


def test_changed_defaults_and_code_take_effect():
    def shift(x, amount=1.0, *, count=1):
        return x + amount * count

    def scale(x, factor=1.0, *, count=1):
        return x * factor * count

    functions = fw.jit(shift), fw.jit(lambda x: shift(x))
    changes = [
        lambda: None,
        lambda: setattr(shift, "__defaults__", (5.0,)),
        lambda: shift.__kwdefaults__.update(count=3),
        lambda: setattr(shift, "__code__", scale.__code__),
    ]
    for change in changes:
        change()
        for function in functions:
            assert_array_equal(function(X), shift(X), strict=True)
    with pytest.raises(TypeError, match="positional"):
        functions[0](X, 1.0, 2)


def test_captured_value_may_change_type():
    value = None

    def apply(x):
        return -x if value is None else x * (value * 3)

    function = fw.jit(apply)
    for value in (2.0, None, np.ones(3), [2.0], True, (4,), 7):  # noqa: B007
        assert_array_equal(function(X), apply(X), strict=True)


FIRST, SECOND, INDICES, AXES = [0.5], [2, 3.0], [2, 0], (1, 0)
LONG = [float(item) for item in range(2000)]
BUFFER = array.array("d", [1, 2, 3])
AXIS, SHAPE = np.int8(1), (2, 1, 3)


def apply_polynomial(x):
    total = 0
    for index in range(len(SECOND)):
        total = total * x + SECOND[index] + LONG[index]
    return total


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * (FIRST + SECOND),
        lambda x: x * (FIRST * 3),
        lambda x: x / sum(SECOND) + max(LONG),
        lambda x: x[:, INDICES] + x[0][INDICES],
        lambda x: x * BUFFER + LONG[:3] + np.array(LONG)[np.int64(x)],
        lambda x: np.flip(x, AXIS) + np.moveaxis(x.T, AXIS, 0) + x.transpose(AXES).T,
        lambda x: np.diff(x, AXIS, AXIS) + np.nanstd(x, AXES),
        lambda x: x.reshape(SHAPE) / np.linalg.norm(x, None, AXIS)[0],
        apply_polynomial,
    ],
)
def test_captured_lists_and_constants(function):
    assert_matches_function(function, X)
    assert fw.jit(function, strict=function is apply_polynomial).explain(X).kernels > 0


@pytest.mark.parametrize("function", [lambda x: x + np.max(LONG + LONG), lambda x: x + np.sum(BUFFER * 2)])
def test_long_list_is_not_treated_as_an_array(function):
    assert_matches_function(function, X)


def return_named_list(x):
    results = [x + 1, x * 2]
    return results


@pytest.mark.parametrize(
    "function", [return_named_list, lambda x: [x + 1], lambda x: (x + 1,), lambda x: (x, -x)]
)
def test_the_returned_container_keeps_its_type(function):
    expected, jitted = function(X), fw.jit(function)
    for actual in (jitted(X), pickle.loads(pickle.dumps(jitted))(X)):
        assert type(actual) is type(expected)
        assert_array_equal(actual, expected)
