"""Which features matter: how much the prediction moves when one takes another row's value."""

import numpy as np

from spectrate.arrays import Matrix
from spectrate.backends import Backend
from spectrate.model.record import Model

_OPERATIONS = 4e10


def total_effects(model: Model, backend: Backend) -> Matrix:
    """The variance that is left in a prediction if one feature alone is unknown (Sobol, 2001).

    There is a row for each feature and a column for each target.
    """
    n_features, sources = model.kernel.n_features, model.kernel.sources
    affordable = int(_OPERATIONS / (n_features * model.expansion.centres.size))
    rows = model.probe[: max(affordable, 16)]
    others, before = np.roll(rows, 1, axis=0), model.predict(rows, backend)
    effects = np.zeros((n_features, before.shape[1]))
    for feature in np.unique(sources[(rows != others).any(axis=0)]):
        after = model.predict(np.where(sources == feature, others, rows), backend)
        effects[feature] = np.mean((after - before) ** 2, axis=0) / 2
    return effects


def importances(model: Model, backend: Backend) -> Matrix:
    """Each feature's share of the total effects, with a column for each target."""
    effects = total_effects(model, backend)
    totals = effects.sum(axis=0)
    return np.asarray(effects / np.where(totals > 0, totals, 1))
