"""Running functions on a user's Dask client: on one thread each, and never waiting in vain."""

import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import cloudpickle
import dask
from dask.utils import funcname
from distributed import Client, Future, KilledWorker, get_client, wait
from distributed.comm import CommClosedError

from spectrate.errors import InputError
from spectrate.threads import one_thread

_LOST = "the connection to the Dask scheduler was lost"


class RowsLostError(ConnectionError):
    """The cluster lost data that it has no recipe to compute again."""


@dataclass(frozen=True)
class Cluster:
    client: Client

    @classmethod
    def current(cls) -> Self:
        try:
            cluster = cls(get_client())
        except ValueError:
            raise InputError(
                "Dask data needs a client: call distributed.Client(address) first, "
                "or distributed.Client() for a cluster on this machine"
            ) from None
        if not cluster.n_threads():
            warnings.warn("the Dask cluster has no workers yet: waiting for one", stacklevel=2)
            while not cluster.n_threads():  # A task would wait by itself, but an upload gives up.
                time.sleep(0.2)
        return cluster

    def n_threads(self) -> int:
        with self._explaining_failure():
            return sum(self.client.nthreads().values())

    def start(self, recipes: list[Any]) -> list[Future]:
        """Compute delayed values together, so that the steps they share run once."""
        with self._explaining_failure():
            return self.client.compute(recipes)  # type: ignore[no-any-return]

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        with self._explaining_failure():
            return self.client.submit(OneThread(function), *arguments, pure=False)

    def share(self, value: Any) -> Future:
        """Send a value once. It goes as a task, as scattered data would die with its worker."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
            return self.submit(pickle.loads, cloudpickle.dumps(value))

    def scatter(self, value: Any) -> Future:
        """Send a value to a worker, leaving no copy on the scheduler."""
        with self._explaining_failure():
            return self.client.scatter([value], hash=False)[0]

    def result(self, future: Future) -> Any:
        with self._explaining_failure():
            while not future.done():
                self._require_scheduler()
                with suppress(TimeoutError):
                    wait([future], timeout=1)
            return future.result()

    def results(self, futures: list[Future]) -> list[Any]:
        return self.result(self.submit(list, futures))  # type: ignore[no-any-return]

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """`map` over items from this process, with only enough under way to keep workers busy."""
        shared, window = self.share(function), 2 * self.n_threads()
        running: deque[Future] = deque()
        for item in items:
            running.append(self.submit(_apply, shared, self.share(item)))
            if len(running) > window:
                yield self.result(running.popleft())
        yield from map(self.result, running)

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise ConnectionError(_LOST) from None

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        self._require_scheduler()
        try:
            yield
        except CommClosedError as error:  # The client itself may not have noticed yet.
            raise ConnectionError(_LOST) from error
        except KilledWorker as error:
            raise ConnectionError(
                "Dask's workers keep dying on one task: if for lack of memory, "
                "use smaller partitions or more workers"
            ) from error
        except Exception as error:
            self._require_scheduler()
            if isinstance(error, CancelledError):
                raise RowsLostError(f"Dask lost rows that it cannot read again: {error}") from None
            raise


@dataclass(frozen=True)
class OneThread:
    """A worker runs a task on each of its threads, so more threads within one would only fight."""

    function: Callable[..., Any]

    @property
    def __name__(self) -> str:
        return funcname(self.function).strip("_")  # type: ignore[no-any-return]

    def __call__(self, *arguments: Any) -> Any:
        with one_thread():
            return self.function(*arguments)


def _apply(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)
