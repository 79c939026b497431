"""The thread pool: same results, and safe beside Python threads, fork, signals and exit."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import simdpool as sp
from tests.cases import OPERATORS, SELECTING, window
from tests.checks import assert_same
from tests.processes import output_of, run_alone

OP = sp.MaxPool((3, 3), 2, 1)

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets the CPU affinity")


def large(shape=(16, 256, 256), dtype=np.float32, seed=0):
    """Enough work for several threads. Small integers, so that sums are exact in any order."""
    return np.random.default_rng(seed).integers(0, 100, shape, np.uint8).astype(dtype)


def serial(call, *arguments):
    with sp.use_threads(1):
        return call(*arguments)


def live_threads():
    return len(os.listdir("/proc/self/task"))


@pytest.mark.native
@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((1, 150, 150, 40), (1, 2)), ((70, 112, 112), (1, 2)), ((900, 1000), (0, 1)), ((900_000,), (0,))],
)
def test_the_same_result_at_any_thread_count(operator, shape, axes):
    arguments = (
        window(operator, 7) if operator.startswith("Adaptive") else dict(kernel=3, stride=2, padding=1)
    )
    op, x = getattr(sp, operator)(**arguments, axes=axes), large(shape)
    # Fractions, so that a gradient added up in another order would show.
    grad = np.random.default_rng(1).random(op.output_shape(shape), np.float32)

    def results():
        return [op(x), op.backward(grad, x), *(op.with_indices(x) if operator in SELECTING else ())]

    expected = serial(results)
    for count in (2, 3, 8):
        with sp.use_threads(count):
            for result, right in zip(results(), expected, strict=True):
                assert_same(result, right)


def test_large_work_is_shared_and_small_work_is_not():
    with sp.use_threads(2):
        assert OP.explain(np.empty((64, 256, 256), np.float32)).threads == 2
        assert OP.explain(np.empty((4, 4), np.float32)).threads == 1
    with sp.use_threads(1):
        assert OP.explain(np.empty((64, 256, 256), np.float32)).threads == 1


def test_one_operator_shared_by_eight_python_threads(emulated):
    op = sp.MaxPool((3, 3), 1, 1)
    shapes = [(2, 9, 30 + extra) for extra in range(12)] + [(8, 256, 256)] * (not emulated)
    inputs = [large(shape, dtype) for shape in shapes for dtype in (np.float32, np.uint8)]
    expected = [serial(sp.MaxPool((3, 3), 1, 1, clamp=(0, 255)), x) for x in inputs]
    start = threading.Barrier(8)

    def work(worker):
        isas = sp.available_isas()
        start.wait()
        with sp.use_isa(isas[worker % len(isas)]), sp.use_threads(1 + worker % 3):
            for x, right in list(zip(inputs, expected, strict=True)) * (1 if emulated else 5):
                assert_same(op(x), right)

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(work, range(8)))


@pytest.mark.native
def test_python_threads_do_not_share_the_scratch_of_one_plan():
    op = sp.AvgPool((9, 9), 1, 4)
    inputs = [large((4, 200, 200), np.uint8, seed) for seed in range(8)]
    expected = [op(x) for x in inputs]

    def work(x, right):
        for _ in range(40):
            assert_same(op(x), right)

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(work, inputs, expected))


def test_settings_of_one_thread_do_not_leak_into_another():
    def settings():
        return list(OP.explain(np.zeros((8, 200), np.float32)).kernels), sp.get_num_threads()

    with ThreadPoolExecutor(1) as other:
        usual = other.submit(settings).result()
        with sp.use_isa("scalar"), sp.use_threads(usual[1] + 1):
            assert settings() != usual
            assert other.submit(settings).result() == usual


def test_set_num_threads_holds_for_every_thread_and_use_threads_overrides_it():
    before = sp.get_num_threads()
    try:
        sp.set_num_threads(np.int64(5))
        with ThreadPoolExecutor(1) as other:
            assert other.submit(sp.get_num_threads).result() == 5
        with sp.use_threads(3):
            assert sp.get_num_threads() == 3
        assert sp.get_num_threads() == 5
    finally:
        sp.set_num_threads(before)


@pytest.mark.native
@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({"SIMDPOOL_NUM_THREADS": "5", "OMP_NUM_THREADS": "7"}, "5"),
        ({"OMP_NUM_THREADS": "7"}, "7"),
        ({"OMP_NUM_THREADS": "6,2"}, "6"),  # OpenMP's spelling for nested levels
        ({"SIMDPOOL_NUM_THREADS": "", "OMP_NUM_THREADS": "7"}, "7"),
    ],
    ids=str,
)
def test_the_environment_sets_the_default(variables, count):
    assert output_of("-c", "import simdpool; print(simdpool.get_num_threads())", **variables) == count


@pytest.mark.native
@only_on_linux
def test_the_default_is_the_cpus_this_process_may_use():
    allowed = os.sched_getaffinity(0)
    for cpus in (allowed, {min(allowed)}):
        code = (
            f"import os; os.sched_setaffinity(0, {cpus}); import simdpool; print(simdpool.get_num_threads())"
        )
        assert output_of("-c", code) == str(len(cpus))


@pytest.mark.native
@pytest.mark.parametrize("imports", ["simdpool, threadpoolctl", "threadpoolctl, simdpool"])
def test_threadpoolctl_sees_and_limits_the_pool(imports):
    pytest.importorskip("threadpoolctl")
    code = f"""
