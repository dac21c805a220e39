"""From left-out rows to the record of a model's errors."""

import numpy as np

from spectrate.arrays import Vector
from spectrate.kernels.base import Kernel
from spectrate.model.record import Validation
from spectrate.solvers.base import LeftOut

_KEPT_FOR_INTERVALS, _KEPT_ENTRIES = 8000, 2**22


def validation_of(
    left_out: LeftOut, effective_dimension: Vector, kernel: Kernel, rng: np.random.Generator
) -> Validation:
    """`left_out.judged` holds encoded features, and the targets as they were given."""
    reported = left_out.judged.reported
    rows = np.arange(len(left_out.judged))
    rows = rows[reported] if reported is not None and reported.any() else rows
    judged, residuals = left_out.judged[rows], left_out.residuals[rows]
    most = int(np.clip(_KEPT_ENTRIES // judged.X.shape[1], 2000, _KEPT_FOR_INTERVALS))
    order = rng.permutation(len(rows))[:most]
    kept = judged[order]
    return Validation(
        mse=judged.mean(residuals**2),
        mae=judged.mean(np.abs(residuals)),
        effective_dimension=effective_dimension,
        features=kept.X if kernel.has_features else kept.X[:, :0],
        targets=kept.Y,
        residuals=residuals[order],
        variances=left_out.variances[rows[order]],
        weights=kept.weights,
        counts=np.ones(len(kept)) if kept.counts is None else kept.counts,
        groups=kept.groups,
        origins=kept.origins,
    )
