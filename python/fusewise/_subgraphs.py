"""Partitions a framework's graph into regions that compile, and writes their formulas."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


class UntranslatableError(Exception):
    """A node must run in its framework."""


def find_regions(
    nodes: Sequence[Node],
    get_producers: Callable[[Node], Iterable[Node]],
    is_translatable: Callable[[Node], bool],
    is_view: Callable[[Node], bool],
    output_nodes: Iterable[Node] = (),
    keeps_order: bool = False,
) -> list[list[Node]]:
    """Returns groups of `nodes`, which are in topological order. Each group can become one node.

    A view that leaves a region stays in the framework, since a kernel's result would be a copy. With
    `keeps_order`, the framework's nodes can still run in their order, as their side effects may need.
    """
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for producer in get_producers(node):
            users[producer].append(node)
    outputs = set(output_nodes)
    compiled: set[Node] = set()
    for node in reversed(nodes):
        escapes = node in outputs or not compiled.issuperset(users[node])
        if not (escapes and is_view(node)) and is_translatable(node):
            compiled.add(node)

    # The framework's nodes of a stage run before its region.
    stages: dict[Node, int] = {}
    framework_stage = 0
    for node in nodes:
        stages[node] = max(
            (
                stages[producer] + (producer in compiled and node not in compiled)
                for producer in get_producers(node)
            ),
            default=0,
        )
        if keeps_order and node not in compiled:
            stages[node] = framework_stage = max(framework_stage, stages[node])
    # A value that needs no other value of its stage's region moves to its first user, and so is not stored.
    anchored: set[Node] = set()
    for node in nodes:
        is_stored = node in outputs or not compiled.issuperset(users[node])
        if node in compiled and (is_stored or stages[node] > 0 or anchored.intersection(get_producers(node))):
            anchored.add(node)
    for node in reversed(nodes):
        if node in compiled and node not in anchored:
            stages[node] = min((stages[user] for user in users[node]), default=0)

    regions: dict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        if node in compiled:
            regions[stages[node]].append(node)
    return [regions[stage] for stage in sorted(regions)]


def format_number(value: bool | int | float) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return repr(value)


def format_tuple(items: Iterable[object]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


class FormulaWriter:
    """Names the values of a region. A value that it has not defined is an input."""

    def __init__(self) -> None:
        self.inputs: list[Hashable] = []
        self._names: dict[Hashable, str] = {}
        self._statements: list[str] = []

    def get_name(self, value: Hashable) -> str:
        if value not in self._names:
            self._names[value] = f"input_{len(self.inputs)}"
            self.inputs.append(value)
        return self._names[value]

    def add_statement(self, statement: str) -> None:
        self._statements.append(statement)

    def add_temporary(self, expression: str) -> str:
        name = f"value_{len(self._statements)}"
        self.add_statement(f"{name} = {expression}")
        return name

    def define_value(self, value: Hashable, expression: str) -> None:
        self._names[value] = self.add_temporary(expression)

    def format_source(self, results: Sequence[str]) -> str:
        header = f"def region({', '.join(map(self.get_name, self.inputs))}):"
        return "\n    ".join([header, *self._statements, f"return {', '.join(results)}"])
