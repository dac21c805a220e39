"""`spectrate demo`: a forecast on the bundled diamonds table, checked by real fits."""

import argparse
from importlib.resources import files

import polars as pl

from spectrate.cli.advice import tell
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.forecasting.backtesting import backtest
from spectrate.forecasting.result import Backtest
from spectrate.report.words import comparison

_PILOT, _SIZES = 1000, (4000, 8000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo has no options."""


def run(arguments: argparse.Namespace) -> None:
    print(comparison(backtest_diamonds()).text())
    print("\nFor your own table: spectrate forecast FILE --target COLUMN --report forecast.html")


def backtest_diamonds() -> Backtest:
    table = pl.read_csv((files("spectrate") / "datasets" / "diamonds.csv.gz").read_bytes())
    tell(
        f"{len(table):,} diamonds' prices, from ggplot2 (Hadley Wickham and others, MIT licence).",
        f"Forecasting from {_PILOT:,} of them, then fitting up to {max(_SIZES):,}...\n",
    )
    estimator = AutoKernelRidge(log_target=True)
    return backtest(table.drop("price"), table["price"], _PILOT, estimator, sizes=_SIZES)
