"""Gives a translation the effects of its function: it updates the arguments, and may return them."""

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._equivalence import ResultLayout
from ._errors import UnsupportedError
from ._kernel import Kernel, Options, compile_cached
from ._python_checks import add_python_checks
from ._report import Report


class UpdatingKernel:
    """A formula never changes its inputs, so this one also returns those that it updates, into themselves."""

    def __init__(
        self, source: str, layout: ResultLayout, options: Options, are_arrays: tuple[bool, ...]
    ) -> None:
        source = add_python_checks(source, are_arrays)
        function = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)][-1]
        parameters = [f"input_{index}_" for index in range(len(function.args.args))]
        values = [f"result_{index}_" for index in range(len(layout.inputs))]
        call = f"{function.name}({', '.join(parameters)})"
        statement = {0: call, None: f"result_0_ = {call}"}.get(
            layout.length, f"{', '.join(values)}, = {call}"
        )
        new_values = [value for value, origin in zip(values, layout.inputs, strict=True) if origin is None]

        def compile_returning(results: list[str]) -> Kernel:
            header = f"def update_inputs_({', '.join(parameters)}):"
            return compile_cached(
                f"{source}\n\n{header}\n    {statement}\n    return {', '.join(results)}", **options
            )

        self._layout, self._new_count = layout, len(new_values)
        self._candidates = compile_returning(parameters)._compiled.list_updated_inputs()
        self._compile_for: Callable[[tuple[int, ...]], Kernel] = functools.cache(
            # A formula needs a result, also where a loop has no iteration and the function no effect.
            lambda updated: compile_returning(new_values + [parameters[index] for index in updated] or ["0"])
        )
        last_statement = function.body[-1]
        self._container = list if isinstance(getattr(last_statement, "value", None), ast.List) else tuple

    def __call__(self, *inputs: Any) -> Any:
        kernel, out = self._prepare_call(inputs)
        results = kernel(*inputs, out=out if self._new_count < len(out) else None)
        new_values = iter(results if len(out) > 1 else (results,))
        values = [next(new_values) if origin is None else inputs[origin] for origin in self._layout.inputs]
        return values[0] if self._layout.length is None else self._container(values) if values else None

    def explain(self, *inputs: Any) -> Report:
        kernel, out = self._prepare_call(inputs)
        return kernel.explain(*inputs, out=out if self._new_count < len(out) else None)

    def _prepare_call(self, inputs: tuple[Any, ...]) -> tuple[Kernel, tuple[Any, ...]]:
        updated = [
            index for index in self._candidates if not isinstance(inputs[index], int | float | np.generic)
        ]
        for index in updated:
            target = inputs[index]
            others = [
                value
                for other, value in enumerate(inputs)
                if other != index and isinstance(value, np.ndarray)
            ]
            if type(target) is not np.ndarray or any(np.may_share_memory(target, value) for value in others):
                raise UnsupportedError("an updated argument is not an ndarray, or overlaps another")
        return self._compile_for(tuple(updated)), (
            *[None] * self._new_count,
            *(inputs[index] for index in updated),
        )
