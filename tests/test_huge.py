"""More than 2^31 elements. Untouched zeros cost no memory, so these need little more than their results."""

import numpy as np
import pytest

import simdpool as sp

pytestmark = [pytest.mark.slow, pytest.mark.native]


def marked(shape, marks, dtype=np.uint8):
    x = np.zeros(shape, dtype)
    for position, value in marks.items():
        x[position] = value
    return x


def assert_marks(array, marks):
    assert {position: array[position] for position in marks} == marks
    assert np.count_nonzero(array) == len(marks)


def test_an_axis_longer_than_2_to_the_31():
    n, kernel = 2**32 + 4096, 1024
    marks = {5: 1, 2**31 - 1: 2, 2**31: 3, 2**32 + 1: 4, n - 1: 5}
    x = marked(n, marks)
    pooled = {position // kernel: value for position, value in marks.items()}
    assert_marks(sp.max_pool(x, kernel), pooled)
    assert_marks(sp.sum_pool(x, kernel), pooled)

    y, indices = sp.max_pool(x, kernel, return_indices=True)
    expected = np.arange(0, n, kernel)
    expected[list(pooled)] = list(marks)
    assert_marks(y, pooled)
    assert np.array_equal(indices, expected)
    del x
    assert_marks(sp.max_unpool(y, indices, (n,), axes=(0,)), marks)


def test_a_window_longer_than_2_to_the_31():
    n = 2**31 + 1000
    x = marked(n, {7: 1, n - 3: 200})
    y, indices = sp.adaptive_max_pool(x, 1, return_indices=True)
    assert (y.tolist(), indices.tolist()) == ([200], [n - 3])
    assert sp.sum_pool(x, n).tolist() == [201]


def test_a_result_longer_than_2_to_the_31():
    n = 2**31 + 1000
    y = sp.max_pool(marked(n, {2**31: 1, n - 1: 2}), 3, stride=1, padding=1)
    assert_marks(y, {2**31 - 1: 1, 2**31: 1, 2**31 + 1: 1, n - 2: 2, n - 1: 2})


def test_a_plane_of_more_than_2_to_the_31_cells():
    side = 48000
    marks = {(1, 2): 64, (45000, 17): 128, (side - 1, side - 1): 192}
    x = marked((side, side), marks)
    pooled = {(row // 8, column // 8): value for (row, column), value in marks.items()}
    y, indices = sp.max_pool(x, (8, 8), return_indices=True)
    assert_marks(y, pooled)
    assert [indices[position] for position in pooled] == [row * side + column for row, column in marks]
    assert_marks(sp.avg_pool(x, (8, 8)), {position: value // 64 for position, value in pooled.items()})


@pytest.mark.parametrize(("shape", "axes"), [((2100, 128, 128, 64), (1, 2)), ((2100, 64, 128, 128), (2, 3))])
def test_a_batch_of_more_than_2_to_the_31_elements(shape, axes):
    last = tuple(n - 1 for n in shape)
    y = sp.max_pool(marked(shape, {(0, 0, 0, 0): 1, last: 2}), 3, stride=2, padding=1, axes=axes)
    assert_marks(y, {(0, 0, 0, 0): 1, tuple(n - 1 for n in y.shape): 2})


def test_a_gradient_of_more_than_2_to_the_31_elements():
    n, kernel = 2**31 + 4096, 1024
    x = marked(n, {n - 2: 1}, np.float16)
    grad = marked(n // kernel, {0: 2, -1: 3}, np.float16)
    gradient = sp.MaxPool(kernel).backward(grad, x)
    assert (gradient[0], gradient[n - 2]) == (2, 3)
    assert np.count_nonzero(gradient.view(np.uint16)) == 2
