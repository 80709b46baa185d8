"""Runs the translation of a function that has a loop over an index or over time steps."""

import functools
import re
from typing import Any

import numpy as np

from ._equivalence import ResultLayout, find_result_layout
from ._errors import UnsupportedError
from ._kernel import Options
from ._report import Report
from ._updating_kernel import UpdatingKernel

# The language unrolls a loop that it cannot keep, which compiles far more than tracing does.
_MAX_UNROLLED_INDEX_LOOP_KERNELS = 16
_MAX_UNROLLED_TIME_LOOP_KERNELS = 64
_MAX_CACHED_TRIP_COUNTS = 256


class LoopKernel:
    """Which input a result is may depend on a trip count, as after `u, v = v, u`."""

    def __init__(
        self, source: str, layout: ResultLayout, options: Options, are_arrays: tuple[bool, ...]
    ) -> None:
        self._source, self._layout = source, layout
        self._compile_for = functools.cache(
            lambda layout: UpdatingKernel(source, layout, options, are_arrays)
        )
        self._kernels: dict[tuple[Any, ...], UpdatingKernel] = {}  # by the inputs of the trip counts

    def __call__(self, *inputs: Any) -> Any:
        return self._find_kernel(inputs)(*inputs)

    def explain(self, *inputs: Any) -> Report:
        return self._find_kernel(inputs).explain(*inputs)

    def is_suitable(self, inputs: tuple[Any, ...]) -> bool:
        """Whether the plan for `inputs` is equivalent to the function, and better than tracing it."""
        report = self.explain(*inputs)
        operations = set(re.findall(r"\b(?:repeat|scatter|while)\b", report.ir("frontend")))
        if self._layout.may_promote_in_loop and "while" in operations:
            return False
        if "repeat" in operations:
            return "scatter" not in operations  # which is serial, and may copy its array in each iteration
        return report.kernels <= (
            _MAX_UNROLLED_TIME_LOOP_KERNELS
            if self._layout.has_time_loop
            else _MAX_UNROLLED_INDEX_LOOP_KERNELS
        )

    def _find_kernel(self, inputs: tuple[Any, ...]) -> UpdatingKernel:
        key = tuple(np.asarray(inputs[index]).item() for index in self._layout.trip_count_inputs)
        if kernel := self._kernels.get(key):
            return kernel
        layout = find_result_layout(self._source, inputs) if key else self._layout
        if layout is None:
            raise UnsupportedError("with this trip count, the results may share memory")
        if len(self._kernels) >= _MAX_CACHED_TRIP_COUNTS:
            self._kernels.clear()
        kernel = self._kernels[key] = self._compile_for(layout)
        return kernel
