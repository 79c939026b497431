"""Absurd arguments get a right answer or a clear refusal, in a process capped at 4 GB."""

import itertools
import resource
import signal
import sys

import numpy as np
import pytest

import simdpool as sp
from tests.processes import run_alone

pytestmark = [
    pytest.mark.native,
    pytest.mark.memory,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS"),
]

ABSURD = (2**31 - 1, 2**31, 2**32, 2**32 + 2, 2**40, 2**62, 2**63 - 1, 2**63, 2**64, 2**64 + 2, 10**30)
ROW = [3, 1, 4, 1, 5, 9, 2, 6]


def cap_address_space(size):
    resource.setrlimit(resource.RLIMIT_AS, (size, resource.getrlimit(resource.RLIMIT_AS)[1]))


def address_space_in_use():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[0]) * resource.getpagesize()


def answer_or_none(label, call, *arguments, **options):
    """The call's result, or None if it refused. One that keeps computing gets the process killed."""
    print(label, flush=True)
    signal.setitimer(signal.ITIMER_VIRTUAL, 5)  # CPU time, which a busy machine does not stretch
    try:
        return call(*arguments, **options)
    except MemoryError:
        return None
    except ValueError as refusal:
        words = (
            "kernel",
            "stride",
            "padding",
            "dilation",
            "output_size",
            "output_shape",
            "divisor",
            "result",
        )
        assert any(word in str(refusal) for word in words), refusal
        return None


def absurd_windows(big):
    """Arguments, and the cells of ROW in each window; None where no answer can exist or fit in memory."""
    everything = range(len(ROW))
    return [
        (dict(kernel=big), None),
        (dict(kernel=2, dilation=big), None),
        (dict(kernel=2, stride=1, padding=big), None),
        (dict(kernel=big, stride=1, padding=big), None),
        (dict(kernel=2, stride=big), [[0, 1]]),
        (dict(kernel=2, stride=big, ceil_mode=True), [[0, 1]]),
        (dict(kernel=1, dilation=big), [[cell] for cell in everything]),
        (dict(kernel=big, padding="same"), [everything]),
        (dict(kernel=big, stride=1, padding="same"), [everything] * len(ROW)),
        (dict(kernel=big, padding=[(0, big)]), [everything]),
        (dict(kernel=big, ceil_mode=True), [everything]),
        (dict(kernel=2, stride=big, padding=big), [[], [0, 1], []]),
        (dict(kernel=2, stride=1, dilation=big, padding=[(big, 0)]), [[cell] for cell in everything]),
        (dict(kernel=big + 1, stride=big, dilation=big, padding=[(0, big * big)]), [[0]]),
    ]


def pool_with_absurd_windows():
    cap_address_space(4 * 2**30)
    row, answers = np.array(ROW, np.float32), 0
    for big, (x, axis) in itertools.product(ABSURD, [(row[None], 1), (np.repeat(row[:, None], 20, 1), 0)]):
        for arguments, windows in absurd_windows(big):
            for function, reduce, options in [
                (sp.max_pool, lambda cells: row[cells].max(initial=-np.inf), {}),
                (
                    sp.max_pool,
                    lambda cells: max(cells, key=ROW.__getitem__, default=-1),
                    {"return_indices": True},
                ),
                (sp.avg_pool, lambda cells: row[cells].sum() / max(len(cells), 1), {}),
            ]:
                label = f"{function.__name__} {x.shape} {arguments} {options}"
                y = answer_or_none(label, function, x, axes=(axis,), **arguments, **options)
                if y is not None:
                    assert windows is not None
                    line = (y[1] if options else y).take(0, axis=1 - axis)
                    np.testing.assert_allclose(line, [reduce(list(cells)) for cells in windows], rtol=1e-6)
                    answers += 1
    assert answers > 0


def test_absurd_windows():
    run_alone(pool_with_absurd_windows)


def pool_with_absurd_sizes():
    cap_address_space(4 * 2**30)
    x = np.ones((4, 4), np.float32)
    for big in (2**16, *ABSURD):  # the least is absurd only as a product
        for function in (sp.adaptive_max_pool, sp.adaptive_avg_pool):
            assert answer_or_none(f"{function.__name__} {big}", function, x, (big, big)) is None
        assert answer_or_none(f"padding {big}", sp.sum_pool, x, (1, 1), padding=big) is None
        indices = np.zeros((4, 4), np.int64)
        assert answer_or_none(f"unpool {big}", sp.max_unpool, x, indices, (big, big), axes=(0, 1)) is None

        shape = answer_or_none(
            f"shape {big}", lambda big=big: sp.MaxPool((1, 1), padding=big).output_shape((4, 4))
        )
        assert shape in (None, (4 + 2 * big, 4 + 2 * big))

        whole = dict(kernel=(big, big), padding="same")
        for dtype, options in itertools.product(
            [np.float64, np.uint8, np.int64],
            [whole | {"count_include_pad": True}, whole | {"divisor": big**2}],
        ):
            y = answer_or_none(f"mean {dtype} {options}", sp.avg_pool, x.astype(dtype), **options)
            if y is not None:
                np.testing.assert_allclose(y, dtype(16 / big**2), rtol=1e-12)

        for op, total in [(sp.MaxPool, 1), (sp.SumPool, 16)]:
            gradient = answer_or_none(
                f"backward {op} {big}", lambda op=op, whole=whole: op(**whole).backward(x[:1, :1], x)
            )
            assert gradient is None or gradient.sum() == total

        taps = answer_or_none(
            f"taps {big}", lambda whole=whole: sp.MaxPool(**whole).with_indices(x, relative=True)
        )
        assert taps is None or taps[1].item() == (big - 4) // 2 * (big + 1)


def test_absurd_sizes():
    run_alone(pool_with_absurd_sizes)


def pool_with_no_room_for_a_thread():
    x = np.random.default_rng(0).random((64, 256, 256), np.float32)
    op = sp.MaxPool((3, 3), 2, 1)
    with sp.use_threads(1):
        right = op(x)
    out = np.zeros_like(right)
    for room in range(0, 2**23, 2**19):
        cap_address_space(address_space_in_use() + room)
        try:
            with sp.use_threads(4):
                op(x, out=out)
        except MemoryError:
            continue
        finally:
            cap_address_space(4 * 2**30)
        assert np.array_equal(out, right)
        out[...] = 0
    with sp.use_threads(4):
        assert np.array_equal(op(x), right)


def test_a_failed_allocation_or_thread_start_is_a_memory_error_or_a_serial_run():
    run_alone(pool_with_no_room_for_a_thread)


def pool_with_absurd_thread_counts():
    cap_address_space(4 * 2**30)
    x = np.ones((64, 256, 256), np.float32)
    for count in (10**4, *ABSURD):
        try:
            sp.set_num_threads(count)
        except ValueError as refusal:
            assert "thread" in str(refusal)
        assert sp.max_pool(x, (3, 3)).all()


def test_absurd_thread_counts():
    run_alone(pool_with_absurd_thread_counts)
