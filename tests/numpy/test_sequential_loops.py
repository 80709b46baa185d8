"""Scans, scatters, compactions and short tables, at lengths around the boundaries of vectors and tiles."""

import numpy as np
import pytest
from oracle import as_tuple, assert_same, evaluate_with_numpy, make_small_integers

import fusewise as fw

LENGTHS = [2, 3, 4, 5, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 1000]
CPU_LEVELS = pytest.mark.parametrize("cpu", ["host", "avx2"])


def check_kernel(kernel, source, **inputs):
    actual = as_tuple(kernel(**inputs))
    copies = {name: np.copy(value) for name, value in inputs.items()}
    description = f"{source} on {[(value.dtype, value.shape) for value in copies.values()]}"
    for actual_result, expected_result in zip(actual, evaluate_with_numpy(source, copies), strict=True):
        assert_same(actual_result, expected_result, description)


def make_normal_values(shape, dtype="float64"):
    return np.random.default_rng(1).normal(size=shape).astype(dtype)


@pytest.fixture
def restore_thread_count():
    thread_count = fw.get_threads()
    yield
    fw.set_threads(thread_count)


@CPU_LEVELS
@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ("cumsum(x * 2) + x", "float32"),
        ("cumsum(x)", "int16"),
        ("np.multiply.accumulate(x | 1)", "int64"),
        ("np.maximum.accumulate(x)", "int8"),
        ("np.minimum.accumulate(x)", "float64"),
        ("np.logical_xor.accumulate(x > 0)", "int8"),
        ("np.subtract.accumulate(x)", "int64"),
    ],
)
def test_scan_along_the_vectorised_axis(source, dtype, cpu):
    kernel = fw.compile(source, cpu=cpu)
    for length in LENGTHS:
        x = make_normal_values(length, dtype) if "float" in dtype else make_small_integers(length, dtype)
        check_kernel(kernel, source, x=x)


@CPU_LEVELS
@pytest.mark.parametrize("axis", [0, 1])
def test_float_scan_keeps_the_order_of_addition(axis, cpu):
    source = f"cumsum(x, axis={axis})"
    kernel = fw.compile(source, cpu=cpu)
    for shape in [(3, 9), (16, 33), (19, 64), (37, 3), (5, 4095), (18, 4097), (3, 8200)]:
        check_kernel(kernel, source, x=make_normal_values(shape, "float32"))


@CPU_LEVELS
@pytest.mark.parametrize("axis", [0, 1])
def test_scan_in_place_computes_no_element_twice(axis, cpu):
    kernel = fw.compile(f"cumsum(x, axis={axis})", cpu=cpu)
    for shape in [(19, 37), (2, 65)]:
        x = make_normal_values(shape)
        expected = np.cumsum(x, axis)
        kernel(x, out=x)
        assert_same(x, expected)


@CPU_LEVELS
@pytest.mark.parametrize("statement", ["y[index] = x", "np.add.at(y, index, x)"])
def test_scatter_applies_repeated_indices_in_order(statement, cpu):
    source = f"y = base + 0\n{statement}\nreturn y"
    kernel = fw.compile(source, cpu=cpu)
    for shape, bin_count in [*((length, 7) for length in LENGTHS), ((37, 3), 7), (100, 300_000)]:
        index = np.random.default_rng(2).integers(-bin_count, bin_count, shape)
        check_kernel(kernel, source, base=np.ones(bin_count), index=index, x=make_small_integers(shape))


@CPU_LEVELS
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
def test_compaction_at_each_density(dtype, cpu):
    kernel = fw.compile("x[mask]", cpu=cpu)
    for length in [*LENGTHS, 5000]:
        for density in [0, 0.02, 0.5, 1]:
            mask = np.random.default_rng(3).random(length) < density
            check_kernel(kernel, "x[mask]", x=make_small_integers(length, dtype), mask=mask)


@CPU_LEVELS
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_gather_from_a_table_in_registers(dtype, cpu):
    kernel = fw.compile("table[index]", cpu=cpu)
    for length in [2, 8, 9, 16, 17]:
        table = np.arange(2 * length, dtype=dtype)[::-2]
        check_kernel(kernel, "table[index]", table=table, index=np.arange(75) % (2 * length) - length)
        for invalid_index in [length, -length - 1, np.iinfo("int64").min, np.iinfo("int64").max]:
            with pytest.raises(IndexError, match=str(invalid_index)):
                kernel(table=table, index=np.insert(np.zeros(74, "int64"), 40, invalid_index))


@pytest.mark.parametrize(("dtype", "step"), [("uint8", 3), ("float32", 2), ("float64", 4)])
def test_strided_store_preserves_the_elements_between(dtype, step):
    kernel = fw.compile("x + 1")
    for length in LENGTHS:
        x = make_small_integers(length, "int8").astype(dtype)
        actual, expected = np.full((2, length * step), 77, dtype)
        expected[::step] = x + 1
        kernel(x, out=actual[::step])
        assert_same(actual, expected)


@pytest.mark.usefixtures("restore_thread_count")
@pytest.mark.parametrize(
    "source",
    ["cumsum(x, axis=0)", "cumsum(x, axis=1)", "x[x > 1]", "bincount(index.ravel(), x.ravel())"],
)
def test_results_do_not_depend_on_the_thread_count(source):
    kernel = fw.compile(source)
    x = make_normal_values((203, 1001))
    inputs = {"x": x, "index": np.abs(make_small_integers(x.shape, "int64"))}
    inputs = {name: inputs[name] for name in kernel.input_names}
    results = []
    for thread_count in [1, 2, 7]:
        fw.set_threads(thread_count)
        results.append(kernel(**inputs))
        assert_same(results[-1], results[0])
    np.testing.assert_allclose(results[0], evaluate_with_numpy(source, inputs)[0], rtol=1e-12)


@pytest.mark.parametrize("source", ["cumsum(x)", "x[x > 0]", "x[index]", "bincount(index, x)"])
def test_a_new_size_does_not_compile(source):
    kernel = fw.compile(source)
    compilation_counts = []
    for length in [1000, 1777]:
        inputs = {"x": make_small_integers(length), "index": np.arange(length) // 20}
        check_kernel(kernel, source, **{name: inputs[name] for name in kernel.input_names})
        compilation_counts.append(fw.statistics().compilations)
    assert compilation_counts[0] == compilation_counts[1]
