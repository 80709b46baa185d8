"""A pytest plugin that wraps the public functions of a package in `fw.jit` before its own tests run.

PYTHONPATH=bench/corpus python -m pytest -p wrap_tests --wrap-package utm path/to/utm/test
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import pytest

import fusewise as fw

WRAPPED_COUNT = pytest.StashKey[int]()


def is_in_package(module_name: str, package_name: str) -> bool:
    return f"{module_name}.".startswith(f"{package_name}.")


def import_public_modules(package: ModuleType) -> None:
    for entry in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if entry.name.startswith(("_", "test", "conftest")):
            continue
        try:
            module = importlib.import_module(f"{package.__name__}.{entry.name}")
        except ImportError:  # an optional dependency is missing
            continue
        import_public_modules(module)


def wrap_function(function: FunctionType) -> Callable[..., Any]:
    """Applies `jit` without its size thresholds, below which the small arrays of tests would run in NumPy."""
    wrapper = fw.jit(function)
    wrapper._min_flat_size = wrapper._min_shaped_size = 1
    return wrapper


def wrap_public_functions(package_name: str) -> int:
    """Rebinds each public function in all modules of the package, and returns the function count."""
    import_public_modules(importlib.import_module(package_name))
    wrappers: dict[FunctionType, Callable[..., Any]] = {}
    for module in [module for name, module in sys.modules.items() if is_in_package(name, package_name)]:
        for name, value in list(vars(module).items()):
            is_public_function = isinstance(value, FunctionType) and not name.startswith("_")
            if is_public_function and is_in_package(value.__module__, package_name):
                if value not in wrappers:
                    wrappers[value] = wrap_function(value)
                setattr(module, name, wrappers[value])
    return len(wrappers)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--wrap-package", action="append", default=[], help="wrap its public functions in fw.jit"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.stash[WRAPPED_COUNT] = 0
    for package_name in config.getoption("--wrap-package"):
        if (function_count := wrap_public_functions(package_name)) == 0:
            raise pytest.UsageError(f"--wrap-package: {package_name} has no public function")
        config.stash[WRAPPED_COUNT] += function_count


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    terminalreporter.write_line(f"{config.stash[WRAPPED_COUNT]} functions were wrapped in fw.jit")
