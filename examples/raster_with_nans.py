"""Make an overview of a memory-mapped raster whose missing cells are NaN, from one file to another.

python examples/raster_with_nans.py [--side 4000] [--output overview.npy]
"""

import argparse
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import simdpool as sp

MIB = 2**20
# Only a block with no data at all stays NaN. Without ignore_nan, one missing cell would be enough.
OVERVIEW = sp.AvgPool((16, 16), ceil_mode=True, ignore_nan=True)


def write_elevations(path: Path, side: int) -> None:
    """Synthetic hills with a lake, and 2% of cells missing. Big-endian, as elevation files often are."""
    raster = np.lib.format.open_memmap(path, "w+", ">f4", (side, side))
    rng, positions = np.random.default_rng(0), np.linspace(0, 1, side)
    for row, y in zip(raster, positions):
        is_lake = np.hypot(positions - 0.6, y - 0.4) < 0.15
        heights = 500 + 300 * np.sin(9 * positions) * np.cos(7 * y)
        row[:] = np.where(is_lake | (rng.random(side) < 0.02), np.nan, heights)
    raster.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=4000, help="cells along each axis of the raster")
    parser.add_argument("--output", default="overview.npy", help="the file to write")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "elevations.npy")
        write_elevations(path, options.side)
        raster = np.load(path, mmap_mode="r")
        overview = np.lib.format.open_memmap(options.output, "w+", "f4", OVERVIEW.output_shape(raster.shape))

        tracemalloc.start()
        OVERVIEW(raster, out=overview)  # Bytes are swapped a band at a time, never for the whole raster.
        _, allocated = tracemalloc.get_traced_memory()
        overview.flush()

    print(f"pooled {raster.shape} to {overview.shape}, in {options.output}")
    print(f"raster: {raster.nbytes / MIB:.1f} MiB")
    print(f"temporary arrays: {allocated / MIB:.1f} MiB")
    print(f"blocks with no data: {np.isnan(overview).mean():.1%}")
    print(f"heights: {np.nanmin(overview):.0f} to {np.nanmax(overview):.0f} m")


if __name__ == "__main__":
    main()
