"""Flattens nested tuples, lists and dicts into their leaves, and lets a formula take them so."""

import ast
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ._errors import FormulaTypeError, UnsupportedError
from ._kernel import Kernel, compile_cached

CONTAINER_TYPES = (tuple, list, dict)


class Container(NamedTuple):
    kind: type[Any]
    keys: tuple[Any, ...]  # of a dict
    items: tuple["Structure", ...]


# None is a leaf.
Structure = Container | None


def flatten_value(value: Any, leaves: list[Any]) -> Structure:
    """Appends the leaves of `value` to `leaves`."""
    if not isinstance(value, CONTAINER_TYPES):
        leaves.append(value)
        return None
    keys, items = (tuple(value), value.values()) if isinstance(value, dict) else ((), value)
    return Container(type(value), keys, tuple([flatten_value(item, leaves) for item in items]))


def flatten_like(structure: Structure, value: Any, leaves: list[Any], description: str) -> None:
    """Appends the leaves of `value`, in the order of `structure`."""
    if structure is None:
        leaves.append(value)
        return
    is_dict = issubclass(structure.kind, dict)
    if (
        not isinstance(value, dict if is_dict else tuple | list)
        or len(value) != len(structure.items)
        or any(key not in value for key in structure.keys)
    ):
        expected = f"the keys {list(structure.keys)}" if is_dict else f"{len(structure.items)} items"
        raise FormulaTypeError(f"{description} must be a {structure.kind.__name__} with {expected}")
    for item, key in zip(structure.items, structure.keys or itertools.count(), strict=False):
        flatten_like(item, value[key], leaves, description)


def rebuild_value(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    items = [rebuild_value(item, leaves) for item in structure.items]
    if issubclass(structure.kind, dict):
        return dict(zip(structure.keys, items, strict=True))
    return getattr(structure.kind, "_make", structure.kind)(items)


def count_leaves(structure: Structure) -> int:
    return 1 if structure is None else sum(map(count_leaves, structure.items))


def make_tuple_structure(items: tuple[Structure, ...]) -> Container:
    return Container(tuple, (), items)


def _list_keys(structure: Structure) -> list[Any]:
    if structure is None:
        return []
    return [*structure.keys, *(key for item in structure.items for key in _list_keys(item))]


@functools.lru_cache(maxsize=256)
def compile_for_leaves(kernel: Kernel, structures: tuple[Structure, ...]) -> Kernel:
    """Returns a kernel that takes the leaves of the inputs of `kernel`, which is a function's translation.

    The language has no dicts. Each becomes a tuple with an item for every key that occurs in any of them.
    """
    keys = list(dict.fromkeys(key for structure in structures for key in _list_keys(structure)))
    if not all(isinstance(key, str) for key in keys):
        raise UnsupportedError(f"the keys of a dict argument must be strings, not {keys}")
    tree = ast.parse(kernel.source)
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Subscript)
            and isinstance(node.slice, ast.Constant)
            and node.slice.value in keys
        ):
            node.slice = ast.Constant(keys.index(node.slice.value))
    parameters: list[str] = []

    def format_value(structure: Structure, name: str) -> str:
        if structure is None:
            parameters.append(f"{name}_{len(parameters)}_")
            return parameters[-1]
        texts = [format_value(item, name) for item in structure.items]
        if structure.keys:
            # The last item makes it an error to unpack the values, where Python would take the keys.
            texts = [dict(zip(structure.keys, texts, strict=True)).get(key, "None") for key in keys] + [
                "None"
            ]
        return ("[{}]" if structure.kind is list else "({})").format("".join(f"{text}, " for text in texts))

    arguments = ", ".join(map(format_value, structures, kernel.input_names))
    function = [node for node in tree.body if isinstance(node, ast.FunctionDef)][-1]
    return compile_cached(
        f"{ast.unparse(tree)}\n\ndef call_with_leaves_({', '.join(parameters)}):\n"
        f"    return {function.name}({arguments})",
        **kernel.options,
    )
