"""Seeded makers of arguments for a given element count."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Maker:
    """An argument that `make` draws from a random generator, for an element count."""

    make: Callable[[np.random.Generator, int], Any]

    def apply(self, function: Callable[[Any], Any]) -> "Maker":
        """A maker of `function` applied to this argument."""
        return Maker(lambda generator, count: function(self.make(generator, count)))


def draw_uniform(low: float, high: float) -> Maker:
    return Maker(lambda generator, count: generator.uniform(low, high, count))


def draw_normal(mean: float = 0, deviation: float = 1) -> Maker:
    return Maker(lambda generator, count: generator.normal(mean, deviation, count))


def draw_integers(low: int, high: int) -> Maker:
    """Integers in [low, high]."""
    return Maker(lambda generator, count: generator.integers(low, high, count, endpoint=True))


def draw_rows(column_count: int, low: float, high: float) -> Maker:
    """A matrix of about the element count, with `column_count` columns."""
    return Maker(lambda generator, count: generator.uniform(low, high, (count // column_count, column_count)))


def draw_image(*channel_ranges: tuple[float, float], dtype: type = np.float64) -> Maker:
    """A square image of about the element count, with a channel axis if there are several ranges."""

    def make_image(generator: np.random.Generator, count: int) -> Any:
        side = math.isqrt(count // len(channel_ranges))
        channels = [generator.uniform(low, high, (side, side)) for low, high in channel_ranges]
        return (np.stack(channels, axis=-1) if len(channels) > 1 else channels[0]).astype(dtype)

    return Maker(make_image)


def convert_to_series(values: Any) -> Any:
    """`values` as a time series with one row a minute."""
    import pandas as pd

    return pd.Series(values, index=pd.date_range("2020-01-01", periods=len(values), freq="min"))


def convert_to_data_array(values: Any) -> Any:
    """`values` as a daily series on a grid of 5 rows."""
    import pandas as pd
    import xarray as xr

    grid = values[: len(values) // 50 * 50].reshape(10, 5, -1)
    return xr.DataArray(grid, {"time": pd.date_range("2020-06-01", periods=10)}, ("time", "y", "x"))
