"""What a Gaussian process does not know of several points together: their covariance."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from spectrate.arrays import Matrix, Vector, column_dots, spread
from spectrate.backends import Backend
from spectrate.backends.jitter import factorise
from spectrate.kernels.profiles import Form
from spectrate.model.record import Model
from spectrate.threads import spans

_MOST_ROWS = 4096  # A factor of this many takes about as long as a fit that is tuned.
_BLOCK = 256


@dataclass(frozen=True)
class Process:
    """Given labels at `points`, of which a typical one has the variance `noise`.

    The covariance is in the kernel's units: k(a, b) - wᵃ·wᵇ + gᵃ·gᵇ, for w and g from `knowledge`.
    """

    form: Form
    points: Matrix
    factor: Matrix
    ones: Vector | None  # L⁻¹1, if there is an intercept.
    noise: float
    backend: Backend

    @classmethod
    def given(
        cls,
        form: Form,
        points: Matrix,
        noise: Vector,
        share: float,
        intercept: bool,
        backend: Backend,
    ) -> Self:
        """The points are this `share` of the training rows, and stand for all."""
        factor = factorise(partial(backend.gram, form, points), share * noise, backend)[0]
        ones = backend.solve_triangular(factor, np.ones((len(points), 1)))[:, 0]
        return cls(
            form, points, factor, ones if intercept else None, float(np.median(noise)), backend
        )

    @classmethod
    def of(cls, model: Model, alpha: float, backend: Backend, most_rows: int = _MOST_ROWS) -> Self:
        """A model's own. In a file of format 1, the centres are all that is left of its rows."""
        posterior, form = model.posterior, model.kernel.kernel.form
        points = posterior.points if posterior else model.expansion.centres
        weights = posterior.weights if posterior else np.ones(len(points))
        whole = (
            weights.sum() * getattr(posterior, "multiple", 1) if posterior else model.total_weight
        )
        kept = spread(np.arange(len(points)), most_rows)
        points, weights = points[kept].astype(np.float64), weights[kept]
        intercept = posterior is None or posterior.intercept
        return cls.given(form, points, alpha / weights, weights.sum() / whole, intercept, backend)

    def between(self, a: Matrix, b: Matrix) -> Matrix:
        return self.backend.block(self.form, a, b)

    def knowledge(self, values: Matrix) -> tuple[Matrix, Vector]:
        """w and g for means of the process. A row of `values` is one's kernel with `points`."""
        whitened = self.backend.solve_triangular(self.factor, values.T)
        if self.ones is None:
            return whitened, np.zeros(len(values))
        return whitened, (1 - self.ones @ whitened) / np.linalg.norm(self.ones)

    def variance_of_mean(self, points: Matrix) -> float:
        known, constant = self.knowledge(self.between(points, self.points).mean(0, keepdims=True))
        prior = self.between(points, points).mean()
        return max(float(prior - column_dots(known, known)[0] + constant[0] ** 2), 0)

    def fill_covariance(self, out: Matrix, points: Matrix, unit: float = 1.0) -> None:
        """In multiples of `unit`. `out` may be in single precision, as what cancels has by then."""
        blocks = spans(len(points), _BLOCK)
        parts = [self.knowledge(self.between(points[rows], self.points)) for rows in blocks]
        for first, (a, (known_a, constant_a)) in enumerate(zip(blocks, parts, strict=True)):
            for b, (known_b, constant_b) in zip(blocks[first:], parts[first:], strict=True):
                block = self.between(points[a], points[b]) - known_a.T @ known_b
                out[a, b] = (block + np.outer(constant_a, constant_b)) / unit
                out[b, a] = out[a, b].T
