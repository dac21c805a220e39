"""From a family's parameters to a kernel that a solver can use."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spectrate.arrays import Vector, spread
from spectrate.kernels.families import Embedding, Radial, place
from spectrate.kernels.profiles import Term, runs
from spectrate.learning.effort import EFFORT
from spectrate.learning.family import Family, Parameters


@dataclass(frozen=True)
class Candidate:
    """A kernel, the α that its likelihood suggests, and a summary for each encoded column.

    If `has_firm_alpha`, a search for α would not repay its cost.
    """

    kernel: Radial
    alpha: float
    has_firm_alpha: bool
    length_scale: Vector


@dataclass(frozen=True)
class KernelEstimate:
    """One point in a family of kernels: where a search starts, or has got to."""

    family: Family
    parameters: Parameters

    def mixed(self, entries_per_row: float) -> Self:
        """With a full metric too, if the family can have one and the rows can bear it."""
        rows = self.family.rows
        most = min(EFFORT.mixed_columns, np.sqrt(entries_per_row * len(rows)))
        if not (2 <= rows.n_numbers <= most and self.family.mixes.any()):
            return self
        family = self.family.with_mixing()
        return type(self)(family, family.centre | self.parameters)

    def revived(self, share: float) -> Self:
        """With every column's part in each radial term raised to `share` of an equal part.

        A scale near zero has a gradient near zero, so a descent alone never brings one back.
        """
        logs, powers = self.parameters["column_scales"], self.family.powers[:, None]
        if not logs.size:
            return self
        floors = np.log(share * np.exp(powers * logs).mean(axis=1, keepdims=True)) / powers
        raised = np.where(self.family.is_linear[:, None], logs, np.maximum(logs, floors))
        return replace(self, parameters=self.parameters | {"column_scales": raised})

    def split(self) -> Self:
        """The steeper of the first two terms, parted into its shortest column and the rest.

        A search seldom finds by itself that one column's effect is added to the others'.
        """
        names = ("variance", "scale", "column_scales")
        variance, scale, columns = (self.parameters[name].copy() for name in names)
        first = int((variance / 2 + scale + columns.max(axis=1))[:2].argmax())  # The steeper.
        own, shortest = columns[first].copy(), columns[first].argmax()
        variance[:2], scale[:2] = variance[first], scale[first]
        columns[0], columns[1] = own, own - EFFORT.faded_scale
        columns[:2, shortest] = own[shortest] - EFFORT.faded_scale, own[shortest]
        changed = dict(zip(names, (variance, scale, columns), strict=True))
        return replace(self, parameters=self.parameters | changed)

    def candidate(self, is_firm: bool) -> Candidate:
        """Without the terms that are too slight to repay the columns that they would take."""
        trial, rows, priors = self.family.at(self.parameters), self.family.rows, self.family.priors
        logs = [self.parameters[name] for name in ("noise", "group") if name in self.parameters]
        noise = float(np.exp(logs).sum())
        few = spread(np.arange(len(rows)), 256)
        points = place(rows.shapes[:, few], rows.sample.X[few], trial.maps)
        sizes = np.array([*map(Term.diagonal, trial.terms, runs(trial.terms, points))]).mean(axis=1)
        kept = np.flatnonzero(sizes >= EFFORT.slight_term * min(noise, sizes.max() / 2))
        is_ridge = not any(trial.terms[t].is_radial for t in kept)
        features = rows.features if is_ridge else rows.features.limited(rows.shapes[0])
        embed = Embedding(features, tuple(trial.maps[t] for t in kept), rows.n_labels)
        kernel = Radial(tuple(trial.terms[t] for t in kept), embed)
        rounding = EFFORT.least_alpha * len(rows) * sizes.sum()
        alpha = max(priors.caution * noise + priors.least_noise, rounding) * rows.mean_weight
        # A noise that float32 held up is not the true one, nor is a group's that of a new group.
        is_firm &= noise < EFFORT.exact_noise if priors.is_exact else noise > priors.least_noise
        is_firm &= rows.sample.groups is None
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
