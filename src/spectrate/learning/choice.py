"""Choosing a learned kernel on rows that it has not seen, and stating its errors on new rows."""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Mask, Matrix, Vector
from spectrate.kernels.profiles import Profile
from spectrate.learning.candidate import Candidate
from spectrate.learning.comparison import Conditions, row_losses
from spectrate.learning.ladder import Ladder, Rung
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.threads import single_threaded_blas, threaded_map


@dataclass(frozen=True)
class Choosing:
    cross_fitted_rows: int = 600  # Up to here, one set of held rows is too small to judge by.
    folds: int = 3
    shortlist: float = 20.0  # Nats. A rung so far behind in evidence is not worth cross-fitting.
    # Evidence favours a rich kernel, and folds, having fewer rows, a simple one. Both are heard.
    fold_weight: float = 2.0
    confirmation: float = 0.5  # Standard errors. A wide lead that folds do not show so is false.

    pilot_rows: int = 900
    most_ridge_rows: int = 10_000  # More rows see faint bends that no pilot could.
    even_rows: int = 20  # For each column. With more a full metric is likely best, and else not.
    most_leaning: float = 1.5  # Standard errors,
    most_excess: float = 0.15  # and never more than this share of the error.


CHOOSING = Choosing()


@dataclass(frozen=True)
class Learned:
    """If cross-fitted, `residuals` are each row's under a kernel that was learned without it."""

    best: Candidate
    residuals: Matrix | None = None
    mse: Vector | float = 0.0

    def as_if_unseen(self, judged: Sample, residuals: Matrix, exact: bool) -> Matrix:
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
        optimism = measured_optimism(
            judged, residuals, expected=2 * (4 * n_columns + 8) / seen.sum()
        )
        return np.where(seen[:, None], residuals * np.sqrt(optimism), residuals)


def learn_kernel(
    sample: Sample,
    n_labels: int,
    profile: Profile | None,
    conditions: Conditions,
    rng: np.random.Generator,
) -> Learned:
    """Learn from all but the held rows and choose on those, or with few rows, cross-fit."""
    ladder = Ladder.of(sample, n_labels, profile, conditions, rng)
    with single_threaded_blas():  # The matrices are too small to share out.
        if len(sample) <= CHOOSING.cross_fitted_rows:
            return _cross_fitted(ladder)
        return _on_held_rows(replace(ladder, sample=sample[~sample.is_held]), sample)


def _cross_fitted(ladder: Ladder) -> Learned:
    sample, surprises = ladder.sample, {rung: ladder.surprise(rung) for rung in ladder.rungs()}
    lags = {rung: surprise - min(surprises.values()) for rung, surprise in surprises.items()}
    # A heavy tail can fool the evidence for any kernel that can set a row apart. So the simplest
    # rung is always tried, and its lag counts for no more than would keep it on the list.
    rungs = [r for index, r in enumerate(lags) if index == 0 or lags[r] <= CHOOSING.shortlist]

    def residuals_on(task: tuple[Mask, np.random.Generator]) -> list[Matrix]:
        fold, rng = task
        others = replace(ladder, sample=_without(sample, fold), rng=rng)

        def relearned(rung: Rung) -> Candidate:
            if rung is Rung.LINEAR:  # It has learned next to nothing but α.
                return ladder.candidate(rung)
            if rungs == [Rung.SMOOTH] and sample.counts is None:  # No rival lacks its head start.
                return ladder.smooth_without(fold)
            return others.candidate(rung)

        return [_residuals(ladder, relearned(rung), sample)[fold] for rung in rungs]

    folds = Split(sample).folds(CHOOSING.folds, ladder.rng)
    # Each fold has its own generator, so that the order of the threads changes nothing.
    tasks = list(zip(folds, ladder.rng.spawn(len(folds)), strict=True))
    residuals = np.zeros((len(rungs), *sample.Y.shape))
    for fold, found in zip(folds, threaded_map(residuals_on, tasks), strict=True):
        residuals[:, fold] = found
    losses = row_losses(list(residuals), sample)
    errors = losses.mean(axis=1) + np.finfo(float).tiny
    misfits = CHOOSING.fold_weight * sample.n_observations / 2 * np.log(errors)
    best = int(np.argmin(misfits + [min(lags[rung], CHOOSING.shortlist) for rung in rungs]))
    gains = losses[0] - losses[best]
    doubt = CHOOSING.confirmation * gains.std() / np.sqrt(len(gains))
    if lags[rungs[0]] > CHOOSING.shortlist and gains.mean() < doubt:
        best = 0
    return Learned(
        ladder.candidate(rungs[best]), residuals[best], sample.mean(residuals[best] ** 2)
    )


def _without(sample: Sample, fold: Mask) -> Sample:
    """A row that stands for several separate observations gives up only the one that is judged."""
    if sample.counts is None or sample.groups is not None:
        return sample[~fold]
    counts = np.where(fold, sample.counts - 1, sample.counts)
    return replace(
        sample, weights=sample.weights * counts / sample.counts, counts=counts
    ).weighted()


def _residuals(ladder: Ladder, candidate: Candidate, pilot: Sample) -> Matrix:
    kernel, alpha = candidate.kernel, candidate.alpha
    return ladder.conditions.residuals(kernel, pilot, alpha, candidate.has_firm_alpha)


def _on_held_rows(ladder: Ladder, sample: Sample) -> Learned:
    """The rung that the evidence and the rows favour, unless another is clearly better."""
    surplus = np.log2(len(sample) / sample.X.shape[1] / CHOOSING.even_rows)
    rungs = ladder.rungs()
    if surplus >= CHOOSING.most_leaning and Rung.FULL in rungs:  # The test would only add chance.
        rungs = [rung for rung in rungs if rung not in (Rung.SHARED, Rung.SCALED)]
    if len(sample) > CHOOSING.most_ridge_rows and len(rungs) > 1:
        rungs = [rung for rung in rungs if rung is not Rung.LINEAR]
    lag = ladder.surprise(rungs[0]) - ladder.surprise(rungs[-1]) if len(rungs) > 1 else 0.0
    if rungs[0] is Rung.LINEAR and lag > CHOOSING.shortlist and surplus > 0:
        rungs = rungs[1:]
    if len(rungs) == 1:
        return Learned(ladder.candidate(rungs[0]))
    candidates = list(map(ladder.candidate, rungs))
    pilot = Split(sample).pilot(CHOOSING.pilot_rows, ladder.rng)
    residuals = threaded_map(lambda c: _residuals(ladder, c, pilot)[pilot.is_held], candidates)
    losses = row_losses(list(residuals), pilot[pilot.is_held])
    best = int(losses.mean(axis=1).argmin())
    wanted = Rung.FULL if surplus > 0 else Rung.SHARED
    is_agreed = best == 0 and lag <= 0  # The evidence too is for the simplest rung.
    favoured = best if is_agreed or wanted not in rungs else rungs.index(wanted)
    excess = losses[favoured] - losses[best]
    leaning = min(abs(surplus), CHOOSING.most_leaning) * excess.std() / np.sqrt(len(excess))
    allowed = min(leaning, CHOOSING.most_excess * losses[best].mean())
    return Learned(candidates[favoured if excess.mean() <= allowed else best])


def measured_optimism(judged: Sample, residuals: Matrix, expected: float) -> float:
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
