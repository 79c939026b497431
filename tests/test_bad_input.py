"""A refusal is a ValueError or TypeError that names the argument, and it leaves `out` alone."""

from math import nan

import numpy as np
import pytest

import simdpool as sp
from tests.cases import OPERATORS

X = np.ones((2, 8, 8), np.float32)
Y = np.ones((2, 4, 4), np.float32)
INDICES = np.zeros(Y.shape, np.int64)
OP = sp.MaxPool((2, 2))
REFUSAL = (ValueError, TypeError)


def assert_refused(call, *words, like=Y, error=REFUSAL):
    """`call(out)` raises an error that holds every one of the `words`."""
    out = np.full_like(like, 7)
    with pytest.raises(error) as refusal:
        call(out)
    for word in words:
        assert word in str(refusal.value)
    assert (out == 7).all()


BAD_ARGUMENTS = [
    # argument, value, and how the message shows the value
    ("kernel", (0, 2), "0"),
    ("kernel", (2, -3), "-3"),
    ("kernel", (2.5, 2), "2.5"),
    ("kernel", (2.0, 2.0), "2.0"),
    ("kernel", "2x2", "2"),
    ("kernel", None, "None"),
    ("kernel", (), "()"),
    ("kernel", ((2, 2), (2, 2)), "2"),
    ("kernel", (9, 2), "9"),
    ("kernel", (2, 2, 2, 2), ""),
    ("stride", 0, "0"),
    ("stride", (2, -1), "-1"),
    ("stride", 1.5, "1.5"),
    ("stride", (2, 2, 2), "2"),
    ("padding", -1, "-1"),
    ("padding", ((0, 0), (0, -4)), "-4"),
    ("padding", 0.5, "0.5"),
    ("padding", (1, 1, 1), "1"),
    ("padding", ((1, 1, 1), (1, 1, 1)), "1"),
    ("padding", "full", "full"),
    ("dilation", 0, "0"),
    ("dilation", (1, -2), "-2"),
    ("dilation", (1, 1, 1), "1"),
    ("axes", (1, 3), "3"),
    ("axes", (-4, 1), "-4"),
    ("axes", (1, 1), "1"),
    ("axes", (2, -1), "2"),
    ("axes", (0, 1, 2), ""),
    ("axes", (), ""),
    ("axes", (1.0, 2.0), "1.0"),
    ("axes", "hw", "h"),
    ("clamp", (6, 0), "6"),
    ("clamp", (nan, 1), "nan"),
    ("clamp", (None, nan), "nan"),
    ("clamp", 6, "6"),
    ("clamp", (0, 1, 2), "2"),
    ("clamp", ("low", "mid"), "low"),
    ("clamp", (0, 1j), "1j"),
]


@pytest.mark.parametrize(("name", "value", "shown"), BAD_ARGUMENTS, ids=str)
def test_a_bad_window(name, value, shown):
    arguments = {"kernel": (2, 2), name: value}
    for function, operator in [(sp.max_pool, sp.MinPool), (sp.avg_pool, sp.SumPool)]:
        function(X, kernel=(2, 2))  # a cache of good arguments must not let an equal bad one through
        assert_refused(lambda out, function=function: function(X, **arguments, out=out), name, shown)
        assert_refused(lambda out, operator=operator: operator(**arguments)(X, out=out), name, shown)


