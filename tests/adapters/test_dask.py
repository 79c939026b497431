"""A pooled Dask array is lazy, and equals pooling the whole."""

import re

import numpy as np
import pytest

pytest.importorskip("dask.array")

import dask
import dask.array as da

import simdpool as sp

pytestmark = pytest.mark.integration

IMAGES = np.random.default_rng(0).integers(0, 9, (3, 23, 41)).astype(np.float32)  # Many ties.
IMAGES[1, 7, 5:9] = np.nan

OPERATORS = [
    sp.MaxPool((2, 2)),
    sp.MaxPool((3, 3), 2, 1, ceil_mode=True, clamp=(2, 7)),
    sp.MaxPool((3, 2), (1, 5), "same", dilation=(4, 3)),
    sp.MaxPool(2, 3, 9, axes=(2, 1)),
    sp.MinPool(2, 1, "same_lower", axes=(0, 2), ignore_nan=True),
    sp.AvgPool((9, 4), 3, 2, ceil_mode=True),
    sp.AvgPool((4, 4), 3, ((1, 2), (3, 0)), ceil_mode=True, count_include_pad=True),
    sp.AvgPool((2, 3, 3), 2, 1, ignore_nan=True),
    sp.SumPool((5,), 2, 7),
    sp.AdaptiveMaxPool((5, 50)),
    sp.AdaptiveAvgPool((7, 1)),
]
CHUNKS = {
    "whole": -1,
    "even": (2, 8, 12),
    "ragged": ((1, 2), (1, 13, 2, 7), (20, 1, 1, 19)),
    "smaller than the window": (3, 2, 3),
    "some empty": ((0, 3), (11, 0, 12), (30, 11, 0)),
}


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_pools_to(lazy, expected):
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-6, strict=True)


def never_computed(shape=(8, 8)):
    def fail():
        raise AssertionError("the array was computed")

    return da.from_delayed(dask.delayed(fail)(), shape, np.float32)


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize("op", OPERATORS, ids=repr)
def test_equals_pooling_the_whole(op, chunks):
    assert_pools_to(op(da.from_array(IMAGES, CHUNKS[chunks])), op(IMAGES))


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("op", [op for op in OPERATORS if re.search("Max|Min", type(op).__name__)], ids=repr)
def test_indices_count_in_the_whole(op, relative):
    options = {"relative": relative, "dtype": np.int8 if relative else np.int32}
    pair = op.with_indices(da.from_array(IMAGES, CHUNKS["ragged"]), **options)
    for lazy, expected in zip(pair, op.with_indices(IMAGES, **options), strict=True):
        assert_pools_to(lazy, expected)


@pytest.mark.parametrize("seed", range(100))
def test_random_windows_and_chunks(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 5, 40).astype(np.float64)
    kernel, stride, dilation = rng.integers(1, 7, 3)
    window = (kernel, stride, [tuple(rng.integers(0, 12, 2))])
    options = {"dilation": dilation, "ceil_mode": bool(rng.integers(2))}
    lazy = da.from_array(x, (tuple(np.diff([0, *np.sort(rng.integers(0, 41, 6)), 40]).tolist()),))
    for op in (
        sp.AvgPool(*window, **options, count_include_pad=bool(rng.integers(2))),
        sp.AdaptiveAvgPool(rng.integers(1, 90)),
    ):
        assert_pools_to(op(lazy), op(x))
    op = sp.MaxPool(*window, **options)
    assert_pools_to(op.with_indices(lazy)[1], op.with_indices(x)[1])


@pytest.mark.parametrize("reduction", ["max", "min", "mean", "sum"])
@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2"])
def test_functions_and_dtypes(reduction, dtype):
    x = np.arange(120).reshape(10, 12).astype(dtype)
    assert_pools_to(sp.pool(da.from_array(x, 5), reduction, (3, 3), 2), sp.pool(x, reduction, (3, 3), 2))


def test_an_empty_batch():
    assert_pools_to(sp.max_pool(da.ones((0, 8, 8), chunks=3), (2, 2)), np.ones((0, 4, 4)))


