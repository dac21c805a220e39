"""Scaling a fit under the Poisson loss, so that new rows get the right total."""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Matrix
from spectrate.fitting.solving import Solved
from spectrate.losses import POISSON
from spectrate.rows.sample import Sample
from spectrate.solvers.system import System


@dataclass(frozen=True)
class Shortfall:
    lone_rows: float = 1.0  # It counts as far as it rests on more rows than this,
    most: float = 0.3  # and up to this share.


SHORTFALL = Shortfall()


def with_totals_kept(solved: Solved, system: System, starts: Matrix) -> Solved:
    """`starts` are the scores of all the sample's rows, before the last of Newton's steps."""
    if solved.left_out is None:
        return solved
    rows, expansion = solved.left_out.judged, solved.solution.expansion
    scores = expansion(system.kernel, rows.X, system.backend)
    means, overshoot = rows.Y - solved.left_out.residuals, _overshoot(rows, scores, starts)
    shift = np.log1p(_shortfall(rows, scores, means)) - overshoot
    expansion = replace(expansion, intercepts=expansion.intercepts + shift)
    return replace(
        solved,
        solution=replace(solved.solution, expansion=expansion),
        left_out=replace(solved.left_out, residuals=rows.Y - np.exp(shift) * means),
    )


def _shortfall(rows: Sample, scores: Matrix, left_out_means: Matrix) -> float:
    """A large value lifts its own fitted mean more than its neighbours', so new rows fall short."""
    lifts = rows.weights * (POISSON.mean(scores) - left_out_means)[:, 0]
    lifts /= rows.weights @ left_out_means[:, 0]
    shortfall = max(float(lifts.sum()), np.finfo(float).eps)
    shortfall -= SHORTFALL.lone_rows * float(lifts @ lifts) / shortfall
    # The shortfall is of second order in the noise, so exact data have none.
    noise = float(np.median((POISSON.link(rows.Y) - POISSON.link(left_out_means)) ** 2))
    return float(np.clip(shortfall, 0, min(SHORTFALL.most, noise)))


def _overshoot(rows: Sample, scores: Matrix, starts: Matrix) -> float:
    """A step makes the total right along its tangent, and the means lie above that."""
    means, starts = POISSON.mean(scores), starts[rows.origins]
    excess = rows.mean(means - POISSON.mean(starts) * (1 + scores - starts)) / rows.mean(means)
    return float(-np.log1p(-min(excess.item(), 1 - 1 / np.e)))
