"""The structure of the task graphs, and the calls that are rejected."""

import collections
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from dask.utils import key_split

import fusewise as fw

SOFTMAX = "e = exp(x - max(x, axis=-1, keepdims=True))\nreturn e / sum(e, axis=-1, keepdims=True)"


def count_tasks(*arrays):
    return collections.Counter(map(key_split, {key for array in arrays for key in array.dask}))


def test_one_task_per_chunk_computes_all_results():
    x = da.ones((40, 30), chunks=10)
    tasks = count_tasks(*fw.compile("e = exp(x)\nreturn e + 1, e * x, e > 2, e.sum()")(x))
    assert tasks["fusewise"] == 12


def test_reduction_along_unchunked_axis_needs_no_tree():
    result = fw.compile(SOFTMAX)(da.ones((4000, 256), chunks=(1000, -1)))
    assert count_tasks(result) == {"ones_like": 4, "fusewise": 4}


def test_reduction_across_chunks_is_combined_in_a_tree():
    with dask.config.set(split_every=4):
        tasks = count_tasks(fw.compile("sum(x * x)")(da.ones(640, chunks=10)))
    assert (tasks["fusewise"], tasks["fusewise-combine-partial"]) == (64, 16 + 4)


def test_stencil_preserves_chunk_count():
    u = da.ones((400, 400), chunks=100)
    step = fw.compile("u[1:-1, :-2] + u[1:-1, 2:] + u[2:, 1:-1] + u[:-2, 1:-1]")
    result = step(step(step(u)))
    assert result.numblocks == (4, 4)
    assert count_tasks(result)["fusewise"] == 3 * 16


def test_result_has_finest_chunks_along_each_axis():
    x, y = da.ones((8, 9), chunks=(4, 3)), da.ones((8, 9), chunks=(2, 5))
    assert fw.compile("x + y")(x, y).chunks == ((2, 2, 2, 2), (3, 3, 3))


def test_large_result_is_chunked_without_a_chunked_operand():
    x = da.ones(10**10, chunks=10**7)
    result = fw.compile("x.max() + arange(x.shape[0])")(x)
    assert max(result.chunks[0]) * 8 <= dask.utils.parse_bytes(dask.config.get("array.chunk-size"))


def test_slice_of_result_computes_only_its_chunks():
    x = da.arange(10**10, chunks=10**6)
    assert fw.compile("x - arange(x.shape[0]) + x[::-1]")(x)[-3:].compute().tolist() == [2, 1, 0]


def test_chunks_share_compiled_code():
    x = da.arange(1000.0, chunks=((100, 150, 200, 250, 300),))
    initial_compilations = fw.statistics().compilations
    fw.compile("cbrt(x) * arange(1000) - 17")(x).compute(scheduler="threads")
    assert fw.statistics().compilations == initial_compilations + 1


def test_task_names_depend_on_formula_and_arguments():
    x = da.arange(10, chunks=5)
    calls = [("x + n", x, 1), ("x + n", x, 2), ("x + n", x, 1.0), ("x + n", x, True), ("x + n", x + 1, 1)]
    calls += [("x - n", x, 1), ("x + n", x, np.arange(10)), ("x + n", x, np.arange(1, 11))]
    names = [[fw.compile(text)(*arguments).name for text, *arguments in calls] for _ in range(2)]
    assert names[0] == names[1]
    assert len(set(names[0])) == len(calls)


def test_task_names_match_across_processes_and_dask_is_imported_lazily():
    formula = "x[1:] - x.mean() * 2"
    script = f"""
import sys, fusewise as fw
assert fw.evaluate("a + 1", {{"a": [1]}}) == 2 and not {{"dask", "xarray"}} & set(sys.modules)
import dask.array as da
print(fw.compile({formula!r})(da.arange(10, chunks=5)).name)"""
    process = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE, text=True)
    assert process.stdout.strip() == fw.compile(formula)(da.arange(10, chunks=5)).name


X = da.arange(6.0, chunks=2)


@pytest.mark.parametrize(
    ("arguments", "out", "error", "expected_message"),
    [
        ((X, 1), np.empty(6), ValueError, "'out' cannot be used with Dask"),
        ((np.ones(6), 1), X, ValueError, "'out' cannot be used with Dask"),
        ((1, X[X > 2]), None, ValueError, "'b' has chunks of unknown size"),
        ((X, np.ones(5)), None, ValueError, r"\(6,\).*\(5,\)"),
        ((X.astype(np.longdouble), 1), None, TypeError, "'a' has dtype float128"),
        ((da.ma.masked_less(X, 2), 1), None, TypeError, "'a' has chunks of type MaskedArray"),
        ((X, 2**70), None, OverflowError, "more than 64 bits"),
    ],
)
def test_invalid_arguments_raise_at_call_time(arguments, out, error, expected_message):
    with pytest.raises(error, match=expected_message) as raised:
        fw.compile("a + b")(*arguments, out=out)
    assert isinstance(raised.value, fw.Error)


@pytest.mark.parametrize(
    ("transform_chunk", "expected_message"),
    [
        (np.float32, "holds float32 .* declares float64"),
        (lambda block: block[1:], r"\(1,\).* declares .*\(2,\)"),
    ],
)
def test_chunks_that_differ_from_declared_type_are_rejected(transform_chunk, expected_message):
    with pytest.raises(fw.Error, match=expected_message):
        fw.compile("a + 1")(X.map_blocks(transform_chunk, meta=X._meta)).compute()


def test_calls_that_would_materialise_an_array_are_rejected():
    with pytest.raises(fw.FormulaTypeError, match="holds Dask arrays"):
        fw.compile("a + 1")([X, X])
    with pytest.raises(fw.FormulaTypeError, match="pass one chunk"):
        fw.compile("a + 1").explain(X)
