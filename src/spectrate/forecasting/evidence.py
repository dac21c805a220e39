"""Everything that a forecast measures on the pilot. The rest is arithmetic on this record."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import Training, train
from spectrate.rows.copies import merge_copies
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split

_SPECTRUM_ROWS = 2000
_SPECTRUM_BYTES = 48  # For each entry of the kernel matrix, with the eigensolver's workspace.
_PARTS, _ROWS_IN_PARTS = 4, 24_000


@dataclass(frozen=True)
class Evidence:
    """What one pilot shows. The last axis of each array but `eigenvalues` is the target."""

    n_rows: int  # Separate observations: a copied row counts once.
    n_copies: int
    mse: Vector  # Honest estimates of the test error,
    mae: Vector
    residuals: Matrix  # and left-out residuals under a kernel that may have learned from them.
    units: Indices | None  # For each residual, the group that was left out with it.
    part_rows: float  # The same kernel's left-out error within a part of the pilot.
    part_mse: Vector
    eigenvalues: Vector  # Of the centred kernel matrix over its size, largest first,
    powers: Matrix  # and the target's squared projection on each eigenvector.
    n_units: int  # Independent draws: groups if there are any, or else rows.
    alphas: Vector
    tunes_alpha: bool
    learns_kernel: bool

    def for_target(self, index: int) -> Self:
        names = ("mse", "mae", "residuals", "part_mse", "powers", "alphas")
        return replace(self, **{name: getattr(self, name)[..., [index]] for name in names})

    @property
    def n_judged(self) -> int:
        """The independent draws behind today's error."""
        return min(len(self.residuals), self.n_units)

    @property
    def is_exact(self) -> bool:
        """Whether there is no error at all, as for a constant target."""
        return not (self.powers.any() and self.residuals.any() and self.part_mse.any())

    @property
    def explained(self) -> float:
        """The share of the target's variance that the fit explains."""
        return max(1 - float(self.mse.mean() / self.powers.mean()), 0.0)

    @property
    def recent_fall(self) -> float:
        """ln(error in a part / error in the whole), with the same kernel."""
        return float(np.log(self.part_mse.mean() / np.mean(self.residuals**2)))

    @property
    def normality(self) -> float:
        """The residuals' worth over that of as many normal ones: little, if a few dominate."""
        if_normal = 2 / self.n_judged
        return if_normal / max(self.relative_error(2) ** 2, if_normal)

    def relative_error(self, power: int) -> float:
        return relative_error(self.residuals, self.units, power)


def relative_error(residuals: Matrix, units: Indices | None, power: int) -> float:
    """The standard error of the mean of |residual|^power, as a share of that mean.

    Rows with the same value of `units` may err together.
    """
    losses = np.mean(np.abs(residuals) ** power, axis=1)
    if not losses.any():
        return 0.0
    excess = losses / losses.mean() - 1
    return float(np.linalg.norm(excess if units is None else np.bincount(units, excess))) / len(
        losses
    )


def observations(sample: Sample) -> Sample:
    """A row for each separate observation behind a sample whose copies were merged."""
    counts = np.ones(len(sample), int) if sample.counts is None else sample.counts.astype(int)
    rows = sample[np.repeat(np.arange(len(sample)), counts)]
    return replace(rows, weights=np.ones(len(rows)), counts=None, held=None)


def distinct_rows(inputs: Inputs) -> Inputs:
    return replace(inputs, sample=observations(merge_copies(inputs.sample, inputs.matrix)))


def measure(settings: Settings, inputs: Inputs, training: Training, n_copies: int = 0) -> Evidence:
    """Read the evidence from a validated fit to `inputs`."""
    rng = np.random.default_rng(settings.random_state)
    validation, left_out = training.model.validation, training.left_out
    assert validation is not None
    assert left_out is not None
    judged = observations(replace(left_out.judged, Y=left_out.residuals))
    rows, independent = inputs.sample, _one_from_each_group(observations(training.sample), rng)
    # The fit still holds its share of the memory.
    settings = replace(settings, max_memory=int(0.6 * settings.memory))
    size = min(_SPECTRUM_ROWS, isqrt(settings.memory // _SPECTRUM_BYTES))
    return Evidence(
        len(rows),
        n_copies,
        validation.mse,
        validation.mae,
        judged.Y,
        judged.groups,
        *_error_in_parts(settings, inputs, training, rng),
        *_decomposed(training, independent.at_most(size, rng)),
        len(rows) if rows.groups is None else len(np.unique(rows.groups)),
        training.model.alphas,
        settings.alpha is None,
        settings.chooses_kernel,
    )


def _error_in_parts(
    settings: Settings, inputs: Inputs, training: Training, rng: np.random.Generator
) -> tuple[float, Vector]:
    """The size of a quarter of the pilot, and the mean left-out error within the quarters.

    Each row is scored here and in the whole pilot, so most noise cancels from the errors' ratio.
    """
    if inputs.matrix is None:
        settings = replace(settings, kernel=training.model.kernel, length_scale=None)
    rows = inputs.sample
    parts = Split(rows).folds(_PARTS, rng)[: 1 + _ROWS_IN_PARTS * _PARTS // len(rows)]
    errors = []
    for part in parts:
        fit = train(settings, replace(inputs, sample=rows[part]), training.system.backend)
        assert fit.model.validation is not None
        errors.append(fit.model.validation.mse)
    sizes = [part.sum() for part in parts]
    return float(np.mean(sizes)), np.average(errors, axis=0, weights=sizes)


def _one_from_each_group(sample: Sample, rng: np.random.Generator) -> Sample:
    """What a group's rows share would pass for signal, so each group gives one row."""
    if sample.groups is None:
        return sample
    order = rng.permutation(len(sample))
    return sample[order[np.unique(sample.groups[order], return_index=True)[1]]]


def _decomposed(training: Training, points: Sample) -> tuple[Vector, Matrix]:
    system = training.system
    # Taking out one row's value saves digits, and leaves a constant target at exactly zero.
    targets = points.Y - points.Y[0] * system.intercept
    matrix = system.backend.block(system.form, points.X, points.X)
    scale = float(np.abs(np.diag(matrix)).mean()) or 1.0
    if system.intercept:
        matrix -= matrix.mean(axis=0)
        matrix -= matrix.mean(axis=1, keepdims=True)
        # The constant direction goes above all the others, to be dropped by position.
        matrix += 4 * scale
    values, vectors = system.backend.eigh(matrix)
    kept = np.arange(len(values) - system.intercept)[::-1]
    rounding = 1e-14 * scale
    return np.maximum(values[kept] / len(points), rounding), (vectors.T @ targets)[kept] ** 2
