"""A forecast as one HTML page, with no script and nothing to fetch."""

import os
import re
from collections.abc import Iterator
from functools import partial
from html import escape

from spectrate.curves.answers import Answers
from spectrate.curves.metrics import METRICS
from spectrate.curves.trials import Comparison
from spectrate.report import forecast_figures as figures
from spectrate.report import words
from spectrate.report.document import figure, grid, write_document
from spectrate.theory.exponents import rates
from spectrate.theory.typesetting import Lines

_COLLECTING = (
    "<h2>Which rows to collect</h2><p>The forecast is for rows drawn at random. If you can choose "
    "among rows that are not yet labelled, run <code>spectrate fit FILE --target COL -o MODEL"
    "</code> and then <code>spectrate next MODEL POOL --rows N -o OUT</code>. In Python, that is "
    "<code>model.next_rows(pool, N)</code>.</p>"
)


def write_page(
    forecast: Answers,
    path: str | os.PathLike[str],
    questions: words.Questions | None = None,
    backtest: Comparison | None = None,
) -> None:
    title = f"What more data will buy: {words.quantity(forecast)}"
    write_document(path, title, _sections(forecast, questions or words.Questions(), backtest))


def _sections(f: Answers, questions: words.Questions, backtest: Comparison | None) -> Iterator[str]:
    yield f"<header>{words.answer(f, questions).html()}</header>"
    yield "<h2>The learning curve</h2>"
    curve, metrics = partial(figures.plot_curve, f, others=questions.sizes), questions.metrics(f)
    yield grid(*(figure(partial(curve, metric=each), METRICS[each].meaning) for each in metrics))
    if backtest:
        yield "<h2>A check on this table</h2>" + words.comparison(backtest, questions).html()
        check = partial(figures.plot_backtest, backtest, metric=metrics[0])
        yield figure(check, "The pilot's forecast and real fits.")
    yield _COLLECTING
    yield "<h2>What lies behind it</h2>" + words.measurements(f).html()
    plots = {
        figures.plot_spectrum: "The kernel's eigenvalues. A sample distorts its smallest ones, "
        "which the fit allows for.",
        figures.plot_dimension: "How many directions a fit uses at each penalty λ.",
        figures.plot_trade_off: "On today's rows, a larger λ misses more of the target, and a "
        "smaller one fits more of the noise.",
    }
    if any(f.importances.values()):
        plots[figures.plot_importances] = "The features that matter most to the model."
    yield grid(*(figure(partial(plot, f), caption) for plot, caption in plots.items()))
    yield from _derivation(f)


def _derivation(forecast: Answers) -> Iterator[str]:
    q, r = f"{forecast.q.value:.2f}", f"{forecast.r.value:.2g}"
    derivation = rates(q, r).derivation()
    yield f"<h2>The rate, worked out for q = {q} and r = {r}</h2>"
    yield "<p>This is the limit for many rows. The forecast also uses the constants.</p>"
    for step in derivation.steps:
        yield f"<h3>{escape(step.title)}</h3>{_typeset(step.lines)}"
    yield f"<h3>Caveats</h3>{_typeset(list(derivation.caveats))}"


def _typeset(lines: Lines) -> str:
    html = "".join(
        f"<p>{escape(line)}</p>"
        if isinstance(line, str)
        else f'<div class="formula">{escape(line.text)}</div>'
        for line in lines
    )
    html = re.sub(r"\$(.*?)\$", r"<var>\1</var>", html)
    html = re.sub(r"\^(?:\(((?:[^()]|\([^()]*\))*)\)|(-?\w+))", r"<sup>\1\2</sup>", html)
    # A measured q or r makes long fractions, which read better as decimals.
    html = re.sub(r"(\d+)/(\d+)", lambda match: f"{int(match[1]) / int(match[2]):.3g}", html)
    return re.sub(r"_(\w+)", r"<sub>\1</sub>", html)
