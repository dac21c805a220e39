"""A forecast as one HTML page, with no script and nothing to fetch."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from importlib.resources import files

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spectrate.atomic import replacing
from spectrate.curves.answers import Answers
from spectrate.curves.trials import Comparison
from spectrate.report import forecast_figures as figures
from spectrate.report import words
from spectrate.theory.exponents import rates
from spectrate.theory.typesetting import Lines

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = {"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}


def write_page(
    forecast: Answers,
    path: str | os.PathLike[str],
    questions: words.Questions | None = None,
    backtest: Comparison | None = None,
) -> None:
    title = escape(f"What more data will buy: {words.quantity(forecast)}")
    css = (files("spectrate.report") / "page.css").read_text(encoding="utf-8")
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<link rel="icon" href="data:,">',  # Or the browser would ask for one.
        f"<title>{title}</title><style>{css}</style></head><body><h1>{title}</h1>",
        *_sections(forecast, questions or words.Questions(), backtest),
        "</body></html>",
    ]
    with replacing(path) as file:
        file.write("\n".join(lines).encode())


def _sections(f: Answers, questions: words.Questions, backtest: Comparison | None) -> Iterator[str]:
    yield f"<header>{words.answer(f, questions).html()}</header>"
    yield "<h2>The learning curve</h2>"
    curve = partial(figures.plot_curve, f, others=questions.sizes)
    yield _grid(
        _figure(curve, "The root mean squared error, in which large misses count for more."),
        _figure(partial(curve, metric="mae"), "The mean absolute error."),
    )
    if backtest:
        yield "<h2>A check on this table</h2>" + words.comparison(backtest, questions.metric).html()
        check = partial(figures.plot_backtest, backtest, metric=questions.metric)
        yield _figure(check, "The pilot's forecast and real fits.")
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
    yield _grid(*(_figure(partial(plot, f), caption) for plot, caption in plots.items()))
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


def _grid(*cells: str) -> str:
    return f'<div class="figures">{"".join(cells)}</div>'


def _figure(draw: Callable[[Axes], object], caption: str) -> str:
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG, so the browser's fonts draw it, not Matplotlib's.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(4.8, 4.2), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawing = text.getvalue().partition("<svg")[2]
    # Within HTML an SVG needs no namespaces, and without them the page names no address at all.
    drawing = re.sub(r' xmlns(:xlink)?="[^"]*"', "", drawing, count=2)
    image = f'<svg role="img" aria-label="{escape(caption)}"{drawing}'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
