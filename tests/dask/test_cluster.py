"""Calls on a cluster of worker processes."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, Event, LocalCluster, as_completed, futures_of

import fusewise as fw
from chunking import EXACT_FORMULAS, ROUNDED_FORMULAS, check_chunked_call, make_inputs

MEMORY_LIMIT = 2 << 30


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_results_match_in_memory_call(client):
    inputs = make_inputs()
    for formula in EXACT_FORMULAS[1::3] + ROUNDED_FORMULAS[:2]:
        arrays = [name for name in fw.compile(formula).input_names if np.ndim(inputs[name])]
        chunks = {name: 6 + position for position, name in enumerate(arrays)}
        check_chunked_call(formula, inputs, chunks, client, rtol=1e-13 if formula in ROUNDED_FORMULAS else 0)


def test_data_arrays(client):
    values = xr.DataArray(np.arange(24.0).reshape(6, 4), {"time": np.arange(6)}, ["time", "x"])
    result = fw.compile("v - v.mean(axis=0)")(values.chunk(time=2))
    xr.testing.assert_identical(result.compute(scheduler=client), values - values.mean("time"))


def test_each_worker_compiles_once_and_client_does_not_compile(client):
    kernel, client_compilations = (
        fw.compile("arctan(x) * 1.25 + arange(x.shape[0])"),
        fw.statistics().compilations,
    )
    initial = client.run(fw.statistics)
    for size in (4000, 6000):
        client.gather(futures_of(client.persist(kernel(da.arange(float(size), chunks=200)))))
    compilation_counts = [
        final.compilations - initial[name].compilations for name, final in client.run(fw.statistics).items()
    ]
    assert compilation_counts == [1, 1]
    assert fw.statistics().compilations == client_compilations


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one CPU cannot be oversubscribed")
def test_task_starts_no_threads(client):
    def count_started_threads(function):
        initial = len(os.listdir("/proc/self/task"))
        function()
        return len(os.listdir("/proc/self/task")) - initial

    def count_threads_in_worker():
        kernel, x = fw.compile("sum(sin(x))"), np.ones(1 << 22)
        dask_thread_count = count_started_threads(
            lambda: kernel(da.from_array(x, 1 << 21)).compute(scheduler="sync")
        )
        return dask_thread_count, count_started_threads(lambda: kernel(x)) > 0

    assert set(client.run(count_threads_in_worker).values()) == {(0, True)}


def test_pool_is_capped_at_a_tenth_of_worker_memory_limit(client):
    fw.compile("x + 1")(da.ones(100, chunks=5)).compute(scheduler=client)
    assert [limits.pool_bytes for limits in client.run(fw.cache_limits).values()] == [MEMORY_LIMIT // 10] * 2


@pytest.mark.parametrize(
    "formula",
    ["y = i + 1\nreturn table[y]", "(2 ** (7 - i)).sum()", "n = i\nwhile n > 7:\n    n = n + 1\nreturn n"],
)
def test_worker_error_matches_in_memory_error(client, formula):
    kernel = fw.compile(formula, max_turns=100)
    inputs = {"i": np.arange(9), "table": np.ones(9)}
    with pytest.raises(fw.Error) as expected:
        kernel(*(inputs[name] for name in kernel.input_names))
    inputs["i"] = da.arange(9, chunks=2)
    lazy = kernel(*(inputs[name] for name in kernel.input_names))
    with pytest.raises(fw.Error) as raised:
        lazy.compute(scheduler=client)
    assert raised.type is expected.type
    assert (str(raised.value), raised.value.line) == (str(expected.value), expected.value.line)
    assert raised.value.line > 0


def test_results_are_complete_after_a_worker_is_killed(client):
    def block_last_chunk(block, block_id=None):
        if block_id == (15, 0):
            Event("killed").wait(timeout=60)
        return block

    values = np.random.default_rng(0).integers(-99, 99, (160, 30))
    x = da.from_array(values, (10, -1)).map_blocks(block_last_chunk, meta=values[:0, :0])
    kernel = fw.compile("d = x[1:] - x[:-1]\nreturn d * d, (d * d).sum(axis=0) - d.max(), d.argmin()")
    results = client.persist(list(kernel(x)))

    finished = next(as_completed(futures_of(results[0]), loop=client.loop))
    (killed_worker, *_) = client.who_has([finished])[finished.key]
    assert not all(future.done() for future in futures_of(results))
    os.kill(client.run(os.getpid, workers=[killed_worker])[killed_worker], signal.SIGKILL)
    deadline = time.monotonic() + 60
    while killed_worker in client.nthreads():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    Event("killed", client).set()

    for result, expected in zip(results, kernel(values), strict=True):
        np.testing.assert_array_equal(result.compute(scheduler=client), expected)
    client.wait_for_workers(2, timeout=60)


def test_example_prints_progress():
    example = Path(__file__).parents[2] / "examples/zarr_vegetation.py"
    output = subprocess.run(
        [sys.executable, example, "2048"], check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    assert "100% Completed" in output
    # For independent uniform bands, nir > 3 * red in a sixth of the pixels. One decimal is printed.
    assert float(re.search(r"([\d.]+)% of the pixels", output)[1]) == pytest.approx(100 / 6, abs=0.1)
