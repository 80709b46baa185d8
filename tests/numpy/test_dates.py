"""datetime64 and timedelta64, against NumPy."""

import datetime

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fusewise as fw

NAT = np.iinfo(np.int64).min


def make_times(dtype, seed, limit=50_000):
    rng = np.random.default_rng(seed)
    counts = rng.integers(-limit, limit, 60)
    counts[rng.integers(0, 60, 9)] = NAT
    counts[:3] = 0, -1, 1
    return counts.view(dtype)


NAMES = {
    "t": make_times("M8[s]", 0, 10**9),
    "day": make_times("M8[D]", 1),
    "month": make_times("M8[M]", 2, 5000),
    "d": make_times("m8[ms]", 3),
    "hours": make_times("m8[h]", 4, 5),
    "years": make_times("m8[Y]", 5, 50),
    "valid": np.arange(-40, 20).view("m8[s]"),
    "i": np.arange(-30, 30),
    "x": np.array([np.nan, np.inf, 0, 1e30, *np.linspace(-3, 3, 56)]),
    "start": np.datetime64("1980-02-29T12"),
}


def assert_matches_numpy(text):
    with np.errstate(all="ignore"):
        expected = eval(text, {"np": np}, NAMES)
    for actual, expected_result in zip(fw.evaluate(text, NAMES), expected, strict=True):
        assert actual.dtype == expected_result.dtype
        assert_array_equal(actual, expected_result, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "t + d, hours + day, t - day, day - hours, d - hours, month + years, month - day, t - start",
        "-d, +d, abs(d), np.sign(d), np.isnat(t), np.isnan(d), np.isfinite(t), np.isinf(t)",
        "d * i, 3 * d, d * x, d / i, d // i, d / x, d / -7, d / hours, hours // valid, d % hours",
        "t < day, t <= t, t > start, day >= month, d == d, d != d, hours != d",
        "np.maximum(t, day), np.minimum(t, day), np.fmax(d, hours), np.fmin(d, hours)",
        "np.clip(t, day, start), x.astype('m8[s]'), t.astype(np.int64)",
        "np.where(i > 0, t, day), np.where(np.isnat(d), hours, d), np.select([i > 5], [t], start)",
        "t.astype('M8[D]'), t.astype('datetime64[M]'), day.astype('M8[Y]'), day.astype('M8[W]')",
        "month.astype('M8[s]'), d.astype('m8[s]'), years.astype('m8[M]')",
        "t.max(), t.min(), np.nanmax(t), np.nanmin(t), t.argmax(), t.argmin(), np.ptp(valid), valid.max()",
        "d.sum(), np.nansum(d), valid.sum(), valid.mean(), valid.cumsum(), d.cumsum(), valid[i > 3].mean()",
        "valid.reshape(6, 10).sum(axis=0), t.reshape(20, 3).max(axis=1, keepdims=True), t[t > start].min()",
        "np.diff(t), t[::-2], t[i], t[t > start], np.concatenate([t, day]), np.roll(d, 3), t.view(np.int64)",
        "t > np.datetime64('1975-03'), t - np.datetime64('1969-12-31T23:59:01.25')",
        "(t - day) / np.timedelta64(1, 'D'), np.where(i > 0, t, np.datetime64('NaT', 's'))",
    ],
)
def test_matches_numpy(text):
    assert_matches_numpy(text)


def test_calendar_conversion_covers_a_whole_cycle():
    days = np.arange(-800_000, -800_000 + 146_097 + 400).view("M8[D]")
    months, first_days = fw.compile("m = x.astype('M8[M]'); return m, m.astype('M8[D]')")(days)
    assert_array_equal(months, days.astype("M8[M]"), strict=True)
    assert_array_equal(first_days, months.astype("M8[D]"), strict=True)


