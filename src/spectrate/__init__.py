"""Kernel ridge regression that tunes itself and forecasts what more data will buy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spectrate.curves.estimate import Estimate as Estimate
    from spectrate.errors import IgnoredColumnWarning as IgnoredColumnWarning
    from spectrate.errors import InputError as InputError
    from spectrate.estimators.classifier import (
        AutoKernelRidgeClassifier as AutoKernelRidgeClassifier,
    )
    from spectrate.estimators.loading import load as load
    from spectrate.estimators.regressor import AutoKernelRidge as AutoKernelRidge
    from spectrate.forecasting.backtesting import backtest as backtest
    from spectrate.forecasting.forecaster import forecast as forecast
    from spectrate.forecasting.kernel_spectrum import spectrum as spectrum
    from spectrate.kernels.families import Polynomial as Polynomial
    from spectrate.model.feed import FeedWarning as FeedWarning
    from spectrate.theory.bound import LoosePowerLaw as LoosePowerLaw
    from spectrate.theory.bound import RiskBound as RiskBound
    from spectrate.theory.exponents import kernel_decay as kernel_decay
    from spectrate.theory.exponents import rates as rates
    from spectrate.theory.risk import expected_risk as expected_risk
    from spectrate.theory.spectra import Exponential as Exponential
    from spectrate.theory.spectra import FiniteRank as FiniteRank
    from spectrate.theory.spectra import Measured as Measured
    from spectrate.theory.spectra import PowerLaw as PowerLaw

# Names load on first use, so that the rate calculator never waits for Numba or scikit-learn.
_HOMES = {
    "AutoKernelRidge": "estimators.regressor",
    "AutoKernelRidgeClassifier": "estimators.classifier",
    "load": "estimators.loading",
    "backtest": "forecasting.backtesting",
    "Estimate": "curves.estimate",
    "forecast": "forecasting.forecaster",
    "spectrum": "forecasting.kernel_spectrum",
    "Polynomial": "kernels.families",
    "IgnoredColumnWarning": "errors",
    "FeedWarning": "model.feed",
    "InputError": "errors",
    "LoosePowerLaw": "theory.bound",
    "RiskBound": "theory.bound",
    "kernel_decay": "theory.exponents",
    "rates": "theory.exponents",
    "expected_risk": "theory.risk",
    "Exponential": "theory.spectra",
    "FiniteRank": "theory.spectra",
    "Measured": "theory.spectra",
    "PowerLaw": "theory.spectra",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spectrate' has no attribute {name!r}")
    return getattr(import_module(f"spectrate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
