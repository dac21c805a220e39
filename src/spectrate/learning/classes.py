"""Learning a kernel for classes, under the logistic loss.

Least squares takes a class's pure regions, which have no noise, for signs of an exact function,
and bends the kernel to them. The logistic likelihood heeds the boundaries alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Matrix
from spectrate.kernels.profiles import Profile
from spectrate.learning.candidate import Candidate, KernelEstimate
from spectrate.learning.choice import Learned, measured_optimism
from spectrate.learning.comparison import Conditions
from spectrate.learning.descent import BlockShape, Descent
from spectrate.learning.fine import missing_term, with_term
from spectrate.learning.laplace import Laplace
from spectrate.learning.learner import USUAL_PROFILES, Learner
from spectrate.learning.priors import NOISY, Prior
from spectrate.rows.sample import Sample
from spectrate.threads import single_threaded_blas

# A label tells less than a number does, so the columns and the terms are held closer together.
LABELLED = replace(
    NOISY,
    noise=Prior(3.0, -3.5),
    variance=Prior(1.0, pace=0.5),
    column_scales=Prior(0.7, pace=0.6),
    column_warps=Prior(0.8, pace=0.36),
    mixing=Prior(0.2, pace=0.04),
    second_variance=0.0,
    second_scale=0.0,
    caution=1.0,
    least_noise=1e-4,
)


@dataclass(frozen=True)
class ClassEffort:
    """The work for a table of the ladder's usual size or more. Further work gains nothing."""

    most_classes: int = 64  # With more, a block has too few rows of any one to learn from it alone.
    rows: tuple[int, int] = (300, 520)  # Of a block, at first and at last.
    near: tuple[float, float] = (0.9, 0.3)
    rounds: float = 2  # At full pace, after which fine structure is looked for,
    steps: float = 36  # and then ever slower.
    growth: float = 0.25  # The power of its size by which a smaller table has fewer of both.
    entries_per_row: float = 0.1  # The most that a full metric may have.
    freedom: float = 0.5  # Parameters that the priors leave free, for each column and shared part,
    most_optimism: float = 0.25  # and the most that those are expected to flatter a deviance.
    few_rows: int = 30  # With no more, none is held from learning.
    majority: int = 4  # The commonest class is thinned to this many times the rest,
    least_majority: int = 1500  # but no further than this, so that blocks hold the rare rows.


CLASS_EFFORT = ClassEffort()


def are_few_classes(sample: Sample) -> bool:
    return bool(sample.Y.shape[1] <= CLASS_EFFORT.most_classes)


def learn_for_classes(
    sample: Sample,
    n_labels: int,
    profile: Profile | None,
    conditions: Conditions,
    rng: np.random.Generator,
) -> Learned:
    """Learn from indicators, in all but the held rows."""
    learner = _ClassLearner.of(sample, n_labels, profile, conditions, rng)
    # Fewer rows hardly move the kernel, and must all be there to show the columns' ranges.
    if len(sample) > CLASS_EFFORT.few_rows:
        learner = replace(learner, sample=_thinned(sample[~sample.is_held], rng))
    with single_threaded_blas():  # The matrices are too small to share out.
        return _LearnedFromLabels(learner.best())


class _LearnedFromLabels(Learned):
    def as_if_unseen(self, judged: Sample, residuals: Matrix, exact: bool) -> Matrix:
        """`residuals` are the roots of the deviances, which each parameter flatters by 2 in all."""
        seen = ~judged.is_held
        if not seen.any():
            return residuals
        n_parameters = CLASS_EFFORT.freedom * (len(self.best.length_scale) + 8)
        expected = (
            2 * n_parameters / (judged[seen].n_observations * judged.mean(residuals**2).item())
        )
        optimism = measured_optimism(judged, residuals, min(expected, CLASS_EFFORT.most_optimism))
        return np.where(seen[:, None], residuals * np.sqrt(optimism), residuals)


def _thinned(sample: Sample, rng: np.random.Generator) -> Sample:
    """Dropping a class's rows at random changes its odds by a constant, and so not the kernel."""
    Y = np.hstack([1 - sample.Y, sample.Y]) if sample.Y.shape[1] == 1 else sample.Y
    is_common = Y[:, Y.sum(axis=0).argmax()] > 0
    room = max(CLASS_EFFORT.majority * int(np.sum(~is_common)), CLASS_EFFORT.least_majority)
    dropped = rng.permutation(np.flatnonzero(is_common))[room:]
    return sample[np.delete(np.arange(len(sample)), dropped)]


@dataclass(frozen=True)
class _ClassLearner(Learner):
    """There is no ladder. Held rows are too few to choose by, and the priors do that instead."""

    def best(self) -> Candidate:
        effort, conditions = CLASS_EFFORT, self.conditions
        likelihood = Laplace(conditions.intercept, conditions.backend)
        growth, (first, last) = min(self.size, 1) ** effort.growth, effort.rows
        start = self._start().mixed(effort.entries_per_row)
        descent, blocks = Descent(start, likelihood, self.rng), BlockShape(first, effort.near)
        descent.climb(blocks, int(effort.rounds * growth + 0.5))
        if not self.profile and (grid := missing_term(descent.estimate, reversed(descent.recent))):
            descent = Descent(with_term(descent.estimate, grid), likelihood, self.rng)
        descent.settle(blocks, last, round(effort.steps * growth))
        return descent.estimate.candidate(is_firm=True)

    def _start(self) -> KernelEstimate:
        indicators = replace(self.rows.sample, Y=self.sample.Y[self.pooled])
        return self.start(USUAL_PROFILES, replace(self.rows, sample=indicators), LABELLED)
