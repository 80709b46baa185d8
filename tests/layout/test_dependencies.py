"""Checks that directories and Python modules depend on each other in one direction."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXTERNAL_HEADERS = {"llvm/": {"jit"}, "oneapi/": {"runtime", "api"}, "xsimd/": {"runtime", "interpreter"}}


def read_allowed_dependencies():
    """The table in docs/architecture.md is the specification."""
    rows = re.findall(r"^\| `(\w+)/` \|[^|]*\|([^|]*)\|", (ROOT / "docs/architecture.md").read_text(), re.M)
    direct = {name: set(re.findall(r"`(\w+)`", uses)) for name, uses in rows}
    allowed = {}
    for name in graphlib.TopologicalSorter(direct).static_order():
        allowed[name] = {name}.union(*(allowed[other] for other in direct[name]))
    return allowed


ALLOWED = read_allowed_dependencies()


def list_includes(directory):
    return [
        (path.relative_to(ROOT), delimiter, header)
        for path in (ROOT / directory).rglob("*.[ch]pp")
        for delimiter, header in re.findall(r'^#include ([<"])([^>"]+)', path.read_text(), re.M)
    ]


def test_table_lists_each_source_directory():
    directories = {path.parent.name for path in ROOT.glob("*/*.[ch]pp")} | {"python"}
    assert set(ALLOWED) == directories - {"tests", "bench", "examples"}


@pytest.mark.parametrize("directory", sorted(ALLOWED))
def test_directory_includes_only_its_dependencies(directory):
    includes = list_includes(directory)
    assert includes
    allowed = ALLOWED[directory] | {"fusewise"}
    assert not [
        (path, header)
        for path, delimiter, header in includes
        if delimiter == '"' and header.split("/")[0] not in allowed
    ]
    for prefix, users in EXTERNAL_HEADERS.items():
        assert directory in users or not [path for path, _, header in includes if header.startswith(prefix)]


def test_public_headers_include_only_each_other():
    includes = [header for _, delimiter, header in list_includes("include") if delimiter == '"']
    assert {header.split("/")[0] for header in includes} == {"fusewise"}


def test_x86_intrinsics_are_only_in_x86_directories():
    pattern = re.compile(r"mmintrin\.h|IntrinsicsX86|x86_avx|fpu_control\.h")
    paths = [
        path
        for name in ALLOWED
        for path in (ROOT / name).rglob("*.[ch]pp")
        if pattern.search(path.read_text())
    ]
    assert {path.parent.name for path in paths} == {"x86"}, paths


def test_python_modules_have_no_import_cycle():
    imports = {}
    for path in (ROOT / "python/fusewise").glob("*.py"):
        nodes = [
            node
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom) and node.level
        ]
        imports[path.stem] = {node.module or alias.name for node in nodes for alias in node.names}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_kernel") < order.index("_jit")
