from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, Self

MAX_RANK: int

class CpuLevel(Enum):
    host = 0
    avx2 = 1
    avx512 = 2

class Options:
    fuse: bool
    disable: list[str]
    cpu: CpuLevel
    max_turns: int
    verify: bool

class Report:
    def kernels(self) -> int: ...
    def temporary_bytes(self) -> int: ...
    def rewrites(self) -> list[tuple[str, int]]: ...
    def text(self) -> str: ...
    def ir(self, after: str, /) -> str: ...
    def llvm(self) -> str: ...
    def assembly(self) -> str: ...
    def dot(self) -> str: ...

class ResultContainer(Enum):
    none = 0
    tuple = 1
    list = 2

class ArrayLibrary(Enum):
    numpy = 0
    pandas = 1
    xarray = 2

class Labels:
    def __init__(self, library: ArrayLibrary, axes: Sequence[int], /) -> None: ...
    library: ArrayLibrary
    axes: list[int]
    inputs: list[int]
    metadata_inputs: list[int]

class LabelTrace:
    results: list[Labels]
    matches_library: bool
    reorders_elements: bool

class Compiled:
    def get_result_container(self) -> ResultContainer: ...
    def source(self) -> str: ...
    def result_count(self) -> int: ...
    def selection(self) -> list[int]: ...
    def options(self) -> Options: ...
    def select(self, results: Sequence[int], /) -> Compiled: ...
    def explain(self, inputs: list[Any], out: Any) -> Report: ...

class Donation:
    def __init__(self, array: Any, /) -> None: ...
    @property
    def array(self) -> Any: ...

class Caller:
    def __new__(cls, compiled: Compiled, /) -> Self: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def _bind_arguments(self, /, *args: Any, **kwargs: Any) -> tuple[list[Any], Any]: ...
    @property
    def _compiled(self) -> Compiled: ...
    @property
    def input_names(self) -> tuple[str, ...]: ...

class AxisOrigin:
    name: str
    start: int
    step: int

class Operand:
    array: int
    dtype: str
    shape: tuple[int, ...]
    start: tuple[int, ...]
    step: tuple[int, ...]
    axis: tuple[int, ...]
    terms: tuple[tuple[int, int, int], ...]
    table: bool

class Result:
    dtype: str
    shape: tuple[int, ...]

class StageKind(Enum):
    compute = 0
    insert = 1
    reshape = 2

class Stage:
    kind: StageKind
    destinations: list[Operand]
    shape: tuple[int, ...]
    cut: tuple[int, ...]
    across: tuple[int, ...]
    operands: list[Operand]
    results: list[Result]
    partials: int
    kernel: Compiled
    combine: Compiled | None

class Program:
    stages: list[Stage]
    results: list[Operand]

class CacheLimits:
    plans: int
    kernels: int
    pool_bytes: int

class Statistics:
    plans: int
    kernels: int
    pool_bytes: int
    compilations: int

def compile(source: bytes, options: Options, /) -> Compiled: ...
def split(kernel: Compiled, inputs: list[Any], chunked_axes: Sequence[Sequence[bool]], /) -> Program: ...
def trace_axes(
    kernel: Compiled, inputs: list[Any], names: Sequence[Sequence[str]], /
) -> list[list[AxisOrigin]]: ...
def with_labels(kernel: Compiled, inputs: Sequence[Labels], /) -> Compiled: ...
def trace_labels(kernel: Compiled, inputs: list[Any], /) -> LabelTrace: ...
def call_single_threaded(function: Callable[..., Any], /, *args: Any) -> Any: ...
def optional_passes() -> list[str]: ...
def version() -> str: ...
def set_threads(count: int) -> None: ...
def get_threads() -> int: ...
def release_caches() -> None: ...
def cache_limits() -> CacheLimits: ...
def set_cache_limits(limits: CacheLimits, /) -> None: ...
def statistics() -> Statistics: ...
