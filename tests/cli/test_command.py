import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import fusewise

COMMAND = Path(fusewise.__file__).with_name("fusewise")
A = np.arange(24.0).reshape(2, 3, 4)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)


def run_command(*arguments, expected_status=0, prefix=(), **options):
    process = subprocess.run([*prefix, COMMAND, *arguments], capture_output=True, timeout=120, **options)
    assert process.returncode == expected_status, process.stderr
    return process.stdout if expected_status == 0 else process.stderr.decode()


def serialize_array(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def assert_saved(path, array):
    assert Path(path).read_bytes() == serialize_array(array)


def read_all_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


ARRAYS = {code: A.astype(code) for code in "?bhilBHILefd"} | {
    "fortran": np.asfortranarray(A),
    "fortran column": np.asfortranarray(A[0, :, :1]),
    "big-endian": A.astype(">i4"),
    "bfloat16": A.astype(bfloat16),
    "timedelta64": A.astype(np.int64).view("m8[ms]"),
    "no axes": np.array(1.5),
    "empty": np.empty((0, 3), order="F"),
    "long header": np.ones((1,) * 31 + (12345,), np.int8),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_output_bytes_match_numpy_save(name):
    a = ARRAYS[name]
    np.save("a.npy", a)
    run_command("run", "a + a", "a=a.npy", "-o", "out.npy")
    assert_saved("out.npy", a + a)


def test_permuted_result_is_saved_in_c_order():
    np.save("f.npy", np.asfortranarray(A[0]))
    run_command("run", "a.T[None] + f.T[:, None, :, None]", "a=a.npy", "f=f.npy", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), A.T[None] + A[0].T[:, None, :, None])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_npy_version_is_read_from_a_pipe(version):
    assert run_command(
        "run", "a + 1", "a=/dev/stdin", "-o", "/dev/stdout", input=serialize_array(A, version)
    ) == serialize_array(A + 1)


@pytest.mark.parametrize("number", ["2", "-2", "+2", "1_000", "2.5", ".5", "1e-3", "True"])
def test_numbers_are_weak(number):
    np.save("a.npy", A.astype(np.int16))
    run_command("run", "-o", "out.npy", "a * k", "a=a.npy", f"k={number}")
    assert_saved("out.npy", A.astype(np.int16) * eval(number))


def test_formula_file_with_bom_and_crlf():
    Path("formula.txt").write_bytes(b"\xef\xbb\xbf# two results\r\nb = a + 1\r\nreturn b, sum(b)\r\n")
    run_command("run", "-f", "formula.txt", "a=a.npy", "-o", "b.npy", "-o", "total.npy")
    assert_saved("b.npy", A + 1)
    assert_saved("total.npy", (A + 1).sum())


def test_input_is_replaced_through_symlink_and_keeps_its_mode():
    os.chmod("a.npy", 0o640)
    os.symlink("a.npy", "link.npy")
    run_command("run", "a[::-1] + 1", "a=a.npy", "-o", "link.npy")
    assert_saved("a.npy", A[::-1] + 1)
    assert os.path.islink("link.npy") and os.stat("a.npy").st_mode & 0o777 == 0o640
    assert set(read_all_files()) == {"a.npy", "link.npy"}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["a +", "a=a.npy"], "^"),
        (["nothing(a)", "a=a.npy"], "nothing"),
        (["a + b", "a=a.npy"], "'b' is missing"),
        (["a", "a=a.npy", "b=1"], "'b' is not an input"),
        (["a", "a=a.npy", "a=1"], "twice"),
        (["a", "a.npy"], "name=file.npy"),
        (["a", "a=absent.npy"], "absent.npy: No such file"),
        (
            ["a", "a=2,5"],
            "'2,5' of the input 'a' is neither a number nor a file; write a number with a decimal",
        ),
        (["a", "a=true"], "neither a number nor a file; write True"),
        (["a", "a=FALSE"], "neither a number nor a file; write False"),
        (["a", "a=1/3"], "neither a number nor a file; give a number"),
        (["a", "a=."], "Is a directory"),
        (["a", "a=short.npy"], "short.npy: the file is truncated"),
        (["a", "a=" + "9" * 20], "64 bits"),
        (["a + a.T", "a=a.npy"], "broadcast"),
        (["a[int64(a)]", "a=a.npy"], "index"),
        (["return a, a", "a=a.npy"], "one -o for each result"),
        (["return a, a", "a=a.npy", "-o", "./a.npy"], "two results"),
        (["return a + 1, a", "a=a.npy", "-o", "absent/b.npy"], "absent/b.npy: No such file"),
        (["return a + 1, a", "a=a.npy", "-o", "."], "Is a directory"),
        (["-f", "absent.txt"], "absent.txt"),
        ([], "give a formula"),
    ],
)
def test_failure_reports_its_cause_and_modifies_no_file(arguments, expected_message):
    Path("short.npy").write_bytes(serialize_array(A)[:-1])
    original_files = read_all_files()
    assert expected_message in run_command("run", "-o", "a.npy", *arguments, expected_status=1)
    assert read_all_files() == original_files


