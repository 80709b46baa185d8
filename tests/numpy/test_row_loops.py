"""Loops over several rows at once, and over rows that are shorter than a vector."""

import ctypes
import mmap

import numpy as np
import pytest

import fusewise as fw


@pytest.mark.parametrize("cpu", ["host", "avx2"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_banded_matrix_vector_product_keeps_its_bits(cpu, dtype):
    banded, plain = (fw.compile("b - a @ x", cpu=cpu, disable=names) for names in ([], ["band"]))
    rng = np.random.default_rng(0)
    for rows, columns in [(513, 77), (18, 9001)]:
        shapes = {"a": (rows, columns), "x": columns, "b": rows}
        inputs = {name: rng.random(shape, dtype) for name, shape in shapes.items()}
        assert banded.explain(**inputs).rewrites["band"] == 1
        np.testing.assert_array_equal(banded(**inputs), plain(**inputs))


@pytest.mark.parametrize("formula", ["a + b.T", "np.cumsum(a, axis=1)"])
def test_band_runs_in_place_only_without_overlapping_iterations(formula):
    kernel = fw.compile(formula)
    for side, band_count in [(48, 1), (49, 0)]:
        a, b = np.random.default_rng(0).random((2, side, side))
        inputs = {name: {"a": a, "b": b}[name] for name in kernel.input_names}
        expected = eval(formula)
        assert kernel.explain(**inputs, out=a).rewrites["band"] == band_count
        np.testing.assert_array_equal(kernel(**inputs, out=a), expected)


@pytest.mark.parametrize(("term_count", "column_count"), [(5, 4), (12, 3), (7, 20)])
def test_expanded_broadcast_product_keeps_its_bits(term_count, column_count):
    rng = np.random.default_rng(0)
    a, b = rng.random((50, term_count)), rng.random((term_count, column_count))
    kernel = fw.compile("sum(a[:, :, None] * b, axis=1)")
    report = kernel.explain(a, b)
    assert "reduce_sum" not in report.ir("fuse")
    assert (report.kernels, report.temporary_bytes) == (1, 0)
    np.testing.assert_array_equal(kernel(a, b), sum(a[:, k, None] * b[k] for k in range(term_count)))


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_short_narrow_rows_stay_within_their_memory(dtype):
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), dtype)
    page = memory[: len(memory) // 2]
    guard_address = ctypes.c_void_p(page.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard_address, mmap.PAGESIZE, 0) == 0
    kernel = fw.compile("x + 1", cpu="avx2")
    for length in [9, 13, 16, 31, 33, 37, 47]:
        page[:] = np.arange(len(page))
        rows = page[-20 * (length + 1) :].reshape(20, -1)
        expected = rows.copy()
        expected[:, 1:] += 1
        kernel(rows[:, 1:], out=rows[:, 1:])
        np.testing.assert_array_equal(rows, expected)


def test_gather_keeps_contiguous_columns_contiguous():
    table, index = np.arange(1200.0).reshape(30, 40).T, np.array([3, 1, 2, 7, 7])
    result = fw.compile("table[:, index]")(table, index)
    assert result.strides == table[:, index].strides
    np.testing.assert_array_equal(result, table[:, index])
