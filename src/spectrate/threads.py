"""Running compiled loops on as many threads as the process is allowed."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that the controller must find)
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")


class _BlasHold:
    """Keeps BLAS on one thread. The limit is the process's, so overlapping holders are counted."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.threads_before = 1
        self.limit: Any = None


_hold = _BlasHold()
_inside = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_hold.__init__)  # type: ignore[misc]


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def thread_count() -> int:
    """As many threads as BLAS may use, so that one limit (joblib's, OMP_NUM_THREADS) binds both."""
    if getattr(_inside, "task", False):
        return 1
    if _hold.holders:
        return _hold.threads_before
    return int(min([_cores(), *(library.num_threads for library in _blas().lib_controllers)]))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, as its idle threads spin and would take cores from ours."""
    with _hold.lock:
        if not _hold.holders:
            _hold.threads_before = thread_count()
            _hold.limit = _blas().limit(limits=1)
        _hold.holders += 1
    try:
        yield
    finally:
        with _hold.lock:
            _hold.holders -= 1
            if not _hold.holders:
                _hold.limit.restore_original_limits()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep all work on the calling thread, for a caller that is itself one of many."""
    before, _inside.task = getattr(_inside, "task", False), True
    try:
        with single_threaded_blas():
            yield
    finally:
        _inside.task = before


def threaded_map(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """`map` on threads. The pool lasts for one call, so a forked child inherits no dead threads."""
    threads = 1 if len(tasks) < 2 else min(thread_count(), len(tasks))
    if threads == 1:
        yield from map(work, tasks)
        return
    with single_threaded_blas():
        pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_inside, "task", True))
        try:
            yield from pool.map(work, tasks)
        finally:
            pool.shutdown(cancel_futures=True)  # So that Ctrl-C waits for the running tasks only.


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover `length`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
