"""`spectrate rate`: the best λ and the rate for a stated spectrum."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from fractions import Fraction
from itertools import compress, product
from pathlib import Path
from typing import Any

from spectrate.errors import InputError
from spectrate.theory.bound import RiskBound
from spectrate.theory.domains import exact, ungrouped
from spectrate.theory.exponents import KERNELS, Rates, kernel_decay, rates
from spectrate.theory.filters import FILTERS
from spectrate.theory.spectra import PowerLaw
from spectrate.theory.typesetting import power, table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    decay = parser.add_mutually_exclusive_group(required=True).add_argument
    decay("--q", **several, help="eigenvalues fall as j^-q, with q > 1; several make a table")
    decay("--kernel", **several, help=f"take q from {', '.join(KERNELS)} or a Matérn order")
    add("--dimension", metavar="D", help="of the inputs, for --kernel")
    add("--r", **several, required=True, help="the target's smoothness; 1/2 is the RKHS")
    add("--filter", default="ridge", help=f"{', '.join(FILTERS)} or tikhonov-K (default ridge)")
    add("--check", metavar="E", help="try λ = n^-E in both terms")
    add("--n", type=ungrouped, help="rows, for the values of λ and the bound")
    add("--c", nargs="+", help="eigenvalues are c·j^-q (default 1); two values give a range")
    add("--radius", metavar="R", help="the target's norm in the source condition (default 1)")
    add("--sigma", help="the noise's standard deviation (default 1)")
    add("--goal-risk", metavar="RISK", help="find the rows that bring the bound down to this")
    add("--format", choices=["text", "markdown", "latex", "json"], default="text")
    add("--plot", type=Path, metavar="FILE", help="draw both terms and their sum against λ")


def run(arguments: Namespace) -> None:
    cases = [rates(q, r, arguments.filter) for q, r in product(_decays(arguments), arguments.r)]
    given: dict[str, Any] = {
        name: float(exact(name.replace("_", " "), text))
        for name in ("n", "radius", "sigma", "goal_risk")
        if (text := getattr(arguments, name)) is not None
    }
    if arguments.c:
        given["c"] = [float(exact("c", text)) for text in arguments.c]
    worked = [case.derivation(check=arguments.check, **given) for case in cases]
    if arguments.plot:
        _plot(cases, given, arguments.plot)

    answers = [each.to_dict() for each in worked]
    if arguments.format == "json":
        print(json.dumps(answers if len(answers) > 1 else answers[0], indent=2, default=str))
    elif len(cases) > 1:
        print(_comparison(answers, arguments.format))
    else:
        print(getattr(worked[0], arguments.format)())


def _decays(arguments: Namespace) -> Sequence[str | Fraction]:
    if (arguments.kernel is None) != (arguments.dimension is None):
        raise InputError("--kernel and --dimension go together")
    return arguments.q or [kernel_decay(name, arguments.dimension) for name in arguments.kernel]


def _comparison(answers: Sequence[dict[str, Any]], style: str) -> str:
    rows = [_row(answer) for answer in answers]
    notes = ["Each risk is a bound, not a prediction."]
    flagged = {
        "the filter saturates; the rate is the one it attains.": [a["saturated"] for a in answers],
        "the rate needs more than a bounded kernel.": [a["lam_exponent"] > 1 for a in answers],
    }
    for note, applies in flagged.items():
        if pairs := [f"({a['q']}, {a['r']})" for a in compress(answers, applies)]:
            notes.append(f"At (q, r) = {', '.join(pairs)}, {note}")
    return "\n".join([table([list(rows[0]), *([*r.values()] for r in rows)], style), "", *notes])


def _row(answer: dict[str, Any]) -> dict[str, str]:
    row = {
        "q": str(answer["q"]),
        "r": str(answer["r"]),
        "λ*": power("n", -answer["lam_exponent"]),
        "risk": power("n", -answer["risk_exponent"]),
        "N(λ*)": power("n", answer["dimension_exponent"]),
    }
    if "lam_constant" in answer and "n" not in answer:
        row["λ*"] = f"{answer['lam_constant']:.6g}·{row['λ*']}"
        row["risk"] = f"{answer['bound_constant']:.6g}·{row['risk']}"
    if check := answer.get("check"):
        tried = power("n", -check["lam_exponent"])
        row[f"bias^2({tried})"] = power("n", -check["bias_exponent"])
        row[f"variance({tried})"] = power("n", -check["variance_exponent"])
    if "lam" in answer:
        row[f"λ*({answer['n']:.15g})"] = f"{answer['lam']:.6g}"
    for name, title in (("bound", "F(λ*)"), ("sample_size", "n")):
        if name in answer:
            row[title] = _number(answer[name])
        elif ends := answer.get(f"{name}_range"):
            row[title] = f"[{_number(ends[0])}, {_number(ends[1])}]"
    return row


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _plot(cases: Sequence[Rates], given: dict[str, Any], path: Path) -> None:
    case, (c, *other_ends) = cases[0], given.get("c", [1.0])
    if len(cases) > 1 or other_ends or case.filter.name != "ridge":
        raise InputError("--plot draws ridge's bound for one q, one r and one c")
    from spectrate.report.theory_figures import plot_bound, save

    scales = given.get("radius", 1.0), given.get("sigma", 1.0)
    bound = RiskBound(PowerLaw(case.q, c), case.r, *scales)
    n = given.get("n") or (bound.sample_size(given["goal_risk"]) if "goal_risk" in given else 1000)
    save(lambda ax: plot_bound(bound.profile(n), bound.minimize(n), ax), path)
