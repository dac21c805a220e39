"""Finding targets that are slips, such as a misplaced decimal point, and fitting without them.

A heavy tail is no slip. So a row is wild only if it lies far beyond what the tail of the other
rows leads one to expect, and if no other row bears it out.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectrate.arrays import Indices, Mask, Matrix
from spectrate.backends import Backend
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.one_fit import Training, fit_once
from spectrate.fitting.settings import Settings
from spectrate.fitting.tails import TAILS, is_wild, stands_out
from spectrate.fitting.wild_note import with_wild_rows
from spectrate.model.record import Model
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class WildTrials:
    strangeness: float = 1.0  # So many deviations outside a column's range, nothing is expected.
    pilot_rows: int = 2000  # A large table's suspects are tried on so many rows, each left out.


WILD_TRIALS = WildTrials()


def fit_without_wild_rows(settings: Settings, inputs: Inputs, backend: Backend) -> Training:
    """Fit, and if that shows suspects, fit again without them to see whether they are wild."""
    fit, sample = partial(_fit_without, settings, inputs, backend), inputs.sample
    if not (settings.drop_wild_rows and settings.tunes) or sample.origins is None:
        return fit_once(settings, inputs, backend)
    early = _early_suspects(settings, inputs, backend)
    training = fit(early)
    suspects = np.union1d(early, _suspects(training, settings))
    if not len(suspects):
        return _as_asked(training, settings)
    without = training if len(suspects) == len(early) else fit(suspects)
    rows = sample[np.isin(sample.origins, suspects)]
    wild, values = _confirmed(rows, sample, without, settings)
    if len(wild) == len(rows):
        training = without
    elif not np.array_equal(wild, early):
        training = fit(wild)
    model = with_wild_rows(training.model, dict(zip(wild.tolist(), values.tolist(), strict=True)))
    return _as_asked(replace(training, model=model), settings)


def _confirmed(
    suspects: Sample, sample: Sample, without: Training, settings: Settings
) -> tuple[Indices, Matrix]:
    """Those that are still wild beside the errors of a fit without them, in order.

    With each comes its wild target, and what was expected in its place.
    """
    others = without.unseen
    assert others is not None
    assert suspects.origins is not None
    expected, are_logs = without.expected(suspects.X), settings.log_target
    Y = np.vstack([suspects.Y, others.judged.Y])
    # A row of little weight is expected to be far out.
    trust = np.sqrt(np.minimum(suspects.weights / np.median(sample.weights), 1))[:, None]
    residuals = np.vstack([trust * (suspects.Y - expected), others.residuals])
    marks = is_wild(Y, residuals, settings)[: len(suspects)]
    wild = np.flatnonzero(marks.any(axis=1) & ~_is_strange(suspects.X, sample.X, without.model))
    wild = wild[np.argsort(suspects.origins[wild])]
    values = np.stack([suspects.Y, expected], axis=2)[wild, marks[wild].argmax(axis=1)]
    return suspects.origins[wild], np.exp(values) if are_logs else values


def _is_strange(rows: Matrix, features: Matrix, model: Model) -> Mask:
    """Whether a row is so unlike the others that they cannot say what its target should be."""
    if model.ranges is None:
        return np.zeros(len(rows), bool)
    is_strange = model.ranges.beyond(rows).max(axis=1, initial=0) > WILD_TRIALS.strangeness
    for column in range(len(model.ranges.low), features.shape[1]):
        is_lone = np.bincount(features[:, column].astype(int) + 1) == 1
        if is_lone.sum() <= TAILS.most_share * len(features):  # Or a lone level is nothing new.
            is_strange |= is_lone[rows[:, column].astype(int) + 1]
    return np.asarray(is_strange)


def _fit_without(
    settings: Settings, inputs: Inputs, backend: Backend, origins: Indices
) -> Training:
    """Validated whatever the user asked, since that is what shows a wild row."""
    if len(origins):
        is_out = np.isin(inputs.sample.origins, origins)  # type: ignore[arg-type]
        rows = inputs.rows and inputs.rows.mapped(partial(_lacking, inputs.sample[is_out]))
        inputs = replace(inputs, sample=inputs.sample[~is_out], rows=rows)
    return fit_once(replace(settings, validate=True), inputs, backend)


def _as_asked(training: Training, settings: Settings) -> Training:
    if settings.validates:
        return training
    return replace(training, model=replace(training.model, validation=None))


def _lacking(wild: Sample, block: Sample) -> Sample:
    """Streamed rows have no place to be known by, so they are known by their contents."""
    return block[_places_among(wild, block) < 0]


def with_copies_named(model: Model, sample: Sample) -> Model:
    """A wild row stands for its copies in `sample`, which were merged into it."""
    if not model.wild_rows or sample.origins is None:
        return model
    wild = sample[np.isin(sample.origins, model.wild_rows)]
    assert wild.origins is not None
    places = _places_among(wild, sample)
    values = dict(zip(model.wild_rows, model.wild_values, strict=True))
    found = np.flatnonzero(places >= 0)
    copies = zip(sample.origins[found].tolist(), wild.origins[places[found]].tolist(), strict=True)
    return with_wild_rows(model, {row: values[original] for row, original in copies})


def _places_among(few: Sample, rows: Sample) -> Indices:
    """For each of `rows`, the position of its equal in `few`, or -1."""
    places = np.full(len(rows), -1)
    for place in range(len(few)):
        alike = np.flatnonzero(rows.Y[:, 0] == few.Y[place, 0])
        is_same = np.hstack([rows.X[alike] == few.X[place], rows.Y[alike] == few.Y[place]])
        places[alike[is_same.all(axis=1)]] = place
    return places


def _early_suspects(settings: Settings, inputs: Inputs, backend: Backend) -> Indices:
    """A large solver leaves few rows out. So targets that stand out are first tried on a pilot."""
    sample, size = inputs.sample, WILD_TRIALS.pilot_rows
    if len(sample) <= size:
        return np.empty(0, int)
    stand_out = np.asarray(stands_out(sample.Y, settings).any(axis=1))
    if not stand_out.any():
        return np.empty(0, int)
    order = np.random.default_rng(settings.random_state).permutation(len(sample))
    pilot = replace(inputs, sample=sample[stand_out | (order < size)], rows=None)
    plain = replace(settings, solver=None, n_centers=None, validate=True)
    found = _suspects(fit_once(plain, pilot, backend), settings)
    return np.intersect1d(found, sample[stand_out].origins)  # type: ignore[arg-type]


def _suspects(training: Training, settings: Settings) -> Indices:
    assert training.unseen is not None
    judged = training.unseen.judged
    assert judged.origins is not None
    return judged.origins[is_wild(judged.Y, training.unseen.residuals, settings).any(axis=1)]
