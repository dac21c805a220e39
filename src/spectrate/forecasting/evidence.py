"""Reading a forecast's evidence from a fit to the pilot."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.curves import fine
from spectrate.curves.evidence import Errors, Evidence
from spectrate.curves.metrics import LOSSES
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import Training, train
from spectrate.forecasting.decomposition import Decomposition
from spectrate.rows.copies import merge_copies
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.base import LeftOut


@dataclass(frozen=True)
class Effort:
    """What keeps a forecast within the cost of a few fits."""

    decomposed_rows: int = 2000  # An eigendecomposition of more would cost more than their fit.
    bytes_per_entry: int = 56  # Of that kernel matrix, with the eigensolver's workspace.
    memory_share: float = 0.6  # The pilot's fit still holds the rest.
    parts: int = 4  # A quarter of the pilot has a clearly larger error, and is cheap to fit.
    rows_in_parts: int = 24_000  # This many pin the parts' error down well enough.
    periods: int = 8  # Later rows err together, so they count as a few stretches of time.


EFFORT = Effort()


def observations(sample: Sample) -> Sample:
    """A row for each separate observation behind a sample whose copies were merged."""
    counts = np.ones(len(sample), int) if sample.counts is None else sample.counts.astype(int)
    rows = sample[np.repeat(np.arange(len(sample)), counts)]
    return replace(rows, weights=np.ones(len(rows)), counts=None, held=None, reported=None)


def distinct_rows(inputs: Inputs) -> Inputs:
    return replace(inputs, sample=observations(merge_copies(inputs.sample, inputs.matrix)))


def measure(
    settings: Settings, inputs: Inputs, training: Training, unlabelled: Matrix | None
) -> Evidence:
    """The evidence of a validated fit to `inputs`, and of any encoded rows without a target."""
    rng = np.random.default_rng(settings.random_state)
    settings = replace(settings, max_memory=int(EFFORT.memory_share * settings.memory))
    rows, model = _fitted_rows(inputs, training), training.model
    size = min(EFFORT.decomposed_rows, isqrt(settings.memory // EFFORT.bytes_per_entry))
    independent = _one_from_each_group(rows, rng).at_most(size, rng)
    process = Decomposition.of(training.system, independent, float(model.alphas.mean()))
    assert training.left_out is not None
    squares, errors = _residuals(training.left_out).Y ** 2, _errors(training, inputs.sample)
    # What is fine in time is no help with later rows, and a stated kernel cannot learn it.
    seeks_fine = settings.chooses_kernel and inputs.sample.time is None and process.powers.any()
    n_rows = len(inputs.sample)
    pool = None if unlabelled is None else model.kernel.embed(unlabelled)
    return Evidence(
        n_rows=n_rows,
        n_units=Split(rows).n_units,
        errors=errors,
        squares=squares,
        part=_error_in_parts(settings, replace(inputs, sample=rows), training, rng),
        eigenvalues=process.eigenvalues,
        powers=process.powers,
        n_distinct=process.n_distinct,
        alphas=model.alphas,
        tunes_alpha=settings.alpha is None,
        learns_kernel=settings.chooses_kernel,
        fine=fine.log_odds(independent.X, inputs.n_labels, process.left_out())
        if seeks_fine
        else None,
        pool=None if pool is None else process.pool(pool, settings.memory, rows.groups is None),
        drift=None if inputs.sample.time is None else _drift(squares, errors),
        notes=model.notes,
    )


def _fitted_rows(inputs: Inputs, training: Training) -> Sample:
    """The observations that the fit kept, as features, in the groups that it left out together."""
    kept = training.sample
    assert training.left_out is not None
    judged = training.left_out.judged
    groups = judged.groups if len(judged) == len(kept) else kept.groups
    return observations(replace(kept, X=_as_given(kept, inputs.sample).X, groups=groups))


def _as_given(rows: Sample, given: Sample) -> Sample:
    """The rows of `given` that a fit's `rows` came from."""
    assert given.origins is not None
    assert rows.origins is not None
    order = np.argsort(given.origins)
    return given[order[np.searchsorted(given.origins, rows.origins, sorter=order)]]


def _residuals(left_out: LeftOut) -> Sample:
    """The observations whose errors stand for new rows', with their residuals as Y."""
    judged, marks = replace(left_out.judged, Y=left_out.residuals), left_out.judged.reported
    return observations(judged[marks] if marks is not None and marks.any() else judged)


def _errors(training: Training, given: Sample) -> Errors:
    """Each judged row's losses. This is where the model's own measures of error come in."""
    assert training.honest is not None
    judged = _residuals(training.honest)
    units, time = judged.groups, _as_given(judged, given).time
    if time is not None:
        units = time.argsort().argsort() * EFFORT.periods // len(time)
    return Errors({name: loss.of(judged.Y) for name, loss in LOSSES.items()}, units)


def _drift(squares: Matrix, later: Errors) -> float:
    whole = later.mean("mse")
    return float(np.clip(1 - squares.mean() / whole, 0, 1 - 1e-9)) if whole else 0.0


def _error_in_parts(
    settings: Settings, inputs: Inputs, training: Training, rng: np.random.Generator
) -> tuple[float, Vector]:
    """A part's share of the pilot, and the mean left-out error within the parts.

    Each row is scored here and in the whole pilot, so most noise cancels from the errors' ratio.
    """
    settings = replace(settings, drop_wild_rows=False)
    if inputs.matrix is None:
        settings = replace(settings, kernel=training.model.kernel, length_scale=None)
    rows = inputs.sample
    parts = Split(rows).folds(EFFORT.parts, rng)
    parts = parts[: 1 + EFFORT.rows_in_parts * EFFORT.parts // len(rows)]
    errors = []
    for part in parts:
        fit = train(settings, replace(inputs, sample=rows[part]), training.system.backend)
        assert fit.model.validation is not None
        errors.append(fit.model.validation.mse)
    shares = [part.mean() for part in parts]
    return float(np.mean(shares)), np.average(errors, axis=0, weights=shares)


def _one_from_each_group(sample: Sample, rng: np.random.Generator) -> Sample:
    """What a group's rows share would pass for signal, so each group gives one row."""
    if sample.groups is None:
        return sample
    order = rng.permutation(len(sample))
    return sample[order[np.unique(sample.groups[order], return_index=True)[1]]]
