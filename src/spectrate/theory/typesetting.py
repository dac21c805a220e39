"""Worked steps as text, Markdown and LaTeX.

A formula is written once, the way a terminal shows it. In prose it stands between dollar signs.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from textwrap import fill
from typing import Any, NamedTuple, TypeAlias

_COMMANDS = {
    "λ": "lambda", "μ": "mu", "σ": "sigma", "π": "pi", "Σ": "sum", "·": "cdot",
    "≍": "asymp", "≈": "approx", "≤": "leq", "≥": "geq", "⇒": "Rightarrow",
}  # fmt: skip
_TO_LATEX: Sequence[tuple[str, str | Callable[[re.Match[str]], str]]] = (
    (r"\b(bias|variance|risk|alpha)\b", r"\\mathrm{\1}"),
    (r"\^\(((?:[^()]|\([^()]*\))*)\)", r"^{\1}"),
    (r"(\d)e\+?(-?)0*(\d+)", r"\1\\times 10^{\2\3}"),
    (r"sin", r"\\sin"),
    (r"λ\*", r"λ_*"),
    (r",  +", r",\\quad "),
    (f"[{''.join(_COMMANDS)}]", lambda symbol: f"\\{_COMMANDS[symbol[0]]} "),
)


class Formula(NamedTuple):
    """A displayed equation."""

    text: str
    latex: str


Lines: TypeAlias = list[str | Formula]


@dataclass(frozen=True)
class Step:
    """A titled run of prose and formulas, and the answers that it arrives at."""

    title: str
    lines: Lines
    answers: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Derivation:
    """A worked calculation. It prints as text and renders in a notebook."""

    steps: Sequence[Step]
    caveats: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        """Every step's answers by name, and the caveats."""
        answers = {name: value for step in self.steps for name, value in step.answers.items()}
        return answers | {"caveats": [caveat.replace("$", "") for caveat in self.caveats]}

    def markdown(self) -> str:
        return self._join("**{}**", "$$\n{.latex}\n$$", _inline_latex, "\n\n")

    def latex(self) -> str:
        """A fragment for the body of a document that loads amsmath."""
        return self._join("\\paragraph{{{}}}", "\\[ {.latex} \\]", _inline_latex, "\n")

    def text(self) -> str:
        return self._join("{}", "       {.text}", _wrapped, "\n")

    __repr__ = text
    _repr_markdown_ = markdown

    def _join(self, heading: str, display: str, prose: Callable[[str], str], gap: str) -> str:
        sections = [(f"{i}. {step.title}", step.lines) for i, step in enumerate(self.steps, 1)]
        blocks = []
        for title, lines in [*sections, ("Caveats", self.caveats)]:
            body = [prose(x) if isinstance(x, str) else display.format(x) for x in lines]
            blocks.append(gap.join([heading.format(title), *body]))
        return "\n\n".join(blocks)


def formula(text: str) -> Formula:
    """`text` with its LaTeX."""
    latex = text
    for pattern, replacement in _TO_LATEX:
        latex = re.sub(pattern, replacement, latex)
    return Formula(text, re.sub(r" (?=[ _^)/]|$)", "", latex))


def power(base: str, exponent: Fraction) -> str:
    """base^(exponent), in its shortest form."""
    return "1" if exponent == 0 else base if exponent == 1 else f"{base}^({exponent})"


def closed_constant(q: Fraction) -> Formula | None:
    """C_q = (π/q)/sin(π/q) in closed form, where that is short."""
    # By Niven's theorem, only these angles have a sine whose square is rational.
    if q.numerator not in (2, 3, 4, 6):
        return None
    import sympy

    ratio, root = (q * sympy.sin(sympy.pi / q)).as_coeff_Mul()
    above, below = ratio.q * sympy.pi, ratio.p * root
    text = f"{above}/{below}" if root == 1 else f"{above}/({below})"
    text = re.sub(r"sqrt\((\d)\)", r"√\1", text).replace("pi", "π").replace("*", "")
    return Formula(text, rf"\frac{{{sympy.latex(above)}}}{{{sympy.latex(below)}}}")


def table(rows: Sequence[Sequence[str]], style: str = "text") -> str:
    """Cells under a header row, as "text" or, if they are formulas, as "markdown" or "latex"."""
    if style == "text":
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    header, *body = ([f"${formula(cell).latex}$" for cell in row] for row in rows)
    if style == "markdown":
        return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
    top, *rest = (" & ".join(row) + r" \\" for row in [header, *body])
    begin = rf"\begin{{tabular}}{{{'l' * len(header)}}}"
    return "\n".join([begin, top + r" \hline", *rest, r"\end{tabular}"])


def _inline_latex(prose: str) -> str:
    return re.sub(r"\$(.*?)\$", lambda match: f"${formula(match[1]).latex}$", prose)


def _wrapped(prose: str) -> str:
    # No-break spaces keep each formula on one line.
    bound = re.sub(r"\$(.*?)\$", lambda match: match[1].replace(" ", "\xa0"), prose)
    wrapped = fill(bound, 88, initial_indent="   ", subsequent_indent="   ", break_on_hyphens=False)
    return wrapped.replace("\xa0", " ")
