"""Checks a wheel that is installed in a fresh environment. `./dev wheel` runs it, with the wheel's path."""

import importlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np


def get_mapped_files():
    return {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}


# Python 3.14 and later load their own Zstandard.
mapped_before = get_mapped_files()
fw = importlib.import_module("fusewise")

wheel = Path(sys.argv[1])
assert wheel.stat().st_size < 25_000_000
assert "manylinux" in wheel.name
names = "\n".join(zipfile.ZipFile(wheel).namelist())
for required_name in (
    "py.typed",
    "_native.pyi",
    "NOTICE",
    "notices/llvm",
    "notices/libtbb",
    "notices/libutf8proc",
    "notices/nanobind",
):
    assert required_name in names, required_name

assert Path(fw.__file__).is_relative_to(sys.prefix)
x = np.linspace(0, 1, 1_000_000)
np.testing.assert_allclose(fw.evaluate("cosh(x) + 1"), np.cosh(x) + 1, rtol=1e-15)

mapped_files = get_mapped_files()
bundled_libraries = [
    path
    for path in mapped_files - mapped_before
    if path.name.startswith(("libtbb-", "libtbb.", "libLLVM", "libzstd"))
]
assert len(bundled_libraries) >= 2 and all(path.is_relative_to(sys.prefix) for path in bundled_libraries), (
    bundled_libraries
)
if preloaded := os.environ["LD_PRELOAD"]:
    assert [path for path in mapped_files if path.name.startswith("libstdc++")] == [Path(preloaded).resolve()]

# A worker thread's exception propagates from the library's copy of libstdc++ to the extension module's.
try:
    fw.compile("x[i]")(x, np.arange(1, x.size + 1))
except fw.FormulaIndexError as error:
    assert "index 1000000 is out of bounds" in str(error)
else:
    raise AssertionError("an index out of range raised no error")

np.save("x.npy", x)
subprocess.run([Path(sys.prefix, "bin/fusewise"), "run", "2 * x", "x=x.npy", "-o", "y.npy"], check=True)
np.testing.assert_array_equal(np.load("y.npy"), 2 * x)
failed_process = subprocess.run(
    [Path(sys.prefix, "bin/fusewise"), "run", "2 *"], capture_output=True, text=True
)
assert failed_process.returncode == 1 and "expected a value" in failed_process.stderr
print(f"{wheel.name} works, and has {wheel.stat().st_size / 1e6:.1f} MB")
