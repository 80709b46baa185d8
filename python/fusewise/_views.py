"""Applies the views of a chunked program's operands to NumPy and Dask arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ._convert import Array
from ._native import Operand

# An index range for each axis.
Bounds = tuple[slice, ...]


class AffineView(NamedTuple):
    """A view that is not empty, in picklable form.

    For each (array axis, view axis, step) of `terms`, the index along that axis of the array increases
    from its `start` by `step` times the view's index.
    """

    shape: tuple[int, ...]
    start: tuple[int, ...]
    terms: tuple[tuple[int, int, int], ...]

    @classmethod
    def from_operand(cls, operand: Operand) -> Self:
        return cls(operand.shape, operand.start, operand.terms)

    @classmethod
    def make_identity(cls, shape: tuple[int, ...]) -> Self:
        return cls(shape, (0,) * len(shape), tuple((axis, axis, 1) for axis in range(len(shape))))

    def restrict(self, bounds: Bounds) -> Self:
        """Returns the view of this view's elements in `bounds`."""
        start = list(self.start)
        for array_axis, view_axis, step in self.terms:
            start[array_axis] += step * bounds[view_axis].start
        return self._replace(shape=tuple(span.stop - span.start for span in bounds), start=tuple(start))

    def translate(self, origin: Sequence[int]) -> Self:
        """Returns the same view of the part of the array that starts at `origin`."""
        return self._replace(start=tuple(a - b for a, b in zip(self.start, origin, strict=True)))

    def find_box(self) -> Bounds:
        """Returns the smallest bounds in the array that contain the view."""
        low, high = list(self.start), list(self.start)
        for array_axis, view_axis, step in self.terms:
            (high if step > 0 else low)[array_axis] += step * (self.shape[view_axis] - 1)
        return tuple(slice(first, last + 1) for first, last in zip(low, high, strict=True))

    def find_preimage(self, box: Bounds) -> Bounds | None:
        """Returns the bounds of the elements in `box`, which is whole along each axis with several terms."""
        low, high = [0] * len(self.shape), list(self.shape)
        for array_axis, (start, span) in enumerate(zip(self.start, box, strict=True)):
            terms = [(axis, step) for other, axis, step in self.terms if other == array_axis and step]
            if not terms and not span.start <= start < span.stop:
                return None
            if len(terms) == 1:
                ((axis, step),) = terms
                first, last = (span.start, span.stop - 1) if step > 0 else (span.stop - 1, span.start)
                low[axis] = max(low[axis], -((start - first) // step))
                high[axis] = min(high[axis], (last - start) // step + 1)
        return tuple(map(slice, low, high)) if all(a < b for a, b in zip(low, high, strict=True)) else None

    def apply(self, array: Array) -> Array:
        strides = [0] * len(self.shape)
        for array_axis, view_axis, step in self.terms:
            strides[view_axis] += step * array.strides[array_axis]
        index: list[Any] = [*(slice(start, start + 1) for start in self.start), ...]
        view: Array = np.lib.stride_tricks.as_strided(array[tuple(index)], self.shape, strides)
        return view


def is_axis_aligned(operand: Operand) -> bool:
    """Whether slices and a transposition can express `operand`."""
    terms = operand.terms
    return len({term[0] for term in terms}) == len({term[1] for term in terms if term[2]}) == len(terms)


def make_slice(start: int, step: int, count: int) -> slice:
    """Returns the slice of `count` elements. A negative stop would count from the end, so it becomes None."""
    stop = start + step * count
    return slice(start, stop if stop >= 0 else None, step)


def apply_view(operand: Operand, array: Any) -> Any:
    """`array` may be a Dask array only if `operand` is axis-aligned."""
    if not is_axis_aligned(operand):
        return AffineView.from_operand(operand).apply(array)
    view_axes, shape = operand.axis, operand.shape
    keeps_axis_order = all(view_axis in (source_axis, -1) for source_axis, view_axis in enumerate(view_axes))
    if array.shape == shape and keeps_axis_order and min(operand.step, default=0) >= 0:
        return array
    index = (
        start if view_axis < 0 else make_slice(start, step, shape[view_axis])
        for start, step, view_axis in zip(operand.start, operand.step, view_axes, strict=True)
    )
    return arrange_axes(array[(*index, ...)], view_axes, len(shape))


def arrange_axes(sliced_array: Any, view_axes: Sequence[int], view_rank: int) -> Any:
    """Transposes a slice of the source array to the axis order of `Operand.axis`, and inserts new axes."""
    mapped_axes = [axis for axis in view_axes if axis >= 0]
    if mapped_axes != sorted(mapped_axes):
        sliced_array = sliced_array.transpose([mapped_axes.index(axis) for axis in sorted(mapped_axes)])
    return sliced_array[(*(slice(None) if axis in mapped_axes else None for axis in range(view_rank)), ...)]