import {imports}
print([pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["internal_api"] == "simdpool"])
with threadpoolctl.threadpool_limits(1):
    print(simdpool.get_num_threads())
print(simdpool.get_num_threads())
"""
    assert output_of("-c", code, SIMDPOOL_NUM_THREADS="3").split() == ["[3]", "1", "3"]


def start_workers_then_idle():
    before = live_threads()
    OP(np.ones((4, 4)))
    assert live_threads() == before, "small work started the pool"
    x = large()
    for _ in range(20):
        OP(x)
    assert before < live_threads() <= before + 2

    time.sleep(0.1)  # workers may spin briefly before they park
    used = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - used < 0.03


@pytest.mark.native
@only_on_linux
def test_the_pool_starts_lazily_and_uses_no_cpu_when_idle():
    run_alone(start_workers_then_idle, SIMDPOOL_NUM_THREADS="3")


def keep_pooling(x):
    """Starts a daemon thread that is nearly always inside a call."""
    running = threading.Event()

    def loop():
        for width in itertools.cycle(range(4, 4000)):
            OP(x)
            OP(np.ones((4, width)))  # a new plan, so that a fork also lands in the planner and its cache
            running.set()

    threading.Thread(target=loop, daemon=True).start()
    running.wait()


def fork_in_mid_call():
    x = large()
    right = serial(OP, x)
    keep_pooling(x)
    for _ in range(15):
        child = os.fork()
        if child == 0:
            signal.alarm(30)  # a child that hangs must not outlive the test
            agrees = np.array_equal(OP(x), right) and np.array_equal(OP(x[1:]), right[1:])
            has_workers = sys.platform != "linux" or live_threads() > 1
            os._exit(0 if agrees and has_workers else 1)
        assert os.waitpid(child, 0)[1] == 0
    assert np.array_equal(OP(x), right)


def pool_in_forked_workers():
    inputs = [large(seed=seed) for seed in range(4)]
    expected = [OP(x) for x in inputs]
    with multiprocessing.get_context("fork").Pool(2) as workers:
        for result, right in zip(workers.map_async(OP, inputs).get(60), expected, strict=True):
            assert np.array_equal(result, right)


def interrupt_calls():
    x = large()
    right = serial(OP, x)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    for delay in range(1, 11):
        try:
            threading.Timer(delay / 1000, os.kill, (os.getpid(), signal.SIGINT)).start()
            while True:
                OP(x)
        except KeyboardInterrupt:
            assert np.array_equal(OP(x), right)


def exit_with_idle_workers():
    OP(large())


def exit_in_mid_call():
    keep_pooling(large())


@pytest.mark.native
@pytest.mark.parametrize(
    "scenario",
    [fork_in_mid_call, pool_in_forked_workers, interrupt_calls, exit_with_idle_workers, exit_in_mid_call],
)
def test_a_process_with_a_live_pool_survives(scenario):
    run_alone(scenario, SIMDPOOL_NUM_THREADS="3")


@pytest.mark.native
def test_a_call_releases_the_gil():
    x, out = large((16, 512, 512)), np.zeros((16, 256, 256), np.float32)
    OP(x, out=out)
    finished, seen = False, []
    go = threading.Event()
    watcher = threading.Thread(target=lambda: (go.wait(), seen.append(finished)))
    watcher.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the watcher can now run only if a call lets it
    try:
        go.set()
        for _ in range(2000):
            if not seen:
                OP(x, out=out)
        finished = True
    finally:
        sys.setswitchinterval(interval)
    watcher.join()
    assert seen == [False]
