"""Fitting the forecaster's constants."""

from dataclasses import astuple

import numpy as np
from scipy.optimize import minimize

from benchmarks.backtest.cases import Case
from spectrate.curves.calibration import CALIBRATION, Calibration
from spectrate.curves.draws import DOUBLINGS

_LEVELS = np.array([0.5, 0.05, 0.95])
# A new table differs from these more than they show, so on them the intervals aim a little wide.
_AIMS = np.array([0.5, 0.03, 0.97])


def calibrate(cases: list[Case]) -> Calibration:
    """The constants with the least quantile loss in ln MSE, on the "tune" regressions alone."""
    cases = [case for case in cases if case.task.use == "tune"]
    cases = [case for case in cases if case.task.group not in ("classification", "count")]
    places = [np.searchsorted(DOUBLINGS, np.log2(list(case.truths))) for case in cases]
    truths = [np.log([each["mse"] for each in case.truths.values()])[:, None] for case in cases]
    # Without weights and a logarithm, the steepest curves would set every constant.
    falls = [np.median(c.answers.draws.fall[p], axis=1) for c, p in zip(cases, places, strict=True)]

    def loss(logarithms: np.ndarray) -> float:
        constants, total = Calibration(*np.exp(logarithms)), 0.0
        for case, rows, truth, fall in zip(cases, places, truths, falls, strict=True):
            errors = np.sort(case.answers.draws.log_errors("mse", constants)[rows], axis=1)
            miss = truth - errors[:, (_LEVELS * errors.shape[1]).astype(int)]
            losses = np.maximum(_AIMS * miss, (_AIMS - 1) * miss) @ [1, 3, 3]
            total += np.log1p(losses / (1 + fall)).sum()
        return total / len(cases)

    start = np.log(astuple(CALIBRATION))
    best = minimize(loss, start, method="BFGS", options={"eps": 0.02, "gtol": 1e-3, "maxiter": 15})
    return Calibration(*np.exp(best.x).round(2).tolist())
