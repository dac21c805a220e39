"""Fitting the forecaster's constants."""

from dataclasses import astuple

import numpy as np
from scipy.optimize import minimize

from benchmarks.backtest.cases import Case
from spectrate.curves.calibration import CALIBRATION, Calibration
from spectrate.curves.draws import DOUBLINGS

_LEVELS = np.array([0.5, 0.05, 0.95])


def calibrate(cases: list[Case]) -> Calibration:
    """The constants with the least quantile loss in ln MSE, on the "tune" tasks alone."""
    cases = [case for case in cases if case.task.use == "tune"]
    places = [np.searchsorted(DOUBLINGS, np.log2(list(case.truths))) for case in cases]
    truths = [np.log([each["mse"] for each in case.truths.values()])[:, None] for case in cases]
    # Without weights, the steepest curves would set every constant.
    falls = [np.median(c.answers.draws.fall[p], axis=1) for c, p in zip(cases, places, strict=True)]

    def loss(logarithms: np.ndarray) -> float:
        constants, total = Calibration(*np.exp(logarithms)), 0.0
        for case, rows, truth, fall in zip(cases, places, truths, falls, strict=True):
            errors = np.sort(case.answers.draws.log_errors("mse", constants)[rows], axis=1)
            miss = truth - errors[:, (_LEVELS * errors.shape[1]).astype(int)]
            total += np.maximum(_LEVELS * miss, (_LEVELS - 1) * miss) @ [1, 2, 2] @ (1 / (1 + fall))
        return total / len(cases)

    start = np.log(astuple(CALIBRATION))
    best = minimize(loss, start, method="BFGS", options={"eps": 0.02, "gtol": 1e-3, "maxiter": 15})
    return Calibration(*np.exp(best.x).round(2).tolist())
