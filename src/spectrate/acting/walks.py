"""How a model's mean changes along walks, from a background row to a given one and back.

A walk changes the user's columns one at a time. Any model can be asked for a prediction after each
step. A plain sum of terms gives the same numbers at a small part of the cost.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from spectrate.acting import walk_loops
from spectrate.acting.walk_loops import Ends, Route
from spectrate.arrays import Indices, Matrix, contiguous
from spectrate.backends import Backend
from spectrate.backends.tiles import TILE, tabulate, tiled
from spectrate.kernels.families import LinearMap, Radial
from spectrate.kernels.profiles import Term, runs
from spectrate.model.record import Model
from spectrate.threads import spans, threaded_map


@dataclass(frozen=True)
class Precision:
    """A distance that is updated, and not measured afresh, keeps the rounding of its largest."""

    single_reach: float = 1e3  # Up to here, float32 leaves Σ|δ| or Σδ² within about 1e-4.
    double_reach: float = 1e10  # Rows beyond what float64 can do are predicted step by step.
    single_error: float = 1e-3  # The rounding to accept in a sum, over the predictions' spread.
    predicted_entries: int = 2**20  # How many are built at once for `Model.predict`.


PRECISION = Precision()


@dataclass(frozen=True)
class Walks:
    """Walk w leaves background[starts[w]], and changes the columns in orders[w].

    `columns` numbers, from 0, the user's column behind each encoded one.
    """

    background: Matrix
    columns: Indices
    starts: Indices
    orders: Indices

    def __len__(self) -> int:
        return len(self.starts)

    def part(self, walks: slice) -> Self:
        used, starts = np.unique_inverse(self.starts[walks])
        return replace(
            self, background=self.background[used], starts=starts, orders=self.orders[walks]
        )

    def shape(self, rows: Matrix, model: Model) -> tuple[int, ...]:
        """That of the steps: by row, walk, direction (towards the row first), step and target."""
        return len(rows), len(self), 2, self.orders.shape[1], len(model.alphas)


def steps_by_prediction(model: Model, walks: Walks, rows: Matrix, backend: Backend) -> Matrix:
    """The general way, which asks nothing of a model but to predict."""
    steps = np.zeros(walks.shape(rows, model))
    n_steps, width = walks.orders.shape[1], rows.shape[1]
    turns = np.argsort(walks.orders, axis=1)[:, walks.columns]
    for row, out in zip(rows, steps, strict=True):
        for some in spans(len(walks), PRECISION.predicted_entries // (2 * n_steps * width) + 1):
            starts = walks.background[walks.starts[some], None]
            is_changed = turns[some, None] < np.arange(n_steps + 1)[:, None]
            stops = np.stack(
                [np.where(is_changed, row, starts), np.where(is_changed, starts, row)], axis=1
            )
            # Walks share many stops, and a step that changes nothing must give exactly zero.
            flat = stops.reshape(-1, width)
            keys = flat.view(np.dtype((np.void, flat.itemsize * width)))[:, 0]
            _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
            values = model.predict(flat[firsts], backend)[places]
            out[some] = np.diff(values.reshape(*stops.shape[:3], -1), axis=2)
    return steps


def has_structure(model: Model) -> bool:
    """Whether the mean is a sum of terms over centres, in which distances can be updated."""
    kernel = model.kernel.kernel
    if not isinstance(kernel, Radial) or model.expansion.correction is not None:
        return False
    pairs = zip(kernel.terms, kernel.embed.maps, strict=True)
    return all(m.mixing is None or term.profile.distance != "manhattan" for term, m in pairs)


def steps_along(model: Model, walks: Walks, rows: Matrix, backend: Backend) -> Matrix:
    """The steps, by the quickest way that suits the model and each row."""
    if not has_structure(model):
        return steps_by_prediction(model, walks, rows, backend)
    steps, is_far = np.zeros(walks.shape(rows, model)), np.zeros(len(rows), bool)
    spread = model.predict(model.probe[:32], backend).std(axis=0)
    for part in _Part.each(model, walks, rows):
        if not part.term.is_radial:
            steps += part.linear_steps()
            continue
        reach = part.reach()
        is_far |= reach > PRECISION.double_reach
        is_single = (reach <= PRECISION.single_reach) & part.suits_single(spread)
        for chosen, dtype in (is_single, np.float32), (~is_single & ~is_far, np.float64):
            if chosen.any():
                steps[chosen] += replace(part, rows=part.rows[chosen]).radial_steps(dtype)
    for effects in model.value_effects:
        changes = effects(rows)[:, None] - effects(walks.background)[walks.starts]
        turns = np.argmax(walks.orders == walks.columns[effects.column], axis=1)
        steps[:, np.arange(len(walks)), :, turns, effects.target] += changes.T[..., None] * [1, -1]
    steps[is_far] = steps_by_prediction(model, walks, rows[is_far], backend)
    return steps


@dataclass(frozen=True)
class _Part:
    """One term. `rows` and `background` are its coordinates before any mixing, and its labels."""

    term: Term
    mixing: Matrix | None
    centres: Matrix
    coefficients: Matrix
    rows: Matrix
    background: Matrix
    route: Route

    @classmethod
    def each(cls, model: Model, walks: Walks, rows: Matrix) -> list[Self]:
        kernel, expansion = model.kernel.kernel, model.expansion
        assert isinstance(kernel, Radial)
        embed, width = kernel.embed, rows.shape[1]
        unmixed = replace(embed, maps=tuple(LinearMap(each.weights) for each in embed.maps))
        owners = walks.columns[[*embed.features.sources, *range(width - embed.n_labels, width)]]
        members = np.argsort(owners, kind="stable")
        firsts = np.searchsorted(owners[members], np.arange(walks.orders.shape[1] + 1))
        route = Route(walks.starts, np.ascontiguousarray(walks.orders), firsts, members)
        points = expansion.centres, unmixed(rows), unmixed(walks.background)
        by_term = zip(
            kernel.terms, embed.maps, *(runs(kernel.terms, p) for p in points), strict=True
        )
        return [
            cls(term, linear_map.mixing, centres, expansion.coefficients, x, b, route)
            for term, linear_map, centres, x, b in by_term
        ]

    def reach(self) -> Matrix:
        """For each row, the most that one coordinate can add to a distance on its walks."""
        numbers = slice(self.term.n_coordinates)
        others = (
            np.abs(each[:, numbers]).max(initial=0) for each in (self.background, self.centres)
        )
        largest = np.abs(self.rows[:, numbers]).max(axis=1, initial=max(others))
        is_squared = self.term.profile.distance != "manhattan"
        return np.asarray(largest.clip(max=PRECISION.double_reach) ** 2 if is_squared else largest)

    def suits_single(self, spread: Matrix) -> bool:
        sizes = self.term.variance * np.linalg.norm(self.coefficients, axis=0)
        return bool(np.all(np.finfo(np.float32).eps * sizes <= PRECISION.single_error * spread))

    def radial_steps(self, dtype: type) -> Matrix:
        table, route, cast = (
            tabulate([self.term], dtype),
            self.route,
            partial(contiguous, dtype=dtype),
        )
        centres, weights = tiled(cast(self.centres)), tiled(cast(self.coefficients))
        pulled = tiled(cast(self._mixed(self.centres, back=True)))

        def ends(plain: Matrix) -> Ends:
            points, distances = self._mixed(plain), cast(np.zeros((len(centres), len(plain), TILE)))
            walk_loops.fill_distances(distances, cast(points), centres, table)
            return Ends(cast(plain), cast(self._mixed(points, back=True)), distances)

        background, (n_walks, n_steps) = ends(self.background), route.orders.shape
        steps = np.zeros((len(self.rows), n_walks, 2, n_steps, self.coefficients.shape[1]))

        def walk(some: slice) -> None:
            x = ends(self.rows[some])
            bends = cast(np.zeros((len(x.plain), n_walks, n_steps)))
            if self.mixing is not None:
                mixing = contiguous(self.mixing, np.float64)
                walk_loops.fill_bends(bends, x.plain, background.plain, mixing, route)
            walk_loops.add_steps(steps[some], x, background, route, bends, pulled, weights, table)

        list(threaded_map(walk, spans(len(self.rows), 2)))
        return steps

    def linear_steps(self) -> Matrix:
        """A linear term adds over the columns, so a step is the same wherever it is taken."""
        route = self.route
        changes = (
            self._by_column(self.rows)[:, None] - self._by_column(self.background)[route.starts]
        )
        forth = np.take_along_axis(changes, route.orders[None, :, :, None], axis=2)
        return np.stack([forth, -forth], axis=2)

    def _by_column(self, plain: Matrix) -> Matrix:
        """What each column adds to a linear term: by row, column and target."""
        size, route = self.term.n_coordinates, self.route
        slopes = self._mixed(self.centres, back=True)[:, :size].T @ self.coefficients
        parts = list(plain.T[:size, :, None] * slopes[:, None])
        for label, cost in enumerate(self.term.label_costs, size):
            parts.append(
                cost * (plain[:, label, None] == self.centres[:, label]) @ self.coefficients
            )
        totals = np.zeros((len(route.firsts) - 1, len(plain), self.coefficients.shape[1]))
        for column, members in enumerate(np.split(route.members, route.firsts[1:-1])):
            totals[column] = sum(parts[member] for member in members)
        return self.term.variance * totals.swapaxes(0, 1)

    def _mixed(self, run: Matrix, back: bool = False) -> Matrix:
        """The run with its coordinates times M, or Mᵀ."""
        if self.mixing is None:
            return run
        numbers, labels = np.split(run, [self.term.n_coordinates], axis=1)
        return np.hstack([numbers @ (self.mixing.T if back else self.mixing), labels])