def test_nothing_is_computed_by_the_call():
    x = never_computed()
    assert sp.avg_pool(x, (2, 2)).shape == (4, 4)
    assert [part.shape for part in sp.max_pool(x, (2, 2), return_indices=True)] == [(4, 4)] * 2


def test_chunks_that_fit_the_stride_need_no_halo():
    x = da.ones((12, 18), chunks=6)
    y = sp.max_pool(x, (2, 3))
    assert y.chunks == ((3, 3), (2, 2, 2))
    assert len(y.dask) == 2 * len(x.dask)


def test_padding_leaves_the_chunks_even():
    x = da.ones((24, 24), chunks=8)
    assert sp.max_pool(x, (3, 3), 2, 1).chunks == ((4, 4, 4),) * 2
    assert sp.avg_pool(x, (5, 5), 1, "same").chunks == x.chunks


def test_halos_take_one_task_a_chunk():
    x = da.ones((24, 24, 24), chunks=8)
    assert len(sp.max_pool(x, (3, 3, 3), 1, "same").dask) == 3 * len(x.dask)


def test_only_the_chunks_under_a_window_are_read():
    x = da.concatenate([da.ones((8, 8), chunks=4, dtype=np.float32), never_computed()])
    assert_pools_to(sp.max_pool(x, (3, 3), 2)[:2], np.ones((2, 3), np.float32))


def test_names_follow_the_arguments():
    x = da.ones((8, 8), chunks=4)
    assert sp.max_pool(x, (2, 2)).name == sp.max_pool(x, (2, 2)).name
    op = sp.MaxPool((2, 2))
    results = [op(x), op(x + 1), sp.min_pool(x, (2, 2)), sp.max_pool(x, (2, 2), clamp=(0, 0.5))]
    results += [*op.with_indices(x), op.with_indices(x, relative=True)[1], op.with_indices(x, dtype="i4")[1]]
    assert len({result.name for result in results}) == len(results)


def test_each_task_takes_one_thread(monkeypatch):
    monkeypatch.setattr(sp._execute, "forward", lambda problem, block: np.array([sp.get_num_threads()]))
    with sp.use_threads(4):
        assert sp.max_pool(da.ones(6, chunks=2, dtype=int), 2).compute().tolist() == [1, 1, 1]


HALVE = sp.MaxPool((2, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: HALVE(x, out=np.empty((4, 4), np.float32)), "out="),
        (lambda x: HALVE(np.ones((16, 16), np.float32), out=x), "out"),
        (lambda x: HALVE(x[x[:, 0] > 0]), "compute_chunk_sizes"),
        (lambda x: HALVE(da.ma.masked_less(x, 0)), "ignore_nan"),
        (lambda x: HALVE.backward(np.ones((4, 4), np.float32), x), "backward"),
        (lambda x: HALVE.backward(x, np.ones((16, 16), np.float32)), "backward"),
        (lambda x: sp.max_unpool(x, np.zeros((8, 8), int), (16, 16), axes=(0, 1)), "max_unpool"),
        (lambda x: sp.max_unpool(np.ones((8, 8)), x.astype(int), (16, 16), axes=(0, 1)), "max_unpool"),
        (lambda x: HALVE.with_indices(da.tile(x, (2, 2)), dtype=np.int8), "int8"),
        (lambda x: sp.max_pool(x, (9, 9)), "kernel"),
        (lambda x: HALVE(x.astype(complex)), "complex"),
    ],
)
def test_what_cannot_be_lazy_is_refused_at_the_call(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(never_computed())


def test_on_a_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    x = da.from_array(IMAGES, CHUNKS["ragged"])
    op = sp.MaxPool((3, 3), 2, 1)
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            n_workers=2,
            threads_per_worker=2,
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        results = client.gather(client.compute([*op.with_indices(x), *(other(x) for other in OPERATORS)]))
    expected = [*op.with_indices(IMAGES), *(other(IMAGES) for other in OPERATORS)]
    for actual, whole in zip(results, expected, strict=True):
        np.testing.assert_allclose(actual, whole, rtol=1e-6, strict=True)
