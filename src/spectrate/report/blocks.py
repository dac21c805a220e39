"""Paragraphs and tables, written once and shown as text or as HTML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill, indent

from spectrate.theory.typesetting import table


@dataclass(frozen=True)
class Table:
    """Cells under a row of headings. The first column names each row."""

    rows: Sequence[Sequence[str]]

    def text(self) -> str:
        return indent(table(self.rows), "  ")

    def html(self) -> str:
        head, *body = self.rows
        lines = [_cells("th", head), *(_cells("td", row) for row in body)]
        return f'<div class="scroll"><table>{"".join(lines)}</table></div>'


@dataclass(frozen=True)
class Passage:
    """Paragraphs of plain text, and tables."""

    blocks: Sequence[str | Table]

    def __add__(self, other: "Passage") -> "Passage":
        return Passage([*self.blocks, *other.blocks])

    def text(self) -> str:
        return "\n\n".join(fill(b, 88) if isinstance(b, str) else b.text() for b in self.blocks)

    def html(self) -> str:
        parts = (f"<p>{escape(b)}</p>" if isinstance(b, str) else b.html() for b in self.blocks)
        # These classes keep a notebook from typesetting a name that has dollar signs in it.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cells(tag: str, cells: Sequence[str]) -> str:
    # What stands in brackets is an interval or an aside, which a narrow page puts on its own line.
    marked = (re.sub(r"\(.*\)$", r"<small>\g<0></small>", escape(cell)) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in marked)}</tr>"
