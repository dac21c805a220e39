"""Everything that a fit found, as immutable plain data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.backends import Backend
from spectrate.kernels.families import Radial
from spectrate.losses import LOSSES, Loss
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.model.local import LocalFit
from spectrate.model.posterior import Posterior
from spectrate.model.predictor import Expansion
from spectrate.model.ranges import Ranges
from spectrate.model.values import ValueEffects


@dataclass(frozen=True)
class Validation:
    """Errors on rows that were left out, for each target, and a random sample of those rows.

    Under any loss, a residual is the target less its predicted mean.
    """

    mse: Vector
    mae: Vector
    deviance: Vector
    effective_dimension: Vector
    features: Matrix  # Without columns, if the rows are known only to the kernel.
    targets: Matrix
    residuals: Matrix
    variances: Matrix  # The process's own, without the row's unit, in the kernel's units.
    weights: Vector
    counts: Vector  # How many observations each row stands for.
    groups: Indices | None = None
    origins: Indices | None = None  # The rows' positions in the user's table.
    is_forward: bool = False  # Whether the rows came later, and so all met the same drift.

    @property
    def predictions(self) -> Matrix:
        return self.targets - self.residuals


@dataclass(frozen=True)
class Model:
    """One Gaussian process for one or more targets.

    Its mean is `expansion`, whose values are scores on the loss's own scale, and which `response`
    turns into predictions. Its variance is `posterior`'s times `amplitudes`, unless new rows are
    known only by their kernel values. `probe` is a sample of the encoded training rows.
    """

    kernel: FittedKernel
    expansion: Expansion
    alphas: Vector
    total_weight: float
    solver: str
    reason: str
    probe: Matrix
    validation: Validation | None = None
    posterior: Posterior | None = None
    amplitudes: Vector | None = None
    ranges: Ranges | None = None
    notes: tuple[str, ...] = ()
    wild_rows: tuple[int, ...] = ()
    wild_values: tuple[tuple[float, float], ...] = ()  # Each one's target, and what was expected.
    loss_name: str = "squared"
    limits: Matrix | None = None  # The least and the greatest prediction of each target.
    value_effects: tuple[ValueEffects, ...] = ()  # They add to the mean.

    def __post_init__(self) -> None:
        kernel, centres = self.kernel.kernel, self.expansion.centres
        if isinstance(kernel, Radial) and centres.shape[1:] != (kernel.embed.width,):
            raise ValueError("the centres do not fit the kernel")
        if self.posterior and self.posterior.points.shape[1:] != centres.shape[1:]:
            raise ValueError("the posterior's rows do not fit the kernel")
        for each in self.value_effects:
            if not (0 <= each.column < self.probe.shape[1] and 0 <= each.target < len(self.alphas)):
                raise ValueError("an effect is of no column, or on no target")

    @property
    def loss(self) -> Loss:
        return LOSSES[self.loss_name]

    @property
    def validated(self) -> Validation:
        """`validation`, for a caller that has made sure of there being one."""
        assert self.validation is not None
        return self.validation

    @cached_property
    def known_ranges(self) -> Ranges:
        """`ranges`, or for a file of format 1, those of the rows that it kept."""
        return self.ranges or Ranges.of(self.probe, self.kernel.encoding)

    def response(self, scores: Matrix) -> Matrix:
        """The targets that are expected at these scores."""
        means = self.loss.mean(scores)
        return means if self.limits is None else np.clip(means, *self.limits)

    def predict(self, X: Any, backend: Backend, memory: float = np.inf) -> Matrix:
        """Scores, with a column for each target, from encoded rows."""
        predictions = np.empty((X.shape[0], len(self.alphas)))
        for rows, block in self.kernel.blocks(X, memory):
            predictions[rows] = self.mean(block, self.kernel.embed(block), backend)
        return predictions

    def mean(self, block: Matrix, points: Matrix, backend: Backend) -> Matrix:
        """The scores of dense encoded rows, given their points too."""
        return self.expansion(self.kernel.kernel, points, backend) + self.offsets(block)

    def offsets(self, block: Matrix) -> Matrix | float:
        """What the exact values in dense encoded rows add to their scores."""
        if not self.value_effects:
            return 0.0
        filled, offsets = self.kernel.filled(block), np.zeros((len(block), len(self.alphas)))
        for each in self.value_effects:
            offsets[:, each.target] += each(filled)
        return offsets

    def moments(self, block: Matrix, points: Matrix, backend: Backend) -> tuple[Matrix, Matrix]:
        """`mean` and `variances`, from one search for neighbours if both need one."""
        kernel, local = self.kernel.kernel, self.expansion.correction
        if not isinstance(local, LocalFit):
            return self.mean(block, points, backend), self.variances(points, backend)
        means, variances = local.posterior.moments(kernel, points, local.residuals, backend)
        smooth = self.expansion.smooth(kernel, points, backend)
        return smooth + means + self.offsets(block), variances

    def variances(self, points: Matrix, backend: Backend) -> Matrix:
        """In the kernel's units, without the noise. Zero if there is no posterior to ask."""
        if self.posterior is None:
            return np.zeros((len(points), len(self.alphas)))
        return self.posterior.variances(self.kernel.kernel, points, backend)
