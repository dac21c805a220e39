"""A few training rows that stand for all of them, for averages that cost a prediction each."""

import numpy as np

from spectrate.arrays import Matrix
from spectrate.backends import Backend
from spectrate.errors import InputError
from spectrate.model.record import Model

_CANDIDATES_PER_ROW, _CANDIDATES = 8, (384, 1024)
_SWEEPS = 3  # The first picks the rows, and the others exchange them.


def require_features(model: Model) -> None:
    if not model.kernel.kernel.has_features:
        raise InputError("this needs the rows' columns, which a precomputed kernel does not have")


def training_rows(models: tuple[Model, ...]) -> Matrix:
    """The encoded training rows that a model keeps, in a random order."""
    require_features(models[0])
    return np.asarray(models[0].probe, np.float64)


def representatives(models: tuple[Model, ...], count: int, backend: Backend) -> Matrix:
    """The `count` rows whose mean is nearest to that of all rows, in the kernel's own space.

    So any function that the model could have learned has nearly the same average over both. This
    is kernel herding (Chen, Welling and Smola, 2010). With few rows to spare, all are returned.
    """
    rows = training_rows(models)
    n_candidates = min(len(rows), int(np.clip(_CANDIDATES_PER_ROW * count, *_CANDIDATES)))
    if 2 * count > n_candidates:
        return rows if len(rows) <= max(2 * count, _CANDIDATES[1]) else rows[: 2 * count]
    gram = np.asarray(sum(_centred_gram(model, rows, n_candidates, backend) for model in models))
    costs, chosen = np.diag(gram) / 2, np.full(count, -1)
    is_free = np.ones(n_candidates, bool)
    for place in np.tile(np.arange(count), _SWEEPS):
        if (leaving := chosen[place]) >= 0:
            costs, is_free[leaving] = costs - gram[leaving], True
        chosen[place] = joining = np.where(is_free, costs, np.inf).argmin()
        costs, is_free[joining] = costs + gram[joining], False
    return np.asarray(rows[chosen])


def _centred_gram(model: Model, rows: Matrix, count: int, backend: Backend) -> Matrix:
    """Inner products of the first `count` rows, about the mean of all, and about 1 in size."""
    points, form = model.kernel.embed(rows), model.kernel.kernel.form
    means = backend.product(form, points[:count], points, np.full((len(rows), 1), 1 / len(rows)))
    gram = backend.block(form, points[:count], points[:count]) - means - means.T + means.mean()
    return np.asarray(gram / (abs(np.trace(gram)) / count or 1))
