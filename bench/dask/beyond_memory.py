"""Runs formulas that read and write Zarr, on data four times the size of the workers' memory limits.

It fails if a worker exceeds its memory limit or is restarted, or if a result differs from NumPy's.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.utils import format_bytes, parse_bytes
from distributed import Client, LocalCluster, progress

import fusewise as fw

COLUMN_COUNT = 4096
ROWS_PER_CHUNK = 1024  # 16 MiB


def compute_vegetation_index(red: Any, nir: Any) -> Any:
    """One stage, which computes an elementwise result and two reductions of it."""
    index = (nir - red) / (nir + red)
    return index, index.mean(axis=0), index.max()


def compute_slope(red: Any, nir: Any) -> Any:
    """Reads across chunk boundaries."""
    return (nir[2:] - nir[:-2]) / (2 * red[1:-1])


def compute_anomaly(red: Any, nir: Any) -> Any:
    """Two stages: the second needs a reduction of all chunks."""
    index = (nir - red) / (nir + red)
    return index - index.mean(axis=0)


def create_zarr_array(path: Path, template: da.Array) -> Any:
    return zarr.create_array(
        path, shape=template.shape, chunks=template.chunksize, dtype=template.dtype, compressors=None
    )


def store_lazily(path: Path, array: da.Array) -> Any:
    array = array.rechunk((ROWS_PER_CHUNK, -1))
    return da.store(array, create_zarr_array(path, array), lock=False, compute=False)


def compute_with_progress_bar(client: Client, label: str, collections: list[Any]) -> list[Any]:
    print(label, flush=True)
    start = time.perf_counter()
    futures = client.compute(collections)
    progress(futures)
    results: list[Any] = client.gather(futures)
    print(f"\r{'':80}\r  {time.perf_counter() - start:.1f} s")
    return results


def read_peak_rss_bytes() -> int:
    """Returns the peak resident set size of this process."""
    (line,) = (
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) * 1024


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def run_formula(client: Client, function: Callable[..., Any], data_directory: Path) -> None:
    bands = [da.from_zarr(data_directory / name) for name in ("red", "nir")]
    image, *summaries = as_tuple(fw.jit(function)(*bands))
    _, *values = compute_with_progress_bar(
        client,
        function.__name__.removeprefix("compute_"),
        [store_lazily(data_directory / "result", image), *summaries],
    )

    # A few whole columns are enough to check every chunk, and small enough for NumPy.
    expected, *expected_values = as_tuple(function(*(band[:, :8].compute().astype(float) for band in bands)))
    np.testing.assert_allclose(da.from_zarr(data_directory / "result")[:, :8].compute(), expected, 1e-5, 1e-5)
    for value, expected_value in zip(values, expected_values, strict=True):
        if value.ndim:
            np.testing.assert_allclose(value[:8], expected_value, 1e-5, 1e-5)
    shutil.rmtree(data_directory / "result")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=parse_bytes, default="1GiB", help="the memory limit of each worker")
    parser.add_argument("--factor", type=float, default=4, help="data size divided by total memory limit")
    parser.add_argument("--directory", type=Path, help="needs free space for twice the data; default: /tmp")
    args = parser.parse_args()
    row_count = int(args.factor * args.workers * args.memory / (2 * 4 * COLUMN_COUNT))

    with (
        tempfile.TemporaryDirectory(dir=args.directory) as temporary_directory,
        LocalCluster(
            n_workers=args.workers,
            threads_per_worker=1,
            memory_limit=args.memory,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=temporary_directory,
        ) as cluster,
        Client(cluster) as client,
    ):
        data_directory, worker_pids = Path(temporary_directory), client.run(os.getpid)
        rng, chunks = da.random.default_rng(0), (ROWS_PER_CHUNK, -1)
        bands = {
            name: rng.random((row_count, COLUMN_COUNT), np.float32, chunks=chunks) + 0.5
            for name in ("red", "nir")
        }
        label = f"writing {format_bytes(sum(band.nbytes for band in bands.values()))} of Zarr"
        compute_with_progress_bar(
            client, label, [store_lazily(data_directory / name, band) for name, band in bands.items()]
        )
        for function in (compute_vegetation_index, compute_slope, compute_anomaly):
            run_formula(client, function, data_directory)
            peak = max(client.run(read_peak_rss_bytes).values())
            print(f"  peak worker memory: {format_bytes(peak)} of {format_bytes(args.memory)}")
            if peak > args.memory or client.run(os.getpid) != worker_pids:
                raise SystemExit("a worker exceeded its memory limit or was restarted")


if __name__ == "__main__":
    main()
