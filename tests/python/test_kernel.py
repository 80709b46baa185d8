import contextlib
import gc
import pickle
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusewise as fw

DTYPES = [np.dtype(code) for code in "?bhilqBHILQefd"]
A = np.linspace(-2, 2, 37)
B = np.arange(37.0)
SCALE = 3


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    assert_array_equal(actual, expected, strict=True)


def test_inputs_by_position_and_by_name():
    kernel = fw.compile("beta - alpha")
    assert kernel.input_names == ("beta", "alpha")
    assert_same(kernel(B, A), B - A)
    assert_same(kernel(B, alpha=A), B - A)
    assert_same(kernel(**{"".join(["al", "pha"]): A, "beta": B}), B - A)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((A,), {}, "'b' is missing"),
        ((A, A, A), {}, "3 arguments are too many"),
        ((A, A), {"a": A}, "'a' is given twice"),
        ((A, A), {"c": A}, "'c' is not an input"),
    ],
)
def test_mismatched_arguments_are_rejected(args, kwargs, message):
    with pytest.raises(fw.FormulaTypeError, match=message):
        fw.compile("a + b")(*args, **kwargs)


def test_inputs_may_be_named_out_and_self():
    kernel = fw.compile("out - self")
    assert_same(kernel(out=A, self=B), A - B)
    target = np.empty_like(A)
    assert kernel(A, B, out=target) is target
    assert kernel.explain(out=A, self=B).kernels == 1


def test_argument_and_result_counts_above_inline_capacity():
    names = [f"x{index}" for index in range(20)]
    kernel = fw.compile("return " + ", ".join(f"{name} + 1" for name in names))
    results = kernel(**{name: B * index for index, name in enumerate(names)})
    assert_same(np.stack(results), B * np.arange(20)[:, None] + 1)


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.char)
def test_every_dtype_as_array_byte_swapped_array_and_scalar(dtype):
    kernel = fw.compile("a + a")
    for a in (B.astype(dtype), B.astype(dtype.newbyteorder()), dtype.type(3)):
        assert_array_equal(kernel(a), a + a, strict=True)


@pytest.mark.parametrize("number", [2, 2.5, True, np.float64(2.5), np.int64(2), np.array(2.5)], ids=repr)
def test_only_python_numbers_are_weak(number):
    a = A.astype(np.float32)
    assert_same(fw.compile("a * b")(a, number), a * number)


def test_integers_up_to_64_bits():
    kernel, a = fw.compile("a + b"), np.zeros(3, np.uint64)
    assert_same(kernel(a, 2**64 - 1), a + (2**64 - 1))
    for number in (2**64, -(2**63) - 1):
        with pytest.raises(fw.FormulaOverflowError, match="'b'"):
            kernel(a, number)


def test_zero_dimensional_results_are_numpy_scalars():
    assert_same(fw.compile("a + 1")(np.array(2, np.int16)), np.int16(3))
    total, doubled = fw.compile("return sum(b), 2 * b")(B)
    assert_same(total, B.sum())
    assert_same(doubled, 2 * B)


@pytest.mark.parametrize("row_count", [0, 3, 30_000])
@pytest.mark.parametrize("order", "CF")
def test_results_are_writable_and_follow_the_inputs_order(row_count, order):
    a = np.arange(row_count * 5.0).reshape((row_count, 5), order=order)
    result = fw.compile("a + 1")(a)
    assert_same(result, a + 1)
    assert result.flags.writeable and result.flags.aligned and result.flags[order]


def test_live_view_prevents_reuse_of_pooled_memory():
    kernel = fw.compile("a + 1")
    view = kernel(np.zeros(1_000_000))[::1000]
    kernel(np.ones(1_000_000))
    assert (view == 1).all()


def test_out_is_filled_and_returned():
    kernel = fw.compile("return a + b, a - b")
    a, b = A.copy(), B.copy()
    first, second = kernel(a, b, out=(a, b))
    assert first is a and second is b
    assert_same(a, A + B)
    assert_same(b, A - B)
    assert fw.compile("a + 1")(A, out=(a,)) is a
    assert_same(fw.compile("a + 1")(A, out=None), A + 1)


@pytest.mark.parametrize(
    "out", [(), (A.copy(), A.copy()), np.broadcast_to(0.0, 37), np.empty(3), [0.0] * 37, 1.0]
)
def test_invalid_out_is_rejected(out):
    with pytest.raises(fw.Error):
        fw.compile("a + 1")(A, out=out)


def test_a_result_in_a_donated_array_keeps_it_alive():
    a = np.arange(100.0)
    weak_reference, address = weakref.ref(a), a.ctypes.data
    result = fw.compile("b + 2 * a")(1.0, fw.donate(a))
    del a
    gc.collect()
    assert result.ctypes.data == address and weak_reference() is not None
    assert_same(result, 1 + 2 * np.arange(100.0))
    del result
    assert weak_reference() is None


def test_only_writable_arrays_are_donated():
    for value in ([1.0], np.broadcast_to(0.0, 3)):
        with pytest.raises(fw.Error, match="donated"):
            fw.donate(value)


def test_select_keeps_only_the_inputs_needed():
    kernel = fw.compile("return a + 1, b + 2, c + 3")
    selected = kernel.select(0, -1)
    assert selected.input_names == ("a", "c")
    assert_same(np.stack(selected(A, B)), np.stack([A + 1, B + 3]))
    with pytest.raises(fw.FormulaIndexError):
        kernel.select(3)


