"""Runs each example as a user would, and checks what it prints and writes."""

import re

import numpy as np
import pytest

from .processes import output_of

pytestmark = pytest.mark.native


def mebibytes(printed):
    return {name: float(size) for name, size in re.findall(r"(.+): ([\d.]+) MiB", printed)}


@pytest.mark.integration
def test_image_pyramid(tmp_path):
    skimage = pytest.importorskip("skimage")
    printed = output_of("examples/image_pyramid.py", "--output", tmp_path / "pyramid.png")
    assert re.findall(r"(\d+) x", printed) == ["300", "150", "75", "38", "19", "10"]
    cat, picture = skimage.data.chelsea(), skimage.io.imread(tmp_path / "pyramid.png")
    halved = skimage.measure.block_reduce(cat.astype(float), (2, 2, 1), np.nanmean, cval=np.nan)
    np.testing.assert_array_equal(picture[:, :451], cat)
    np.testing.assert_array_equal(picture[:150, 451 : 451 + 226], halved.round())


def test_heatmap_peaks():
    assert output_of("examples/heatmap_peaks.py").splitlines() == [
        "peak: person at (20, 30), score 0.9",
        "peak: person at (24, 41), score 0.7",
        "peak: person at (70, 100), score 0.6",
        "peak: bicycle at (0, 127), score 0.8",
        "peak: bicycle at (55, 12), score 0.5",
        "best: person at (20, 30), score 0.9",
        "best: bicycle at (0, 127), score 0.8",
    ]


def test_raster_with_nans(tmp_path):
    mib = mebibytes(output_of("examples/raster_with_nans.py", "--output", tmp_path / "overview.npy"))
    assert mib["temporary arrays"] < mib["raster"] / 8

    overview = np.load(tmp_path / "overview.npy")
    y, x = (np.indices(overview.shape) * 16 + 7.5) / 3999  # The middle of each block.
    from_shore = np.hypot(x - 0.6, y - 0.4) - 0.15
    is_lake, is_land = from_shore < -0.003, from_shore > 0.003
    assert np.isnan(overview[is_lake]).all()
    np.testing.assert_allclose(
        overview[is_land], (500 + 300 * np.sin(9 * x) * np.cos(7 * y))[is_land], atol=0.5
    )


@pytest.mark.integration
def test_zarr_volume():
    pytest.importorskip("distributed")
    pytest.importorskip("zarr")
    mib = mebibytes(output_of("examples/zarr_volume.py", "--side=896", timeout=300))
    assert mib["worker peak"] < mib["worker limit"] < mib["volume"] / 3
