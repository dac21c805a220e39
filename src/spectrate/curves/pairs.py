"""The pairs of a pilot's rows that are closest, in some of its columns or by coincidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from spectrate.arrays import Indices, Matrix, Vector

Pairs = tuple[Indices, Indices]


@dataclass(frozen=True)
class Pairing:
    """How pairs are found."""

    columns: int = 24  # The most that are tried. Each one more costs time and dilutes the prior.
    neighbours: int = 6  # Of each row. They hold nearly all of the closest 2n pairs.
    near: float = 0.2  # Two values are near if less than this share of the rows lies between,
    nearest: float = 0.004  # and a gap under this share counts for little more.
    block_entries: int = 2**18


PAIRING = Pairing()


@dataclass(frozen=True)
class Columns:
    """Those that vary, with the `n_labels` columns of category codes first.

    `positions` has numbers spread evenly over [0, 1], and categories a whole unit apart or more.
    """

    values: Matrix
    n_labels: int
    positions: Matrix
    jitter: Matrix  # In the positions too. It breaks ties, the same way in any order of the rows.

    @classmethod
    def of(cls, features: Matrix, n_labels: int) -> Self:
        """`features` has the likeliest columns first, and the category codes last."""
        first_label = features.shape[1] - n_labels
        varying = np.flatnonzero(np.ptp(features, axis=0) > 0).tolist()
        kept = sorted(varying, key=lambda column: column < first_label)[: PAIRING.columns]
        values: Matrix = features[:, kept or [0]]
        n_labels = sum(column >= first_label for column in kept)
        positions = np.column_stack([*values.T[:n_labels], *map(_evened, values.T[n_labels:])])
        places = np.argsort(np.lexsort(positions.T))
        jitter = np.random.default_rng(0).uniform(0, 1e-6, (len(places), values.shape[1]))[places]
        return cls(values, n_labels, positions + jitter, jitter)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def closest(self, chosen: frozenset[int]) -> Pairs:
        """Up to 2n pairs of rows, the closest in these columns first."""
        points = self.positions[:, sorted(chosen)]
        count = min(PAIRING.neighbours + 1, len(points))
        return _first_pairs(*KDTree(points, balanced_tree=False).query(points, count))

    def coinciding(self) -> Pairs:
        """Up to 2n pairs of rows, first those whose values agree most beyond chance.

        As in linking records (Fellegi and Sunter, 1969), a rare agreement counts for much and a
        disagreement for little. So two rows of one thing are found with no search of the columns.
        """
        size = len(self.values)
        step, count = max(PAIRING.block_entries // size, 1), min(PAIRING.neighbours + 1, size)
        distances, others = [], []
        for start in range(0, size, step):
            apart = -self._agreements(slice(start, start + step))
            others.append(np.argpartition(apart, count - 1, axis=1)[:, :count].copy())
            distances.append(np.take_along_axis(apart, others[-1], axis=1))
        return _first_pairs(np.vstack(distances), np.vstack(others))

    def _agreements(self, rows: slice) -> Matrix:
        total = np.abs(self.jitter[rows, :1] - self.jitter[:, 0])
        for column, values in enumerate(self.values.T):
            ordered = np.sort(values)
            below = np.searchsorted(ordered, values).astype(np.float32)
            up_to = np.searchsorted(ordered, values, "right").astype(np.float32)
            between = np.maximum.outer(up_to[rows], up_to) - np.minimum.outer(below[rows], below)
            if column < self.n_labels:
                between[values[rows, None] != values] = len(values)
            total += np.log1p(PAIRING.near / (between / len(values) + PAIRING.nearest))
        return np.asarray(total)


def _first_pairs(distances: Matrix, others: Indices) -> Pairs:
    """From each row's neighbours, each pair once."""
    rows, places = np.nonzero(np.arange(len(others))[:, None] < others)
    order = np.argsort(distances[rows, places])[: 2 * len(others)]
    return rows[order], others[rows, places][order]


def _evened(column: Vector) -> Vector:
    """Ranks would space all neighbours equally, so a few quantiles are joined by straight lines."""
    ordered = np.sort(column)
    knots = np.unique(ordered[np.linspace(0, len(column) - 1, 17, dtype=int)])
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    return np.interp(column, knots, ranks / (2 * len(column)))