def test_pickle_keeps_source_options_and_selection():
    kernel = fw.compile("return a + 1, b + 2, c + 3", max_turns=7, cpu="avx2", disable=["stage"])
    copy = pickle.loads(pickle.dumps(kernel.select(2, 1).select(0)))
    assert (copy.source, copy.options, copy.input_names) == (kernel.source, kernel.options, ("c",))
    assert copy.options["max_turns"] == 7
    assert_same(copy(A), A + 3)


def test_pickle_keeps_whether_unused_inputs_were_dropped():
    kernel = fw.compile("unused = a\nreturn b")
    assert pickle.loads(pickle.dumps(kernel)).input_names == ("a", "b")
    assert pickle.loads(pickle.dumps(kernel.select(0))).input_names == ("b",)


def test_explain():
    source = "exp(a) * b + 1"
    report = fw.compile(source).explain(A, b=[1.0] * 37)
    assert (report.kernels, report.temporary_bytes) == (1, 0)
    assert report.rewrites["fuse"] > 0
    assert set(fw.optional_passes()) <= set(report.rewrites)
    assert str(report) == repr(report) and "kernel" in str(report).lower()
    assert "exp" in report.ir("frontend") and report.ir() != report.ir("frontend")
    assert "define" in report.llvm() and "ret" in report.assembly() and "digraph" in report.dot()
    assert "<svg" in report._repr_html_()
    assert fw.compile(source, fuse=False).explain(A, B).kernels == 3


@pytest.mark.parametrize(
    ("source", "argument", "builtin_error"),
    [
        ("a +", A, SyntaxError),
        ("a & a", A, TypeError),
        ("a + a[1:]", A, ValueError),
        ("a[99]", A, IndexError),
        ("sum(a, axis=2)", A, np.exceptions.AxisError),
        ("a + 300", np.zeros(3, np.uint8), OverflowError),
    ],
)
def test_errors_subclass_builtins_and_keep_location_when_pickled(source, argument, builtin_error):
    with pytest.raises(builtin_error) as raised:
        fw.compile("# a comment\n" + source)(argument)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert isinstance(error, fw.Error) and isinstance(error, builtin_error)
        assert source in str(error) and "^" in str(error)
        assert error.line == 2 and error.column > 0


def test_oversized_result_raises_memory_error():
    with pytest.raises(MemoryError) as raised:
        fw.compile("a + 1")(np.broadcast_to(0.0, 2**55))
    assert isinstance(raised.value, fw.Error)


def test_too_many_axes():
    with pytest.raises(fw.LimitError, match="32"):
        fw.compile("a + 1")(np.zeros((1,) * 33))


@pytest.mark.parametrize("options", [{"cpu": "sse"}, {"disable": ["nothing"]}])
def test_invalid_options_are_rejected(options):
    with pytest.raises(fw.Error, match=r"sse|nothing"):
        fw.compile("a", **options)


def test_evaluate_reads_locals_before_globals():
    B = np.ones(37)
    assert_same(fw.evaluate("A * SCALE + B"), A * 3 + B)


def test_evaluate_reads_only_the_given_names():
    out = np.empty(37)
    assert fw.evaluate("A + 1", {"A": B}, out=out) is out
    assert_same(out, B + 1)
    with pytest.raises(fw.FormulaNameError, match="'SCALE'"):
        fw.evaluate("A * SCALE", {"A": B})


def test_evaluate_does_not_parse_twice(monkeypatch):
    fw.evaluate("A - 123")
    monkeypatch.delattr(fw._native, "compile")
    assert_same(fw.evaluate("A - 123"), A - 123)


def test_new_size_does_not_recompile():
    kernel = fw.compile("2 * a + 3 * a")
    kernel(np.ones(100))
    kernel(np.ones(100))  # the second call compiles
    initial_compilations = fw.statistics().compilations
    for size in range(101, 1100, 37):
        assert kernel(np.ones(size)).sum() == 5 * size
    assert fw.statistics().compilations == initial_compilations


def test_cache_limits_and_release():
    limits, kernel = fw.cache_limits(), fw.compile("a * 7")
    kernel(np.ones(1_000_000))
    assert min(fw.statistics()) > 0
    fw.release_caches()
    assert fw.statistics()[:3] == (0, 0, 0)
    try:
        fw.set_cache_limits(pool_bytes=0)
        assert fw.cache_limits() == limits._replace(pool_bytes=0)
        assert kernel(np.ones(1_000_000)).sum() == 7_000_000
        assert fw.statistics().pool_bytes == 0
    finally:
        fw.set_cache_limits(**limits._asdict())


@pytest.mark.parametrize("dtype", ["uint32", "int32", "uint64"])
def test_concurrently_modified_index_is_bounds_checked(dtype):
    table, index = np.full(16, 7.0), np.zeros(20_000, dtype)
    alternating_indices = np.tile(np.array([[2**31 - 1], [0]], dtype), (100, 1))
    target = np.lib.stride_tricks.as_strided(index[-1024:], (200, 1024), (0, index.itemsize))
    kernel = fw.compile("table[index]")
    stop_event = threading.Event()

    def toggle_indices():
        while not stop_event.is_set():
            target[...] = alternating_indices

    writer = threading.Thread(target=toggle_indices)
    writer.start()
    try:
        for _ in range(3000):
            with contextlib.suppress(IndexError):
                assert (kernel(table, index) == 7).all()
    finally:
        stop_event.set()
        writer.join()
