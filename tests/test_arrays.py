"""Every kind of array gives the result of a clean one."""

import array
import itertools
import random

import numpy as np
import pytest

import simdpool as sp
from tests.cases import DTYPES, OPERATORS, SELECTING, VALUES, Case, dtypes_of, window
from tests.checks import Setting, assert_between, assert_same, poisoned
from tests.guarded import guarded

SHAPE = (2, 9, 21, 19)


def copied_into(view, x):
    view[...] = x
    return view


def reversed_axes(x):
    return np.flip(guarded(np.flip(x).copy()))


def one_reversed_axis(x):
    return guarded(x[:, ::-1].copy(), "start")[:, ::-1]


def every_other(x):
    return copied_into(guarded(poisoned([2 * n for n in x.shape], x.dtype))[1::2, 1::2, 1::2, 1::2], x)


def cropped(x):
    return copied_into(guarded(poisoned([n + 3 for n in x.shape], x.dtype))[3:, 3:, 3:, 3:], x)


def fortran(x):
    return guarded(np.asfortranarray(x))


def unaligned(x):
    raw = guarded(np.zeros(x.nbytes + 1, np.uint8), "start")
    return copied_into(raw[1:].view(x.dtype).reshape(x.shape), x)


def record_field(x):
    """Strides that are no multiple of the item size."""
    return copied_into(guarded(np.zeros(x.shape, [("tag", np.uint8), ("value", x.dtype)]))["value"], x)


def big_endian(x):
    return guarded(x.astype(x.dtype.newbyteorder(">")))


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


class DLPackOnly:
    def __init__(self, x):
        self.__x = x

    def __dlpack__(self, **options):
        return self.__x.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.__x.__dlpack_device__()


def strided_dlpack(x):
    return DLPackOnly(cropped(x))


class ArrayMethodOnly:
    def __init__(self, x):
        self.__x = x

    def __array__(self, dtype=None, copy=None):
        return self.__x


class Subclass(np.ndarray):
    pass


def subclass(x):
    return x.view(Subclass)


WRITABLE_KINDS = [reversed_axes, one_reversed_axis, every_other, cropped, fortran, unaligned, record_field]
KINDS = [
    *WRITABLE_KINDS,
    big_endian,
    read_only,
    DLPackOnly,
    strided_dlpack,
    ArrayMethodOnly,
    subclass,
    memoryview,
]


def sample_case(operator, dtype, axes=(1, 2)):
    arguments = window(operator, 3) | {"axes": axes}
    if "kernel" in arguments:
        arguments |= {"stride": 2, "padding": 1}
    return Case(operator, SHAPE, dtype, arguments, "specials")


@pytest.fixture(scope="module")
def cases(emulated):
    every = itertools.product(OPERATORS, ["float32", "float16", "uint8", "int64"], [(1, 2), (2, 3)])
    return [sample_case(*choice) for choice in every][:: 25 if emulated else 1]


def check_methods(case, given, fresh_out):
    """Calls each method on inputs passed through `given`, and with `fresh_out(shape, dtype)` as its out."""
    op, shape, indices = case.op, case.right.shape, case.right.indices() if case.right.selects else None

    def result(call, *arguments, like, **options):
        out = fresh_out(*like)
        returned = call(*arguments, **options, out=out)
        assert out is None or returned is out
        return returned

    assert_between(result(op, given(case.x), like=(shape, case.right.dtype)), *case.result_range)
    if case.right.selects:
        pair = fresh_out(shape, case.dtype), fresh_out(shape, np.int64)
        y, found = op.with_indices(given(case.x), out=None if pair[0] is None else pair)
        assert pair[0] is None or (y is pair[0] and found is pair[1])
        assert_between(y, *case.result_range)
        assert_same(found, indices)

        y, whole = case.right.values().copy(), (SHAPE, case.dtype)
        unpooled = result(
            sp.max_unpool, given(y), given(indices.copy()), SHAPE, axes=case.right.axes, like=whole
        )
        assert_same(unpooled, sp.max_unpool(y, indices, SHAPE, axes=case.right.axes))
    if case.dtype.startswith("float"):
        for handed in [None, given(indices.copy())] if case.right.selects else [None]:
            gradient = result(op.backward, given(case.grad), given(case.x), handed, like=(SHAPE, case.dtype))
            assert_between(gradient, *case.gradient_range)


