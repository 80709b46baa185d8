"""A result from the pool is an ordinary ndarray, and its allocator serves no other array."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name

import fusewise as fw

COUNT = 100_000
add_one = fw.compile("x + 1")


def compute_result(count=COUNT):
    return add_one(np.arange(float(count)))


@pytest.mark.parametrize("count", [100, 8192, COUNT, 1_000_000])
def test_result_owns_its_data_and_can_be_made_writeable_again(count):
    result = compute_result(count)
    assert result.flags.owndata and result.base is None
    result.flags.writeable = False
    result.flags.writeable = True
    result[0] = -1
    np.testing.assert_array_equal(result, [-1, *range(2, count + 1)])


@pytest.mark.parametrize("new_count", [0, 10, COUNT + 1, 10 * COUNT])
def test_resize_keeps_the_values_and_returns_the_block_to_the_pool(new_count):
    result, expected = compute_result(), np.arange(COUNT) + 1.0
    fw.release_caches()
    for count in (new_count, 2 * new_count + 1):
        result.resize(count, refcheck=False)
        expected.resize(count, refcheck=False)
        assert fw.statistics().pool_bytes >= 8 * COUNT
        add_one(np.zeros(COUNT))  # reuses the block
        np.testing.assert_array_equal(result, expected)


def test_failed_resize_leaves_the_result_intact():
    result = compute_result()
    with pytest.raises(MemoryError):
        result.resize(2**58, refcheck=False)
    np.testing.assert_array_equal(result, np.arange(COUNT) + 1.0)


def test_block_is_reused_after_last_view_is_released():
    fw.release_caches()
    x = np.zeros(COUNT)
    result = add_one(x)
    address, view = result.ctypes.data, result[::2]
    del result
    assert fw.statistics().pool_bytes == 0
    del view
    assert fw.statistics().pool_bytes >= 8 * COUNT
    assert add_one(x).ctypes.data == address


def test_result_is_offset_from_an_input_that_would_alias_it():
    buffer = np.zeros(COUNT + 1024)
    start_index = (-buffer.ctypes.data - 128) % 4096 // 8  # two cache lines before a page boundary
    x = buffer[start_index : start_index + COUNT]
    address = add_one(x).ctypes.data
    assert address % 64 == 0 and (address - x.ctypes.data) % 4096 >= 12 * 64


def test_result_keeps_a_permuted_layout():
    x = np.arange(60_000.0).reshape(30, 40, 50).transpose(1, 2, 0)
    result, expected = add_one(x), x + 1
    assert result.flags.owndata and result.strides == expected.strides
    assert not result.flags.c_contiguous and not result.flags.f_contiguous
    np.testing.assert_array_equal(result, expected)


def test_in_place_methods_that_allocate():
    result = add_one(np.arange(float(COUNT))[::-1].reshape(-1, 2))
    result.sort(axis=0, kind="stable")
    np.testing.assert_array_equal(result, np.arange(1.0, COUNT + 1).reshape(-1, 2)[:, ::-1])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)), result)
    result.__setstate__(np.arange(3).__reduce__()[2])
    assert result.tolist() == [0, 1, 2]


def test_allocator_serves_no_other_array_or_thread():
    def collect_handler_names(_):
        result = compute_result()
        assert get_handler_name(result) == "fusewise_pool"
        return {get_handler_name(), *map(get_handler_name, [np.empty(COUNT), result.copy(), result + 1])}

    expected = {get_handler_name(np.empty(1))}
    assert collect_handler_names(0) == expected
    with ThreadPoolExecutor(4) as executor:
        assert set().union(*executor.map(collect_handler_names, range(200))) == expected


def test_tracemalloc_counts_the_result():
    x = np.zeros(COUNT)
    tracemalloc.start()
    try:
        result = add_one(x)
        assert tracemalloc.get_traced_memory()[0] >= result.nbytes
        del result
        assert tracemalloc.get_traced_memory()[0] < x.nbytes
    finally:
        tracemalloc.stop()
