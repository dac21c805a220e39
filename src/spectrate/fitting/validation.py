"""From left-out rows to the record of a model's errors."""

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.kernels.base import Kernel
from spectrate.learning.choice import Learned
from spectrate.learning.comparison import Conditions
from spectrate.losses import Loss
from spectrate.model.record import Validation
from spectrate.rows.sample import Sample
from spectrate.solvers.base import LeftOut

_KEPT_FOR_INTERVALS, _KEPT_ENTRIES = 8000, 2**22


def mean_deviance(left_out: LeftOut, loss: Loss) -> Vector:
    """For each target. Under the squared loss, that is the mean squared error."""
    judged = left_out.judged
    scores = loss.link(judged.Y - left_out.residuals)
    return np.asarray(judged.mean(loss.deviance(judged.Y, scores)))


def unseen_residuals(
    loss: Loss, left_out: LeftOut, learned: Learned, conditions: Conditions, stand_in: Sample
) -> Matrix:
    """`Learned.as_if_unseen`, for a fit under `loss` whose kernel was learned from a `stand_in`."""
    judged, tiny = left_out.judged, np.finfo(float).tiny ** 0.25
    scores = loss.link(judged.Y - left_out.residuals)
    if learned.residuals is None:
        sizes = np.sqrt(loss.deviance(judged.Y, scores).sum(axis=1, keepdims=True)) + tiny
        factors = (learned.as_if_unseen(judged, sizes, exact=False) / sizes) ** 2
    else:
        plain = conditions.residuals(learned.best.kernel, stand_in, learned.best.alpha)
        factors = np.maximum(np.sum(learned.mse) / (stand_in.mean(plain**2).sum() + tiny), 1)
    return judged.Y - loss.mean(loss.worsened(judged.Y, scores, factors))


def validation_of(
    left_out: LeftOut,
    effective_dimension: Vector,
    kernel: Kernel,
    loss: Loss,
    rng: np.random.Generator,
) -> Validation:
    """`left_out.judged` holds encoded features, and the targets as they were given."""
    reported = left_out.judged.reported
    rows = np.arange(len(left_out.judged))
    rows = rows[reported] if reported is not None and reported.any() else rows
    judged, residuals = left_out.judged[rows], left_out.residuals[rows]
    width = judged.X.shape[1] + judged.Y.shape[1]
    most = int(np.clip(_KEPT_ENTRIES // width, 2000, _KEPT_FOR_INTERVALS))
    order = rng.permutation(len(rows))[:most]
    kept = judged[order]
    return Validation(
        mse=judged.mean(residuals**2),
        mae=judged.mean(np.abs(residuals)),
        deviance=mean_deviance(LeftOut(judged, residuals, left_out.variances), loss),
        effective_dimension=effective_dimension,
        features=kept.X if kernel.has_features else kept.X[:, :0],
        targets=kept.Y,
        residuals=residuals[order],
        variances=left_out.variances[rows[order]],
        weights=kept.weights,
        counts=kept.observations,
        groups=kept.groups,
        origins=kept.origins,
    )
