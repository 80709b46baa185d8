import array
import enum

import dask.array as da
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_array_equal

import fusewise as fw

DOUBLE = fw.compile("2 * x")


class OnlyDLPack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class WithUnits(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


class Level(enum.IntEnum):
    HIGH = 3


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([[1, 2], [3, 4]], np.array([[2, 4], [6, 8]])),
        ((0.5, 1), np.array([1.0, 2.0])),
        (range(2), np.array([0, 2])),
        (Level.HIGH, np.int64(6)),
        (array.array("f", [1, 2]), np.array([2, 4], np.float32)),
        (b"\x01\x02", np.array([2, 4], np.uint8)),
        (OnlyDLPack(np.arange(4, dtype=np.int16)[::2]), np.array([0, 4], np.int16)),
        (pd.Index([1.0, 2.0]), np.array([2.0, 4.0])),
    ],
)
def test_array_like_arguments_are_accepted(value, expected):
    assert_array_equal(DOUBLE(value), expected, strict=True)


@pytest.mark.parametrize("wrap", [OnlyDLPack, memoryview])
def test_foreign_outputs_are_written_in_place(wrap):
    values = np.arange(3.0)
    out = wrap(values)
    assert DOUBLE(out, out=out) is out
    assert values.tolist() == [0, 2, 4]


def test_memory_maps(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(3.0))
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, (3,))
    assert DOUBLE(np.load(tmp_path / "x.npy", mmap_mode="r"), out=out) is out
    assert np.load(tmp_path / "out.npy").tolist() == [0, 2, 4]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    ("make_argument", "expected_message"),
    [
        (lambda: np.ma.array([1, 2], mask=[0, 1]), "masked"),
        (lambda: [np.ma.array([1, 2], mask=[0, 1])], "masked"),
        (lambda: np.matrix([[1, 2]]), "matrix"),
        (lambda: np.ones(2).view(WithUnits), "WithUnits"),
        (lambda: [pd.Series([1, None], dtype="Int64")], "nullable.*Int64"),
        (lambda: pd.Series([1, 2], dtype="category"), "category"),
        (lambda: pd.Series([1, 2], dtype=object), "object"),
        (lambda: pd.DataFrame({"a": [1]}), "DataFrame"),
        (lambda: np.ones(2, np.clongdouble), "complex256"),
        (lambda: np.ones(2, np.longdouble), "float128"),
        (lambda: np.timedelta64(1, "2s"), r"timedelta64\[2s\]"),
        (lambda: np.ones(2, "f8,i4"), "dtype"),
        (lambda: "text", "U4"),
        (lambda: None, "NoneType"),
        (lambda: [[1], [2, 3]], "cannot be made an array"),
    ],
)
def test_unsupported_argument_error_names_input_and_cause(make_argument, expected_message):
    with pytest.raises(fw.Error, match=f"'x'.*{expected_message}"):
        DOUBLE(make_argument())


def test_series_keep_their_index():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4], "text": ["x", "y"]}, index=[7, 5])
    product, total = fw.evaluate("return a * b, sum(a)", frame)
    pd.testing.assert_series_equal(product, frame.a * frame.b)
    assert total == 3


def test_series_with_different_indexes_are_rejected():
    with pytest.raises(fw.FormulaValueError, match="'a' and 'b' have different indexes"):
        fw.compile("a + b")(pd.Series([1, 2], index=[0, 1]), pd.Series([1, 2], index=[1, 0]))


def test_dask_arrays_are_never_computed_implicitly():
    lazy = da.ones(4)
    with pytest.raises(fw.FormulaTypeError, match="holds Dask arrays"):
        DOUBLE([lazy, lazy])
    with pytest.raises(fw.FormulaTypeError, match="one chunk"):
        DOUBLE.explain(lazy)


def test_torch():
    tensor = torch.arange(6.0).reshape(2, 3).T
    assert DOUBLE(tensor, out=tensor) is tensor
    assert tensor.tolist() == [[0, 6], [2, 8], [4, 10]]
    rejected_tensors = {
        "gradients": torch.ones(2, requires_grad=True),
        "float8_e5m2": torch.zeros(2, dtype=torch.float8_e5m2),
        "negated": torch.tensor([1j]).conj().imag,
    }
    for expected_message, value in rejected_tensors.items():
        with pytest.raises(fw.FormulaTypeError, match=expected_message):
            DOUBLE(value)


def test_jax():
    values = jnp.arange(3.0)
    assert_array_equal(DOUBLE(values), np.array([0, 2, 4], np.float32), strict=True)
    with pytest.raises(fw.Error):
        DOUBLE(values, out=values)


def make_tensor_with_freed_storage():
    tensor = torch.ones(8)[2:]
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "make_tensor",
    [
        lambda: torch._efficientzerotensor(6),
        lambda: torch.masked.masked_tensor(torch.ones(6), torch.arange(6) > 2),
        lambda: torch.ones(6, device="meta"),
        make_tensor_with_freed_storage,
    ],
)
def test_a_tensor_without_storage_is_rejected(make_tensor):
    with pytest.raises(fw.FormulaTypeError, match=r"storage|CPU"):
        DOUBLE(make_tensor())
    with pytest.raises(fw.FormulaTypeError, match=r"storage|CPU"):
        DOUBLE(np.ones(6, np.float32), out=make_tensor())


def test_autograd_detects_write_to_output():
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * x).sum()
    DOUBLE(np.ones(2, np.float32), out=x[1:])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("output", [pd.Index([1.0, 2.0]), pd.RangeIndex(2), pa.array([1.0, 2.0])])
def test_immutable_column_is_rejected_as_output(output):
    before = list(output)
    with pytest.raises(fw.Error, match=r"immutable|read-only"):
        DOUBLE(np.full(2, 9), out=output)
    assert list(output) == before


def test_bfloat16_tensors_share_their_memory():
    tensor = torch.tensor([[1.5, 3.0], [0.1, 7.0]], dtype=torch.bfloat16).T
    expected = (tensor * 2).tolist()
    result = DOUBLE(jnp.asarray(tensor.tolist(), jnp.bfloat16))
    assert (result.dtype.name, result.tolist()) == ("bfloat16", expected)
    assert DOUBLE(tensor, out=tensor).tolist() == expected


def test_arrow_nulls_are_rejected_in_tables_and_with_outputs():
    assert_array_equal(DOUBLE(pa.chunked_array([[1], [2]]), out=np.empty(2, int)), [2, 4])
    with pytest.raises(fw.FormulaTypeError, match="nulls"):
        DOUBLE(pa.table({"a": [1, None]}))
    with pytest.raises(fw.FormulaTypeError, match="nulls"):
        DOUBLE(pa.array([1, None]), out=np.empty(2))


@pytest.mark.parametrize(
    "value",
    [
        [pa.chunked_array([[1, None]])],
        [[pa.array([1, 2]), pa.array([1, None])]],
        pa.chunked_array([pa.DictionaryArray.from_arrays([0, 1], pa.array([1, None]))]),
    ],
)
def test_arrow_nulls_are_rejected_in_lists_and_dictionaries(value):
    with pytest.raises(fw.FormulaTypeError, match="nulls"):
        fw.compile("x + 1")(value)
