"""Threads, signals, forks, exit, and other libraries in the same process."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fusewise as fw

# About a millisecond for each vector of elements, so that a call on LARGE_INPUT takes minutes.
SLOW_KERNEL_SCRIPT = """
import numpy as np, fusewise as fw
slow_kernel = fw.compile("y = x\\nfor i in range(20000):\\n    y = sin(y) + x\\nreturn y")
slow_kernel(np.ones(100))
LARGE_INPUT = np.ones(5_000_000)
"""

OTHER_LIBRARY_SCRIPTS = {
    "numba": "import numba; assert numba.njit(parallel=True)(lambda x: (x * 2).sum())(np.ones(9)) == 18",
    "jax": "import jax; assert jax.jit(lambda x: (x * 2).sum())(np.ones(9)) == 18",
    "torch": "import torch; assert (torch.zeros(100_000).cos() * 2).sum() == 200_000",
}


def run_python(script, **environment):
    process = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 0, process.stderr
    return process


def test_thread_count_defaults_to_environment_variable_then_affinity():
    script = "import fusewise as fw; print(fw.get_threads())"
    assert run_python(script, FUSEWISE_THREADS="1").stdout == "1\n"
    pin_script = "import os; os.environ.pop('FUSEWISE_THREADS', 0); "
    pin_script += "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert run_python(pin_script + script).stdout == "1\n"


def test_set_threads():
    default = fw.get_threads()
    fw.set_threads(1)
    assert fw.get_threads() == 1
    fw.set_threads(0)
    assert fw.get_threads() == default
    with pytest.raises(fw.Error):
        fw.set_threads(-1)


def test_threads_share_a_kernel():
    kernel = fw.compile("sum(a * k)")
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda k: kernel(np.ones(1000 * k), k), range(1, 100)))
    assert totals == [1000 * k * k for k in range(1, 100)]


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_multiprocessing(method):
    kernel, large = fw.compile("a[index] + 1"), np.zeros(1_000_000, int)
    kernel(large, large)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(kernel, (np.ones(1), large)).get(60).sum() == 2_000_000
        with pytest.raises(fw.FormulaIndexError):
            pool.apply_async(kernel, (np.ones(1), large + 1)).get(60)


def test_ctrl_c_cancels_a_call_that_released_the_gil():
    # The timer can fire only if the call has released the GIL.
    run_python(
        SLOW_KERNEL_SCRIPT
        + """
import signal, threading, os
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    slow_kernel(LARGE_INPUT)
    raise SystemExit("not interrupted")
except KeyboardInterrupt:
    assert slow_kernel(np.zeros(3)).tolist() == [0, 0, 0]
"""
    )


def test_exit_is_clean_while_daemon_threads_call():
    process = run_python(
        """
import threading, time, numpy as np, fusewise as fw
kernel, x = fw.compile("sin(x)"), np.ones(200_000)
kernel(x)
def call_repeatedly():
    while True:
        kernel(x)
for _ in range(3):
    threading.Thread(target=call_repeatedly, daemon=True).start()
time.sleep(0.1)
"""
    )
    assert process.stdout == process.stderr == ""


@pytest.mark.parametrize("library", OTHER_LIBRARY_SCRIPTS)
@pytest.mark.parametrize("is_fusewise_first", [True, False])
def test_coexists_with_other_copies_of_llvm(library, is_fusewise_first):
    fusewise_script = "import fusewise as fw; assert fw.compile('sum(cosh(x))')(np.zeros(500_000)) == 500_000"
    steps = (
        [fusewise_script, OTHER_LIBRARY_SCRIPTS[library]]
        if is_fusewise_first
        else [OTHER_LIBRARY_SCRIPTS[library], fusewise_script]
    )
    # `./dev` installs Numba, and the older NumPy that it needs, in a separate directory.
    environment = {"PYTHONPATH": os.path.join(sys.prefix, "numba")} if library == "numba" else {}
    run_python("\n".join(["import numpy as np", *steps, steps[0]]), **environment)
