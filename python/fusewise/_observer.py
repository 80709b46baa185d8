"""Watches a traced call, for `explain` and `strict`."""

import linecache
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from ._callees import OPERATOR_FORMATS, find_qualified_name
from ._errors import UnsupportedError
from ._kernel import Kernel
from ._operations import summarize_error
from ._programs import Program
from ._report import Report

Location = tuple[str, int]


@dataclass
class Part:
    """A kernel, or an operation that ran in NumPy, with all of its runs within one call."""

    name: str
    locations: tuple[Location, ...]  # the file and the line of each operation
    reason: str = ""  # why it ran in NumPy; empty for a kernel
    report: Report | None = field(default=None, repr=False)
    seconds: float = 0.0
    run_count: int = 0


def format_location(location: Location) -> str:
    return f"{location[0]}:{location[1]}: {linecache.getline(*location).strip()}"


def _list_library_frames() -> list[FrameType]:
    """Returns the frames of this package and of NumPy that the user's code has entered, innermost first."""
    frames = [sys._getframe()]
    while (caller := frames[-1].f_back) and _get_package(caller) in ("fusewise", "numpy"):
        frames.append(caller)
    return frames


def _get_package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _find_user_location() -> Location:
    frame = _list_library_frames()[-1].f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("<unknown>", 0)


def _has_array(value: Any, depth: int = 2) -> bool:
    if isinstance(value, tuple | list):
        return depth > 0 and any(_has_array(item, depth - 1) for item in value[:64])
    if isinstance(value, np.ndarray):
        return value.size > 1
    return hasattr(type(value), "__array__") and not isinstance(value, np.generic)


def _name_callee(function: Any) -> str:
    """A step of a NumPy function that is written in Python gets the name of that function."""
    if numpy_frames := [frame for frame in _list_library_frames() if _get_package(frame) == "numpy"]:
        return f"np.{numpy_frames[-1].f_code.co_name}"
    if getattr(function, "__module__", None) == "_operator":
        return OPERATOR_FORMATS.get(function, function.__name__).replace("({})", "{}").format(*"abc")
    return find_qualified_name(function) or str(getattr(function, "__qualname__", type(function).__name__))


class Observer:
    """The hooks call these methods. This base class implements `strict`: it raises at each fallback."""

    def add_step(self, is_isolated: bool) -> None:
        """An operation was recorded. If `is_isolated`, it is a trace of its own."""

    def add_program(
        self,
        program: Program,
        inputs: tuple[Any, ...],
        outputs: list[Any],
        failure: bytes | None,
        seconds: float,
        is_partial: bool,
    ) -> None:
        """A trace has run. If `is_partial`, it computed only its last step."""
        if reason := _get_refusal(program, failure):
            self._add_fallback("a trace", reason)

    def add_kernel(self, kernel: Kernel, inputs: tuple[Any, ...], location: Location, seconds: float) -> None:
        """A function's translation has run."""

    def add_loop(self, explain: Callable[[], Report], location: Location, seconds: float) -> None:
        """The translation of a loop has run."""

    def begin_fallback(self, function: Any, arguments: tuple[Any, ...], reason: str) -> Any:
        """Returns a token for `end_fallback`."""
        part = self._add_fallback(_name_callee(function), reason) if _has_array(arguments, 3) else None
        return part, function, reason, time.perf_counter()

    def end_fallback(self, token: Any, result: Any) -> None:
        part, function, reason, start_time = token
        seconds = time.perf_counter() - start_time
        if part is None and _has_array(result):
            part = self._add_fallback(_name_callee(function), reason)
        if part is not None:
            part.seconds += seconds

    def _add_fallback(self, name: str, reason: str) -> Part:
        raise UnsupportedError(
            f"strict=True, and {name} is not compiled: {reason}\n{format_location(_find_user_location())}"
        )


def _get_refusal(program: Program, failure: bytes | None) -> str:
    return summarize_error(failure.decode(errors="replace") if failure else program.refusal)


class PartRecorder(Observer):
    """Collects the parts of a call, in the order of their first runs."""

    def __init__(self) -> None:
        self.parts: dict[object, Part] = {}
        self.overhead_seconds = 0.0
        self._step_locations: dict[Location, None] = {}
        self._is_isolated = False

    def add_step(self, is_isolated: bool) -> None:
        self._is_isolated = is_isolated
        if not is_isolated:
            self._step_locations[_find_user_location()] = None

    def add_program(
        self,
        program: Program,
        inputs: tuple[Any, ...],
        outputs: list[Any],
        failure: bytes | None,
        seconds: float,
        is_partial: bool,
    ) -> None:
        is_partial |= self._is_isolated
        locations = (_find_user_location(),) if is_partial else tuple(self._step_locations)
        if not is_partial:
            self._step_locations = {}
        self._is_isolated = False
        if (reason := _get_refusal(program, failure)) or program.kernel is None:
            self._count_run(program, Part("a trace", locations, reason), seconds)
        else:
            self._count_kernel_run(program.kernel, inputs, tuple(outputs), locations, seconds)

    def add_kernel(self, kernel: Kernel, inputs: tuple[Any, ...], location: Location, seconds: float) -> None:
        self._count_kernel_run(kernel, inputs, None, (location,), seconds)

    def add_loop(self, explain: Callable[[], Report], location: Location, seconds: float) -> None:
        self._count_compiled_run(("loop", location), explain, (location,), seconds)

    def _count_kernel_run(
        self,
        kernel: Kernel,
        inputs: tuple[Any, ...],
        out: Any,
        locations: tuple[Location, ...],
        seconds: float,
    ) -> None:
        self._count_compiled_run(
            (kernel, locations), lambda: kernel.explain(*inputs, out=out), locations, seconds
        )

    def _count_compiled_run(
        self, key: object, explain: Callable[[], Report], locations: tuple[Location, ...], seconds: float
    ) -> None:
        start_time = time.perf_counter()
        part = self._count_run(key, Part("kernel", locations), seconds)
        if part.report is None:
            part.report = explain()
        self.overhead_seconds += time.perf_counter() - start_time

    def _add_fallback(self, name: str, reason: str) -> Part:
        location = _find_user_location()
        return self._count_run((name, location, reason), Part(name, (location,), reason), 0.0)

    def _count_run(self, key: object, new_part: Part, seconds: float) -> Part:
        part = self.parts.setdefault(key, new_part)
        part.run_count += 1
        part.seconds += seconds
        return part
