"""Runs each ```python block of the README and the docs in isolation, and the ```sh blocks of cli.md."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import fusewise as fw

ROOT = Path(__file__).parents[2]


def find_code_blocks(language, page):
    text = page.read_text()
    for match in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        yield text.count("\n", 0, match.start()) + 1, match[1]


EXAMPLES = [
    pytest.param(code, id=f"{page.name}:{line}")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    for line, code in find_code_blocks("python", page)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_python_example(code, tmp_path, monkeypatch):
    if "import pytensor" in code:
        pytest.importorskip("pytensor")  # `./dev test` has it in a second process
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"  # `jit` reads source from a file
    script.write_text(code)
    runpy.run_path(str(script), run_name="__main__")


def test_command_examples(tmp_path):
    script = "".join(code for _, code in find_code_blocks("sh", ROOT / "docs/cli.md"))
    assert "fusewise run" in script
    path = os.pathsep.join(
        [str(Path(fw.__file__).parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
