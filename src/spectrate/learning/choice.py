"""Choosing a learned kernel on rows that it has not seen, and keeping its errors honest."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Mask, Matrix, Vector
from spectrate.kernels.profiles import Profile
from spectrate.learning.candidates import FULL, Candidate, ladder
from spectrate.learning.comparison import Judge, row_losses
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.threads import threaded_map

_CROSS_FITTED_ROWS = 600  # Up to here, one set of held rows is too small to judge by.
_FOLDS = 3
_PILOT_ROWS = 900


@dataclass(frozen=True)
class Learned:
    """If cross-fitted, `residuals` are each row's under a kernel that was learned without it."""

    best: Candidate
    residuals: Matrix | None = None
    mse: Vector | float = 0.0

    def honest(self, judged: Sample, residuals: Matrix, exact: bool) -> Matrix:
        """Left-out residuals under `best`, enlarged on the rows that it was learned from.

        Cross-fitting scores an `exact` solution. For any other it sets only the least error.
        """
        if self.residuals is not None:
            if exact:
                return self.residuals
            found = judged.mean(residuals**2) + np.finfo(float).tiny ** 0.5
            return np.asarray(residuals * np.sqrt(np.maximum(self.mse / found, 1)))
        seen = ~judged.is_held
        if not seen.any():
            return residuals
        n_columns = len(self.best.length_scale)
        # Akaike's 2p/n, for a scale and a warp in each of two terms and a few shared parameters.
        optimism = _optimism(judged, residuals, expected=2 * (4 * n_columns + 8) / seen.sum())
        return np.where(seen[:, None], residuals * np.sqrt(optimism), residuals)


def learn_kernel(
    sample: Sample, n_labels: int, profile: Profile | None, judge: Judge, rng: np.random.Generator
) -> Learned:
    """Learn from all but the held rows and choose on those, or with few rows, cross-fit."""
    if len(sample) <= _CROSS_FITTED_ROWS:
        return _cross_fitted(sample, n_labels, profile, judge, rng)
    candidates = list(ladder(sample[~sample.is_held], n_labels, profile, judge, rng))
    pilot = Split(sample).pilot(_PILOT_ROWS, rng)
    residuals = threaded_map(lambda c: judge.residuals(c.kernel, pilot, c.alpha), candidates)
    losses = row_losses([rung[pilot.is_held] for rung in residuals], pilot[pilot.is_held])
    return Learned(candidates[_choice(losses, _leaning(sample))])


def _cross_fitted(
    sample: Sample, n_labels: int, profile: Profile | None, judge: Judge, rng: np.random.Generator
) -> Learned:
    held = Split(sample).folds(_FOLDS, rng)
    left_out = [np.zeros(len(sample), bool), *held]

    def climb(task: tuple[Mask, np.random.Generator]) -> list[Candidate]:
        rows, own_rng = task
        return list(ladder(sample[~rows], n_labels, profile, judge, own_rng))

    def score(task: tuple[Mask, list[Candidate]]) -> list[Matrix]:
        rows, candidates = task
        return [judge.residuals(c.kernel, sample, c.alpha)[rows] for c in candidates]

    # Each ladder has its own generator, so that the order of the threads changes nothing.
    whole, *ladders = threaded_map(
        climb, list(zip(left_out, rng.spawn(len(left_out)), strict=True))
    )
    by_fold = threaded_map(score, list(zip(held, ladders, strict=True)))
    residuals = np.zeros((min(map(len, ladders)), *sample.Y.shape))
    for rows, scores in zip(held, by_fold, strict=True):
        residuals[:, rows] = scores[: len(residuals)]
    chosen = _choice(row_losses(list(residuals), sample), min(_leaning(sample), 0))
    best = whole[min(chosen, len(whole) - 1)]
    return Learned(best, residuals[chosen], sample.mean(residuals[chosen] ** 2))


def _leaning(sample: Sample) -> float:
    """How many standard errors it takes to refuse the full metric or, if negative, the simplest.

    The more rows there are for each column, the less a rich kernel overfits.
    """
    return float(np.clip(np.log2(len(sample) / (20 * sample.X.shape[1])), -1.5, 1.5))


def _choice(losses: Matrix, leaning: float) -> int:
    """The kernel that `leaning` favours, unless another is clearly better."""
    best, favoured = int(losses.mean(axis=1).argmin()), FULL if leaning > 0 else 0
    excess = losses[favoured] - losses[best]
    allowed = min(abs(leaning) * excess.std() / np.sqrt(len(excess)), 0.15 * losses[best].mean())
    return favoured if excess.mean() <= allowed else best


def _optimism(judged: Sample, residuals: Matrix, expected: float) -> float:
    """The factor by which errors on held rows exceed those on the rest.

    Its logarithm is measured, and averaged by precision with a prior of mean and deviation
    `expected`, which grows with the columns and falls with the rows.
    """
    squares = row_losses([residuals], judged)[0] / judged.weights.mean()
    held, seen = squares[judged.is_held], squares[~judged.is_held]
    if not (held.any() and seen.any()):
        return 1.0
    variance = squares.var() / squares.mean() ** 2 * (1 / len(held) + 1 / len(seen))
    trust = expected**2 / (expected**2 + variance)
    return max(1.0, float((held.mean() / seen.mean()) ** trust * np.exp((1 - trust) * expected)))
