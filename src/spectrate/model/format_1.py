"""What files of format 1 have in place of a `LocalFit`. No fit makes one."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.kernels.base import Kernel
from spectrate.model.nearby import kriging_weights, nearest, stacked_grams
from spectrate.threads import spans, threaded_map

_NEIGHBOURS, _ANCHORS = 64, 24


@dataclass(frozen=True)
class NearestResiduals:
    """A fit to the residuals of each point's nearest rows.

    The nearest centres join that fit with residuals of zero, because what is missed vanishes
    there. `noise` is each row's share of the ridge, which is `alpha` over its weight.
    """

    points: Matrix
    residuals: Matrix
    noise: Vector

    def __post_init__(self) -> None:
        if not len(self.points) == len(self.residuals) == len(self.noise):
            raise ValueError("the residuals do not fit the rows")

    @property
    def n_values(self) -> int:
        """As many kernel values as cost what the search and the solve do."""
        return len(self.points) + (_NEIGHBOURS + _ANCHORS) ** 3 // 4

    def __call__(self, kernel: Kernel, points: Matrix, centres: Matrix, backend: Backend) -> Matrix:
        rows = nearest(kernel, points, self.points, _NEIGHBOURS, backend)
        anchors = nearest(kernel, points, centres, _ANCHORS, backend)

        def correct(batch: slice) -> Matrix:
            near = rows[batch]
            local = np.hstack([self.points[near], centres[anchors[batch]], points[batch, None]])
            noise = np.pad(self.noise[near], [(0, 0), (0, anchors.shape[1])])
            weights = kriging_weights(stacked_grams(kernel, local, backend), noise)
            return np.asarray((weights[:, None, : near.shape[1]] @ self.residuals[near])[:, 0])

        return np.vstack(list(threaded_map(correct, spans(len(points), 32))))
