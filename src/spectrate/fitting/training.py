"""A whole fit: find what the rows' units are, set wild rows aside, fit, and judge the result."""

from dataclasses import replace
from functools import partial

import numpy as np

from spectrate.arrays import Vector
from spectrate.backends import Backend
from spectrate.errors import InputError
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.limits import limited
from spectrate.fitting.loss_choice import chosen
from spectrate.fitting.one_fit import Training, fit_once
from spectrate.fitting.settings import Settings
from spectrate.fitting.validation import mean_deviance, validation_of
from spectrate.fitting.wild import fit_without_wild_rows, with_copies_named
from spectrate.model.record import Model
from spectrate.rows.blocks import Blocks
from spectrate.rows.clumps import find_clumps
from spectrate.rows.copies import merge_copies
from spectrate.rows.sample import Sample
from spectrate.rows.split import SHARES, Split
from spectrate.solvers.base import LeftOut
from spectrate.solvers.memory import rows_in_memory

__all__ = ["Training", "forward_errors", "train"]

_FLATTERY = 1.25  # Partners that lower the error by less than this are not worth seeing through.


def train(settings: Settings, inputs: Inputs, backend: Backend) -> Training:
    inputs = _within_memory(settings, inputs)
    sample, settings = inputs.sample, chosen(settings, inputs.sample)
    if not (settings.tunes or settings.validates):
        if sample.groups is not None or sample.time is not None:
            raise InputError(
                "groups and time only steer validation: set validate=True, or omit them"
            )
        return fit_once(settings, inputs, backend)
    if sample.time is not None:
        return _judged_on_later_rows(settings, inputs, backend)
    inputs = replace(inputs, sample=merge_copies(sample, inputs.matrix))
    if len(inputs.sample) < 2:
        raise InputError("tuning needs 2 distinct rows or more, and there is 1 sample (1 row)")
    training = _seeing_through_clumps(settings, inputs, backend)
    model = with_copies_named(training.model, sample)
    return replace(training, model=limited(model, settings, _without(sample, model.wild_rows)))


def _within_memory(settings: Settings, inputs: Inputs) -> Inputs:
    """Too many rows to tune on are streamed from where they are, with a sample to tune on."""
    sample = inputs.sample
    width = sample.X.shape[1] + sample.Y.shape[1]
    capacity = rows_in_memory(settings.memory, width, settings.solver)
    if inputs.rows or len(sample) <= capacity or settings.solver not in (None, "nystrom"):
        return inputs
    rng = np.random.default_rng(settings.random_state)  # As for rows that are not at hand.
    return replace(inputs, sample=sample.at_most(capacity, rng), rows=Blocks.of(sample))


def _seeing_through_clumps(settings: Settings, inputs: Inputs, backend: Backend) -> Training:
    """Near copies are left out together throughout, and repeated visits for the reported error.

    A later visit may well be what is predicted, so the model still learns from the earlier ones.
    """
    sample, fit = inputs.sample, partial(fit_without_wild_rows, backend=backend)
    has_features = inputs.rows is None and inputs.matrix is None
    clumps = find_clumps(sample, inputs.encoding) if has_features else None
    if clumps is None:
        return fit(settings, inputs)
    grouped = replace(inputs, sample=replace(sample, groups=clumps.groups))
    training = fit(settings, grouped if clumps.are_copies else inputs)
    model = training.model
    if not clumps.are_copies:
        if model.validation is None:
            return training
        by_clump = _solved_again(training, settings, grouped, backend)
        if np.all(by_clump.model.validated.deviance <= _FLATTERY * model.validation.deviance):
            return training
        training = replace(training, left_out=by_clump.left_out, unseen=by_clump.unseen)
        model = replace(model, validation=by_clump.model.validation)
    return replace(training, model=replace(model, notes=(clumps.note, *model.notes)))


def _solved_again(
    first: Training, settings: Settings, inputs: Inputs, backend: Backend
) -> Training:
    """With all that `first` chose: its kernel, loss, α, wild rows, solver and kinds of term."""
    model = first.model
    fixed = replace(settings, kernel=model.kernel, length_scale=None, alpha=model.alphas)
    tame = replace(inputs, sample=_without(inputs.sample, model.wild_rows))
    return fit_once(replace(fixed, loss=model.loss_name, validate=True), tame, backend, first)


def _judged_on_later_rows(settings: Settings, inputs: Inputs, backend: Backend) -> Training:
    """The model is the one that there would be without `time`. Its errors are those of another,
    which learned everything from the earlier rows, on the later ones.
    """
    split = Split(inputs.sample)
    split.forward()  # Refuses before any work is done.
    timeless = partial(_timeless, split.is_panel)
    rows = inputs.rows and inputs.rows.mapped(timeless)
    training = train(settings, replace(inputs, sample=timeless(inputs.sample), rows=rows), backend)
    model = training.model
    if model.validation is None:
        return training
    tame = replace(inputs, sample=_without(inputs.sample, model.wild_rows))
    first, unseen = _forward(replace(settings, loss=model.loss_name), tame, backend)
    assert first.amplitudes is not None
    assert model.amplitudes is not None
    # The two kernels have their own units.
    exchange = first.amplitudes / (model.amplitudes + np.finfo(float).tiny)
    unseen = replace(unseen, variances=exchange * unseen.variances)
    rng, kernel = np.random.default_rng(settings.random_state), training.system.kernel
    validation = validation_of(
        unseen, model.validation.effective_dimension, kernel, model.loss, rng
    )
    ranges = model.ranges and first.ranges and model.ranges.extended(first.ranges)
    model = replace(model, validation=replace(validation, is_forward=True), ranges=ranges)
    return replace(training, model=model, unseen=unseen, timeless=training.model.validation)


def forward_errors(settings: Settings, inputs: Inputs, backend: Backend) -> tuple[Vector, Vector]:
    """The MSE and deviance that `train` would report for rows with a time, without its model."""
    inputs = _within_memory(settings, inputs)
    model, errors = _forward(chosen(settings, inputs.sample), inputs, backend)
    return errors.judged.mean(errors.residuals**2), mean_deviance(errors, model.loss)


def _forward(settings: Settings, inputs: Inputs, backend: Backend) -> tuple[Model, LeftOut]:
    """A model of the earlier rows alone, and its errors on the later ones."""
    split, rng = Split(inputs.sample), np.random.default_rng(settings.random_state)
    past, future = (_timeless(split.is_panel, inputs.sample[rows]) for rows in split.forward())
    if not (settings.tunes and Split(past).n_units > 1):
        past = replace(past, groups=None)
    settings = replace(settings, validate=False, drop_wild_rows=False)
    first = train(settings, replace(inputs, sample=past, rows=None), backend)
    future = merge_copies(future.at_most(SHARES.most_held, rng), inputs.matrix)
    variances = first.model.variances(first.system.kernel.embed(future.X), backend)
    return first.model, LeftOut(future, future.Y - first.expected(future.X), variances)


def _timeless(is_panel: bool, rows: Sample) -> Sample:
    """A panel's groups come again in the future, so they are not what is new about it."""
    return replace(rows, time=None, groups=None if is_panel else rows.groups)


def _without(sample: Sample, origins: tuple[int, ...]) -> Sample:
    return sample if sample.origins is None else sample[~np.isin(sample.origins, origins)]
