"""How far the mean loss of a sample of rows may lie from that of its whole table."""

import math

import numpy as np

from spectrate.arrays import Indices, Vector

_LARGEST = 64  # Units that are weighed one by one. The others' sum is as good as normal.
_HEAVIEST_TAIL = 0.75  # Nearer to 1, where a mean ceases to exist, the estimate's noise would rule.


def relative_error(losses: Vector, units: Indices | None = None) -> float:
    """The standard error of the mean loss, as a share of it. Rows of one unit may err together."""
    if not losses.any():
        return 0.0
    excess = losses / losses.mean() - 1
    totals = excess if units is None else np.bincount(units, excess)
    return float(np.linalg.norm(totals)) / len(losses)


def log_sampling_errors(losses: Vector, units: Indices | None, count: int) -> Vector:
    """Rising draws of ln(the table's mean loss / the sample's).

    This is the Bayesian bootstrap (Rubin, 1981), which discounts a lone large loss. A sample also
    lacks the losses beyond its largest, so one unit's worth is added from a Pareto tail.
    """
    if not losses.any():
        return np.zeros(count)
    owners = np.arange(len(losses)) if units is None else np.unique_inverse(units)[1]
    totals: Vector = np.bincount(owners, losses / losses.mean()).astype(float)
    sizes = np.bincount(owners)
    order = np.argsort(-totals, kind="stable")
    top, rest = order[:_LARGEST], order[_LARGEST:]
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=(count, len(top)))
    loss, rows = weights @ totals[top], weights @ sizes[top]
    if len(rest):
        ratio = totals[rest].sum() / sizes[rest].sum()
        spread = np.linalg.norm(totals[rest] - ratio * sizes[rest])
        loss += np.maximum(totals[rest].sum() + spread * rng.standard_normal(count), 0)
        rows += sizes[rest].sum()
    beyond = _unseen(totals[order], rng.exponential(size=count))
    return np.sort(np.log((loss + beyond) / rows))


def _unseen(falling: Vector, exponentials: Vector) -> Vector:
    """How far a loss may exceed the largest to expect, by Hill's tail through the largest √n."""
    count = math.isqrt(len(falling))
    if count == len(falling) or not falling[count]:
        return np.zeros(len(exponentials))
    index = min(float(np.mean(np.log(falling[:count] / falling[count]))), _HEAVIEST_TAIL)
    return np.asarray(falling[count] * count**index * np.expm1(index * exponentials))
