"""What the Gaussian process behind a fit does not know: its variance at new points.

Variances are in the kernel's units, and leave out the noise. A posterior stores only rows, and
factorises when it is first asked, since most fits never are.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from spectrate.arrays import Indices, Matrix, Vector, column_dots, spread
from spectrate.backends import Backend
from spectrate.backends.jitter import factorise
from spectrate.kernels.base import Kernel
from spectrate.model.index import Index, arrange
from spectrate.model.nearby import kriging_weights, stacked_grams
from spectrate.threads import spans, threaded_map

_MOST_ALPHAS = 4  # Each costs a factor, and a variance changes slowly with α.
_BLOCK_ENTRIES = 2**18
_CANDIDATES_PER_PIVOT = 4


def shared_alphas(alphas: Vector, room: float = _MOST_ALPHAS) -> Vector:
    """`alphas` if there is room for so many different ones, or else the nearest of a few."""
    count = int(np.clip(room, 1, _MOST_ALPHAS))
    if len(set(alphas)) <= count:
        return alphas
    few = np.quantile(alphas, (np.arange(count) + 0.5) / count, method="inverted_cdf")
    return np.asarray(few[np.searchsorted(np.sqrt(few[1:] * few[:-1]), alphas)])


def bounded(variances: Matrix) -> Matrix:
    """Beyond float64's range, all that is known is that nothing is."""
    return np.nan_to_num(np.maximum(variances, 0), nan=np.inf, posinf=np.inf)


@dataclass(frozen=True)
class Posterior(ABC):
    """The process given `points` with the noise α / `weights`, for each target's α."""

    points: Matrix
    weights: Vector
    alphas: Vector
    intercept: bool

    def __post_init__(self) -> None:
        if self.weights.shape != self.points.shape[:1]:
            raise ValueError("the weights do not fit the rows")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prepared"}

    def variances(self, kernel: Kernel, points: Matrix, backend: Backend) -> Matrix:
        """The variance at each point, with a column for each target."""
        variances = self._evaluate(self._ready(kernel, backend), kernel, points, backend)
        return bounded(variances)[:, np.unique_inverse(self.alphas)[1]]

    def _ready(self, kernel: Kernel, backend: Backend) -> Any:
        if "_prepared" not in vars(self):
            vars(self)["_prepared"] = self._prepare(kernel, np.unique(self.alphas), backend)
        return vars(self)["_prepared"]

    @abstractmethod
    def _prepare(self, kernel: Kernel, alphas: Vector, backend: Backend) -> Any: ...

    @abstractmethod
    def _evaluate(self, prepared: Any, kernel: Kernel, points: Matrix, backend: Backend) -> Matrix:
        """A column for each distinct α."""


