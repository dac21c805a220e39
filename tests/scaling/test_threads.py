"""Whatever the order in which threads come and go, BLAS gets its threads back."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from spectrate import threads


def blas_threads():
    return {library.num_threads for library in threads._blas().lib_controllers}


class LikeMKL(threading.local):
    """Each thread has a limit of its own."""

    internal_api, num_threads = "mkl", 2

    def set_num_threads(self, count):
        self.num_threads = count


@pytest.fixture(params=["installed", "per thread"])
def on(request, monkeypatch):
    """Two living threads, as functions that call their argument there. BLAS may use two."""
    monkeypatch.setattr(threads, "_cores", lambda: 2)
    threads._pool.cache_clear()  # Its workers set their limits when they start.
    if request.param == "per thread":
        blas = SimpleNamespace(lib_controllers=[LikeMKL()], select=ThreadpoolController().select)
        monkeypatch.setattr(threads, "_blas", lambda: blas)
    before = {library: library.num_threads for library in threads._blas().lib_controllers}
    if not before:
        pytest.skip("this BLAS cannot be limited")
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        callers = [lambda *call, p=pool: p.submit(*call).result() for pool in (first, second)]
        for call in (*callers, lambda function, limits: function(limits)):
            call(threads._set, dict.fromkeys(before, 2))
        yield callers
    threads._set(before)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_overlapping_holders_leave_blas_as_it_was(on, order):
    holds = [threads.one_thread(), threads.single_threaded_blas()]
    for call, hold in zip(on, holds, strict=True):
        call(hold.__enter__)
    assert [call(threads.thread_count) for call in on] == [1, 2]
    for index in order:
        assert on[index](blas_threads) == {1}
        on[index](holds[index].__exit__, None, None, None)
    assert [call(blas_threads) for call in on] == [{2}, {2}]


@pytest.mark.parametrize("on", ["installed"], indirect=True)
def test_a_limit_that_ends_during_a_hold_is_not_brought_back(on):
    theirs, hold = on[0](threadpool_limits, 1), threads.single_threaded_blas()
    on[0](theirs.__enter__)
    on[1](hold.__enter__)
    on[0](theirs.__exit__, None, None, None)
    on[1](hold.__exit__, None, None, None)
    assert [call(blas_threads) for call in on] == [{2}, {2}]


def test_the_pool_keeps_each_task_to_one_thread(on):
    def look(_):
        return threading.get_ident() != caller, threads.thread_count(), blas_threads()

    caller = threading.get_ident()
    assert list(threads.threaded_map(look, range(4))) == [(True, 1, {1})] * 4
    assert blas_threads() == {2}


def test_a_call_run_aside_keeps_its_limit_and_its_error(on):
    with threads.single_threaded_blas():
        assert threads.interruptibly(blas_threads) == {1}
    with pytest.raises(ZeroDivisionError):
        threads.interruptibly(lambda: 1 / 0)
