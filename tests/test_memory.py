"""No copies of dense input, bounded scratch on large input, and no growth over many shapes."""

import itertools
import resource
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

import simdpool as sp
from tests.processes import run_alone

pytestmark = [pytest.mark.native, pytest.mark.memory]

MB = 2**20


def traced_peak(call, *arguments, **options):
    """The most memory that Python and NumPy held for the call."""
    tracemalloc.start()
    try:
        call(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def resident_peak():
    """The most memory this process ever held, C's allocations included."""
    if sys.platform == "linux":  # where ru_maxrss starts at the parent's
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@pytest.mark.parametrize(
    "op", [sp.MaxPool(2, axes=(1, 2)), sp.AvgPool(3, 2, 1, axes=(1, 2))], ids=["max", "mean"]
)
def test_a_dense_array_in_any_axis_order_is_not_copied(op):
    dense = np.ones((16, 32, 40, 48), np.float32)
    dense.flags.writeable = False
    for order in itertools.permutations(range(4)):
        x = dense.transpose(order)
        with sp.use_threads(1):
            assert traced_peak(op, x, out=op(x)) < op.explain(x).scratch_bytes + x.nbytes / 16, order


@pytest.mark.parametrize(
    ("dtype", "view"),
    [("<u2", np.s_[:]), (">u2", np.s_[:]), ("<u2", np.s_[5:, 3:-3]), (">u2", np.s_[::-1, ::2])],
    ids=["dense", "big-endian", "cropped", "big-endian strided"],
)
def test_a_large_memory_map_is_pooled_in_bands(tmp_path, dtype, view):
    raster = np.memmap(tmp_path / "raster", dtype, "w+", shape=(6000, 8000))
    raster[::7] = np.random.default_rng(0).integers(0, 2**16, raster[::7].shape, np.uint16)
    x = np.memmap(tmp_path / "raster", dtype, "r", shape=raster.shape)[view]
    clean = np.ascontiguousarray(x, np.uint16)
    for op in (sp.MaxPool((3, 3), 2, 1), sp.AvgPool((4, 4)), sp.AdaptiveMaxPool((1, 1))):
        out = np.empty(op.output_shape(x.shape), np.uint16)
        with sp.use_threads(2):
            assert traced_peak(op, x, out=out) < 16 * MB, op
        assert np.array_equal(out, op(clean)), op
    (tmp_path / "raster").unlink()


def dilate_a_large_image():
    x, out = np.ones((12000, 12000), np.uint8), np.full((12000, 12000), 7, np.uint8)
    before = resident_peak()
    sp.max_pool(x, (15, 15), stride=1, padding="same", out=out)
    print(resident_peak() - before)
    assert out.min() == out.max() == 1


def test_a_large_window_on_a_large_image_needs_little_memory():
    assert int(run_alone(dilate_a_large_image, SIMDPOOL_NUM_THREADS="2")) < 16 * MB


def test_a_plan_grows_with_the_sides_and_not_the_area():
    op = sp.MaxPool(3, 1, 1, axes=(0, 1))
    for channels in (1, 3, 32):
        small, large = (op.explain(np.empty((side, side, channels), np.uint8)) for side in (200, 2000))
        assert large.indirection_bytes <= 12 * small.indirection_bytes + 4096


def test_no_array_is_kept_alive_by_a_call():
    op, x, out = sp.MaxPool((2, 2)), np.ones((8, 8)), np.ones((4, 4))
    op(x, out=out)
    op.backward(out, x, op.with_indices(x)[1])
    references = [weakref.ref(x), weakref.ref(out)]
    del x, out
    assert [reference() for reference in references] == [None, None]


def pool_many_shapes():
    op, cells = sp.MaxPool((3, 3), 2, 1), np.ones(10 * 104 * 104, np.float32)
    shapes = list(itertools.product(range(1, 11), range(4, 104), range(4, 104)))
    np.random.default_rng(0).shuffle(shapes)
    for count, shape in enumerate(shapes):
        if count == 20_000:
            settled = resident_peak()
        x = cells[: np.prod(shape)].reshape(shape)
        op(x)
        sp.avg_pool(x, (2, 2), divisor=count + 1)  # a new operator each time, too
    print(resident_peak() - settled)


@pytest.mark.slow
def test_memory_stays_flat_over_100_000_shapes():
    assert int(run_alone(pool_many_shapes, timeout=900)) < 8 * MB
