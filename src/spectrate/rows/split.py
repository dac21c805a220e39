"""Which rows are left out, and together with which. No other module decides that.

Whatever is learned from the target is judged on *units* that it has not seen. A unit is a group
of rows if there are groups, and otherwise one row, whose copies have been merged into it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Mask, Vector
from spectrate.errors import InputError
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Shares:
    held: float = 0.12  # Enough to choose among a few kernels, and little loss to learning them.
    fewest_held: int = 150  # Fewer cannot tell kernels apart, so small tables hold up to a third.
    most_held: int = 8000  # This many pin an error down to about 2%.
    latest: float = 0.2  # The share of a table's past that stands in for its future.
    fewest_earlier: int = 2  # The least that tuning can work with.


SHARES = Shares()


@dataclass(frozen=True)
class Split:
    """The ways to leave out a sample's rows.

    The marks live on the sample, so that they follow its rows into any subset or block.
    """

    sample: Sample

    @cached_property
    def units(self) -> Indices:
        """Each row's unit, numbered from 0."""
        groups = self.sample.groups
        return np.arange(len(self.sample)) if groups is None else np.unique_inverse(groups)[1]

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def dominant_group(self) -> int | None:
        """The group that holds over half the rows, if there is one."""
        sizes = np.bincount(self.units)
        if self.sample.groups is None or 2 * sizes.max() <= len(self.units):
            return None
        return int(self.sample.groups[np.argmax(self.units == sizes.argmax())])

    def for_tuning(self, rng: np.random.Generator) -> Sample:
        """The sample with some whole units marked as `held` from learning, and never all."""
        self._require_two_units()
        split, n = self._with_largest_group_cut(), len(self.sample)
        wanted = min(max(SHARES.held * n, SHARES.fewest_held), n / 3, SHARES.most_held)
        return replace(split.sample, held=_first_units(split.shuffled_units(rng), wanted))

    def forward(self) -> tuple[Mask, Mask]:
        """The earlier rows by `time`, and the later rows on which a fit to those is judged."""
        latest, groups = self._latest, self.sample.groups
        if groups is None or self.is_panel:
            return ~latest, latest
        return ~latest, latest & ~np.isin(groups, groups[~latest])

    @cached_property
    def is_panel(self) -> bool:
        """Whether most of the latest rows are of earlier groups, so that time alone decides."""
        latest, groups = self._latest, self.sample.groups
        return groups is not None and bool(np.isin(groups[latest], groups[~latest]).mean() > 0.5)

    def folds(self, count: int, rng: np.random.Generator) -> list[Mask]:
        """Up to `count` sets of whole units that together hold every row once."""
        fold = self.shuffled_units(rng) % count
        return [fold == index for index in np.unique(fold)]

    def pilot(self, size: int, rng: np.random.Generator) -> Sample:
        """About `size` random rows. Up to half are held ones, unless rows have `counts`."""
        sample = self.sample
        if len(sample) <= size:
            return sample
        if sample.counts is not None and sample.groups is None:
            return _drawn_observations(sample, size, rng)
        order = rng.permutation(len(sample))
        held, others = order[sample.is_held[order]][: size // 2], order[~sample.is_held[order]]
        return sample[np.sort(np.concatenate([held, others])[:size])]

    def shuffled_units(self, rng: np.random.Generator) -> Indices:
        """For each row, its unit's place in a random order."""
        self._require_two_units()
        return rng.permutation(self.n_units)[self.units]

    def members_by_size(self) -> list[Indices]:
        """The units' rows: a matrix for each size of unit, with one unit in each of its rows."""
        order, sizes = np.argsort(self.units, kind="stable"), np.bincount(self.units)
        return [order[sizes[self.units[order]] == s].reshape(-1, s) for s in np.unique(sizes)]

    def with_replicates_apart(self, rng: np.random.Generator) -> Sample:
        """Holds a share of each row's observations, where `held` would take all or none."""
        sample = self.sample
        if sample.counts is None or sample.groups is not None:
            return sample
        held = rng.binomial(sample.counts.astype(int), SHARES.held)
        counts: Vector = np.concatenate([sample.counts - held, held], dtype=float)
        both = np.tile(np.arange(len(sample)), 2)
        weights = (sample.weights / sample.counts)[both] * counts
        marks = np.arange(len(both)) >= len(sample)
        apart = replace(sample[both], weights=weights, counts=counts, held=marks).weighted()
        return apart if 0 < held.sum() < sample.counts.sum() else sample

    @cached_property
    def _latest(self) -> Mask:
        assert self.sample.time is not None
        recency = np.unique_inverse(-self.sample.time)[1]
        if not recency.any():
            raise InputError("time has a single value, so no rows come later than any others")
        latest = _first_units(recency, SHARES.latest * len(recency))
        if np.sum(~latest) < max(SHARES.fewest_earlier, SHARES.held * len(latest)):
            raise InputError(
                f"the last value of time covers all but {np.sum(~latest):,} of the rows, which "
                "leaves too few earlier ones to predict it from: give a finer time, or none"
            )
        return latest

    def _with_largest_group_cut(self) -> Self:
        """A group that outweighs all the others is not like a group that they could predict.

        Left out whole, it would tune the model for a table of their size. So its rows are left
        out singly. Their errors are then not those of a new group, and are not reported.
        """
        if self.dominant_group is None:
            return self
        is_cut = np.asarray(self.sample.groups == self.dominant_group)
        groups = np.where(is_cut, self.n_units + np.arange(len(is_cut)), self.units)
        return type(self)(replace(self.sample, groups=groups, reported=~is_cut))

    def _require_two_units(self) -> None:
        if self.sample.groups is not None and self.n_units < 2:
            raise InputError("groups has a single value, so no group can be held out")


@dataclass(frozen=True)
class HoldingRule:
    """Marks the held rows of any block by its contents alone, as streamed rows need.

    Those are the groups or rows whose hash is below `cutoff`.
    """

    cutoff: float
    by_position: bool
    dominant_group: int | None

    @classmethod
    def like(cls, sample: Sample) -> "HoldingRule":
        """The rule that holds about as much of `sample` as its own `held` does."""
        rule = cls(0, sample.counts is not None, Split(sample).dominant_group)
        hashes, units = np.unique_inverse(rule._hashes(sample))
        last = units[_first_units(units, float(sample.is_held.sum()))].max()
        return replace(rule, cutoff=hashes[last + 1])

    def __call__(self, block: Sample) -> Sample:
        if self.dominant_group is not None:
            block = replace(block, reported=np.asarray(block.groups != self.dominant_group))
        return replace(block, held=self._hashes(block) < self.cutoff)

    def _hashes(self, block: Sample) -> Vector:
        if block.groups is not None and self.dominant_group is not None:
            is_cut, whole = block.groups == self.dominant_group, replace(self, dominant_group=None)
            return np.where(
                is_cut, whole._hashes(replace(block, groups=None)), whole._hashes(block)
            )
        if block.groups is not None:
            keys = block.groups[:, None]
        elif self.by_position:  # Equal rows are separate observations, and must not go together.
            keys = np.arange(len(block))[:, None]
        else:
            keys = np.ascontiguousarray(np.hstack([block.X, block.Y]), np.float32).view(np.int32)
        odd = np.random.default_rng(0).integers(2**62, size=keys.shape[1] + 1) * 2 + 1
        mixed = keys.astype(np.int64) @ odd[1:]
        return np.asarray(((mixed ^ (mixed >> 32)) * odd[0] >> 12).astype(np.float64))


def _drawn_observations(sample: Sample, size: int, rng: np.random.Generator) -> Sample:
    """Observations in a random order, until they are of `size` different rows.

    A row that came with all its observations, and without the other outcomes of its features,
    would pass for an exact one.
    """
    firsts = rng.beta(1, sample.observations)  # The least of so many uniform times.
    chosen = np.sort(np.argpartition(firsts, size)[:size])
    rows, firsts = sample[chosen], firsts[chosen]
    others = rng.binomial(rows.observations.astype(int) - 1, (firsts.max() - firsts) / (1 - firsts))
    counts = 1.0 + others
    return replace(rows, weights=rows.weights * counts / rows.observations, counts=counts)


def _first_units(units: Indices, wanted: float) -> Mask:
    totals = np.cumsum(np.bincount(units))[:-1]
    return np.asarray(units <= np.abs(totals - wanted).argmin())