def test_write_failure_of_second_result_leaves_first_target_unmodified():
    original_files = read_all_files()
    arguments = ["return a + 1, arange(100000)", "a=a.npy", "-o", "a.npy", "-o", "large.npy"]
    message = run_command("run", *arguments, expected_status=1, prefix=["prlimit", "--fsize=4096"])
    assert "large.npy: File too large" in message
    assert read_all_files() == original_files


def test_signal_removes_temporary_files():
    original_files = read_all_files()
    formula = "y = x = arange(5000000.0)\nfor i in range(20000):\n    y = sin(y) + x\nreturn y"
    with subprocess.Popen([COMMAND, "run", formula, "-o", "a.npy"]) as process:
        while len(os.listdir()) == 1 and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert read_all_files() == original_files


def test_check_reports_agreement_and_times():
    text = run_command("run", "return a / a, a[:0]", "a=a.npy", "--check").decode()
    assert (
        "result 0: largest difference 0, all 24" in text and "result 1: largest difference 0, all 0" in text
    )
    assert "fused" in text and "reference" in text


def test_check_reports_a_difference():
    # Generated code and the reference round math functions differently for some arguments.
    x = np.linspace(0.5, 1, 10_000)
    np.save("x.npy", x)
    text = run_command("run", "tanh(x)", "x=x.npy", "-o", "out.npy", "--check").decode()
    assert 0 < float(text.split("largest difference ")[1].split(",")[0]) < 1e-15


@pytest.mark.parametrize(
    ("flags", "format_report"),
    [
        ([], str),
        (["--ir"], lambda report: report.ir()),
        (["--ir-after", "fuse"], lambda report: report.ir("fuse")),
        (["--llvm"], fusewise.Report.llvm),
        (["--assembly"], fusewise.Report.assembly),
        (["--dot"], fusewise.Report.dot),
    ],
)
def test_explain(flags, format_report):
    report = fusewise.compile("a * a + 1", cpu="avx2").explain(A)
    assert run_command("explain", *flags, "a * a + 1", "a=a.npy", "--cpu", "avx2").decode() == format_report(
        report
    )


def test_no_fuse():
    report = fusewise.compile("a * a + 1", fuse=False).explain(A)
    assert run_command("explain", "a * a + 1", "a=a.npy", "--no-fuse").decode() == str(report)


def test_usage_and_version():
    assert "--sideways" in run_command("run", "--sideways", expected_status=2)
    version = subprocess.check_output([sys.executable, "-m", "fusewise", "--version"], text=True)
    assert version == f"fusewise {fusewise.__version__}\n"


def test_input_names_are_nfkc_normalised():
    run_command("run", "\N{GREEK SMALL LETTER MU} * a", "\N{MICRO SIGN}=2", "a=a.npy", "-o", "b.npy")
    assert_saved("b.npy", 2 * A)


def test_fast_math_rounds_once():
    np.save("a.npy", [0.1])
    run_command("run", "a * 10 - 1", "a=a.npy", "--fast-math", "-o", "out.npy")
    assert_saved("out.npy", np.array([2.0**-54]))
