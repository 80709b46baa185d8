"""`engine=fw.jit` gives the results and the exceptions of pandas' own engine."""

import math

import numpy as np
import pandas as pd
import pytest

import fusewise as fw

ROW_COUNT = 80
RATE = 0.25
STRICT = fw.jit(strict=True)


def create_frame(columns):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "price": generator.uniform(1, 100, ROW_COUNT),
            "tax": np.where(np.arange(ROW_COUNT) % 9 == 4, np.nan, 0.2),
            "units": generator.integers(0, 9, ROW_COUNT),
            "is_member": generator.random(ROW_COUNT) < 0.5,
            "kind": generator.choice(["food", "toy", "book"], ROW_COUNT),
        },
        index=np.arange(ROW_COUNT)[::-1],
    )
    frame.attrs = {"currency": "EUR"}
    return frame[columns.split()]


NUMERIC, MIXED = create_frame("price tax units"), create_frame("price tax units is_member kind")


def compute_discount(row, limit):
    return min(row.price * RATE, limit) if row["units"] in (2, 3) else 0


def compute_total(row):
    if row["price"] > 50:
        return row["price"] * (1 + row.tax) - compute_discount(row, 20)
    return math.sqrt(row.tax) + round(row.price)


def classify_price(row):
    if row.price > 60:
        return "high"
    return "low" if row.units else "none"


def price_by_kind(row):
    factor = 0.5 if row.is_member and row["kind"] != "food" else 1
    return factor * row.price + (row.kind in ("toy", "book")) + row.is_member


def count_halvings(row):
    value, count = row.price, 0
    while value > 1:
        value /= 2
        count += 1
    return count


def assert_matches_apply(frame, function, engine, **options):
    actual, expected = frame.apply(function, engine=engine, **options), frame.apply(function, **options)
    assert type(actual) is type(expected)
    # With `raw`, pandas constructs the result itself, and omits the attributes.
    assert options.get("raw") or actual.attrs == expected.attrs
    pd.testing.assert_frame_equal(pd.DataFrame(actual), pd.DataFrame(expected), rtol=1e-14)


@pytest.mark.parametrize(
    ("frame", "function"),
    [
        (NUMERIC, compute_total),
        (NUMERIC, classify_price),
        (NUMERIC, lambda row: row.price / row.units),
        (MIXED, compute_total),
        (MIXED, price_by_kind),
        (MIXED, count_halvings),
        (MIXED, lambda row: row.price > 30 and not row.is_member),
        (MIXED, lambda row: 7),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_row_function_is_compiled(frame, function):
    fw.release_caches()
    assert_matches_apply(frame, function, STRICT, axis=1)
    assert fw.statistics().plans == 1


def test_arguments_and_raw_rows_are_compiled():
    def scale_column(row, label, factor=2):
        return row[label] * factor

    assert_matches_apply(NUMERIC, scale_column, STRICT, axis="columns", args=("price",), factor=1.5)
    assert_matches_apply(NUMERIC, lambda row: row[0] - row[2], STRICT, axis=1, raw=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda row: row.iloc[:3].sum(),
        lambda row: row.name + row["price"],
        lambda row: np.sum(row.price),
        lambda row: (row.price, row.units),
        lambda row: row.iloc[:2] * 2,
        lambda row: row.price if row.price > 1000 else 0,
        lambda row: row.price if row.units else False,
        lambda row: row.price if row.units else row.is_member,
        lambda row: round(row.price * 1.005, 2),
        lambda row: row.kind.upper(),
    ],
)
def test_pandas_runs_any_other_row_function(function):
    assert_matches_apply(MIXED, function, fw.jit, axis=1)
    with pytest.raises(fw.UnsupportedError, match="strict=True"):
        MIXED.apply(function, axis=1, engine=STRICT)


def test_a_long_integer_is_computed_by_python():
    assert_matches_apply(MIXED, lambda row: row.units**30, fw.jit, axis=1)


@pytest.mark.parametrize("is_raw", [False, True])
def test_a_column_function_is_applied(is_raw):
    assert_matches_apply(NUMERIC, lambda column: column * 2 + 1, fw.jit, raw=is_raw)
    assert_matches_apply(NUMERIC, lambda column: column.max(), fw.jit, raw=is_raw)


@pytest.mark.parametrize(
    ("frame", "function", "error_type"),
    [
        (MIXED, lambda row: row.price / row.units, ZeroDivisionError),
        (NUMERIC, lambda row: math.log(row.units), ValueError),
        (NUMERIC, lambda row: int(row.tax), ValueError),
        (NUMERIC, lambda row: row["cost"], KeyError),
    ],
)
def test_an_exception_is_pythons(frame, function, error_type):
    with pytest.raises(error_type) as caught:
        frame.apply(function, axis=1, engine=fw.jit)
    assert not isinstance(caught.value, fw.Error)


@pytest.mark.parametrize(
    ("label", "function", "options"),
    [
        ("tax", math.sqrt, {}),
        ("tax", lambda value: int(value * 100), {"na_action": "ignore"}),
        ("units", lambda value, limit: value if value < limit else -1, {"limit": 5}),
        ("is_member", lambda value: value + value, {}),
    ],
)
def test_map_is_compiled(label, function, options):
    series = MIXED[label]
    pd.testing.assert_series_equal(
        series.map(function, engine=STRICT, **options), series.map(function, **options)
    )


def test_map_computes_float32_values_as_python_floats():
    series = MIXED["price"].astype(np.float32)
    pd.testing.assert_series_equal(
        series.map(lambda value: value / 3, engine=STRICT),
        series.map(lambda value: value / 3),
        check_exact=True,
    )


def test_pandas_maps_strings():
    series = pd.concat([MIXED["kind"]] * 20)
    pd.testing.assert_series_equal(series.map(len, engine=fw.jit), series.map(len))
