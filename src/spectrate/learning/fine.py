"""Finding structure that is short in one or two columns, such as an effect of each day.

A descent from a smooth start never gets there, so such a term is looked for directly, by Rao's
score test. If a kernel misses nothing, the likelihood's gradient by any entry of its matrix has
a mean of zero. It does not, summed over the pairs of rows that a missing term would tie together.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from spectrate.arrays import Indices, Matrix
from spectrate.kernels.features import RANKS
from spectrate.kernels.profiles import PROFILES
from spectrate.learning.candidate import KernelEstimate
from spectrate.learning.family import BY_TERM, Family, Parameters
from spectrate.learning.likelihood import BlockFit


@dataclass(frozen=True)
class FineSearch:
    single_columns: int = 48  # The columns that the kernel heeds most are tried alone,
    single_cuts: tuple[int, ...] = (32, 256, 2048)  # each cut into so many equal cells;
    paired_columns: int = 12  # and fewer are tried in pairs,
    paired_cuts: tuple[int, ...] = (16, 64)  # on a coarser grid.
    partners: int = 2  # Of a row, within its cell. More add cost, and little power where it counts.
    least_score: float = 3.0  # Deviations, which the best of the trials seldom reaches by chance.
    other_columns: float = -1.5  # A new term starts this much longer in the rest, in logarithms,
    rank_share: float = 2.0  # mostly on the ranks of its own columns, which the cells were cut on,
    noise_share: float = 0.5  # and with this share of what passed for noise.


FINE = FineSearch()


@dataclass(frozen=True)
class Grid:
    """Each of `columns` cut by rank into `cuts` cells."""

    columns: tuple[int, ...]
    cuts: int


def missing_term(estimate: KernelEstimate, fits: Iterable[BlockFit]) -> Grid | None:
    """The grid whose cell-mates agree most beyond what the kernel expects, if any clearly do."""
    grids = _grids(estimate)
    if not grids:
        return None
    ranks = estimate.family.rows.shapes[RANKS]
    low, span = ranks.min(axis=0), np.ptp(ranks, axis=0) * (1 + 1e-6)
    totals, squares = np.zeros((2, len(grids)))
    is_seen = np.zeros(len(ranks), bool)
    for fit in fits:
        if not (is_new := ~is_seen[fit.rows]).any():
            continue
        is_seen[fit.rows] = True
        grid, later, earlier = _cell_mates(grids, ((ranks[fit.rows] - low) / span).T)
        # Blocks overlap, and no pair may count twice.
        pulls = np.where(is_new[later] | is_new[earlier], -fit.by_matrix[later, earlier], 0)
        totals += np.bincount(grid, pulls, len(grids))
        squares += np.bincount(grid, np.square(pulls, dtype=float), len(grids))
    scores = totals / np.sqrt(np.where(squares > 0, squares, 1))
    return grids[scores.argmax()] if scores.max() > FINE.least_score else None


def with_term(estimate: KernelEstimate, grid: Grid) -> KernelEstimate:
    """Add a Laplacian term that starts, and is expected to stay, about one of the cells long."""
    family, parameters = estimate.family, estimate.parameters
    laplacian, columns = PROFILES["laplacian"], list(grid.columns)
    alone = Family.of((laplacian,), family.rows, family.priors).centre
    term = {name: alone[name][0] for name in BY_TERM}
    term["scale"] += FINE.other_columns
    # Standardised ranks span √12.
    term["column_scales"][columns] = np.log(grid.cuts / np.sqrt(12)) - term["scale"]
    term["column_warps"][RANKS, columns] = FINE.rank_share
    share = FINE.noise_share * min(np.exp(parameters["noise"].item()), 1)
    term["variance"] = np.logaddexp.reduce(parameters["variance"]) + np.log(share)
    place = int(np.sum(~family.is_linear))

    def inserted(old: Parameters) -> Parameters:
        return old | {name: np.insert(old[name], place, term[name], axis=0) for name in BY_TERM}

    profiles = (*family.profiles[:place], laplacian, *family.profiles[place:])
    grown = replace(family, profiles=profiles, centre=inserted(family.centre))
    return KernelEstimate(grown, inserted(parameters))


def _grids(estimate: KernelEstimate) -> list[Grid]:
    family, kernel = estimate.family, estimate.family.at(estimate.parameters)
    heed = sum(
        term.variance * linear_map.weights.sum(axis=0) ** power
        for term, linear_map, power in zip(kernel.terms, kernel.maps, family.powers, strict=True)
    )
    columns = np.argsort(-np.asarray(heed)).tolist()
    pairs = combinations(columns[: FINE.paired_columns], 2)
    return [
        *(Grid((c,), cuts) for c in columns[: FINE.single_columns] for cuts in FINE.single_cuts),
        *(Grid(pair, cuts) for pair in pairs for cuts in FINE.paired_cuts),
    ]


def _cell_mates(grids: list[Grid], ranks: Matrix) -> tuple[Indices, Indices, Indices]:
    """Pairs of rows in one cell, as their grid and two rows. `ranks` is by column, in [0, 1)."""
    cuts = np.array([[grid.cuts] for grid in grids], np.float32)
    first, last = np.array([(grid.columns[0], grid.columns[-1]) for grid in grids]).T
    cells = np.where((first == last)[:, None], 0, np.floor(ranks[first] * cuts) * cuts)
    cells = (cells + ranks[last] * cuts).astype(np.int16)
    order = np.argsort(cells, axis=1, kind="stable")
    cells, found = np.take_along_axis(cells, order, axis=1), []
    for lag in range(1, FINE.partners + 1):
        grid, place = np.nonzero(cells[:, lag:] == cells[:, :-lag])
        found.append([grid, order[grid, place + lag], order[grid, place]])
    grid, later, earlier = np.hstack(found)
    return grid, later, earlier
