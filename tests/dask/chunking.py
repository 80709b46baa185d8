"""Compares calls on Dask arrays with the same calls in memory."""

import itertools

import dask
import dask.array as da
import numpy as np

import fusewise as fw


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def make_random_chunks(rng, shape):
    """Returns non-uniform chunk sizes for each axis, some of which are 0."""
    boundaries = (sorted(rng.integers(0, extent + 1, rng.integers(0, 4)).tolist()) for extent in shape)
    return tuple(
        tuple(b - a for a, b in itertools.pairwise([0, *inner, extent]))
        for inner, extent in zip(boundaries, shape, strict=True)
    )


def choose_random_chunks(rng, formula, inputs):
    """Returns random chunk sizes for at least one of the formula's arrays."""
    names = [name for name in fw.compile(formula).input_names if isinstance(inputs[name], np.ndarray)]
    chosen = [name for name in names if rng.random() < 0.7] or names
    return {name: make_random_chunks(rng, inputs[name].shape) for name in chosen}


def fail_on_compute(*args, **kwargs):
    raise AssertionError("the call computed a Dask array instead of staying lazy")


def check_chunked_call(formula, inputs, chunks, scheduler="sync", rtol=0):
    """`chunks` names the inputs that become Dask arrays. Returns the lazy results."""
    kernel = fw.compile(formula)
    expected_results = as_tuple(kernel(*(inputs[name] for name in kernel.input_names)))
    lazy_inputs = inputs | {name: da.from_array(inputs[name], sizes) for name, sizes in chunks.items()}
    with dask.config.set(scheduler=fail_on_compute):
        lazy = as_tuple(kernel(*(lazy_inputs[name] for name in kernel.input_names)))
    context = f"{formula}\nchunks: {chunks}"
    for array, persisted, expected in zip(
        lazy, dask.persist(*lazy, scheduler=scheduler), expected_results, strict=True
    ):
        assert isinstance(array, da.Array)
        assert (array.shape, array.dtype) == (expected.shape, expected.dtype), context
        blocks = persisted.to_delayed(optimize_graph=False)
        shapes = [block.shape for block in dask.compute(*blocks.flat, scheduler=scheduler)]
        assert shapes == list(itertools.product(*array.chunks)), context
        actual = persisted.compute(scheduler=scheduler)
        if rtol:
            np.testing.assert_allclose(actual, expected, rtol=rtol, atol=rtol, err_msg=context, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=context, strict=True)
    return lazy


def make_inputs():
    rng = np.random.default_rng(0)
    x_nan = rng.normal(size=(13, 11)).round()
    x_nan[rng.random(x_nan.shape) < 0.1] = np.nan
    return {
        "x": rng.normal(size=(13, 11)),
        "y": rng.normal(size=(13, 11)).astype(np.float32),
        "half": rng.normal(size=(13, 11)).astype(np.float16),
        "swapped": rng.normal(size=(13, 11)).astype(">f8"),
        "x_nan": x_nan,
        "row": rng.normal(size=11),
        "column": rng.normal(size=(13, 1)),
        "i": rng.integers(-9, 9, (13, 11)),
        "square": rng.integers(-9, 9, (12, 12)),
        "cube": rng.integers(0, 255, (6, 7, 3), dtype=np.uint8),
        "palette": rng.integers(0, 99, (256, 3)),
        "table": rng.normal(size=9),
        "empty": np.zeros((0, 11)),
        "point": np.array(2.5),
        "number": 0.25,
        "count": 3,
    }


# Formulas whose results have the same bits for any chunking.
EXACT_FORMULAS = [
    "2 * x + 3 * y",
    "e = exp(x)\nreturn e + y, e > 1, int16(e)",
    "y * number + count",
    "x * row + exp(column) * point",
    "half * half + swapped",
    "return x, swapped.T, row, 7, number, zeros_like(x)",
    "point + 1",
    "return empty * row, empty.sum(axis=0), x[3:3] + 1",
    "if x > 0:\n    z = log(x)\nelif i > 0:\n    z = y\nelse:\n    z = row\nreturn z",
    "n = abs(i) + 1\nk = 0\nwhile n != 1:\n    n = 3 * n + 1 if n % 2 else n // 2\n    k += 1\nreturn k",
    "table[i] * x",
    "table[i] if i >= 0 else table[i + 9] + 1",
    "palette[cube[..., 0]] + cube",
    "return square[i[:12, 0]] + square, sqrt(abs(table))[i]",
    "x[1:-1, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[2:, 1:-1] + x[:-2, 1:-1]",
    "e = exp(x)\nreturn e[1:] - e[:-1], e[::-1, ::3] * y[:, 1:9:2], e[4] + e[-1, ::-1]",
    "return square + square.T, (square * 2).T[::-2]",
    "row[:, None] - row[None, :]",
    "x + arange(11) * arange(13)[:, None]",
    "stack([cube[..., 2], cube[..., 1] // 2, cube[..., 0]], axis=-1) + cube",
    "return i.sum(), i.sum(axis=0), i.prod(axis=1), (i > 7).any(axis=0), (i > -9).all()",
    "return cube.sum(axis=(0, 2)), cube.max(axis=1, keepdims=True), cube.mean(axis=-1)",
    "return x_nan.max(axis=0), nanmin(x_nan, axis=1), half.min()",
    "return i.argmax(), i.argmin(axis=0), x_nan.argmax(axis=1), x_nan.argmin(), x[::-1].argmax(axis=0)",
    "d = (i[1:] - i[:-1]) ** 2\nreturn d, d.sum(), d.argmax()",
    "d = i - i.min()\nreturn d // maximum((d * d).max(axis=0), 1) + (d - d.sum()).max()",
    "i.sum(axis=0)[i] + i.max(axis=1)[:, None]",
]

# Formulas with float sums, whose summation order depends on the chunking.
ROUNDED_FORMULAS = [
    "e = exp(x - max(x, axis=-1, keepdims=True))\nreturn e / sum(e, axis=-1, keepdims=True)",
    "return (x - x.mean()) / x.std(), x.var(axis=0), nanmean(x_nan)",
    "sqrt(sum((x - y) ** 2, axis=0)) + row",
]
