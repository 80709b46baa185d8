"""`grad`, `value_and_grad`, `jvp` and `vjp`: their conventions, control flow and refusals."""

import math
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusewise as fw

X = np.array([0.5, -1.25, 2.0, 0.75, 1.5])


def compute_squared_error(params, x, y):
    return np.mean((params[0] * x + params[1] - y) ** 2)


def differentiate_numerically(function, x, *args):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape(
        [(function(x + step, *args) - function(x - step, *args)) / 2e-6 for step in steps], x.shape
    )


def test_value_and_gradient_share_one_loop_over_the_data():
    def compute_root_error(params, x, y):
        return np.sqrt(compute_squared_error(params, x, y))

    arguments = np.array([2.0, 1.0]), np.linspace(0, 1, 1001), np.linspace(3, 5, 1001)
    function = fw.value_and_grad(compute_root_error)
    value, gradient = function(*arguments)
    assert_allclose(value, compute_root_error(*arguments))
    assert_allclose(gradient, differentiate_numerically(compute_root_error, *arguments), 1e-7)
    report = function.explain(*arguments)
    assert report.temporary_bytes < 1001
    assert report.ir("fuse").count("domain=[1001]") == 1


def test_new_size_compiles_nothing():
    gradient = fw.grad(compute_squared_error)
    counts = []
    for size in (100, 100, 100, 103, 103, 103, 105, 105):
        assert_allclose(gradient(np.ones(2), np.ones(size), np.ones(size)), [2, 2])
        counts.append(fw.statistics().compilations)
    assert counts[-1] == counts[2]


def test_argnums_keywords_and_defaults():
    def compute_product(a, b, c=5.0):
        return a * b * b * c

    assert fw.grad(compute_product)(2.0, 3.0) == 45
    assert fw.grad(compute_product, -1)(2.0, 3.0, c=1.0) == 12
    assert fw.grad(compute_product, (2, 0))(2.0, 3.0, 1.0) == (18, 9)
    assert fw.value_and_grad(compute_product, [1])(2.0, 3.0) == (90, (60,))


def test_has_aux():
    def compute_with_residual(x):
        return (x * x).sum(), x - 1

    gradient, residual = fw.grad(compute_with_residual, has_aux=True)(X)
    assert_array_equal([gradient, residual], [2 * X, X - 1])
    (value, residual), gradient = fw.value_and_grad(compute_with_residual, has_aux=True)(X)
    assert value == X @ X
    assert_array_equal([gradient, residual], [2 * X, X - 1])


def test_containers_keep_their_structure():
    def compute_from_dict(params, x):
        weights, (scale, offset) = params["weights"], params["affine"]
        return (scale * weights * x + offset).sum()

    gradient = fw.grad(compute_from_dict)({"affine": [2.0, 1.0], "weights": X}, X)
    assert list(gradient) == ["affine", "weights"]
    assert gradient["affine"] == [X @ X, 5]
    assert_array_equal(gradient["weights"], 2 * X)


def test_python_floats_are_differentiated():
    def compute_density(mean, deviation):
        return math.exp(-((1 - mean) ** 2) / deviation) + deviation**mean

    gradient = fw.grad(compute_density, (0, 1))(2.0, 0.5)
    assert_allclose(
        gradient, differentiate_numerically(lambda p: compute_density(*p), np.array([2.0, 0.5])), 1e-7
    )


def test_captured_values_are_read_at_each_call():
    scale = 2.0
    gradient = fw.grad(lambda x: scale * x)
    assert gradient(1.0) == 2
    scale = 3.0
    assert gradient(1.0) == 3


def test_higher_orders():
    assert fw.grad(fw.grad(fw.grad(lambda x: x**4)))(2.0) == 48
    # At a zero residual the first adjoint is zero, and its derivative is not.
    assert fw.grad(fw.grad(lambda x: (np.exp(x) - 1) ** 2))(0.0) == 2
    _, product = fw.jvp(
        fw.grad(lambda x: x.prod()), (np.array([2.0, 0.0, 3.0]),), (np.array([1.0, 0.0, 0.0]),)
    )
    assert_array_equal(product, [0, 3, 0])


def test_jvp_and_vjp_of_several_results():
    def compute_pair(x, index):
        return x[index] ** 2, x.sum()

    x, index = X.copy(), np.array([2, -1, 2])
    (squares, total), (square_tangents, total_tangent) = fw.jvp(compute_pair, (x, index), (np.ones(5), None))
    assert_array_equal([squares, square_tangents], [X[index] ** 2, 2 * X[index]])
    assert (total, total_tangent) == (X.sum(), 5)
    _, pull_back = fw.vjp(compute_pair, x, index)
    x[:] = 0
    x_cotangent, index_cotangent = pull_back((np.ones(3), 10.0))
    assert_array_equal(x_cotangent, [10, 10, 18, 10, 13])
    assert index_cotangent is None


