"""Turns a trace into a formula."""

import functools
import sys
from typing import Any, Unpack

import numpy as np

from ._errors import Error
from ._kernel import Kernel, Options, compile

# The text of a statement with `{0}`, `{1}` for its operands, or None for an input; and the operands' indices.
Step = tuple[str | None, list[int]]
# The index of a step, and that of the mask that selects from it, or -1.
Result = tuple[int, int]


class Program:
    """A trace as a kernel. If the compiler refuses it, as it may at a limit, NumPy runs the same text."""

    def __init__(self, steps: list[Step], results: list[Result], options: Options) -> None:
        self._steps, self._results = steps, results
        self.kernel: Kernel | None = None
        self.refusal = ""
        try:
            self.kernel = compile(self._format_source(deletes_values=False), **options)
        except Error as error:
            self.refusal = str(error)
        self.compiled = self.kernel and self.kernel._compiled

    def replay(self, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> tuple[Any, ...]:
        """Computes into `outputs`, and into a new array for each that is None."""
        with np.errstate(all="ignore"):
            values = self._python_function(*inputs)
        for output, value in zip(outputs, values, strict=True):
            if output is not None:
                output[...] = value
        return tuple(
            value.copy() if output is None else output for output, value in zip(outputs, values, strict=True)
        )

    @functools.cached_property
    def _python_function(self) -> Any:
        namespace = {"np": np, "scipy": sys.modules.get("scipy")}
        exec(self._format_source(deletes_values=True), namespace)
        return namespace["trace"]

    def _format_source(self, deletes_values: bool) -> str:
        returned = {index for result in self._results for index in result}
        last_uses = {
            operand: index for index, (_, operands) in enumerate(self._steps) for operand in operands
        }
        parameters = [f"v{index}" for index, (text, _) in enumerate(self._steps) if text is None]
        lines = [f"def trace({', '.join(parameters)}):"]
        for index, (text, operands) in enumerate(self._steps):
            if text is None:
                continue
            is_store = text.startswith("{0}[") and "] = " in text
            lines.append(
                ("" if is_store else f"v{index} = ") + text.format(*(f"v{operand}" for operand in operands))
            )
            if deletes_values:
                lines += [
                    f"del v{operand}" for operand in set(operands) - returned if last_uses[operand] == index
                ]
        lines.append(
            "return "
            + "".join(f"v{index}, " if mask < 0 else f"v{index}[v{mask}], " for index, mask in self._results)
        )
        return "\n    ".join(lines)


class ProgramCompiler:
    """Compiles traces with one set of options. Its address is part of the key of the program cache."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def __call__(self, steps: list[Step], results: list[Result], is_light: bool) -> Program:
        options = self.options
        # A kernel that memory bounds gains little from 512-bit instructions, and on some CPUs they lower the
        # clock frequency of the Python code that follows.
        if is_light and options.get("cpu", "host") == "host":
            options = options | {"cpu": "avx2"}
        return Program(steps, results, options)


@functools.cache
def get_program_compiler(**options: Unpack[Options]) -> ProgramCompiler:
    return ProgramCompiler(options)
