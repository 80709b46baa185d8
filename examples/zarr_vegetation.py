"""Maps vegetation from two bands in Zarr, on worker processes, without ever holding the bands in memory.

usage: python zarr_vegetation.py [ROWS]
"""

import sys
import tempfile

import dask.array as da
import numpy as np
from distributed import Client, progress

import fusewise as fw


@fw.jit
def compute_vegetation_index(red: da.Array, nir: da.Array) -> tuple[da.Array, da.Array]:
    r, n = np.float32(red), np.float32(nir)
    index = (n - r) / (n + r) if n + r > 0 else 0
    return index, np.mean(index > 0.5)


def main(row_count: int) -> None:
    with (
        tempfile.TemporaryDirectory() as directory,
        Client(n_workers=2, memory_limit="1GiB", host="127.0.0.1", dashboard_address=None) as client,
    ):
        rng = da.random.default_rng(0)
        for band in ("red", "nir"):
            rng.integers(10_000, size=(row_count, 4096), dtype=np.uint16, chunks=(1024, -1)).to_zarr(
                f"{directory}/{band}"
            )

        index, green_fraction = compute_vegetation_index(
            da.from_zarr(f"{directory}/red"), da.from_zarr(f"{directory}/nir")
        )
        # Computed together, the map and its statistic share one pass over the bands.
        futures = client.compute([index.to_zarr(f"{directory}/index", compute=False), green_fraction])
        progress(futures)
        print(f"\n{client.gather(futures)[1]:.1%} of the pixels are green")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
