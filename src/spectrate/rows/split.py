"""Which rows to keep from tuning: the latest if there is a time, or else whole random groups."""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Indices, Mask, Vector
from spectrate.errors import InputError
from spectrate.rows.sample import Sample

LATEST_SHARE = 0.2
_HELD_SHARE, _MOST_HELD = 0.12, 8000


def held_rows(sample: Sample, rng: np.random.Generator) -> Mask:
    """Some rows, and never all."""
    if sample.time is None:
        wanted = min(max(_HELD_SHARE * len(sample), 150), len(sample) / 3, _MOST_HELD)
        return _first_units(_shuffled_units(sample, rng), wanted)
    _, recency = np.unique(-sample.time, return_inverse=True)
    if not recency.any():
        raise InputError("time has a single value, so no rows come later than any others")
    latest = _first_units(recency, LATEST_SHARE * len(sample))
    if sample.groups is None:
        return latest
    # Groups that began earlier stay behind whole. If most did, as in a panel, time alone decides.
    new = latest & ~np.isin(sample.groups, sample.groups[~latest])
    return new if 2 * new.sum() >= latest.sum() else latest


def with_replicates_split(sample: Sample, rng: np.random.Generator) -> Sample:
    """Holds a share of each row's observations, where `held` would take all of them or none."""
    if sample.counts is None or sample.groups is not None or sample.time is not None:
        return sample
    held = rng.binomial(sample.counts.astype(int), _HELD_SHARE)
    counts: Vector = np.concatenate([sample.counts - held, held], dtype=float)
    both = np.tile(np.arange(len(sample)), 2)
    weights = (sample.weights / sample.counts)[both] * counts
    marks = np.arange(len(both)) >= len(sample)
    split = replace(sample[both], weights=weights, counts=counts, held=marks).weighted()
    return split if 0 < held.sum() < sample.counts.sum() else sample


@dataclass(frozen=True)
class HoldingRule:
    """Marks the held rows of any block by its contents alone, as streamed rows need.

    Those are the rows from `cutoff` on, or else the groups or rows whose hash is below it.
    """

    cutoff: float
    by_position: bool

    @classmethod
    def like(cls, sample: Sample) -> "HoldingRule":
        """The rule that holds about as much of `sample` as its own `held` does."""
        share = sample.is_held.mean()
        if sample.time is not None:
            later = sample.time[sample.time > sample.time.min()]
            return cls(max(np.quantile(sample.time, 1 - share), later.min()), False)
        rule = cls(0, by_position=sample.counts is not None)
        hashes, units = np.unique(rule._hashes(sample), return_inverse=True)
        return replace(
            rule, cutoff=hashes[units[_first_units(units, share * len(sample))].max() + 1]
        )

    def __call__(self, block: Sample) -> Sample:
        held = (
            self._hashes(block) < self.cutoff if block.time is None else block.time >= self.cutoff
        )
        return replace(block, held=held)

    def _hashes(self, block: Sample) -> Vector:
        if block.groups is not None:
            keys = block.groups[:, None]
        elif self.by_position:  # Equal rows are separate observations, and must not go together.
            keys = np.arange(len(block))[:, None]
        else:
            keys = np.ascontiguousarray(np.hstack([block.X, block.Y]), np.float32).view(np.int32)
        odd = np.random.default_rng(0).integers(2**62, size=keys.shape[1] + 1) * 2 + 1
        mixed = keys.astype(np.int64) @ odd[1:]
        return np.asarray(((mixed ^ (mixed >> 32)) * odd[0] >> 12).astype(np.float64))


def folds(sample: Sample, count: int, rng: np.random.Generator) -> list[Mask]:
    """Up to `count` sets of whole groups that together hold every row once."""
    fold = _shuffled_units(sample, rng) % count
    return [fold == index for index in np.unique(fold)]


def _shuffled_units(sample: Sample, rng: np.random.Generator) -> Indices:
    """For each row, its group's place in a random order. Without groups, each row is its own."""
    if sample.groups is None:
        return rng.permutation(len(sample))
    names, owner = np.unique(sample.groups, return_inverse=True)
    if len(names) < 2:
        raise InputError("groups has a single value, so no group can be held out")
    return rng.permutation(len(names))[owner]


def _first_units(units: Indices, wanted: float) -> Mask:
    totals = np.cumsum(np.bincount(units))[:-1]
    return np.asarray(units <= np.abs(totals - wanted).argmin())
