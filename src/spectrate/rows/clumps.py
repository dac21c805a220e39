"""Rows that come in tight clumps, as near copies and repeated visits do.

Such a row is predicted by its partners far better than a new row will be. Close rows in a dense
or an exact table predict each other too, but they are no closer than chance would have them.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from spectrate.arrays import Indices, Mask, Matrix, spread
from spectrate.rows.copies import distinct, middle_and_spread
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Tightness:
    # A clump's width over its distance from other rows. The narrower can show in fewer dimensions.
    gaps: tuple[float, ...] = (0.3, 0.03)
    # Partners' squared difference in the target, over that from the nearest other row.
    copy_ratio: float = 0.02
    visit_ratio: float = 0.25
    least_share: float = 0.04  # Fewer rows in clumps would hardly change the error.
    fewest_clumps: int = 10  # Fewer are the table's own clusters, and no units to validate on.
    most_partners: int = 32
    most_columns: int = 48  # Rows that are close in so many are close in all.
    probes: tuple[int, int] = (32, 128)  # The rows on which clumps are first sought,
    probe_work: float = 2e7  # as many as this many differences allow.


TIGHTNESS = Tightness()


@dataclass(frozen=True)
class Clumps:
    groups: Indices
    are_copies: bool

    @property
    def note(self) -> str:
        sizes = np.bincount(self.groups)
        kind = "near copies" if self.are_copies else "repeated visits"
        return (
            f"{sizes[sizes > 1].sum():,} rows look like {kind}, in {np.sum(sizes > 1):,} sets. "
            "Each set was left out whole, so the errors are those of rows with no close partner."
        )


def find_clumps(sample: Sample, n_labels: int) -> Clumps | None:
    """The clumps among rows whose exact copies are merged, unless the rows have units already."""
    if sample.groups is not None or sample.counts is not None:
        return None
    first, owners = distinct(sample.X)  # Rows with the same features are true replicates.
    if len(first) < 2 * TIGHTNESS.fewest_clumps:
        return None
    points, is_number = _standardised(sample.X[first], n_labels)
    targets = _standardised(sample.Y[first], 0)[0]
    if not (points.size and targets.size):
        return None
    probes = spread(np.arange(len(points)), _probe_count(points))
    found = [
        _clumps_in(points[:, columns], is_number[columns], targets, probes)
        for columns in _column_sets(points, probes)
    ]
    widest = min(filter(None, found), key=lambda clumps: clumps.groups.max(), default=None)
    return widest and Clumps(widest.groups[owners], widest.are_copies)


def _standardised(X: Matrix, n_labels: int) -> tuple[Matrix, Mask]:
    """Some of the columns that vary, each of unit spread, and which of them are not labels."""
    columns = spread(np.flatnonzero(np.ptp(X, axis=0) > 0), TIGHTNESS.most_columns)
    is_number = columns < X.shape[1] - n_labels
    # Levels with neighbouring codes are no more alike than any others.
    X = np.where(is_number, X[:, columns], np.sin(1e3 * X[:, columns] ** 2))
    middle, widths = middle_and_spread(X)
    return (X - middle) / widths, is_number


def _probe_count(points: Matrix) -> int:
    return int(np.clip(TIGHTNESS.probe_work / points.size, *TIGHTNESS.probes))


def _column_sets(points: Matrix, probes: Indices) -> list[Indices]:
    """All columns, and all but the one that most keeps close rows apart, as a row number would."""
    everything, votes = np.arange(points.shape[1]), []
    for probe in probes[: TIGHTNESS.probes[0]] if len(everything) > 2 else ():
        squares = np.square(points - points[probe])
        rest = squares.sum(axis=1) - squares.max(axis=1)
        rest[probe] = np.inf
        votes.append(squares[rest.argmin()].argmax())
    tally = np.bincount(np.array(votes, int), minlength=1)
    return [everything, np.delete(everything, tally.argmax())] if votes else [everything]


def _clumps_in(points: Matrix, is_number: Mask, targets: Matrix, probes: Indices) -> Clumps | None:
    count = min(TIGHTNESS.most_partners + 1, len(points) // 2)
    distances, near = map(np.array, zip(*(_nearest(points, i, count) for i in probes), strict=True))
    is_discrete = len(np.unique(targets[:, 0])) <= 2  # Then a whole class may be one loose clump.
    for gap in TIGHTNESS.gaps[-1:] if is_discrete else TIGHTNESS.gaps:
        partners = _partners(distances, gap)
        is_tight = partners > 0
        if is_tight.mean() < TIGHTNESS.least_share + 2 * _by_chance(distances, gap):
            continue
        own, beyond = targets[probes[is_tight]], near[is_tight, partners[is_tight]]
        within, outside = (np.mean((own - targets[i]) ** 2) for i in (near[is_tight, 0], beyond))
        if within < TIGHTNESS.visit_ratio * outside:
            width = np.quantile(distances[is_tight, partners[is_tight] - 1], 0.9)
            groups = _linked(points, min(2 * partners.max() + 1, count), gap, width)
            if _are_units(groups, points[:, is_number]):
                return Clumps(groups, bool(within < TIGHTNESS.copy_ratio * outside))
    return None


def _nearest(points: Matrix, row: int, count: int) -> tuple[Matrix, Indices]:
    distances = scipy.spatial.distance.cdist(points[[row]], points)[0]
    distances[row] = np.inf
    near = np.argpartition(distances, count - 1)[:count]
    near = near[np.argsort(distances[near], kind="stable")]
    return distances[near], near


def _partners(distances: Matrix, gap: float) -> Indices:
    """For each row, how many neighbours come before its last wide gap, if it has one."""
    is_wide = distances[:, :-1] < gap * distances[:, 1:]
    return np.asarray(np.max(is_wide * np.arange(1, distances.shape[1]), axis=1))


def _by_chance(distances: Matrix, gap: float) -> float:
    """Among random rows in d dimensions, the gap follows the kth neighbour with chance gap^(kd)."""
    inner, outer = distances[:, distances.shape[1] // 4], distances[:, -1]
    growth = np.median(outer / np.maximum(inner, 1e-9 * outer + 1e-300))
    dimension = max(np.log(4) / np.log(max(growth, 1.01)), 1)
    return float(gap**dimension / (1 - gap**dimension))


def _linked(points: Matrix, count: int, gap: float, width: float) -> Indices:
    """Each row's clump: the rows within a clump's usual `width`, or before a wide gap."""
    reach = 2 * width / gap + 1e-9  # Looking no further keeps the search quick.
    distances, near = scipy.spatial.KDTree(points).query(points, count + 1, 0, 2, reach)
    # The first neighbour is the row itself, or its equal.
    partners = _partners(np.minimum(distances[:, 1:], reach), gap)
    rows, ranks = np.nonzero((np.arange(count + 1) <= partners[:, None]) | (distances <= width))
    links = scipy.sparse.coo_array(
        (np.ones(len(rows)), (rows, near[rows, ranks])), (len(near),) * 2
    )
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1])


def _are_units(groups: Indices, numbers: Matrix) -> bool:
    """Whether there are many clumps, each known by measurements of its own.

    Clumps that are only the cells of a grid, or of categories, will come again in new rows.
    """
    sizes, leaders = np.bincount(groups), np.unique(groups, return_index=True)[1]
    values = [len(np.unique(column)) for column in numbers[leaders].T]
    is_exact = np.array_equal(numbers, numbers[leaders][groups])
    own_columns = np.sum(np.array(values) > len(leaders) / 2)
    return bool(
        np.sum(sizes > 1) >= TIGHTNESS.fewest_clumps and own_columns >= (2 if is_exact else 1)
    )
