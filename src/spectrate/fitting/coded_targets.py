"""Targets such as -9999, which stand for a gap. They are slips, however many rows have them."""

from dataclasses import replace
from functools import partial

import numpy as np

from spectrate.arrays import Mask, Vector
from spectrate.backends import Backend
from spectrate.encoding.codes import is_unmistakable, missing_codes, with_gaps
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import train
from spectrate.fitting.wild_note import with_wild_rows
from spectrate.model.record import Model
from spectrate.rows.sample import Sample


def model_without_codes(settings: Settings, inputs: Inputs, backend: Backend) -> Model:
    """The model of the other rows, with the coded ones among its wild rows."""
    codes = target_codes(settings, inputs.sample)
    training = train(settings, without_codes(inputs, codes), backend)
    model = training.model
    if not any(codes):
        return model
    coded = inputs.sample[np.flatnonzero(_are_coded(codes, inputs.sample).any(axis=1))]
    assert coded.origins is not None
    expected = training.expected(coded.X)
    cells = np.arange(len(coded)), _are_coded(codes, coded).argmax(axis=1)
    pairs = zip(coded.Y[cells].tolist(), expected[cells].tolist(), strict=True)
    rows, values = [*model.wild_rows, *coded.origins.tolist()], [*model.wild_values, *pairs]
    return with_wild_rows(model, dict(zip(rows, values, strict=True)))


def target_codes(settings: Settings, sample: Sample) -> list[list[float]]:
    """Those of each target, if the fit may leave out wild rows."""
    may_drop = settings.drop_wild_rows and settings.tunes
    return [_repeated_codes(y) if may_drop else [] for y in sample.Y.T]


def without_codes(inputs: Inputs, codes: list[list[float]]) -> Inputs:
    if not any(codes):
        return inputs
    uncoded = partial(_uncoded, codes)
    rows = inputs.rows and inputs.rows.mapped(uncoded)
    return replace(inputs, sample=uncoded(inputs.sample), rows=rows)


def _repeated_codes(y: Vector) -> list[float]:
    """A lone one is judged as any slip is."""
    codes = map(float, filter(is_unmistakable, missing_codes(y, cautious=True)))
    return [code for code in codes if np.isnan(with_gaps(y, [code])).sum() > 1]


def _uncoded(codes: list[list[float]], rows: Sample) -> Sample:
    return rows[np.flatnonzero(~_are_coded(codes, rows).any(axis=1))]


def _are_coded(codes: list[list[float]], rows: Sample) -> Mask:
    return np.isnan(np.column_stack(list(map(with_gaps, rows.Y.T, codes))))
