"""One HTML page, with no script and nothing to fetch, and the figures on it."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterable
from html import escape
from importlib.resources import files

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spectrate.atomic import replacing

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = {"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}


def write_document(path: str | os.PathLike[str], title: str, sections: Iterable[str]) -> None:
    """`title` is text, and `sections` are HTML."""
    title, css = escape(title), (files("spectrate.report") / "page.css").read_text(encoding="utf-8")
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<link rel="icon" href="data:,">',  # Or the browser would ask for one.
        f"<title>{title}</title><style>{css}</style></head><body><h1>{title}</h1>",
        *sections,
        "</body></html>",
    ]
    with replacing(path) as file:
        file.write("\n".join(lines).encode())


def grid(*cells: str) -> str:
    return f'<div class="figures">{"".join(cells)}</div>'


def figure(draw: Callable[[Axes], object], caption: str, height: float = 4.2) -> str:
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG, so the browser's fonts draw it, not Matplotlib's.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Figure(figsize=(4.8, height), layout="constrained")
        draw(canvas.add_subplot())
        canvas.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawing = text.getvalue().partition("<svg")[2]
    # Within HTML an SVG needs no namespaces, and without them the page names no address at all.
    drawing = re.sub(r' xmlns(:xlink)?="[^"]*"', "", drawing, count=2)
    image = f'<svg role="img" aria-label="{escape(caption)}"{drawing}'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
