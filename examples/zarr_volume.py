"""Pool a Zarr volume several times a worker's memory into another, on a local Dask cluster.

python examples/zarr_volume.py [--side 1024] [--worker-mib 400]
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from dask.distributed import Client, LocalCluster

import simdpool as sp

MIB = 2**20
CHUNK = 128
# Overlapping windows: every output chunk needs cells from its neighbours.
DOWNSAMPLE = sp.MaxPool((3, 3, 3), stride=2, padding=1)


def synthetic_scan(side: int) -> da.Array:
    return da.random.default_rng(0).integers(2**16, size=(side,) * 3, dtype=np.uint16, chunks=CHUNK)


def save(volume: da.Array, path: Path) -> None:
    """These voxels are noise, so neither compressing chunks nor looking for empty ones would pay."""
    stored = zarr.create_array(
        path,
        shape=volume.shape,
        chunks=volume.chunksize,
        dtype=volume.dtype,
        compressors=None,
        config={"write_empty_chunks": True},
    )
    volume.store(stored, lock=False)


def peak_memory() -> int:
    """The most bytes that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def check_a_corner(scan: Path, pooled: Path) -> None:
    """The first two chunks along each axis and the seams between them, against pooling in memory."""
    expected = DOWNSAMPLE(zarr.open_array(scan)[(slice(2 * CHUNK),) * 3])
    np.testing.assert_array_equal(zarr.open_array(pooled)[(slice(CHUNK),) * 3], expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=1024, help="voxels along each axis of the uint16 volume")
    parser.add_argument("--worker-mib", type=int, default=400, help="each worker's memory limit")
    options = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            n_workers=2,
            threads_per_worker=1,
            memory_limit=options.worker_mib * MIB,
            local_directory=folder,
        ) as cluster,
        Client(cluster) as client,
    ):
        scan, pooled = Path(folder, "scan.zarr"), Path(folder, "pooled.zarr")
        save(synthetic_scan(options.side), scan)

        volume = da.from_zarr(scan)
        smaller = DOWNSAMPLE(volume)  # Lazy: nothing has been read yet.
        save(smaller, pooled)

        print(f"pooled {volume.shape} to {smaller.shape}")
        print(f"volume: {volume.nbytes // MIB} MiB")
        print(f"worker limit: {options.worker_mib} MiB")
        print(f"worker peak: {max(client.run(peak_memory).values()) // MIB} MiB")
        check_a_corner(scan, pooled)


if __name__ == "__main__":
    main()
