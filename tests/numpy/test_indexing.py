import itertools

import numpy as np
import pytest
from oracle import (
    DTYPES,
    INTEGERS,
    check_expressions,
    check_formula,
    evaluate_with_fusewise,
    make_small_integers,
)

import fusewise as fw

CUBE = np.arange(4 * 5 * 6.0).reshape(4, 5, 6)


@pytest.mark.parametrize("step", ["", 2, -1, -3, 0, 10**20])
def test_slices(step):
    bounds = ["", 0, 2, -2, 7, -8, 10**20]
    check_expressions([f"x[{a}:{b}:{step}]" for a, b in itertools.product(bounds, bounds)], x=np.arange(7.0))


@pytest.mark.parametrize("base", ["x", "(x * 2 + y)", "sum(x[..., None] * y, axis=-1)"])
def test_subscripts_of_inputs_and_of_computed_values(base):
    keys = ["1", "-1, -1, -1", "..., 0", "None", ":, None, ::-2", "1:3, ..., None, 2", "()", "2, :0", "4"]
    keys += ["0, 0, 0, 0", "..., ...", "0.5", "np.newaxis, 1", "x.shape[0] // 2:", ":, x.ndim", "np.int8(1)"]
    check_expressions(
        [f"{base}[{key}]" for key in keys] + [f"{base}[1:].T[::2, 1]"], x=CUBE, y=make_small_integers(6)
    )


def test_shape_functions():
    texts = [
        "x.T",
        "transpose(x, (1, 2, 0))",
        "x.transpose(2, 0, 1)",
        "x.transpose(0, 1)",
        "x.swapaxes(0, -1)",
    ]
    texts += ["moveaxis(x, 0, 2)", "moveaxis(x, -1, 0)", "expand_dims(x, (0, -1))", "expand_dims(x, 4)"]
    texts += ["squeeze(x[:1, :, :1])", "x[:1].squeeze(0)", "x.squeeze(1)", "v.reshape(-1, 1)", "flip(x)"]
    texts += ["flip(x, 1)", "diff(x * x)", "diff(x * x, 2, axis=0)", "diff(v, 9)", "diff(v > 0)", "len(x)"]
    texts += ["x.size", "np.shape(x)[-1]", "x.shape[3]", "broadcast_to(v, (2, 6))", "broadcast_to(v, (6, 2))"]
    check_expressions(texts, x=CUBE, v=make_small_integers(6))


def test_array_constructors():
    texts = ["zeros_like(x)", "ones_like(x, dtype=bool)", "full_like(x, 2.7)", "full_like(x, 300)", "ones(3)"]
    texts += ["zeros(x.shape, int8) + x", "full((2, 3), k)", "zeros(-1)", "array([[1, 2], [3, 4.5]])"]
    texts += ["x * [1, 2, 3]", "array([1, 2, 3], dtype=float32) * x", "array([300], uint8)", "arange(5)"]
    texts += [
        "arange(2, 11, 3)",
        "arange(5, 0, -2)",
        "arange(3, 1)",
        "arange(0, 1, 0.1)",
        "arange(len(x))[::-1]",
    ]
    texts += ["arange(1, 2, 0.3, dtype=float32)", "arange(4, dtype=uint8)[:, None] * x", "sum(arange(1000))"]
    check_expressions(texts, x=make_small_integers(3, "int8"), k=1.5)


@pytest.mark.parametrize("axis", [0, 1, -1, 3])
def test_stack(axis):
    lists = ["[a, b]", "(a + b, a * 2, b)", "[a]", "[a, a[0]]", "[a > 0, b > 0]", "[a.T.T, flip(a)]"]
    texts = [f"stack({items}, axis={axis})" for items in lists]
    texts += [f"sum(stack([a, b], {axis}) * 2, axis=0)[1:]"]
    check_expressions(
        texts, a=make_small_integers((5, 11), "float32"), b=make_small_integers((5, 11), "int16", 1)
    )


def test_unpacking():
    source = """
        rows, columns = x.shape
        (r, g), b = x[:2], x[2]
        r, g = g, r
        return r * rows + g * columns - b
    """
    check_formula(source, x=make_small_integers((3, 9)))