def test_branches_loops_and_updates():
    t, d = NAMES["t"], NAMES["hours"]
    assert_array_equal(
        fw.evaluate("t + d if i > 0 else t - d", {**NAMES, "d": d}), np.where(NAMES["i"] > 0, t + d, t - d)
    )
    advance = fw.compile("while t < end:\n    t = t + step\nreturn t")
    days = np.array(["2020-01-01", "2020-03-05", "NaT"], "M8[D]")
    actual = advance(t=days, end=np.datetime64("2020-02-01"), step=np.timedelta64(1, "W"))
    assert_array_equal(actual, np.array(["2020-02-05", "2020-03-05", "NaT"], "M8[D]"), strict=True)
    expected = t.copy()
    expected[1:] += d[1:]
    expected[np.isnat(expected)] = NAMES["start"]
    text = "y = t.copy(); y[1:] += hours[1:]; y[isnat(y)] = start; return y"
    assert_array_equal(fw.evaluate(text, NAMES), expected, strict=True)


@pytest.mark.parametrize(
    "text", ["d + d", "d - (-d)", "-d - d", "d * 2", "d * -2", "d.astype('m8[ms]')", "d.sum()"]
)
def test_overflow_is_an_error(text):
    with pytest.raises(OverflowError, match="out of range for its unit"):
        fw.compile(text)(np.array([2**62, 2**62, 1], "m8[s]"))


@pytest.mark.parametrize(
    "text",
    [
        *["t + t", "t * 2", "d - t", "d + 1.5", "-t", "~d", "d ** 2", "2 / d", "t < 5", "t == d", "d & d"],
        *[
            "exp(d)",
            "t.sum()",
            "t.mean()",
            "d.std()",
            "float(d)",
            "int(t)",
            "math.sqrt(d)",
            "x[d]",
            "round(d)",
        ],
        *["d @ d", "np.interp(t, t, x)", "np.where(i > 0, t, 0)", "day + years", "years.astype('m8[D]')"],
        *["np.pad(t, 1)", "np.add.reduce(t)", "np.arange(start)", "1 if d else 0", "np.float64(t)"],
    ],
)
def test_undefined_operation_names_the_dtype(text):
    with pytest.raises(fw.Error, match=r"datetime64|timedelta64") as error:
        fw.evaluate(text, NAMES)
    assert not isinstance(error.value, fw.InternalError)


@pytest.mark.parametrize(
    "text", ["2021-02-29", "2021-13", "2021-1-1", "2021-01-01T24", "2021-01-01T00:00Z", "now"]
)
def test_invalid_date_literal(text):
    with pytest.raises(ValueError, match="is not a date"):
        fw.evaluate(f"t > np.datetime64('{text}')", NAMES)


def test_argument_forms():
    t, d = NAMES["t"], NAMES["d"]
    add = fw.compile("t + d")
    assert_array_equal(add(t.astype(">M8[s]")[::2], d[::2]), (t + d)[::2], strict=True)
    assert_array_equal(add(t, d, out=np.empty(60, "M8[m]")), (t + d).astype("M8[m]"), strict=True)
    assert add(datetime.date(2020, 2, 28), datetime.timedelta(2)) == np.datetime64("2020-03-01")
    is_before = fw.compile("1 if a < b else 2")
    assert is_before(np.timedelta64(1, "h"), np.timedelta64(2, "s")) == 2
    with pytest.raises(fw.FormulaTypeError, match=r"timedelta64\[25s\]"):
        add(t, np.zeros(60, "m8[25s]"))


def test_series_reductions_skip_nat():
    series = pd.Series(NAMES["t"], name="t")
    pd.testing.assert_series_equal(fw.compile("t - t.min()")(series), series - series.min())
    assert fw.compile("t.max()")(series) == series.max()


def test_dask_array():
    t = NAMES["t"]
    actual = fw.compile("t[1:] - nanmin(t)")(da.from_array(t, 25))
    assert actual.dtype == "m8[s]"
    assert_array_equal(actual.compute(scheduler="sync"), t[1:] - np.nanmin(t), strict=True)


def test_jit_follows_the_unit():
    def get_age(t, start):
        age = np.maximum(t - start, np.timedelta64(0, "h"))
        str(start)  # which has no translation, so the call is traced
        return age + age * 2

    function = fw.jit(get_age)
    for dtype in ("M8[s]", "M8[m]", "M8[s]"):
        t = np.tile(NAMES["t"], 1000).astype(dtype)
        assert_array_equal(function(t, NAMES["start"]), get_age(t, NAMES["start"]), strict=True)
    assert "kernel" in repr(function.explain(t, NAMES["start"]))
