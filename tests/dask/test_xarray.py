import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr

import fusewise as fw
from chunking import fail_on_compute

RNG = np.random.default_rng(0)
TIME, Y, X = (
    np.arange("2020-01", "2020-06", dtype="M8[M]").astype("M8[ns]"),
    [10, 20, 30, 40],
    [0.5, 1.5, 2.5, 3.5],
)


def make_data_array(dims, **coords):
    indexes = {dim: {"time": TIME, "y": Y, "x": X, "level": [850]}[dim] for dim in dims}
    return xr.DataArray(
        RNG.integers(0, 9, [len(index) for index in indexes.values()]), indexes | coords, dims
    )


ARRAYS = {
    "cube": make_data_array(["time", "y", "x"], area=(("y", "x"), RNG.random((4, 4)))),
    "flipped": make_data_array(["x", "y"]),
    "series": make_data_array(["time"], height=2),
    "across": make_data_array(["y"], height=10),
    "thin": make_data_array(["level", "y", "x"]),
    "lookup": xr.DataArray(np.arange(9) * 1.5, dims="kind"),
    "point": xr.DataArray(3, {"run": 1}),
    "bare": np.arange(4),
}


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize(
    ("formula", "xarray_expression"),
    [
        ("cube * flipped + series", None),
        ("across * cube", None),
        ("series - across", None),
        ("thin + series * point", None),
        ("cube * bare + 1", None),
        ("cube.T", None),
        ("cube[::-2, 1:] * 2", None),
        ("cube.sum()", None),
        ("(cube * series).max(axis=0)", "(cube * series).max('time')"),
        ("across * cube.sum(axis=0)", "across * cube.sum('time')"),
        ("cube - cube.min(axis=-1, keepdims=True)", "cube - cube.min('x')"),
        ("cube.argmax(axis=1, keepdims=True)", "cube.argmax('y')"),
        ("thin.sum(axis=-1)", "thin.sum('x')"),
        ("cube[2]", "cube.isel(time=2, drop=True)"),
        ("cube[1:] - cube[:-1]", "cube.diff('time').drop_vars('time')"),
        ("lookup[cube]", "lookup[cube]"),
        ("concatenate([cube, cube])", "xr.concat([cube, cube], 'time').drop_vars('time')"),
        ("cube + roll(cube, 1, 0)", "(cube + cube.roll(time=1)).drop_vars('time')"),
        ("z = cube.copy()\nz[[1, 3]] = 0\nreturn z", "cube * xr.DataArray([1, 0, 1, 0, 1], dims='time')"),
        (
            "z = cube.copy()\nfor k in range(1, 5):\n    z[k] += z[k - 1]\nreturn z",
            "cube.copy(data=cube.data.cumsum(0))",
        ),
        (
            "np.lib.stride_tricks.sliding_window_view(cube, 2, 0).sum(axis=-1)",
            "cube[1:].drop_vars('time') + cube[:-1].drop_vars('time')",
        ),
        (
            "cube.reshape(5, -1)",
            "xr.DataArray(cube.data.reshape(5, -1), {'time': cube.time}, ['time', 'dim_1'])",
        ),
        ("diagonal(flipped)", "xr.DataArray(flipped.data.diagonal())"),
        ("stack([series, -series], axis=-1)", "xr.concat([series, -series], 'dim_1').T"),
        (
            "a = b = 0\nfor k in range(3):\n    a = b\n    b = series\nreturn a if across > 4 else 0",
            "series * (across > 4)",
        ),
    ],
)
def test_dimensions_and_coordinates_match_xarray(formula, xarray_expression, on_dask):
    expected = eval(xarray_expression or formula, {"xr": xr}, ARRAYS)
    inputs = {
        name: array.copy(data=da.from_array(array.data, 3)) if on_dask and name != "bare" else array
        for name, array in ARRAYS.items()
    }
    with dask.config.set(scheduler=fail_on_compute):
        result = fw.evaluate(formula, inputs)
    assert isinstance(result.data, da.Array if on_dask else np.ndarray)
    xr.testing.assert_identical(result.compute(), expected)


def test_dataset_supplies_inputs_and_each_result_has_its_own_dimensions():
    data = xr.Dataset({"a": ARRAYS["cube"], "b": ARRAYS["series"]}).chunk(y=2)
    with dask.config.set(scheduler=fail_on_compute):
        total, peak = fw.evaluate("return a + b, a.max(axis=(1, 2))", data)
    xr.testing.assert_identical(total.compute(), (data.a + data.b).compute())
    xr.testing.assert_identical(peak.compute(), data.a.max(["y", "x"]).compute())


CUBE = ARRAYS["cube"]


@pytest.mark.parametrize(
    ("formula", "other", "expected_message"),
    [
        ("a + b", CUBE.assign_coords(y=[1, 2, 3, 4]), "'a' and 'b' disagree on the coordinate 'y'"),
        ("a + b", CUBE.isel(x=slice(None, None, -1)), "disagree on the coordinate"),
        ("a + b", CUBE.assign_coords(area=CUBE.area + 1), "disagree on the coordinate 'area'"),
        ("a + b", CUBE.isel(time=[0]), "'time' has size 5 in 'a' and 1 in 'b'"),
        ("a[0] - b[0].sum(axis=1)", CUBE, "the dimensions 'x' and 'y' are broadcast"),
    ],
)
def test_misaligned_dimensions_and_coordinates_are_rejected(formula, other, expected_message):
    with pytest.raises(fw.FormulaValueError, match=expected_message):
        fw.compile(formula)(CUBE, other)


def test_out_is_rejected():
    with pytest.raises(fw.FormulaValueError, match="'out' cannot be used with DataArrays"):
        fw.compile("a + 1")(CUBE, out=np.empty(CUBE.shape))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (CUBE.isel(time=0), CUBE),
        (CUBE.drop_vars("y"), CUBE),
        (CUBE.stack(cell=["y", "x"]), CUBE.stack(cell=["y", "x"])),
        (CUBE, CUBE.y),
        (CUBE[:0], CUBE[:0]),
    ],
    ids=["a scalar coordinate and its dimension", "one index", "a MultiIndex", "a coordinate", "empty"],
)
def test_coordinates_merge_as_in_xarray(a, b):
    xr.testing.assert_identical(fw.compile("a - b")(a, b), (a - b).rename(None))
