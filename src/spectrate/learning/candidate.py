"""From a family's parameters to a kernel that a solver can use."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.arrays import Vector
from spectrate.kernels.families import Embedding, Radial
from spectrate.learning.family import Family, Parameters
from spectrate.learning.priors import NOISY


@dataclass(frozen=True)
class Candidate:
    """A kernel, the α that its likelihood suggests, and a summary for each encoded column.

    If `has_firm_alpha`, a search would not better it: every row had a say, and there is noise.
    """

    kernel: Radial
    alpha: float
    has_firm_alpha: bool
    length_scale: Vector


@dataclass(frozen=True)
class Estimate:
    family: Family
    parameters: Parameters

    @classmethod
    def central(cls, family: Family) -> Self:
        return cls(family, family.centre)

    def candidate(self) -> Candidate:
        trial, rows, priors = self.family.at(self.parameters), self.family.rows, self.family.priors
        kernel = Radial(trial.terms, Embedding(rows.features, trial.maps, rows.n_labels))
        noise = sum(
            np.exp(self.parameters.get(name, -np.inf)).item() for name in ("noise", "group")
        )
        alpha = (noise + priors.least_noise) * rows.mean_weight
        # With groups, the α that suits a new group is not the likelihood's.
        is_firm = priors is NOISY and noise > priors.least_noise and rows.sample.groups is None
        return Candidate(kernel, alpha, is_firm, _lengths(kernel, rows.deviations))


def _lengths(kernel: Radial, deviations: Vector) -> Vector:
    """For each encoded column, the typical change in it that moves a point by one length."""
    squares, n_labels = np.zeros(len(deviations)), kernel.embed.n_labels
    first_label = len(squares) - n_labels
    for term, linear_map in zip(kernel.terms, kernel.embed.maps, strict=True):
        reach = 1 if linear_map.mixing is None else np.sum(linear_map.mixing**2, axis=1)
        scales = linear_map.weights.sum(axis=0) ** 2 * reach
        power = 2 if term.profile.distance == "manhattan" else 1
        squares[kernel.embed.features.sources] += term.variance * scales
        squares[first_label:] += term.variance * (np.array(term.label_costs) / 2) ** power
    units = np.append(deviations[:first_label], np.ones(n_labels))
    lengths = np.full_like(units, np.inf)
    np.divide(units, np.sqrt(squares), lengths, where=squares > 0)
    return lengths
