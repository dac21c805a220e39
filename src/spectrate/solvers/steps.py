"""Newton's steps for any loss, apart from whatever solves them.

Near the scores f, the deviance is about w·(z - f)², with the working weight w = curvature and the
working target z = f + (y - mean)/w. So each step is a least-squares fit.
"""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Matrix
from spectrate.losses import Loss
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Stepping:
    most_steps: int = 40  # Where classes separate, a step adds only about 1 to the scores.
    shares: tuple[float, ...] = tuple(0.5**halvings for halvings in range(12))  # Of a full step.
    least_weight: float = 1e-6  # Of the mean. A floor slows those rows, but moves no optimum.


STEPPING = Stepping()


@dataclass(frozen=True)
class Steps:
    """For one target, whose `typical` working weight is that at its mean.

    Steps end when one gains less than `tolerance`, as a share of the deviance. The next leaves
    about the square of that.
    """

    loss: Loss
    typical: float
    tolerance: float

    @classmethod
    def of(cls, loss: Loss, sample: Sample, tolerance: float) -> "Steps":
        typical = loss.curvature(loss.mean(loss.link(sample.mean(sample.Y))))
        return cls(loss, float(typical.item()), tolerance)

    def working(self, rows: Sample, scores: Matrix) -> Sample:
        """The least-squares problem at these scores."""
        means = self.loss.mean(scores)
        curvatures = np.maximum(self.loss.curvature(means), STEPPING.least_weight * self.typical)
        targets = scores + (rows.Y - means) / curvatures
        return replace(rows, Y=targets, weights=rows.weights * curvatures[:, 0])

    def judge(self, rows: Sample, scores: Matrix, move: Matrix) -> tuple[float, bool]:
        """The share of `move` that is safe, and whether it gains so little as to be the last.

        It is safe if the quadratic's error eats under half of what it promises. The penalty is
        quadratic already, so this needs no norm of any fit.
        """
        working, deviance = self.working(rows, scores), self._deviance(rows, scores)
        gain = float(working.weights @ move[:, 0] ** 2)
        slope = -2 * float(working.weights @ (move * (working.Y - scores))[:, 0])
        rounding = 1e-14 * self.typical * float(rows.weights.sum())
        is_small = gain <= self.tolerance * deviance + rounding
        # Any but the last step must really gain, or steps could go round in a circle.
        slack = max(self.tolerance if is_small else 0, 1e-9) * deviance
        for share in STEPPING.shares:
            expected = deviance + share * slope + share**2 * gain
            allowed = share * (2 - share) * gain / 2 + slack
            if self._deviance(rows, scores + share * move) <= expected + allowed:
                break
        return share, share == 1 and is_small

    def _deviance(self, rows: Sample, scores: Matrix) -> float:
        return float(rows.weights @ self.loss.deviance(rows.Y, scores)[:, 0])


def first_scores(loss: Loss, rows: Sample) -> Matrix:
    """Halfway from the mean to each target, which the link can always take."""
    return loss.link((rows.Y + rows.mean(rows.Y)) / 2)
