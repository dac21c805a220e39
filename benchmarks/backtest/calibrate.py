"""Fitting the forecaster's constants."""

from dataclasses import astuple
from itertools import product

import numpy as np

from benchmarks.backtest.cases import Case
from benchmarks.backtest.tasks import REPORTED
from spectrate.curves.calibration import CALIBRATION, Calibration
from spectrate.curves.draws import DOUBLINGS

_LEVELS = np.array([0.5, 0.05, 0.95])
# A new table differs from these more than they show, so on them the intervals aim a little wide.
_AIMS = np.array([0.5, 0.03, 0.97])
_SIMULATOR_WEIGHT = 0.35  # Their misses are larger, and would otherwise set every constant.
_STEPS = (0.3, 0.15)


def calibrate(cases: list[Case]) -> Calibration:
    """The constants with the least quantile loss in the log error, on the "tune" tasks alone."""
    cases = [case for case in cases if case.task.use == "tune"]

    def loss(logarithms: np.ndarray) -> float:
        return sum(_loss(case, Calibration(*np.exp(logarithms))) for case in cases)

    # Quantiles of draws are too rough for a gradient.
    best = np.log(astuple(CALIBRATION))
    least = loss(best)
    for step, unit, sign in product(_STEPS, np.eye(len(best)), (1, -1)):
        while (found := loss(moved := best + sign * step * unit)) < least:
            best, least = moved, found
    return Calibration(*np.exp(best).round(2).tolist())


def _loss(case: Case, constants: Calibration) -> float:
    draws, metric = case.answers.draws, REPORTED[case.task.kind][0]
    rows = np.searchsorted(DOUBLINGS, np.log2(list(case.truths)))
    errors = np.sort(draws.log_errors(metric, constants)[rows], axis=1)
    truths = np.log([[each[metric]] for each in case.truths.values()])
    miss = truths - errors[:, (_LEVELS * errors.shape[1]).astype(int)]
    losses = 2 * np.maximum(_AIMS * miss, (_AIMS - 1) * miss).sum(axis=1)
    # Without a scale and a logarithm, the steepest curves would count for everything.
    scale = 1 + np.median(draws.fall[rows], axis=1).clip(0, 4) / 2
    weight = _SIMULATOR_WEIGHT if case.task.group == "simulator" else 1
    return weight * np.average(np.log1p(losses / scale), weights=np.log2(list(case.truths)))
