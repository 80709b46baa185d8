"""The back end "fusewise" of `torch.compile`, which PyTorch finds by its entry point."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch._decomp import get_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import Graph, GraphModule, Node

from . import Error, compile
from ._subgraphs import find_regions
from ._torch_rules import DECOMPOSED_OPERATORS, NodeTranslator, is_translatable, is_view

__all__ = ["FusedRegion", "compile_graph"]


class FusedRegion:
    """Nodes that run as one kernel. If that raises an error, PyTorch runs them, and raises its own."""

    __name__ = "fused_region"

    def __init__(self, nodes: Sequence[Node], outputs: Sequence[Node]) -> None:
        translator = NodeTranslator()
        for node in nodes:
            translator.translate_node(node)
        self.kernel = compile(translator.format_region(outputs))
        self.inputs: list[Any] = translator.inputs
        values = [node.meta["val"] for node in outputs]
        self._dtypes = [value.dtype for value in values]
        self._axis_orders = [None if _is_c_ordered(value) else _get_axis_order(value) for value in values]
        graph = Graph()
        copies: dict[Any, Any] = {node: graph.placeholder(str(node)) for node in self.inputs}
        for node in nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output(tuple(copies[node] for node in outputs))
        self._reference_graph = graph

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        try:
            results = self.kernel(*map(_to_array, inputs))
        except Error:
            reference_results: Sequence[Any] = GraphModule({}, self._reference_graph)(*inputs)
            return reference_results
        results = results if type(results) is tuple else (results,)
        return list(map(_to_tensor, results, self._dtypes, self._axis_orders))


def _to_array(value: Any) -> Any:
    """NumPy has no bfloat16, so its bits travel as int16."""
    if not isinstance(value, torch.Tensor):
        return value
    return (value.detach().view(torch.int16) if value.dtype is torch.bfloat16 else value).numpy(force=True)


def _to_tensor(array: Any, dtype: Any, axis_order: list[int] | None) -> Any:
    """Later nodes may take views that rely on the strides that PyTorch has predicted."""
    tensor = torch.from_numpy(array if type(array) is np.ndarray else np.asarray(array))
    if dtype is torch.bfloat16:
        tensor = tensor.view(dtype)
    if axis_order is None:
        return tensor.contiguous()
    return tensor.permute(axis_order).contiguous().permute(np.argsort(axis_order).tolist())


def _get_axis_order(value: Any) -> list[int]:
    """From the outermost in memory. A symbolic stride counts by its example value, which adds no guard."""
    strides = [stride if isinstance(stride, int) else stride.node.hint or 0 for stride in value.stride()]
    return sorted(range(value.ndim), key=lambda axis: -strides[axis])


def _is_c_ordered(value: Any) -> bool:
    order = [
        axis
        for axis in _get_axis_order(value)
        if not (isinstance(value.shape[axis], int) and value.shape[axis] == 1)
    ]
    return order == sorted(order)


def _fuse_regions(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    old_graph = module.graph
    regions = find_regions(
        list(old_graph.nodes), lambda node: node.all_input_nodes, is_translatable, is_view, keeps_order=True
    )
    region_of = {node: region for region in regions for node in region}
    graph = Graph()
    copies: dict[Node, Any] = {}
    remaining = [node for node in old_graph.nodes if node not in region_of]

    def copy_value(node: Node) -> Any:
        if node not in copies:
            region = region_of[node]
            outputs = [
                member for member in region if any(region_of.get(user) is not region for user in member.users)
            ]
            fused = FusedRegion(region, outputs)
            results = graph.call_function(fused, tuple(map(copy_value, fused.inputs)))
            for index, output in enumerate(outputs):
                copies[output] = graph.call_function(operator.getitem, (results, index))
        return copies[node]

    for node in remaining:
        copies[node] = graph.node_copy(node, copy_value)
    compiled: Callable[..., Any] = make_boxed_func(GraphModule(module, graph).forward)
    return compiled


compile_graph = aot_autograd(
    fw_compiler=_fuse_regions,
    decompositions=get_decompositions(DECOMPOSED_OPERATORS),
    partition_fn=min_cut_rematerialization_partition,
)