def compute_newton_root(x):
    root = abs(x) + 1
    for _ in range(30):
        root = 0.5 * (root + abs(x) / root)
    return root


def compute_horner(x):
    value = 0.0
    for index in range(5):
        value = value * 0.7 + x[index] ** 2
    return value


def compute_recurrence(x):
    level, trend = np.zeros(40), np.ones(40)
    level[0] = x[4]
    for step in range(1, 40):
        level[step] = x[0] * np.sin(level[step - 1]) + trend[step - 1]
        trend[step] = x[3] * trend[step - 1] - 0.1 * level[step - 1]
    return level


def compute_diffusion(x):
    field = np.outer(x, x)
    for _ in range(6):
        field = field + 0.1 * x[0] * (np.roll(field, 1, 0) - 2 * field + np.roll(field, -1, 1))
    return field


def compute_long_window(x):
    return np.lib.stride_tricks.sliding_window_view(np.outer(x, np.arange(9)).ravel(), 20).std(axis=1)


def compute_interpolation(x):
    return np.interp(x * 0.9, np.arange(-2.0, 3.0), x * x)


@pytest.mark.parametrize(
    "function",
    [
        compute_newton_root,
        compute_horner,
        compute_recurrence,
        compute_diffusion,
        compute_long_window,
        compute_interpolation,
    ],
)
def test_agrees_with_finite_differences(function):
    def compute_loss(x):
        return np.sum(np.sin(function(x)))

    expected = differentiate_numerically(compute_loss, X)
    assert_allclose(fw.grad(compute_loss)(X), expected, 1e-6, 1e-8)
    assert_allclose(fw.jvp(compute_loss, (X,), (X,))[1], expected @ X, 1e-6)


def test_each_element_takes_its_own_path():
    def halve(x, table):
        while x > 1:
            x = x / 2
        return x * table[int(4 * x)] if x > 0 else x * x

    def compute_loss(x, table):
        return halve(x, table).sum()

    x_gradient, table_gradient = fw.grad(compute_loss, (0, 1))(np.array([3.0, -9.0, 0.3]), X)
    assert_array_equal(x_gradient, [X[3] / 4, -18, X[1]])
    assert_array_equal(table_gradient, [0, 0.3, 0, 0.75, 0])


def test_index_error_is_raised_without_the_value():
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        fw.grad(lambda x, index: x[index].sum())(X, np.array([1, 5]))


def test_derivatives_can_be_pickled():
    restored = pickle.loads(pickle.dumps(fw.grad(fw.grad(fw.compile("x**3")))))
    assert restored(2.0) == 12


def test_dask_and_pandas_arguments():
    da, pd = pytest.importorskip("dask.array"), pytest.importorskip("pandas")
    gradient, params = fw.grad(compute_squared_error), (2.0, 1.0)
    expected = gradient(params, X, X * X)
    chunked = gradient(params, da.from_array(X, 2), da.from_array(X * X, 2))
    assert_allclose([item.compute(scheduler="synchronous") for item in chunked], expected)
    assert_allclose(gradient(params, pd.Series([*X, np.nan]), pd.Series([*X * X, 0])), expected)


@pytest.mark.parametrize(
    ("source", "argument", "error", "message"),
    [
        ("x * 2", X, TypeError, r"float64 of shape \(5,\)"),
        ("x.sum(), x", X, TypeError, "returns 2"),
        ("x * 2.0", 1, TypeError, "'x' is int64"),
        ("nextafter(x, 1.0)", 0.5, fw.UnsupportedError, "nextafter"),
        ("abs(exp(1j * x))", 0.5, fw.UnsupportedError, "complex"),
        ("frexp(x)[0]", 0.5, fw.UnsupportedError, "frexp"),
        ("arange(0.0, x.sum(), 0.5).sum()", X, fw.UnsupportedError, "determines a shape"),
        ("y = x.copy()\nnp.multiply.at(y, [0], 2.0)\nreturn y.sum()", X, fw.UnsupportedError, "ufunc.at"),
        (
            "s = 0.0\nwhile s < 3:\n    s += x[int(s)]\nreturn s",
            abs(X),
            fw.UnsupportedError,
            "constant `range`",
        ),
    ],
)
def test_refusals(source, argument, error, message):
    with pytest.raises(error, match=message):
        fw.grad(fw.compile(source))(argument)


def test_seeds_must_have_their_primals_shapes():
    with pytest.raises(ValueError, match=r"a tangent has the shape \(2,\), but must have the shape \(5,\)"):
        fw.jvp(lambda x: x * 2, (X,), (np.ones(2),))
    with pytest.raises(IndexError, match="argnums is 1"):
        fw.grad(lambda x: x, 1)(1.0)


def test_example_fits_its_model():
    pytest.importorskip("scipy")
    runpy.run_path(str(Path(__file__).parents[2] / "examples/fit_model.py"), run_name="__main__")
