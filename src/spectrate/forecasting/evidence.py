"""Reading a forecast's evidence from a fit to the pilot."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.curves import fine
from spectrate.curves.evidence import Errors, Evidence
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import Training, train
from spectrate.forecasting.decomposition import Decomposition
from spectrate.forecasting.task import Fit
from spectrate.losses import SQUARED
from spectrate.rows.copies import merge_copies
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.base import LeftOut


@dataclass(frozen=True)
class Budget:
    """What keeps a forecast within the cost of a few fits."""

    decomposed_rows: int = 2000  # An eigendecomposition of more would cost more than their fit.
    bytes_per_entry: int = 56  # Of that kernel matrix, with the eigensolver's workspace.
    memory_share: float = 0.6  # The pilot's fit still holds the rest.
    parts: int = 4  # A quarter of the pilot has a clearly larger error, and is cheap to fit.
    rows_in_parts: int = 24_000  # This many pin the parts' error down well enough.
    periods: int = 8  # Later rows err together, so they count as a few stretches of time.


BUDGET = Budget()


def observations(sample: Sample) -> Sample:
    """A row for each separate observation behind a sample whose copies were merged."""
    counts = np.ones(len(sample), int) if sample.counts is None else sample.counts.astype(int)
    rows = sample[np.repeat(np.arange(len(sample)), counts)]
    return replace(
        rows,
        weights=rows.weights / np.repeat(counts, counts),
        counts=None,
        held=None,
        reported=None,
    )


def distinct_rows(inputs: Inputs) -> Inputs:
    """Each copied row once. Rows with weights of their own are taken as they are."""
    if np.ptp(inputs.sample.weights):
        return inputs
    rows = observations(merge_copies(inputs.sample, inputs.matrix))
    return replace(inputs, sample=replace(rows, weights=np.ones(len(rows))))


def measure(settings: Settings, inputs: Inputs, fit: Fit, unlabelled: Matrix | None) -> Evidence:
    """The evidence of a fit to `inputs`, and of any encoded rows without a target."""
    rng, model = np.random.default_rng(settings.random_state), fit.model
    rows, errors = _fitted_rows(inputs, fit.training), _errors(fit, inputs.sample)
    plain, rows, working = _by_least_squares(settings, replace(inputs, sample=rows), fit.training)
    size = min(BUDGET.decomposed_rows, isqrt(plain.memory // BUDGET.bytes_per_entry))
    independent = _one_from_each_group(rows, rng).at_most(size, rng)
    alpha = float(working.model.alphas.mean())
    process = Decomposition.of(working.system, independent, alpha)
    evidence = Evidence(
        n_rows=len(inputs.sample),
        n_units=Split(rows).n_units,
        errors=errors,
        squares=_reported(working.left_out)[1] ** 2,
        part=_error_in_parts(plain, replace(inputs, sample=rows), working, rng),
        eigenvalues=process.eigenvalues,
        powers=process.powers,
        n_distinct=process.n_distinct,
        alphas=model.alphas,
        tunes_alpha=settings.alpha is None,
        stated_alpha=None if plain.alpha is None else alpha,
        learns_kernel=settings.chooses_kernel,
        notes=model.notes,
    )
    if unlabelled is not None:
        pool = process.pool(model.kernel.embed(unlabelled), plain.memory, rows.groups is None)
        evidence = replace(evidence, pool=pool)
    if inputs.sample.time is not None:  # What is fine in time is no help with later rows.
        return replace(evidence, drift=_drift(fit, errors))
    if settings.chooses_kernel and not evidence.is_exact:
        odds = fine.log_odds(independent.X, inputs.n_labels, process.left_out())
        return replace(evidence, fine=odds)
    return evidence


def _by_least_squares(
    settings: Settings, inputs: Inputs, training: Training
) -> tuple[Settings, Sample, Training]:
    """The settings, rows and fit of the problem that the theory speaks of, with the same kernel.

    Under another loss, its targets are those that the kernel was learned from.
    """
    rows, loss = inputs.sample, settings.target_loss
    plain = replace(
        settings,
        kernel=settings.kernel if inputs.matrix is not None else training.model.kernel,
        length_scale=None,
        alpha=settings.alpha if loss is SQUARED else None,
        loss=SQUARED.name,
        classifies=False,
        drop_wild_rows=False,
        max_memory=int(BUDGET.memory_share * settings.memory),
    )
    if loss is SQUARED and np.all(rows.weights == 1):
        return plain, rows, training
    if plain.alpha is not None:
        plain = replace(plain, alpha=plain.alpha / float(rows.weights.mean()))
    rows = replace(rows, Y=loss.stand_in(rows.Y, rows.mean(rows.Y)), weights=np.ones(len(rows)))
    return plain, rows, train(plain, replace(inputs, sample=rows), training.system.backend)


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


def _reported(left_out: LeftOut | None) -> tuple[Sample, Matrix]:
    """The observations whose errors stand for new rows', and their residuals."""
    assert left_out is not None
    judged, marks = left_out.judged, left_out.judged.reported
    kept = marks if marks is not None and marks.any() else slice(None)
    residuals = replace(judged, Y=left_out.residuals)
    return observations(judged[kept]), observations(residuals[kept]).Y


def _errors(fit: Fit, given: Sample) -> Errors:
    judged, residuals = _reported(fit.training.unseen)
    losses, units = fit.left_out_losses(judged, residuals), judged.groups
    if "error" in losses and not losses["error"].any():
        losses["error"][0] = 0.5  # That no mistake was seen does not show that none is made.
    if (time := _as_given(judged, given).time) is not None:
        units = time.argsort().argsort() * BUDGET.periods // len(time)
    return Errors(losses, units)


def _drift(fit: Fit, later: Errors) -> float:
    """The share by which the error on later rows exceeds that on shuffled ones."""
    shuffled = fit.left_out_losses(*_reported(fit.training.left_out))["mse"].mean()
    whole = later.mean("mse")
    return float(np.clip(1 - shuffled / whole, 0, 1 - 1e-9)) if whole else 0.0


def _error_in_parts(
    settings: Settings, inputs: Inputs, training: Training, rng: np.random.Generator
) -> tuple[float, Vector]:
    """A part's share of the pilot, and the mean left-out error within the parts.

    Each row is scored here and in the whole pilot, so most noise cancels from the errors' ratio.
    """
    rows = inputs.sample
    parts = Split(rows).folds(BUDGET.parts, rng)
    parts = parts[: 1 + BUDGET.rows_in_parts * BUDGET.parts // len(rows)]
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
