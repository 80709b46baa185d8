"""Arrow columns and pandas' nullable dtypes, against their own libraries."""

import datetime
import gc
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import fusewise as fw

ROW_COUNT = 203


def make_column(values, seed, boundaries=()):
    """Returns a column with nulls, in chunks that start at odd bit offsets."""
    column = pa.array(values, mask=np.random.default_rng(seed).random(len(values)) < 0.25)
    parts = [column[start:stop] for start, stop in zip((0, *boundaries), (*boundaries, None), strict=True)]
    return pa.chunked_array([pa.concat_arrays([column[: seed + 1], part])[seed + 1 :] for part in parts])


RNG = np.random.default_rng(0)
TABLE = pa.table(
    {
        "x": make_column(RNG.integers(-99, 99, ROW_COUNT) / 8, 1, (5, 5, 70, 71)),
        "y": make_column(RNG.integers(1, 99, ROW_COUNT) / 4, 2, (131,)),
        "n": make_column(RNG.integers(-9, 9, ROW_COUNT), 7),
        "p": make_column(RNG.random(ROW_COUNT) < 0.5, 4, (9, 100)),
        "q": make_column(RNG.random(ROW_COUNT) < 0.5, 5),
        "full": np.arange(ROW_COUNT) / 2,
    }
)
POLARS = pl.from_arrow(TABLE, rechunk=False).to_dict()
FRAMES = {
    "polars": POLARS,
    "masked": dict(pd.DataFrame(TABLE.to_pydict()).convert_dtypes()),
    "arrow-backed": dict(TABLE.to_pandas(types_mapper=pd.ArrowDtype)),
}


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize(
    "text",
    [
        "(x + y) * n - full / y, -x, abs(n), x, full + 1, x > y, np.sqrt(y)",
        "p & q, p | q, p ^ q, ~p, (x > 0) & (n < 3) | q, p & False, p | True",
        "x - x.mean(), y * y.max() + n.min(), full - n.sum()",
    ],
)
def test_column_matches_its_library(library, text):
    names = FRAMES[library]
    for actual, expected in zip(fw.evaluate(text, names), eval(text, {"np": np}, names), strict=True):
        assert type(actual) is type(expected)
        assert actual.dtype == expected.dtype
        assert actual.to_list() == expected.to_list()


@pytest.mark.parametrize("library", FRAMES)
def test_reductions_skip_nulls(library):
    text = (
        "x.sum(), x.mean(), n.min(), y.max(), x.var(ddof=1), p.any(), (p | q).all(), p.sum(), (x * y).sum()"
    )
    expected = eval(text, {}, FRAMES[library])
    assert fw.evaluate(text, FRAMES[library]) == pytest.approx(expected, rel=1e-14)


def test_selection_subscripts_and_scans():
    x, y, n, p, full = (TABLE[name] for name in ("x", "y", "n", "p", "full"))
    expected = {
        "where(p, x, y)": pc.if_else(p, x, y),
        "x if full > 20 else 0.5": pc.if_else(pc.greater(full, 20), x, 0.5),
        "fill_null(x, y)": pc.coalesce(x, y),
        "n.fill_null(0)": n.fill_null(0),
        "is_null(x * y)": pc.is_null(pc.multiply(x, y)),
        "x[1:] - x[:-1]": pc.subtract(x[1:], x[:-1]),
        "x[p] + y[p]": pc.add(x, y).filter(p),
        "full[n > 0]": full.filter(pc.greater(n, 0)),
        "cumsum(n)": pc.cumulative_sum(n, skip_nulls=True),
    }
    for text, column in expected.items():
        assert fw.evaluate(text, TABLE).equals(column), text
    selected = x.filter(p)
    actual = fw.evaluate("x[p].mean(), x[p].max(), x.argmax(), len(x), (x * k).sum()", {**POLARS, "k": 2})
    assert actual == (
        pc.mean(selected).as_py(),
        pc.max(selected).as_py(),
        POLARS["x"].arg_max(),
        ROW_COUNT,
        2 * pc.sum(x).as_py(),
    )


@pytest.mark.parametrize("values", [[], [None], [None] * 9])
def test_reductions_without_a_value(values):
    column = pa.array([*values, None], pa.int32())[: max(len(values), 1)]
    assert fw.compile("x.sum(), x.max(), x.mean(), x.std(), x.argmin()")(column) == (
        0,
        None,
        None,
        None,
        None,
    )
    assert fw.compile("fill_null(x, 1) - x.min()")(column).null_count == len(column)
    assert fw.compile("x * 2")(pa.array(values, pa.int32())).to_pylist() == values
    assert fw.compile("x.max()")(pd.Series([*values, None], dtype="Int32")) is pd.NA


def test_null_slot_raises_no_error():
    exponents = pa.array(np.array([2, -1, 3]), mask=np.array([False, True, False]))
    assert fw.compile("2 ** n")(exponents).to_pylist() == [4, None, 8]
    assert fw.compile("(2 ** n[m]).sum()")(exponents, np.array([True, True, False])) == 4
    with pytest.raises(ValueError, match="negative"):
        fw.compile("2 ** (n - 3)")(exponents)
    durations = pa.array(np.array([1, 2**62], "m8[s]"), mask=np.array([False, True]))
    assert fw.compile("d + d")(durations).to_pylist() == [datetime.timedelta(seconds=2), None]
    assert fw.compile("6 // n")(pd.Series([2, None], dtype="Int64")).to_list() == [3, pd.NA]


