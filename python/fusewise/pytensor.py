"""Registers the mode "FUSEWISE" with PyTensor."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
from pytensor.compile.mode import Mode, optdb, register_mode
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.basic import GraphRewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.link.vm import VMLinker
from pytensor.tensor import TensorType

from . import Error, Kernel, compile
from ._pytensor_rules import NodeTranslator, is_translatable
from ._subgraphs import find_regions

__all__ = ["FUSEWISE", "FusedRegion"]


class FusedRegion(Op):  # type: ignore[misc]
    """Nodes that run as one kernel. It destroys no input, and its outputs are new arrays.

    If the kernel raises an error or a check of PyTensor's fails, PyTensor runs the nodes, and raises its own.
    """

    def __init__(self, source: str, inputs: Sequence[Any], outputs: Sequence[Any], has_check: bool) -> None:
        self.source = source
        self._inputs = [variable.type() for variable in inputs]
        replacements = dict(zip(inputs, self._inputs, strict=True))
        self._outputs = clone_replace(list(outputs), replacements)
        self._has_check = has_check

    def __str__(self) -> str:
        return "FusedRegion"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reference"}

    def make_node(self, *inputs: Any) -> Any:
        return Apply(self, inputs, [output.type() for output in self._outputs])

    @functools.cached_property
    def kernel(self) -> Kernel:
        return compile(self.source)

    @functools.cached_property
    def _reference(self) -> Callable[..., list[Any]]:
        mode = Mode(VMLinker(c_thunks=False), None)
        function: Callable[..., list[Any]] = pytensor.function(
            self._inputs, self._outputs, mode=mode, on_unused_input="ignore"
        )
        return function

    def perform(self, node: Any, inputs: Sequence[Any], output_storage: Sequence[list[Any]]) -> None:
        try:
            results = self.kernel(*inputs)
        except Error:
            results = self._reference(*inputs)
        else:
            if type(results) is not tuple:
                results = (results,)
            elif self._has_check and not results[-1]:
                results = self._reference(*inputs)
        for storage, result, variable in zip(output_storage, results, node.outputs, strict=False):
            storage[0] = np.asarray(result) if isinstance(variable.type, TensorType) else result


class RegionRewriter(GraphRewriter):  # type: ignore[misc]
    def apply(self, graph: FunctionGraph) -> None:
        regions = find_regions(
            graph.toposort(),
            get_producers=lambda node: [variable.owner for variable in node.inputs if variable.owner],
            is_translatable=is_translatable,
            is_view=lambda node: bool(node.op.view_map) and getattr(node.outputs[0].type, "ndim", 0) > 0,
            output_nodes=[variable.owner for variable in graph.outputs],
        )
        for region in regions:
            self._replace_region(graph, region)

    @staticmethod
    def _replace_region(graph: FunctionGraph, region: list[Any]) -> None:
        members = set(region)
        outputs = [
            variable
            for node in region
            for variable in node.outputs
            if any(client not in members for client, _ in graph.clients[variable])
        ]
        translator = NodeTranslator()
        for node in region:
            translator.translate_node(node)
        source = translator.format_region(outputs)
        op = FusedRegion(source, translator.inputs, outputs, bool(translator.conditions))
        replacements = op.make_node(*translator.inputs).outputs
        graph.replace_all(list(zip(outputs, replacements, strict=True)), reason="fusewise")


# After PyTensor's own simplifications, and before it chooses which of the remaining nodes work in place.
optdb.register("fusewise_regions", RegionRewriter(), "fusewise", position=49.2)

FUSEWISE = Mode("cvm", RewriteDatabaseQuery(include=["fast_run", "fusewise"], exclude=["fusion", "BlasOpt"]))
register_mode("FUSEWISE", FUSEWISE)