@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_of_input(kind, cases):
    for case, tile_bytes in zip(cases, itertools.cycle([None, 512, None])):
        print(case, tile_bytes)
        with Setting(tile_bytes=tile_bytes).applied():
            check_methods(case, kind, lambda shape, dtype: None)


@pytest.mark.parametrize("kind", WRITABLE_KINDS)
def test_any_kind_of_out(kind, cases):
    for case in cases:
        print(case)
        check_methods(case, np.asarray, lambda shape, dtype: kind(poisoned(shape, dtype)))


def test_the_gaps_of_a_strided_out_are_left_alone():
    case = sample_case("MaxPool", "uint8")
    canvas = np.full([n + 2 for n in case.right.shape], 7, np.uint8)
    inside = (slice(1, -1),) * 4
    case.op(case.x, out=canvas[inside])
    assert_same(canvas, np.pad(case.right.values(), 1, constant_values=7))


@pytest.mark.parametrize("operator", OPERATORS)
def test_zero_and_overlapping_strides(operator):
    case = sample_case(operator, "int16")
    views = [np.broadcast_to(guarded(case.x.take([0], axis)), SHAPE) for axis in range(4)]
    views.append(np.broadcast_to(guarded(case.x[:1, :1, :1, :1]), SHAPE))
    views.append(np.lib.stride_tricks.sliding_window_view(guarded(case.x[:, :, :, 0]), 5, axis=2))
    for view in views:
        assert_same(case.op(view), case.op(view.copy()))


def test_axes_of_length_one_may_have_any_stride():
    x = guarded(np.arange(48, dtype=np.float32))
    odd = np.lib.stride_tricks.as_strided(x, (1, 6, 1, 8), (2**40, 32, -(2**40), 4))
    assert_same(sp.max_pool(odd, 2, axes=(1, 3)), x.reshape(1, 6, 1, 8)[:, 1::2, :, 1::2])


def test_python_sequences():
    assert_same(sp.max_pool([[1, 5, 2, 0], [3, 4, 9, 1]], (2, 2)), np.array([[5, 9]]))
    assert_same(sp.avg_pool((1.0, 2.0, 3.0, 5.0), 2), np.array([1.5, 4]))
    assert_same(sp.min_pool(range(4), 2), np.array([0, 2]))
    assert_same(sp.max_pool(array.array("h", [1, 2, 4, 3]), 2), np.array([2, 4], np.int16))
    assert_same(sp.MaxPool(2).backward([5.0], [1.0, 2.0], [1]), np.array([0, 5.0]))


def test_every_c_name_for_an_integer():
    for code in np.typecodes["AllInteger"]:
        assert_same(sp.max_pool(np.arange(4, dtype=code), 2), np.array([1, 3], code))


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_result_dtype(operator):
    for dtype in dtypes_of(operator):
        x = np.ones(4, dtype)
        assert getattr(sp, operator)(2)(x).dtype == (np.sum(x).dtype if operator == "SumPool" else x.dtype)


@pytest.mark.parametrize("operator", OPERATORS)
def test_results_keep_the_order_of_axes_in_memory(operator):
    op = sample_case(operator, "float32").op
    for order, step in itertools.product(itertools.permutations(range(4)), [1, 2]):
        x = np.ones((4, 5, 6, 7), np.float32)[..., ::step].transpose(np.argsort(order))
        results = [op(x), op.backward(op(x), x), *(op.with_indices(x) if operator in SELECTING else ())]
        assert all(result.transpose(order).flags.c_contiguous for result in results), (order, step)


def test_a_result_is_never_a_view_of_the_input_or_of_another_result():
    for dtype in DTYPES:
        x, op = np.ones((3, 4), dtype), sp.MaxPool((1, 1))
        first, second = op(x), op(x)
        assert first.flags.writeable
        assert not np.shares_memory(first, x)
        assert not np.shares_memory(first, second)


