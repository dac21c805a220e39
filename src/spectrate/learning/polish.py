"""Fitting a kernel's parameters to the last digits: L-BFGS in float64, on one block of rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from spectrate.arrays import Vector
from spectrate.learning.candidate import KernelEstimate
from spectrate.learning.likelihood import Block, Likelihood


@dataclass(frozen=True)
class Polishing:
    least_gain: float = 2e-3  # In nats a row, over the last `patience` steps: 0.2% of the RMSE.
    patience: int = 5
    line_search: int = 5  # Near the least noise the loss is rough, and longer searches only stall.
    curvature_pairs: int = 20
    reach: tuple[float, float] = (-35.0, 15.0)  # From the prior's centre. Nothing overflows within.


POLISHING = Polishing()


def polish(
    start: KernelEstimate, likelihood: Likelihood, block: Block, evaluations: int
) -> KernelEstimate:
    """The most probable parameters given `block`, in about `evaluations` of its likelihood."""
    family = start.family
    vector, is_free = family.flat(start.parameters), family.paces > 0
    paces, losses = family.paces[is_free], list[float]()

    def loss_and_gradient(free: Vector) -> tuple[float, Vector]:
        vector[is_free] = free * paces
        fit = likelihood(family.at(family.named(vector)), block)
        penalty, by_penalty = family.penalty(vector)
        gradient = fit.gradient + by_penalty / fit.observations
        return fit.loss + penalty / fit.observations, gradient[is_free] * paces

    def stop_when_stalled(intermediate_result: OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
        recent = losses[-1 - POLISHING.patience :]
        if len(losses) > POLISHING.patience and recent[0] - recent[-1] < POLISHING.least_gain:
            raise StopIteration

    result = minimize(
        loss_and_gradient,
        vector[is_free] / paces,
        method="L-BFGS-B",
        jac=True,
        bounds=np.add.outer(family.flat(family.centre)[is_free], POLISHING.reach) / paces[:, None],
        callback=stop_when_stalled,
        options={
            "maxfun": evaluations,
            "maxls": POLISHING.line_search,
            "maxcor": POLISHING.curvature_pairs,
        },
    )
    vector[is_free] = result.x * paces
    return KernelEstimate(family, family.named(vector))
