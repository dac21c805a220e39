"""The methods that act on a fitted model, for the regressor and the classifier alike."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np

from spectrate.acting.columns import Column
from spectrate.acting.effects import Effects
from spectrate.acting.results import Effect, Explanation
from spectrate.acting.scales import AnswerScale
from spectrate.acting.selection import next_rows
from spectrate.acting.shapley import Explainer
from spectrate.arrays import Indices
from spectrate.backends import Backend
from spectrate.errors import InputError, checked_share
from spectrate.estimators.fitted import Fitted
from spectrate.rows.batch import taken
from spectrate.rows.features import dense, is_dask, is_frame, is_lazy
from spectrate.threads import spans

_BATCH_CELLS = 2**21


class Acting:
    """A part of `KernelEstimator`, which supplies the abstract members."""

    @property
    @abstractmethod
    def _state(self) -> Fitted: ...

    @property
    @abstractmethod
    def _backend(self) -> Backend: ...

    @abstractmethod
    def _calibrated(self) -> Fitted: ...

    @abstractmethod
    def _encoded(self, X: Any) -> Any: ...

    def explain(
        self, X: Any, background: Any = None, scale: str = "auto", tolerance: float | None = None
    ) -> Explanation:
        """Each column's signed contribution to each row's prediction: its Shapley value.

        Parameters
        ----------
        X
            The rows to explain, in memory.
        background
            The rows to compare them with, all of which are used. By default, training rows.
        scale
            "response" for predictions or probabilities, or "link" for log-odds and logarithms.
            "auto" is the link's scale for classes and counts, and otherwise the prediction's.
        tolerance
            The sampling error to allow, over the values' size. The default is 0.01 up to eight
            columns, and beyond that as near to it as a limited number of walks allows.

        Returns
        -------
        Explanation
            Its `baseline` plus a row of its `values` is that row's prediction, on the scale.

        References
        ----------
        Lundberg and Lee, A unified approach to interpreting model predictions, NeurIPS, 2017.

        Examples
        --------
        >>> import numpy as np
        >>> import spectrate as sr
        >>> X = np.random.default_rng(0).normal(size=(60, 2))
        >>> model = sr.AutoKernelRidge("linear", 1, 1e-9).fit(X, 5 + X @ [3, -1])
        >>> why = model.explain([[1, 2]], background=[[0, 0]])
        >>> print(why.baseline.round(3), why.values.round(3))
        5.0 [[ 3. -2.]]
        """
        if tolerance is not None:
            checked_share("tolerance", tolerance)
        fitted, features = self._state, self._encoded(_in_memory(X))
        if background is not None:
            background = fitted.kernel.filled(dense(self._encoded(_in_memory(background))))
        on_scale = AnswerScale.of(fitted, scale)
        explainer = Explainer.plan(fitted, on_scale, self._backend, background, tolerance)
        values, columns = explainer(features), fitted.kernel.names
        places = list(range(len(columns)))
        if fitted.feature_names is not None and is_frame(X):  # It may have more, or fewer.
            known = dict(zip(columns, places, strict=True))
            columns = tuple(map(str, nw.from_native(X).columns))
            places = [known.get(name, -1) for name in columns]
        return Explanation(
            on_scale.shaped(np.pad(values, [(0, 0), (0, 1), (0, 0)])[:, places]),
            on_scale.shaped(explainer.baseline),
            columns,
            on_scale.outputs,
            on_scale.quantity,
            explainer.error,
            partial(_cells, fitted.kernel, features, places),
        )

    def effect(
        self, column: str | int, values: Any = None, level: float = 0.9, scale: str = "response"
    ) -> Effect:
        """The mean prediction over the training rows as one column changes, with a band.

        Parameters
        ----------
        column
            Its name, or its position from 0.
        values
            What to set it to. By default, values across its range, or its commonest levels.
        level
            The probability with which the band holds the true mean, if the model is right.
        scale
            "response" for predictions or probabilities, or "link" for log-odds and logarithms.

        References
        ----------
        Friedman, Greedy function approximation: a gradient boosting machine, Annals of Statistics
        29, 2001.

        Examples
        --------
        >>> import numpy as np
        >>> import spectrate as sr
        >>> X = np.random.default_rng(0).uniform(-2, 2, (100, 2))
        >>> model = sr.AutoKernelRidge("rbf", 2, 1e-6).fit(X, X[:, 0] ** 2 + X[:, 1])
        >>> curve = model.effect(0, values=[0, 1]).predictions
        >>> print(f"{curve[1] - curve[0]:.2f}")
        1.00
        """
        checked_share("level", level)
        effects = Effects(self._state, AnswerScale.of(self._state, scale), self._backend)
        return effects(Column.find(self._state.kernel, column), values, level)

    def next_rows(self, pool: Any, count: int) -> Indices:
        """The unlabelled rows whose labels should lower the error on the pool most, best first.

        Parameters
        ----------
        pool
            Rows like those that will be predicted. They are read once, a part at a time, so a
            Polars LazyFrame or Dask data need not fit in memory.
        count
            How many to choose.

        Returns
        -------
        ndarray
            Positions in the pool. Outliers, and copies of other picks or of training rows, are
            chosen only when nothing else is left.

        References
        ----------
        Cohn, Ghahramani and Jordan, Active learning with statistical models, Journal of Artificial
        Intelligence Research 4, 1996.

        Examples
        --------
        >>> import numpy as np
        >>> import spectrate as sr
        >>> model = sr.AutoKernelRidge("rbf", 1, 0.01).fit([[0], [1], [2]], [0, 1, 0])
        >>> pool = np.array([[0.5], [1.0], [3.0], [3.5], [4.0]])
        >>> pool[model.next_rows(pool, 1)]
        array([[3.5]])
        """
        fitted = self._calibrated()
        batches = (fitted.kernel.encode(part, type(self).__name__) for part in _parts(pool))
        return next_rows(fitted, batches, count, self._backend)


def _in_memory(X: Any) -> Any:
    if is_lazy(X):
        raise InputError("explain takes rows in memory: collect or compute the ones that you need")
    if not np.shape(X) or not np.shape(X)[0]:
        raise InputError("the table has 0 rows")
    return X


def _cells(kernel: Any, features: Any, places: list[int], row: int) -> list[str]:
    block = dense(features[[row]])
    columns = [Column(kernel, place) if place >= 0 else None for place in places]
    return [each.texts(block[:, each.places])[0] if each else "" for each in columns]


def _parts(pool: Any) -> Iterator[Any]:
    """A table's rows in order, in parts that are small enough to encode, and never empty."""
    if is_dask(pool):
        blocks = pool.rechunk({1: -1}) if hasattr(pool, "rechunk") and pool.ndim == 2 else pool
        for block in np.ravel(blocks.to_delayed()):
            yield from _parts(block.compute())
    elif is_lazy(pool):
        from spectrate.fitting.streaming import batches  # Slow to import.

        yield from batches(pool)
    else:
        pool = pool if hasattr(pool, "shape") else np.asarray(pool)
        pool = pool.tocsr() if hasattr(pool, "tocsr") else pool
        if not pool.shape:
            raise InputError("the pool must be a table of rows")
        for part in spans(pool.shape[0], _BATCH_CELLS // max(pool.shape[-1], 1) + 1):
            yield taken(pool, part)
