"""Each error derives from `Error` and from the built-in that NumPy would raise.

`python/native/errors.cpp` looks these classes up by name.
"""

from typing import Any

from numpy.exceptions import AxisError


class Error(Exception):
    """The base class of every exception that fusewise raises.

    `line` and `column` give the 1-based source location in the formula, or are 0 if there is none.
    """

    def __init__(self, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.message, self.line, self.column = message, line, column

    # Some of the built-in bases format and pickle themselves from their own attributes.
    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.line, self.column), self.__dict__


class FormulaSyntaxError(Error, SyntaxError):
    """The text is not a formula of the language."""

    def __init__(self, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(message, line, column)
        if line:
            self.filename, self.lineno, self.offset = "<formula>", line, column


class FormulaTypeError(Error, TypeError):
    """An operation does not support these dtypes, or the arguments do not match the inputs."""


class FormulaNameError(FormulaTypeError, NameError):
    """A name that the formula reads has no value."""


class FormulaValueError(Error, ValueError):
    """Shapes that do not broadcast, a negative integer power, a loop that exceeds `max_turns`."""


class FormulaIndexError(Error, IndexError):
    """An index out of range."""


class FormulaAxisError(Error, AxisError):
    """An axis that the array does not have."""


class FormulaOverflowError(Error, OverflowError):
    """A Python integer that is out of range for the dtype it is converted to."""


class FormulaZeroDivisionError(FormulaValueError, ZeroDivisionError):
    """A Python number that is divided by a Python zero."""


class LimitError(Error, ValueError):
    """Input that exceeds a documented limit."""


class UnsupportedError(Error, RuntimeError):
    """A CPU, an array or a function that fusewise does not support."""


class AllocationError(Error, MemoryError):
    """There is not enough memory."""


class InternalError(Error, RuntimeError):
    """A bug in fusewise."""
