"""Rows that come in tight clumps, as near copies and repeated visits do.

Such a row is predicted by its partners far better than a new row will be. Close rows in a dense
or an exact table predict each other too, but they are no closer than chance would have them.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from spectrate.arrays import Indices, Mask, Matrix, spread
from spectrate.encoding import Encoding
from spectrate.rows.copies import distinct, middle_and_spread
from spectrate.rows.sample import Sample
from spectrate.threads import single_threaded_blas, thread_count


@dataclass(frozen=True)
class Tightness:
    # A clump's width over its distance from other rows. The narrower can show in fewer dimensions.
    gaps: tuple[float, ...] = (0.3, 0.1, 0.03)
    # Partners' squared difference in the target, over that from the nearest other row.
    visit_ratio: float = 0.25
    copy_ratio: float = 0.02
    # Larger clumps may be a design's set points, so as copies they must agree to rounding.
    most_copies: int = 4
    rounding_ratio: float = 1e-6
    least_share: float = 0.04  # Fewer rows in clumps would hardly change the error.
    fewest_copied: int = 10  # Fewer clumps are no units to validate on,
    fewest_visited: int = 30  # and a few dozen may be the table's own clusters, which come again.
    least_filled: float = 0.45  # Clumps on a grid fill less of the values that they could.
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


@single_threaded_blas()
def find_clumps(sample: Sample, encoding: Encoding | None) -> Clumps | None:
    """The clumps among rows whose exact copies are merged, unless the rows have units already."""
    if sample.groups is not None or sample.counts is not None:
        return None
    first, owners = distinct(sample.X)  # Rows with the same features are true replicates.
    if len(first) < 2 * TIGHTNESS.fewest_copied:
        return None
    n_numbers = sample.X.shape[1] - (encoding.n_labels if encoding else 0)
    points, kept = _standardised(sample.X[first], n_numbers)
    targets, is_number = _standardised(sample.Y[first], sample.Y.shape[1])[0], kept < n_numbers
    sources = np.array(encoding.sources)[kept] if encoding else kept
    if not (points.size and targets.size):
        return None
    probes = spread(np.arange(len(points)), _probe_count(points))
    found = [
        _clumps_in(points.compress(columns, axis=1), is_number[columns], targets, probes)
        for columns in _column_sets(points, sources, probes)
    ]
    widest = min(filter(None, found), key=lambda clumps: clumps.groups.max(), default=None)
    return widest and Clumps(widest.groups[owners], widest.are_copies)


def _standardised(X: Matrix, n_numbers: int) -> tuple[Matrix, Indices]:
    """Some of the columns that vary, each of unit spread, and their positions."""
    columns = spread(np.flatnonzero(np.ptp(X, axis=0) > 0), TIGHTNESS.most_columns)
    # Levels with neighbouring codes are no more alike than any others.
    X, is_label = X.take(columns, axis=1), columns >= n_numbers
    X[:, is_label] = np.sin(1e3 * X[:, is_label] ** 2)
    middle, widths = middle_and_spread(X)
    return (X - middle) / widths, columns


def _probe_count(points: Matrix) -> int:
    return int(np.clip(TIGHTNESS.probe_work / points.size, *TIGHTNESS.probes))


def _column_sets(points: Matrix, sources: Indices, probes: Indices) -> list[Mask]:
    """All inputs, and all but the one that most keeps close rows apart, as a row number would."""
    members = np.unique(sources)[:, None] == sources
    if len(members) < 3:
        return [members.any(axis=0)]
    columns = np.ascontiguousarray(points.clip(-1e9, 1e9).T, np.float32)
    sums = members.astype(np.float32)

    def vote(probe: int) -> int:
        gaps = columns - columns[:, [probe]]
        squares = sums @ np.square(gaps, out=gaps)
        rest = squares.sum(axis=0) - squares.max(axis=0)
        rest[probe] = np.inf
        return int(squares[:, rest.argmin()].argmax())

    votes = list(map(vote, probes[: TIGHTNESS.probes[0]]))
    return [members.any(axis=0), ~members[np.bincount(votes).argmax()]]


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
            are_small = np.median(partners[is_tight]) < TIGHTNESS.most_copies
            ratio = TIGHTNESS.copy_ratio if are_small else TIGHTNESS.rounding_ratio
            are_copies = bool(within < ratio * outside)
            fewest = TIGHTNESS.fewest_copied if are_copies else TIGHTNESS.fewest_visited
            n_clumps = np.count_nonzero(np.bincount(groups) > 1)
            if n_clumps >= fewest and _are_units(groups, points[:, is_number]):
                return Clumps(groups, are_copies)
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
    return np.asarray(np.where(is_wide, np.arange(1, distances.shape[1]), 0).max(axis=1))


def _by_chance(distances: Matrix, gap: float) -> float:
    """Among random rows in d dimensions, the gap follows the kth neighbour with chance gap^(kd)."""
    inner, outer = distances[:, distances.shape[1] // 4], distances[:, -1]
    growth = np.median(outer / np.maximum(inner, 1e-9 * outer + 1e-300))
    dimension = max(np.log(4) / np.log(max(growth, 1.01)), 1)
    return float(gap**dimension / (1 - gap**dimension))


def _linked(points: Matrix, count: int, gap: float, width: float) -> Indices:
    """Each row's clump: the rows within a clump's usual `width`, or before a wide gap."""
    reach = 2 * width / gap + 1e-9  # Looking no further keeps the search quick.
    tree = scipy.spatial.KDTree(points)
    distances, near = tree.query(points, count + 1, 0, 2, reach, workers=thread_count())
    # The first neighbour is the row itself, or its equal.
    partners = _partners(np.minimum(distances[:, 1:], reach), gap)
    rows, ranks = np.nonzero((np.arange(count + 1) <= partners[:, None]) | (distances <= width))
    links = scipy.sparse.coo_array(
        (np.ones(len(rows)), (rows, near[rows, ranks])), (len(near),) * 2
    )
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1])


def _are_units(groups: Indices, numbers: Matrix) -> bool:
    """Whether each clump is known by measurements of its own.

    Clumps that are only the cells of a grid, or of categories, will come again in new rows.
    """
    sizes, own_columns, is_exact = np.bincount(groups), 0, True
    for column in numbers.T:
        centres = np.bincount(groups, column) / sizes
        blur = 2 * np.std(column - centres[groups]) + 1e-9
        room = min(len(centres), np.ptp(np.quantile(centres, [0.05, 0.95])) / blur)
        filled = len(np.unique(np.round(centres / blur)))
        if filled > max(TIGHTNESS.least_filled * room, TIGHTNESS.fewest_copied):
            own_columns += 1
        is_exact &= bool(blur < 2e-9)
    return own_columns >= (2 if is_exact else 1)