@dataclass(frozen=True)
class ExactPosterior(Posterior):
    """k(x, x) - kᵀA⁻¹k, and the doubt about any intercept. Costs n² a point."""

    def _prepare(self, kernel: Kernel, alphas: Vector, backend: Backend) -> list[Any]:
        build, ones = partial(backend.gram, kernel.form, self.points), np.ones(len(self.points))
        factors = [factorise(build, alpha / self.weights, backend)[0] for alpha in alphas]
        return [(L, backend.solve_triangular(L, ones[:, None].copy())[:, 0]) for L in factors]

    def _evaluate(self, prepared: Any, kernel: Kernel, points: Matrix, backend: Backend) -> Matrix:
        variances = np.repeat(kernel.diagonal(points)[:, None], len(prepared), axis=1)
        n = len(self.points)
        # A block is small beside the factor, yet wide enough for BLAS to run at full speed.
        for rows in spans(len(points), max(n // 24, _BLOCK_ENTRIES // n, 1)):
            for index, (factor, ones) in enumerate(prepared):
                values = backend.block(kernel.form, points[rows], self.points)
                whitened = backend.solve_triangular(factor, values.T)
                variances[rows, index] -= column_dots(whitened, whitened)
                if self.intercept:
                    variances[rows, index] += (1 - ones @ whitened) ** 2 / (ones @ ones)
        return variances


@dataclass(frozen=True)
class _LowRank:
    """Features φ of the pivots, whose products give the smooth part of the kernel."""

    pivots: Matrix
    whitening: Matrix
    features: Matrix  # Of the posterior's own rows.
    alphas: Vector
    roots: list[Matrix]  # For each α, R for which the features' weights have the covariance RRᵀ.
    search: tuple[Index, Indices] | None  # An index of the rows, and their order in it.


@dataclass(frozen=True)
class NearbyPosterior(Posterior):
    """A few pivots carry the smooth part of the process, and a point's nearest rows the rest.

    The pivots' weights are learned from all rows, each standing for `multiple` rows, as if the
    rest were noise (Snelson and Ghahramani, 2006). The rest is conditioned on the neighbours
    (Vecchia, 1988).
    """

    multiple: float
    n_pivots: int
    n_neighbours: int

    def _prepare(self, kernel: Kernel, alphas: Vector, backend: Backend) -> _LowRank:
        pivots, whitening = self._pivots(kernel, backend)
        features, rest = np.empty((len(self.points), len(pivots))), np.empty(len(self.points))
        for rows in spans(len(features), _BLOCK_ENTRIES // len(pivots)):
            points = self.points[rows].astype(np.float64)
            features[rows] = backend.block(kernel.form, points, pivots) @ whitening
            rest[rows] = _unexplained(kernel, points, features[rows])
        roots = [self._root(features, rest + alpha / self.weights, backend) for alpha in alphas]
        if not self.n_neighbours:
            return _LowRank(pivots, whitening, rest, alphas, roots, None)
        order = arrange(kernel, self.points, np.arange(len(self.points)))
        search = Index(kernel, self.points[order]), order
        return _LowRank(pivots, whitening, features, alphas, roots, search)

    def _pivots(self, kernel: Kernel, backend: Backend) -> tuple[Matrix, Matrix]:
        """The points that a pivoted Cholesky factorisation takes first, and L⁻ᵀ for them."""
        candidates = spread(self.points, _CANDIDATES_PER_PIVOT * self.n_pivots).astype(np.float64)
        gram = backend.gram(kernel.form, candidates)
        least = 1e-12 * (np.diag(gram).max() or 1)
        gram[np.diag_indices_from(gram)] += least
        factor, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, 100 * least, lower=True)
        count = int(np.clip(rank, 1, self.n_pivots))
        inverse = scipy.linalg.solve_triangular(factor[:count, :count], np.eye(count), lower=True)
        return candidates[order[:count] - 1], inverse.T

    def _root(self, features: Matrix, noise: Vector, backend: Backend) -> Matrix:
        size = features.shape[1] + 1
        precision = np.zeros((size, size), order="F")
        for rows in spans(len(features), _BLOCK_ENTRIES // size):
            scaled = self._with_constant(features[rows], 1.0) / np.sqrt(noise[rows, None])
            backend.add_gram(precision, scaled.T, self.multiple)
        prior = np.append(np.ones(size - 1), 0.0 if self.intercept else 1.0)
        factor = factorise(partial(precision.copy, order="F"), prior, backend)[0]
        backend.invert_factor(factor)
        return np.tril(factor).T

    def _evaluate(
        self, prepared: _LowRank, kernel: Kernel, points: Matrix, backend: Backend
    ) -> Matrix:
        def at(rows: slice) -> Matrix:
            own = backend.block(kernel.form, points[rows], prepared.pivots) @ prepared.whitening
            rest = _unexplained(kernel, points[rows], own)
            if prepared.search:
                index, order = prepared.search
                near = order[index.near(points[rows], min(self.n_neighbours, len(order)))]
                parts = self._given(near, points[rows], own, rest, prepared, kernel, backend)
            else:
                parts = [(rest, self._with_constant(own, 1.0))] * len(prepared.roots)
            pairs = zip(parts, prepared.roots, strict=True)
            return np.column_stack([left + _squares(g @ root) for (left, g), root in pairs])

        step = _BLOCK_ENTRIES // (len(prepared.pivots) * (self.n_neighbours + 2)) + 1
        return np.vstack(list(threaded_map(at, spans(len(points), step))))

    def _given(
        self,
        near: Indices,
        points: Matrix,
        own: Matrix,
        rest: Vector,
        prepared: _LowRank,
        kernel: Kernel,
        backend: Backend,
    ) -> list[tuple[Vector, Matrix]]:
        """For each α: what is left of `rest`, and of the features, given the `near` rows."""
        features = np.concatenate([prepared.features[near], own[:, None]], axis=1)
        matrices = stacked_grams(kernel, np.hstack([self.points[near], points[:, None]]), backend)
        rounding = 1e-12 * np.einsum("bii->bi", matrices)[:, :-1]
        matrices -= features @ features.mT
        parts = []
        for alpha in prepared.alphas:
            weights = kriging_weights(matrices, alpha / self.weights[near] + rounding)
            left = own - (weights[:, None] @ features[:, :-1])[:, 0]
            explained = np.vecdot(weights, matrices[:, -1, :-1])
            parts.append((rest - explained, self._with_constant(left, 1 - weights.sum(axis=1))))
        return parts

    def _with_constant(self, features: Matrix, constant: Vector | float) -> Matrix:
        column = np.broadcast_to(constant if self.intercept else 0.0, len(features))
        return np.column_stack([features, column])


def _unexplained(kernel: Kernel, points: Matrix, features: Matrix) -> Vector:
    """The variance that the pivots leave, down to where rounding takes over."""
    whole = kernel.diagonal(points)
    return np.asarray(np.maximum(whole - _squares(features), 1e-12 * whole + 1e-200))


def _squares(rows: Matrix) -> Vector:
    return np.asarray(np.vecdot(rows, rows))
