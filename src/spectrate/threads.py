"""The one pool of threads, and the hold on BLAS that keeps its own threads out of the way."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, TypeAlias, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that the controller must find)
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")
Limits: TypeAlias = dict[Any, int]  # For some BLAS libraries, how many threads each may use.


class _BlasHold:
    """Who holds BLAS to one thread. The last to leave restores the limits that all share."""

    def __init__(self) -> None:
        self.shared_before: Limits = {}
        self.threads_before = 1
        self.forget_holders()

    def forget_holders(self) -> None:
        self.lock = threading.RLock()  # The collector may close a `threaded_map` at any moment.
        self.holders: set[object] = set()


@lru_cache(maxsize=1)
def _pool(threads: int) -> ThreadPoolExecutor:
    """Kept, as starting threads takes as long as many a task."""
    return ThreadPoolExecutor(threads, "spectrate", _become_worker)


_hold = _BlasHold()
_inside = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_hold.forget_holders)
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of its threads.


def thread_count() -> int:
    """As many threads as BLAS may use, so that one limit (joblib's, OMP_NUM_THREADS) binds both."""
    if getattr(_inside, "task", False):
        return 1
    with _hold.lock:
        return _hold.threads_before if _hold.holders else _allowed_threads()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, as its idle threads spin and would take cores from ours."""
    holder = object()
    with _hold.lock:
        if not _hold.holders:
            _hold.threads_before = _allowed_threads()
        _hold.holders.add(holder)
        _hold.shared_before |= _limit_to_one(_libraries(per_thread=False))
        own_before = _limit_to_one(_libraries(per_thread=True))
    try:
        yield
    finally:
        with _hold.lock:
            _restore(own_before)
            _hold.holders.discard(holder)
            if not _hold.holders:
                _restore(_hold.shared_before)
                _hold.shared_before = {}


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
    """`map` on threads."""
    threads = 1 if len(tasks) < 2 else thread_count()
    if threads == 1:
        yield from map(work, tasks)
        return
    with single_threaded_blas():
        pool, futures = _pool(threads), deque[Future[Result]]()
        try:
            futures.extend(pool.submit(work, task) for task in tasks)
            while futures:
                yield futures[0].result()
                futures.popleft()
        finally:  # So that Ctrl-C waits for the running tasks only.
            wait([future for future in futures if not future.cancel()])


def interruptibly(work: Callable[[], Result]) -> Result:
    """Run one long native call aside, so that the main thread still hears Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[Result] = Future()
    limits = {library: library.num_threads for library in _libraries(per_thread=True)}

    def run() -> None:
        try:
            _set(limits)
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run).start()
    return outcome.result()


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover `length`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _become_worker() -> None:
    _inside.task = True
    _limit_to_one(_libraries(per_thread=True))


def _allowed_threads() -> int:
    return int(min([_cores(), *(library.num_threads for library in _blas().lib_controllers)]))


def _libraries(per_thread: bool) -> list[Any]:
    """The libraries whose limit binds only the thread that sets it, or else all the others."""
    return [library for library in _blas().lib_controllers if _is_per_thread(library) == per_thread]


def _is_per_thread(library: Any) -> bool:
    on_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    return bool(on_openmp or library.internal_api == "mkl")


def _limit_to_one(libraries: Iterable[Any]) -> Limits:
    """Returns the earlier limits of those that had more."""
    before = {library: count for library in libraries if (count := library.num_threads) > 1}
    _set(dict.fromkeys(before, 1))
    return before


def _restore(before: Limits) -> None:
    """A limit that someone else has set meanwhile stands."""
    _set({library: count for library, count in before.items() if library.num_threads == 1})


def _set(limits: Limits) -> None:
    # threadpoolctl reserves OpenBLAS for the first thread to set it, until that thread leaves a
    # `with` block. This block limits no library, and only frees OpenBLAS for the next thread.
    if limits:
        with _blas().select(user_api=[]).limit():
            for library, count in limits.items():
                library.set_num_threads(count)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _cores() -> int:
    return int(joblib.cpu_count())
