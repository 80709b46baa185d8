"""Splits a formula into stages for chunked arrays, on the client and again on each worker."""

import functools
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from . import _native
from ._convert import make_placeholder_array
from ._errors import UnsupportedError
from ._kernel import InputLabels, Kernel, attach_labels

Shape = tuple[int, ...]


class ArgumentType(NamedTuple):
    """The properties of one argument that `split_formula` depends on."""

    dtype: str
    shape: Shape
    chunked_axes: tuple[bool, ...]
    is_weak: bool
    scalar_bytes: bytes | None  # a scalar's value, as bytes so that a NaN compares equal to itself

    def make_placeholder(self) -> Any:
        if self.scalar_bytes is None:
            return make_placeholder_array(self.shape, self.dtype)
        scalar = np.frombuffer(self.scalar_bytes, self.dtype)[0]
        return scalar.item() if self.is_weak else scalar


@dataclass(frozen=True)
class ProgramSpec:
    """The picklable form of a program. Each worker splits the formula again, and compiles for its own CPU."""

    pickled_kernel: bytes
    labels: InputLabels
    arguments: tuple[ArgumentType, ...]
    version: str

    @classmethod
    def from_kernel(cls, kernel: Kernel, arguments: Sequence[ArgumentType]) -> Self:
        return cls(pickle.dumps(kernel), kernel._labels, tuple(arguments), _native.version())


class CallableStage(NamedTuple):
    """A stage with its kernels wrapped for calls from Python."""

    layout: _native.Stage
    kernel: Kernel
    combine: Any  # a Kernel if `layout.partials` is nonzero, otherwise None


def split_formula(kernel: Kernel, arguments: Sequence[ArgumentType]) -> _native.Program:
    placeholders = [argument.make_placeholder() for argument in arguments]
    return _native.split(kernel._compiled, placeholders, [argument.chunked_axes for argument in arguments])


@functools.lru_cache(maxsize=64)
def build_stages(spec: ProgramSpec) -> list[CallableStage]:
    if spec.version != _native.version():
        raise UnsupportedError(
            f"a worker has fusewise {_native.version()} and the client {spec.version}; they must match"
        )
    kernel = pickle.loads(spec.pickled_kernel)
    program = split_formula(attach_labels(kernel, spec.labels) if spec.labels else kernel, spec.arguments)
    return [
        CallableStage(stage, Kernel(stage.kernel), None if stage.combine is None else Kernel(stage.combine))
        for stage in program.stages
    ]
