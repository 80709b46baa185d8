"""Complex files and numbers in the command."""

import subprocess
from pathlib import Path

import numpy as np

import fusewise


def test_complex_files_and_numbers(tmp_path):
    z = (np.arange(6) - 2j).astype(">c8")
    np.save(tmp_path / "z.npy", z)
    command = [
        Path(fusewise.__file__).with_name("fusewise"),
        "run",
        "z * a + b",
        "z=z.npy",
        "a=1.5-2j",
        "b=-3j",
    ]
    process = subprocess.run(
        [*command, "-o", "y.npy", "--check"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "all 6 elements agree" in process.stdout + process.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), z * (1.5 - 2j) - 3j, strict=True)
