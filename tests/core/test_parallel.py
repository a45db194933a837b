import threading
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from brevox.core.errors import InputError
from brevox.core.parallel import blocks, parallel_map, worker_count


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setenv("BREVOX_THREADS", "2")


def blas_threads(_=None):
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


@pytest.mark.parametrize("size", [0, 1, 2, 50])
def test_results_are_those_of_map(size):
    assert list(parallel_map(str, range(size))) == list(map(str, range(size)))


def test_order_holds_when_a_later_item_finishes_first():
    second_done = threading.Event()

    def work(item):
        return second_done.wait(30) if item == "first" else second_done.set()

    assert list(parallel_map(work, ["first", "second"])) == [True, None]


def test_few_items_are_taken_ahead():
    items = count()
    results = parallel_map(str, items)
    assert next(results) == "0"
    results.close()
    assert next(items) <= 5


def test_an_error_comes_in_its_turn_and_ends_the_threads():
    before = threading.active_count()
    results = parallel_map(lambda item: 6 // item, [3, 0, *range(100)])
    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert threading.active_count() <= before


def test_a_map_inside_a_worker_stays_on_its_thread():
    def threads_used(_):
        return {threading.get_ident(), *parallel_map(lambda _: threading.get_ident(), range(5))}

    assert [len(used) for used in parallel_map(threads_used, range(3))] == [1, 1, 1]


def test_one_worker_is_the_callers_own_thread(monkeypatch):
    monkeypatch.setenv("BREVOX_THREADS", "1")
    seen = parallel_map(lambda _: (threading.get_ident(), blas_threads()), range(3))
    assert set(seen) == {(threading.get_ident(), 1)}


def test_blas_is_single_threaded_until_the_last_overlapping_map_ends():
    with threadpool_limits(2):
        usual = blas_threads()
        first, second = parallel_map(blas_threads, range(2)), parallel_map(blas_threads, range(9))
        assert {next(first), next(second), *first, *second} == {1}
        assert blas_threads() == usual


def test_the_worker_count_comes_from_the_environment(monkeypatch):
    assert worker_count() == 2
    monkeypatch.delenv("BREVOX_THREADS")
    assert worker_count() >= 1
    monkeypatch.setenv("BREVOX_THREADS", "many")
    with pytest.raises(InputError, match="BREVOX_THREADS"):
        worker_count()


@given(st.integers(0, 100), st.integers(1, 30))
def test_blocks_cover_everything_once(total, size):
    parts = [range(part.start, part.stop) for part in blocks(total, size)]
    assert [index for part in parts for index in part] == list(range(total))
    assert all(0 < len(part) <= size for part in parts)