def test_one_operator_on_arrays_that_differ_only_in_layout_or_dtype():
    op = sp.MaxPool((2, 2))
    x = np.random.default_rng(0).integers(-(2**15), 2**15, (8, 8, 8), np.int16)
    for view in [x, x.T, x[::-1], x.swapaxes(0, 1), x.view(np.uint16), x.view(">i2"), x] * 2:
        assert np.array_equal(op(view), view.reshape(8, 4, 2, 4, 2).max(axis=(2, 4)))


@pytest.mark.parametrize("operator", ["MaxPool", "AvgPool"])
@pytest.mark.parametrize("shift", [0, 1, -1, 70, -70, 1199, -1199])
def test_out_may_overlap_the_input(operator, shift, isa):
    case = Case(operator, (30, 40), "float32", dict(kernel=(3, 3), stride=1, padding=1))
    memory = np.empty(3600, np.float32)
    x, out = (memory[start : start + 1200].reshape(30, 40) for start in (1200, 1200 + shift))
    for target in (out, out[::-1]):
        with Setting(isa, tile_bytes=512).applied():
            assert_between(case.op(copied_into(x, case.x), out=target), *case.result_range)


def test_every_method_works_in_place():
    for operator in ("MaxPool", "AvgPool"):
        case = Case(operator, (30, 40), "float64", dict(kernel=(3, 3), stride=1, padding=1, clamp=(-9, 9)))
        x, grad = case.x.copy(), case.grad.copy()
        assert_between(case.op.backward(case.grad, x, out=x), *case.gradient_range)
        assert_between(case.op.backward(grad, case.x, out=grad), *case.gradient_range)

    case = Case("MaxPool", (30, 40), "float64", dict(kernel=(3, 3), stride=1, padding=1))
    y, indices = case.right.values(), case.right.indices()
    for overlapping in range(2):
        x, pair = case.x.copy(), [np.empty_like(y), np.empty_like(indices)]
        pair[overlapping] = x.view(pair[overlapping].dtype)
        case.op.with_indices(x, out=tuple(pair))
        assert_same(pair[0], y)
        assert_same(pair[1], indices)

    unpooled = sp.max_unpool(y, indices, y.shape, axes=(0, 1))
    y_copy, indices_copy = y.copy(), indices.copy()
    assert_same(sp.max_unpool(y_copy, indices, y.shape, axes=(0, 1), out=y_copy), unpooled)
    assert_same(
        sp.max_unpool(y, indices_copy, y.shape, axes=(0, 1), out=indices_copy.view(y.dtype)), unpooled
    )
    indices_copy = indices.copy()
    gradient = case.op.backward(case.grad, case.x, indices_copy, out=indices_copy.view(y.dtype))
    assert_between(gradient, *case.gradient_range)


def test_memory_maps_as_input_and_out(tmp_path):
    case = sample_case("AvgPool", "uint16")
    np.save(tmp_path / "x.npy", case.x)
    out = np.memmap(tmp_path / "y", np.uint16, "w+", shape=case.right.shape)
    assert case.op(np.load(tmp_path / "x.npy", mmap_mode="r"), out=out) is out
    assert_same(out, case.right.values())


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("operator", ["MaxPool", "MinPool", "AvgPool", "SumPool"])
def test_a_window_too_large_to_copy_is_pooled_in_pieces(operator, values, emulated):
    variants = [{}, {"ignore_nan": True}, {"clamp": (1, 3)}, {"dilation": (1, 2), "kernel": (9, 5)}]
    if operator == "AvgPool":
        variants += [{"count_include_pad": True, "ignore_nan": True}, {"divisor": 3}]
    pairs = list(itertools.product(dtypes_of(operator), variants))
    # The pieces are joined in Python, which is slow under qemu and the same on any CPU.
    for dtype, variant in random.Random(operator + values).sample(pairs, 2) if emulated else pairs:
        arguments = {"kernel": (9, 11), "padding": (1, 2), "axes": (0, 2)} | variant
        case = Case(operator, (17, 2, 20), dtype, arguments, values)
        x = np.asfortranarray(case.x[::-1])[::-1]
        with Setting(tile_bytes=2).applied():
            assert_between(case.op(x), *case.result_range)
            for relative in (False, True) * (operator in SELECTING):
                assert_same(case.op.with_indices(x, relative=relative)[1], case.right.indices(relative))
