"""Updates, reshapes, gathers, scans, windows, scatters and contractions on Dask arrays."""

import math
import pickle

import dask
import dask.array as da
import numpy as np
import pytest

import fusewise as fw
from chunking import check_chunked_call, choose_random_chunks, make_inputs

INPUTS = make_inputs() | {
    "v": np.random.default_rng(1).integers(-9, 9, 24),
    "edges": np.array([-1.0, -0.25, 0.0, 0.5, 2.0]),
    "picks": np.array([3, -1, 3, 0, 7, 20]),
}

PROGRAMS = [
    # Updates
    "z = i.copy()\nz[1:-1, ::-2] = i[2:, :6] * 2\nz[0] = 7\nreturn z, z.sum(axis=0)",
    "z = i.copy()\nz[z < 0] = 0\nreturn z, i[i > 0].sum()",
    "z = v.copy()\nz[picks] = picks * 2\nreturn z",
    "z = square.copy()\nfill_diagonal(z, v[:12])\nz.reshape(12, 3, 4)[:, 1:, ::2] = 5\nreturn z",
    # Shapes
    "return concatenate([swapped, x[::-1], x[:1]]), pad(i, 2, mode='reflect')",
    "i + roll(i, 1, axis=0) + roll(i, -2, axis=1)",
    "return i.T.ravel(), (cube + 1).reshape(-1, 3), v.reshape(2, 3, 4)[:, ::-1] + 1, repeat(v, 2)",
    "return diagonal(square, 1), trace(square), tril(square)",
    # Gathers and contractions
    "return square[i, i[::-1]], searchsorted(edges, x), take_along_axis(i, abs(i), axis=1)",
    "return i @ v[:11], cube @ palette[:3]",
    # Scans
    "return cumsum(x, axis=0), np.maximum.accumulate(i * 2, axis=1) + i, cumsum(v)",
    # Windows
    "w = np.lib.stride_tricks.sliding_window_view(v, 5)\nreturn w, w.max(axis=1), convolve(v, picks)",
    # Scatters
    "return histogram(x, 6, (-2, 2))[0], histogram(x, edges, weights=i)[0]",
    "z = v.copy()\nnp.add.at(z, i, i[0])\nnp.minimum.at(z, picks, -3)\nreturn z",
]


@pytest.mark.parametrize("formula", PROGRAMS)
def test_any_chunking_matches_in_memory_call(formula):
    rng = np.random.default_rng(len(formula))
    for _ in range(2):
        check_chunked_call(formula, INPUTS, choose_random_chunks(rng, formula, INPUTS))


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float32", "bool"])
def test_private_bins_start_from_the_identity(dtype):
    ufuncs = {"float32": ["fmin", "multiply"], "bool": ["logical_and"]}.get(dtype, ["minimum", "maximum"])
    inputs = {"base": np.array([5, -3, 100, -100]).astype(dtype), "index": np.array([0, 0, 1, 0])}
    for ufunc in ufuncs:
        formula = f"z = base.copy()\nnp.{ufunc}.at(z, index, base[::-1])\nreturn z"
        check_chunked_call(formula, inputs, {"index": 2})


@pytest.mark.parametrize(
    "formula",
    [
        "x + roll(x, 1, axis=0)",
        "pad(x, 1)",
        "concatenate([x, x], axis=1)",
        "z = x.copy()\nz[5:-5] = 0\nz[[1, 2], [3, 4]] = 1\nreturn z",
        "z = zeros(x.shape)\nz[0] = x[0]\nreturn z",
        "x.ravel()",
        "tile(x[0], 100_000)",
        "repeat(x[0], 100_000)",
        "x.reshape(2, -1) + 1",
        "cumsum(x, axis=0)",
        "np.lib.stride_tricks.sliding_window_view(x, 3, axis=0).sum(axis=-1)",
    ],
)
def test_chunks_of_a_large_result_stay_bounded(formula):
    x = da.zeros((16_000, 16_000), chunks=2000)
    result = fw.compile(formula)(x)
    assert math.prod(result.chunksize) <= 2**24


def test_scan_refines_the_other_axes():
    with dask.config.set({"array.chunk-size": "8B"}):
        (result,) = check_chunked_call("cumsum(i, axis=0)", INPUTS, {"i": (4, -1)})
    assert result.chunks == ((13,), (3, 3, 3, 2))


def test_slice_update_keeps_the_chunks_of_its_base():
    (result,) = check_chunked_call("z = v.copy()\nz[3:9] = 1\nreturn z", INPUTS, {"v": 10})
    assert result.chunks == ((10, 10, 4),)


@pytest.mark.parametrize(
    ("statement", "feature"),
    [
        ("z = x[x > 0][1:]", r"`x\[mask\]`"),
        ("z = flatnonzero(x)[1:]", "`nonzero`"),
        ("z = bincount(x)", "`bincount`"),
        ("z = cumsum(x)", "a scan"),
        ("z = (x.reshape(4, -1).T + 1)[x, x]", "a lookup along several axes"),
        ("z[x] = x", "a scatter into a large array"),
        ("z.reshape(-1, 4)[1:, 1:3] = 0", "a reshaped view"),
    ],
)
def test_refusal_names_the_feature_and_its_line(statement, feature):
    kernel = fw.compile(f"z = x.copy()\n{statement}\nreturn z")
    with pytest.raises(fw.UnsupportedError, match=feature) as error:
        kernel(da.zeros(2**26, dtype=int, chunks=2**22))
    assert statement in str(error.value)


def test_index_error_is_raised_by_compute():
    result = fw.compile("z = x.copy()\nz[index] = 1\nreturn z")(da.zeros(6, chunks=2), np.array([1, 6]))
    with pytest.raises(IndexError, match="index 6"):
        result.compute()


def test_tasks_can_be_pickled():
    result = fw.compile("roll(v, 1).reshape(4, 6)")(da.from_array(INPUTS["v"], 5))
    actual = pickle.loads(pickle.dumps(result)).compute(scheduler="sync")
    np.testing.assert_array_equal(actual, np.roll(INPUTS["v"], 1).reshape(4, 6))


def test_chunk_with_undeclared_shape_is_rejected():
    x = da.ones(8, chunks=4).map_blocks(lambda block: block[:2], dtype=float)
    with pytest.raises(fw.FormulaValueError, match=r"declares shape \(4,\)"):
        fw.compile("x.reshape(4, 2)")(x).compute()


def test_partial_out_is_refused():
    x = da.ones(4, chunks=2)
    for arguments, out in [((x,), (None, np.empty(4))), ((np.ones(4),), (None, x))]:
        with pytest.raises(ValueError, match="'out' cannot be used with Dask arrays"):
            fw.compile("return x + 1, x * 2")(*arguments, out=out)