def test_pandas_rules():
    a = pd.Series([0, 1, None, None], list("abcd"), "Float64", "a")
    b = pd.Series([0, None, 0, 2], list("abcd"), "Float64", "a")
    for text in ("a / b", "a ** b", "a / b > 0", "a - a.std()"):
        pd.testing.assert_series_equal(fw.evaluate(text), eval(text, {"a": a, "b": b}))


def test_dates():
    dates = pa.chunked_array([[datetime.date(2024, 2, 28), None], [datetime.date(1960, 1, 1)]])
    shifted = fw.compile("t + step")(dates, np.timedelta64(2, "D"))
    assert shifted.to_pylist() == [datetime.date(2024, 3, 1), None, datetime.date(1960, 1, 3)]
    times = pl.Series("t", [datetime.datetime(2020, 1, 1, 12), None, datetime.datetime(2021, 1, 1)])
    assert fw.compile("t - t.min()")(times).equals(times - times.min())
    assert fw.compile("(t - t) / k")(times, 0).null_count() == 3
    assert fw.compile("t - t.min()")(dates).to_pylist()[1:] == [None, datetime.timedelta(0)]


def test_result_has_the_kind_of_the_inputs_and_outlives_them():
    class Producer:
        def __arrow_c_array__(self, requested_schema=None):
            return pa.array([1, None]).__arrow_c_array__()

    double = fw.compile("x * 2")
    allocated_bytes = pa.total_allocated_bytes()
    results = [double(value) for value in (pa.array([1, None]), pl.Series("s", [1, None]), Producer())]
    gc.collect()
    assert [pa.chunked_array(result).to_pylist() for result in results[1:]] == [[2, None]] * 2
    assert results[0].equals(pa.array([2, None]))
    assert results[1].name == "s"
    del results
    assert pa.total_allocated_bytes() <= allocated_bytes


def test_broadcasting():
    assert fw.compile("a + b")(pa.array([None], pa.int64()), np.arange(3)).to_pylist() == [None] * 3
    assert fw.compile("a + b")(TABLE["x"], np.arange(2 * ROW_COUNT)[::-2]).equals(
        pc.add(TABLE["x"], np.arange(2 * ROW_COUNT)[::-2].copy())
    )
    assert fw.compile("a + b")(pa.array([1, 2]), np.zeros((2, 1), int)).tolist() == [[1, 2], [1, 2]]


def test_propagation_reads_no_null_mask_in_the_loop():
    report = fw.compile("x * y + 1").explain(TABLE["x"], TABLE["y"])
    assert "bool[" not in report.ir("frontend")
    assert "bool[" in fw.compile("fill_null(x, y)").explain(TABLE["x"], TABLE["y"]).ir("frontend")


@pytest.mark.parametrize(
    "text",
    [
        "1 if p else 2",
        "p and q",
        "full[n]",
        "stack([x, y])",
        "diff(x)",
        "x[:, None]",
        "x @ y",
        "z = full.copy(); z[:] = x; return z",
    ],
)
def test_operation_without_a_meaning_for_nulls_is_refused(text):
    with pytest.raises(fw.Error, match="null"):
        fw.evaluate(text, TABLE)


@pytest.mark.parametrize(
    ("column", "name"),
    [
        (pa.array(["a"]), "string"),
        (pl.Series(["a"]), "String"),
        (pa.array([0], pa.timestamp("s", "UTC")), "tz=UTC"),
        (pa.array([1], pa.decimal128(3)), "decimal"),
        (pa.array([1], pa.bool8()), "bool8"),
    ],
)
def test_unsupported_type_is_named(column, name):
    with pytest.raises(fw.FormulaTypeError, match=name):
        fw.compile("x")(column)


def test_jit_gives_the_result_of_the_plain_function():
    def scale(x, y):
        return x * y + 1

    for names in FRAMES.values():
        actual, expected = fw.jit(scale)(names["x"], names["y"]), scale(names["x"], names["y"])
        assert type(actual) is type(expected)
        assert actual.equals(expected)


def generate_expression(rng, is_bool, depth):
    """Returns the text of a random expression on `TABLE`, and pyarrow's result for it."""
    if depth == 0:
        name = rng.choice(["p", "q"] if is_bool else ["x", "y", "full"])
        return name, TABLE[name]
    # The kind of each operand is b for a bool, or f for a float.
    bool_patterns = [
        ("({} & {})", "bb", pc.and_kleene),
        ("({} | {})", "bb", pc.or_kleene),
        ("(~{})", "b", pc.invert),
        ("({} < {})", "ff", pc.less),
        ("is_null({})", "f", pc.is_null),
        ("where({}, {}, {})", "bbb", pc.if_else),
    ]
    float_patterns = [
        ("({} * {})", "ff", pc.multiply),
        ("({} - max({}))", "ff", lambda a, b: pc.subtract(a, pc.max(b))),
        ("({} + min({}[{}]))", "ffb", lambda a, b, mask: pc.add(a, pc.min(b.filter(mask)))),
        ("fill_null({}, {})", "ff", pc.coalesce),
        ("where({}, {}, {})", "bff", pc.if_else),
        ("{}[::-1]", "f", lambda a: a[::-1]),
    ]
    pattern, kinds, function = rng.choice(bool_patterns if is_bool else float_patterns)
    operands = [generate_expression(rng, kind == "b", rng.randrange(depth)) for kind in kinds]
    texts, columns = zip(*operands, strict=True)
    return pattern.format(*texts), function(*columns)


@pytest.mark.parametrize("seed", range(20))
def test_generated_expression_matches_pyarrow(seed):
    text, expected = generate_expression(random.Random(seed), seed % 2 == 0, 4)
    assert fw.evaluate(text, TABLE).equals(expected), text