@pytest.mark.parametrize(
    "arguments", [{"kernel": 0}, {"stride": 0}, {"padding": -1}, {"clamp": (1, 0)}], ids=str
)
def test_an_operator_checks_its_arguments_when_it_is_made(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        sp.MaxPool(**{"kernel": 2} | arguments)


def test_an_unknown_padding_lists_the_known_ones():
    assert_refused(lambda out: sp.max_pool(X, (2, 2), padding="SAME_UPPER", out=out), "valid", "same_lower")


@pytest.mark.parametrize("divisor", [0, -4, 2.5, "4"])
def test_a_bad_divisor(divisor):
    assert_refused(lambda out: sp.avg_pool(X, (2, 2), divisor=divisor, out=out), "divisor", str(divisor))


@pytest.mark.parametrize("size", [(0, 4), (4, -1), (4.5, 4), (), (1, 1, 1, 1), "4"], ids=str)
def test_a_bad_output_size(size):
    for function in (sp.adaptive_max_pool, sp.adaptive_avg_pool):
        assert_refused(lambda out, function=function: function(X, size, out=out), "output_size")


def test_an_unknown_reduction_lists_the_known_ones():
    assert_refused(lambda out: sp.pool(X, "median", (2, 2), out=out), "reduction", "median", "mean", "sum")


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_bare_integer_is_ambiguous_and_both_spellings_are_shown(operator):
    assert_refused(lambda out: getattr(sp, operator)(4)(X, out=out), "axes=", "(4, 4)", error=ValueError)


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_empty_pooled_axis_has_no_window(operator):
    assert_refused(lambda out: getattr(sp, operator)((2, 2))(X[:, :0], out=out), "axis", error=ValueError)


def test_a_dilated_window_that_does_not_fit():
    assert_refused(lambda out: sp.max_pool(X, (2, 2), dilation=8, out=out), "kernel", "8", error=ValueError)


@pytest.mark.parametrize("shape", [(2, -8, 8), (-2, 8, 8), (2, 8.5, 8), None], ids=str)
def test_a_bad_shape(shape):
    with pytest.raises(REFUSAL, match="shape"):
        OP.output_shape(shape)


@pytest.mark.parametrize(
    "dtype", ["complex64", "object", "U3", "datetime64[s]", "timedelta64[s]", "V2", "f4,f4"]
)
def test_an_unsupported_dtype(dtype):
    x = np.zeros(X.shape, dtype)
    assert_refused(lambda out: OP(x, out=out), "dtype", str(x.dtype), "float32")


def test_the_mean_of_bool_is_refused():
    for function in (sp.avg_pool, sp.adaptive_avg_pool):
        assert_refused(lambda out, function=function: function(X > 0, (4, 4)), "bool")


@pytest.mark.parametrize("x", [3.0, np.float32(3), None, "image"], ids=repr)
def test_something_that_has_no_axes(x):
    assert_refused(lambda out: sp.max_pool(x, 1, out=out))


def test_a_masked_array_is_refused_with_the_way_to_do_it():
    masked = np.ma.masked_less(X, 0)
    OP(X)
    for call in (OP, OP.with_indices, lambda x: OP.backward(Y, x), lambda x: sp.avg_pool(x, (2, 2))):
        assert_refused(lambda out, call=call: call(masked), "masked", "ignore_nan=True")


def test_a_tensor_on_a_gpu_is_refused():
    class OnGpu:
        def __dlpack_device__(self):
            return 2, 0  # kDLCUDA

        def __dlpack__(self, **options):
            raise AssertionError("its memory must not be asked for")

    assert_refused(lambda out: OP(OnGpu(), out=out), "CPU")


@pytest.mark.parametrize(
    ("like", "word"),
    [
        (np.ones((2, 4, 5), np.float32), "(2, 4, 4)"),
        (np.ones((4, 4, 2), np.float32), "(2, 4, 4)"),
        (np.ones((1, 2, 4, 4), np.float32), "(2, 4, 4)"),
        (np.ones(32, np.float32), "(2, 4, 4)"),
        (Y.astype(np.float64), "float32"),
        (Y.astype(np.int32), "float32"),
    ],
)
def test_out_of_the_wrong_shape_or_dtype(like, word):
    OP(X, out=Y.copy())
    assert_refused(lambda out: OP(X, out=out), "out", word, like=like)
    assert_refused(lambda out: OP.with_indices(X, out=(out, INDICES.copy())), "out", word, like=like)


def test_out_that_cannot_be_written():
    def read_only(out):
        view = out.view()
        view.flags.writeable = False
        return view

    assert_refused(lambda out: OP(X, out=read_only(out)), "out")
    assert_refused(lambda out: OP(X, out=out.tolist()), "out")
    assert_refused(lambda out: OP.with_indices(X, out=(out, read_only(INDICES))), "out")
    assert_refused(lambda out: OP.backward(Y, X, out=read_only(out)), "out", like=X)
    assert_refused(
        lambda out: sp.max_unpool(Y, INDICES, X.shape, axes=(1, 2), out=read_only(out)), "out", like=X
    )


def test_out_for_indices_is_a_matching_pair():
    assert_refused(lambda out: OP.with_indices(X, out=out), "out")
    assert_refused(lambda out: OP.with_indices(X, out=(out,)), "out")
    assert_refused(lambda out: OP.with_indices(X, out=(out, INDICES[:1].copy())), "out")
    assert_refused(lambda out: OP.with_indices(X, out=(out, INDICES.astype(np.int8))), "out")


@pytest.mark.parametrize("dtype", [np.float32, bool, "no such dtype"])
def test_an_index_dtype_that_is_not_an_integer(dtype):
    with pytest.raises(REFUSAL, match="dtype"):
        OP.with_indices(X, dtype=dtype)


def test_an_index_dtype_that_is_too_narrow():
    with pytest.raises(ValueError, match="int8"):
        OP.with_indices(np.zeros((16, 16)), dtype=np.int8)
    with pytest.raises(ValueError, match="int8"):
        sp.MaxPool(129).with_indices(np.zeros(129), dtype=np.int8, relative=True)
    with pytest.raises(ValueError, match="int8"):
        sp.AdaptiveMaxPool(1).with_indices(np.zeros(129), dtype=np.int8, relative=True)
    with pytest.raises(ValueError, match="int32"):
        sp.MaxPool(1, 2**31).with_indices(np.broadcast_to(np.uint8(0), 2**31 + 1), dtype=np.int32)


@pytest.mark.parametrize("operator", ["AvgPool", "SumPool", "AdaptiveAvgPool"])
def test_sums_have_no_indices(operator):
    op = getattr(sp, operator)((2, 2))
    with pytest.raises((*REFUSAL, AttributeError), match="indices"):
        op.with_indices(X)
    assert_refused(lambda out: op.backward(op(X), X, INDICES, out=out), "indices", like=X)


def test_bad_arguments_to_backward():
    for op in (OP, sp.AvgPool((2, 2))):
        assert_refused(lambda out, op=op: op.backward(Y[:1], X, out=out), "grad", "(2, 4, 4)", like=X)
        assert_refused(lambda out, op=op: op.backward(X, Y, out=out), "grad")
        assert_refused(lambda out, op=op: op.backward(Y, X, out=out), "out", "(2, 8, 8)")
        assert_refused(
            lambda out, op=op: op.backward(Y.astype(np.int32), X.astype(np.int32)), "int32", "float"
        )
    assert_refused(lambda out: OP.backward(Y, X, INDICES[:1], out=out), "indices", like=X)
    assert_refused(lambda out: OP.backward(Y, X, Y, out=out), "indices", "float32", like=X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("indices", INDICES[:1]),
        ("indices", Y),
        ("output_shape", (8, 8)),
        ("output_shape", (3, 8, 8)),
        ("output_shape", (2, -8, 8)),
        ("output_shape", (2, 8.0, 8)),
        ("axes", (1, 3)),
        ("axes", (1, 1)),
        ("out", Y.copy()),
        ("out", X.astype(np.float64)),
    ],
)
def test_bad_arguments_to_unpool(name, value):
    arguments = dict(indices=INDICES, output_shape=X.shape, axes=(1, 2)) | {name: value}
    assert_refused(lambda out: sp.max_unpool(Y, **{"out": out} | arguments), name, like=X)


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_bad_thread_count(count):
    before = sp.get_num_threads()
    with pytest.raises(REFUSAL, match="thread"):
        sp.set_num_threads(count)
    with pytest.raises(REFUSAL, match="thread"), sp.use_threads(count):
        pass
    assert sp.get_num_threads() == before
