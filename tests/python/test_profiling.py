"""Registration of generated code with perf (FUSEWISE_PERF) and GDB (FUSEWISE_GDB)."""

import os
import re
import shutil
import struct
import subprocess
import sys
from typing import NamedTuple

import pytest

KERNEL_SYMBOL = "fusewise_kernel"
KERNEL_COUNT = 3

# Each formula is one kernel. Each is released before the next is compiled.
KERNELS_SCRIPT = """
import os, numpy as np, fusewise as fw
x = np.ones(100)
for formula, expected in [("x + x", 2), ("sqrt(x) - x", 0), ("-(x * x)", -1)]:
    assert (fw.compile(formula)(x) == expected).all()
    fw.release_caches()
"""

# The layout is in tools/perf/Documentation/jitdump-specification.txt of the Linux source.
JITDUMP_MAGIC = 0x4A695444
JIT_CODE_LOAD = 0
FILE_HEADER = struct.Struct("=6I2Q")
RECORD_HEADER = struct.Struct("=2IQ")
LOAD_RECORD = struct.Struct("=2I4Q")


class LoadRecord(NamedTuple):
    process_id: int
    code_index: int
    name: str


def read_load_records(path):
    data = path.read_bytes()
    magic, _, offset, *_ = FILE_HEADER.unpack_from(data)
    assert magic == JITDUMP_MAGIC
    records = []
    while offset < len(data):
        record_type, record_size, _ = RECORD_HEADER.unpack_from(data, offset)
        if record_type == JIT_CODE_LOAD:
            body = data[offset + RECORD_HEADER.size : offset + record_size]
            process_id, _, _, _, code_size, code_index = LOAD_RECORD.unpack_from(body)
            name, code = body[LOAD_RECORD.size :].split(b"\0", 1)
            assert len(code) == code_size > 0
            records.append(LoadRecord(process_id, code_index, name.decode()))
        offset += record_size
    assert offset == len(data)
    return records


def run_script(script, launcher=(), **variables):
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("FUSEWISE_PERF", "FUSEWISE_GDB")
    }
    process = subprocess.run(
        [*launcher, sys.executable, "-c", script],
        env=inherited | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 0, process.stderr
    return process


def test_one_jitdump_has_a_load_record_for_each_kernel(tmp_path):
    process = run_script(KERNELS_SCRIPT + "print(os.getpid())", FUSEWISE_PERF=1, JITDUMPDIR=tmp_path)
    process_id = int(process.stdout)
    (path,) = tmp_path.rglob("*.dump")
    assert path.name == f"jit-{process_id}.dump"
    # `perf inject` names a file after each code index, so the indices must differ.
    assert read_load_records(path) == [
        LoadRecord(process_id, code_index, KERNEL_SYMBOL) for code_index in range(KERNEL_COUNT)
    ]


def test_forked_child_writes_its_own_jitdump(tmp_path):
    fork_script = """
child_id = os.fork()
if child_id == 0:
    fw.compile("x / (x + x)")(x)
    os._exit(0)
assert os.waitpid(child_id, 0)[1] == 0
fw.compile("floor(x)")(x)
print(os.getpid(), child_id)
"""
    process = run_script(KERNELS_SCRIPT + fork_script, FUSEWISE_PERF=1, JITDUMPDIR=tmp_path)
    parent_id, child_id = map(int, process.stdout.split())
    process_ids = {
        path.name: [record.process_id for record in read_load_records(path)]
        for path in tmp_path.rglob("*.dump")
    }
    assert process_ids == {
        f"jit-{parent_id}.dump": [parent_id] * (KERNEL_COUNT + 1),
        f"jit-{child_id}.dump": [child_id],
    }


@pytest.mark.parametrize("variables", [{}, {"FUSEWISE_PERF": 0}, {"FUSEWISE_GDB": 1}])
def test_no_file_is_written_unless_perf_is_enabled(tmp_path, variables):
    run_script(KERNELS_SCRIPT, JITDUMPDIR=tmp_path, **variables)
    assert not list(tmp_path.iterdir())


def test_invalid_jitdump_directory_warns_once_and_kernels_still_run(tmp_path):
    regular_file = tmp_path / "regular_file"
    regular_file.touch()
    process = run_script(KERNELS_SCRIPT, FUSEWISE_PERF=1, JITDUMPDIR=regular_file)
    assert process.stderr.count("FUSEWISE_PERF=1 is ignored") == 1
    assert str(regular_file) in process.stderr


@pytest.mark.skipif(shutil.which("gdb") is None, reason="gdb is not installed")
@pytest.mark.parametrize(("variables", "expected_count"), [({}, 0), ({"FUSEWISE_GDB": 1}, KERNEL_COUNT)])
def test_gdb_breaks_in_each_kernel_only_if_enabled(variables, expected_count):
    commands = ["set breakpoint pending on", f'dprintf {KERNEL_SYMBOL},"kernel at %p\\n",$pc', "run"]
    launcher = ["gdb", "-batch", "-nx", *(f"--eval-command={command}" for command in commands), "--args"]
    # LeakSanitizer does not work under ptrace, so the script skips the exit handlers.
    process = run_script(KERNELS_SCRIPT + "os._exit(0)", launcher, DEBUGINFOD_URLS="", **variables)
    if "ptrace" in process.stderr and "exited" not in process.stdout:
        pytest.skip("ptrace is not permitted")
    assert "exited normally" in process.stdout, process.stderr
    assert len(set(re.findall(r"kernel at (0x\w+)", process.stdout))) == expected_count