def test_nested_stencils():
    source = """
        def laplace(u):
            return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        return laplace(laplace(sqrt(abs(u))))
    """
    check_formula(source, u=make_small_integers((23, 41), "float32"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_gathers_from_every_dtype(dtype):
    check_formula(
        "table[i], table[::-2][i // 2]",
        table=make_small_integers(10, dtype),
        i=make_small_integers((3, 23), "int32"),
    )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_gathers_by_every_integer_type(dtype):
    check_expressions(["t[i]", "t[i + 1]"], t=make_small_integers(10), i=np.arange(37, dtype=dtype) % 10)


def test_gathers_with_other_axes():
    keys = ["i", "i, 1", "i, ::2", ":, i", "..., i", "1, i", "0, :, i", ":, 0, i", "None, i", "i, None", "k"]
    keys += [":, k", "k, 1:, 0", "[0, 2]", ":, [3, 0]", "i * 9", "-k * 9", "i[:0]", "argmax(x[:, 0, 0])"]
    texts = [f"x[{key}]" for key in keys] + ["(x + 1)[i] * 2", "sum(x[i], axis=0)", "i[0][i % 3]", "x[:0][i]"]
    check_expressions(texts, x=CUBE, i=np.array([[0, -4, 3], [2, 2, -1]]), k=2)


@pytest.mark.parametrize(
    ("source", "error", "expected_message"),
    [
        ("x[i] + x", IndexError, "100000"),
        ("x + i ** (99_999 - i)", ValueError, "negative"),
        ("x + max(x[:0])", ValueError, "empty"),
        ("x + sum(x, axis=1)", np.exceptions.AxisError, "axis 1"),
        ("x + (int8(i) + k)", OverflowError, "int8"),
        ("while i > 99_999: x = x + 1\nreturn x + 1", ValueError, "iterations"),
    ],
)
def test_failed_in_place_call_leaves_input_unmodified(source, error, expected_message):
    x = np.arange(100_000.0)
    inputs = {"x": x, "i": np.arange(1, 100_001), "k": 300}
    kernel = fw.compile(source, max_turns=50)
    with pytest.raises(error, match=expected_message) as caught:
        kernel(*(inputs[name] for name in kernel.input_names), out=x)
    assert caught.value.line == 1
    assert np.array_equal(x, np.arange(100_000.0))


INDEX_INPUTS = {"x": CUBE, "i": np.array([[0, -4, 3], [2, 2, -1]]), "j": np.array([1, -2, 1], "int8"), "k": 2}


def test_several_index_arrays():
    keys = [
        "i, j",
        ":, i, j",
        "i, :, j",
        "i, j, j",
        "i, None, j",
        ":, i, ..., j",
        "k, :, j",
        "k, k",
        "::-1, j, 0",
    ]
    keys += ["i[:, :1], j, 1::2", "[0, 1], [2, 3]", "i, i[:, :2]", "i, j * 9", "[]", "i[:0], j", "(0, 1), 2"]
    check_expressions([f"x[{key}]" for key in keys], **INDEX_INPUTS)


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("x[:, j * 3]", "index -6 is out of bounds for axis 1 with size 5"),
        ("x[j, :, j + 5]", "index 6 is out of bounds for axis 2 with size 6"),
        ("y = x * 2\ny[..., j + 5] = 0\nreturn y", "index 6 is out of bounds for axis 2 with size 6"),
    ],
)
def test_index_error_names_the_axis(source, expected_message):
    with pytest.raises(IndexError, match=expected_message):
        evaluate_with_fusewise(source, INDEX_INPUTS)


@pytest.mark.parametrize(
    "statement",
    [
        "y[1:, ::-2, None, k] = x[:3, :3, :1]",
        "y[i] = x[0] * i[..., None, None]",
        "y[j, :, j] = x[:3, :, 0]",
        "y[1, i, 1::2] = j",
        "y[:, i, j] += 1",
        "y[i[0, 2], 1] = x[:1, :1]",
        "y[i] = j",
        "y[0, 0, 0] = j[:1]",
        "y[[]] = 1",
    ],
)
def test_assignment_to_a_subscript(statement):
    check_expressions([f"y = -x\n{statement}\nreturn y"], **INDEX_INPUTS)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8"])
@pytest.mark.parametrize("key", ["1:", "[1, 2]"])
def test_assigned_numbers_are_converted_as_in_numpy(dtype, key):
    values = [
        "2.7",
        "-1",
        "300",
        "300.0",
        "np.nan",
        "np.inf",
        "int64(300)",
        "[1.5, 300]",
        "array([1, 300])",
        "k",
    ]
    for value in values:
        check_expressions([f"y = zeros(3, {dtype})\ny[{key}] = {value}\nreturn y"], k=-200)
