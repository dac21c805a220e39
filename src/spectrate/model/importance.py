"""Which features matter: how much the prediction moves when one takes another row's value."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix
from spectrate.backends import Backend
from spectrate.model.record import Model


@dataclass(frozen=True)
class Pairing:
    first_rows: int = 256  # Enough to tell the features that matter from those that do not,
    first_operations: float = 4e10  # unless so many would take more than this.
    error: float = 0.004  # A share that is known less well than this gets more rows,
    further_operations: float = 2e9  # for about a third of a second,
    most_pairs: int = 2**14  # or until nothing is left but the luck of the training rows.
    batches: int = 32  # Errors come from the spread between so many batches of rows.


PAIRING = Pairing()


def total_effects(model: Model, backend: Backend) -> Matrix:
    """The variance that is left in a prediction if one feature alone is unknown (Sobol, 2001).

    There is a row for each feature and a column for each target. This is a first, rough look.
    """
    return np.asarray(_first_look(model, backend).mean(axis=1))


def importances(model: Model, backend: Backend) -> Matrix:
    """Each feature's share of the total effects, with a column for each target."""
    return Importances.measure(model, backend).shares


@dataclass(frozen=True)
class Importances:
    """Shares of the total effects, and their standard errors: by feature and target.

    The errors are those of having measured this model on a sample of rows, not those of the fit.
    """

    shares: Matrix
    errors: Matrix

    @classmethod
    def measure(cls, model: Model, backend: Backend) -> Self:
        """Rows are added for the features whose share is least sure."""
        rows, first = model.probe, _first_look(model, backend)
        size = first.shape[1]
        tally = _Tally(len(rows), [[(_pairs(len(rows), size, 0), each)] for each in first])
        affordable = PAIRING.further_operations / max(model.expansion.work, 1)
        for turn in range(1, PAIRING.most_pairs // size if len(rows) > 1 else 0):
            if turn & (turn - 1) == 0:  # Each time that the rows have doubled.
                unsure = np.flatnonzero(cls._of(tally).errors.max(axis=1) > PAIRING.error)
            affordable -= size * (len(unsure) + 1)
            if not len(unsure) or affordable < 0:
                break
            pairs = _pairs(len(rows), size, turn)
            for feature, each in zip(unsure, _changes(model, pairs, unsure, backend), strict=True):
                tally.looks[feature].append((pairs, each))
        return cls._of(tally)

    @classmethod
    def _of(cls, tally: "_Tally") -> Self:
        effects, sways = map(np.array, zip(*map(tally.of, range(len(tally.looks))), strict=True))
        totals = np.where(effects.any(axis=0), effects.sum(axis=0), 1)
        shares = effects / totals
        return cls(shares, np.linalg.norm(sways - shares[:, None] * sways.sum(0), axis=1) / totals)


@dataclass(frozen=True)
class _Tally:
    """For each feature, the pairs of rows that were tried and their halved squared changes."""

    n_rows: int
    looks: list[list[tuple[Indices, Matrix]]]

    def of(self, feature: int) -> tuple[Matrix, Matrix]:
        """The effect, and how far each of a few batches of rows sways it."""
        pairs, changes = map(np.concatenate, zip(*self.looks[feature], strict=True))
        effect, sways = changes.mean(axis=0), np.zeros((PAIRING.batches, changes.shape[1]))
        run = max(min(self.n_rows, PAIRING.first_rows) // PAIRING.batches, 1)
        # A pair counts for the batches of both its rows, but once if that is the same batch.
        own, other = (pairs // run % PAIRING.batches).T
        np.add.at(sways, own, changes - effect)
        np.add.at(sways, other[own != other], (changes - effect)[own != other])
        return effect, sways / len(changes)


def _first_look(model: Model, backend: Backend) -> Matrix:
    """Kept with the model: intervals, importances and picks all need it, and it can cost a fit."""
    if "_first_look" not in (kept := vars(model)):
        n_features, n_rows = model.kernel.n_features, len(model.probe)
        affordable = int(PAIRING.first_operations / (n_features * max(model.expansion.work, 1)))
        pairs = _pairs(n_rows, min(max(affordable, 16), PAIRING.first_rows, n_rows), 0)
        kept["_first_look"] = _changes(model, pairs, np.arange(n_features), backend)
    return np.asarray(kept["_first_look"])


def _pairs(n_rows: int, size: int, turn: int) -> Indices:
    """The next `size` rows, each with an earlier one: further back at each pass over them all."""
    passes, own = np.divmod(turn * size + np.arange(size), n_rows)
    return np.column_stack([own, (own - 1 - passes % max(n_rows - 1, 1)) % n_rows])


def _changes(model: Model, pairs: Indices, features: Indices, backend: Backend) -> Matrix:
    """Half the squared change as a feature takes its partner's value: by feature, pair, target."""
    rows, others, sources = model.probe[pairs[:, 0]], model.probe[pairs[:, 1]], model.kernel.sources
    before = model.predict(rows, backend)
    changes = np.zeros((len(features), *before.shape))
    for place in np.flatnonzero(np.isin(features, sources[(rows != others).any(axis=0)])):
        after = model.predict(np.where(sources == features[place], others, rows), backend)
        changes[place] = (after - before) ** 2 / 2
    return changes
