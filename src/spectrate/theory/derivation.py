"""The calculation of a rate, step by step. Every number is read from the code that computes it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from fractions import Fraction

import numpy as np

from spectrate.errors import InputError
from spectrate.theory.bound import BoundTerms, LoosePowerLaw, RiskBound
from spectrate.theory.domains import Exact, exp, positive
from spectrate.theory.orders import Check, Orders
from spectrate.theory.spectra import PowerLaw
from spectrate.theory.typesetting import (
    Derivation,
    Formula,
    Lines,
    Step,
    closed_constant,
    formula,
    power,
)


def derive(
    rates: Orders,
    *,
    n: float | None = None,
    c: float | Sequence[float] | None = None,
    radius: float | None = None,
    sigma: float | None = None,
    goal_risk: float | None = None,
    check: Exact | None = None,
) -> Derivation:
    """The rate, then whatever the given numbers add. `c` may be a range, (low, high)."""
    steps = [_dimension(rates), _terms(rates), _balance(rates), _rate(rates)]
    if check is not None:
        steps.append(_candidate(rates, rates.check(check)))
    if any(given is not None for given in (n, c, radius, sigma, goal_risk)):
        radius, sigma = (1.0 if value is None else value for value in (radius, sigma))
        constants = np.ravel(positive("c", 1 if c is None else c)).tolist()
        if len(constants) == 1:
            steps += _exact_values(rates, constants[0], radius, sigma, n, goal_risk)
        elif len(constants) == 2 and rates.filter.name == "ridge":
            spectrum = LoosePowerLaw(rates.q, *constants)
            steps.append(_ranges(rates, spectrum, radius, sigma, n, goal_risk))
        else:
            raise InputError("c must be one number or, for ridge, the two ends of a range")
    return Derivation(steps, list(_caveats(rates)))


def _dimension(rates: Orders) -> Step:
    q, value = rates.q, PowerLaw(rates.q).constant
    text, latex = formula(f"C_q = (π/q)/sin(π/q) ≈ {value:.7g}")
    if closed := closed_constant(q):
        text = text.replace("≈", f"= {closed.text} ≈")
        latex = latex.replace(r"\approx", rf"= {closed.latex} \approx")
    lines: Lines = [
        f"The eigenvalues fall as $μ_j ≍ {power('j', -q)}$. A direction counts while its eigenvalue"
        f" is above $λ$, that is for $j$ up to about ${power('λ', -1 / q)}$:",
        formula(f"N(λ) = Σ μ_j/(μ_j + λ) ≍ λ^(-1/q) = {power('λ', -1 / q)}"),
        f"If $μ_j = c·{power('j', -q)}$ exactly, $N(λ)$ lies at most 1 below"
        f" $C_q·{power('(c/λ)', 1 / q)}$, where",
        Formula(text, latex),
    ]
    return Step("The effective dimension", lines, {"q": q, "r": rates.r, "C_q": value})


def _terms(rates: Orders) -> Step:
    smoothness = f"The target has smoothness $r = {rates.r}$"
    if rates.saturated:
        smoothness += f", but {rates.filter.name} uses only $r = {rates.usable_r}$"
    lines: Lines = [
        f"{smoothness}. A larger $λ$ shrinks more of it away, and a smaller one fits more noise:",
        formula(f"bias^2 ≍ λ^(2r) = {power('λ', 2 * rates.usable_r)}"),
        formula(f"variance ≍ N(λ)/n ≍ {power('λ', -1 / rates.q)}/n"),
    ]
    return Step("The two terms", lines, {"filter": rates.filter.name, "saturated": rates.saturated})


def _balance(rates: Orders) -> Step:
    bias, variance = 2 * rates.usable_r, -1 / rates.q
    lines: Lines = [
        "One term rises with $λ$ and the other falls, so their sum is least where the orders meet:",
        formula(
            f"{power('λ', bias)} ≍ {power('λ', variance)}/n ⇒ {power('λ', bias - variance)} ≍ 1/n"
        ),
        formula(f"λ* ≍ n^(-q/(2rq+1)) = {_order(rates.lam_exponent)}"),
    ]
    return Step("Balance them", lines, {"lam_exponent": rates.lam_exponent})


def _rate(rates: Orders) -> Step:
    risk, dimension = _order(rates.risk_exponent), power("n", rates.dimension_exponent)
    lines: Lines = [
        "Put $λ*$ into both terms:",
        *_both_terms(rates, rates.check(rates.lam_exponent)),
        "They agree, and their common order is the rate:",
        formula(f"risk ≍ n^(-2rq/(2rq+1)) = {risk},   N(λ*) ≍ {dimension}"),
    ]
    answers = {"risk_exponent": rates.risk_exponent, "dimension_exponent": rates.dimension_exponent}
    return Step("The rate", lines, answers)


def _candidate(rates: Orders, check: Check) -> Step:
    verdict = "The orders agree: this is the best exponent."
    if not check.balanced:
        size = "large" if check.dominant == "bias" else "small"
        verdict = (
            f"The {check.dominant} dominates, so this $λ$ is too {size}. It gives a bound of order"
            f" ${_order(check.risk_exponent)}$, where $λ*$ gives ${_order(rates.risk_exponent)}$."
        )
    if check.inverted_q:
        verdict += " It is the answer from writing $N(λ) ≍ λ^(-q)$: the exponent is $1/q$, not $q$."
    lines: Lines = [f"Try $λ = {_order(check.lam_exponent)}$:", *_both_terms(rates, check), verdict]
    answers = asdict(check) | {"balanced": check.balanced, "dominant": check.dominant}
    return Step("Your candidate", lines, {"check": answers})


def _exact_values(
    rates: Orders, c: float, radius: float, sigma: float, n: float | None, goal: float | None
) -> Iterator[Step]:
    bound = RiskBound(PowerLaw(rates.q, c), rates.r, radius, sigma)
    ridge = rates.filter.name == "ridge"

    def leading(n: float) -> BoundTerms:
        if ridge:
            return bound.minimize(n, leading_order=True)
        return rates.sharp_minimum(n, c, radius, sigma)

    unit = leading(1)
    bias = "R^2·c^(2r-2)·λ^2" if rates.saturated else "R^2·λ^(2r)"
    model = f"$F(λ) = {bias} + σ^2·N(λ)/n$" if ridge else f"the bound $F$ of {rates.filter.name}"
    lines: Lines = [
        f"With $c = {c:g}$, $R = {radius:g}$ and $σ = {sigma:g}$, setting the derivative of {model}"
        " to zero gives, to leading order,",
        formula(
            f"λ* ≈ {unit.lam:.6g}·{_order(rates.lam_exponent)},   "
            f"F(λ*) ≈ {unit.bound:.6g}·{_order(rates.risk_exponent)}"
        ),
    ]
    yield Step("The constants", lines, {"lam_constant": unit.lam, "bound_constant": unit.bound})
    if n is not None:
        yield _at_size(n, leading(n), bound.minimize(n) if ridge else None)
    if goal is not None and ridge:
        yield _sample_size(goal, "n ≥ {}", bound.sample_size(goal))
    elif goal is not None:
        log_rows = math.log(unit.bound / positive("the goal risk", goal)) / rates.risk_exponent
        yield _sample_size(goal, "n ≈ {}", math.ceil(exp("the sample size", log_rows)))


def _at_size(n: float, leading: BoundTerms, exact: BoundTerms | None) -> Step:
    def shown(terms: BoundTerms) -> list[Formula]:
        parts = f"{terms.squared_bias:.6g} + {terms.variance:.6g} = {terms.bound:.6g}"
        return [
            formula(f"λ* = {terms.lam:.6g},   alpha = n·λ* = {terms.alpha:.6g}"),
            formula(f"F(λ*) = bias^2 + variance = {parts}"),
        ]

    lines: Lines = [f"At $n = {n:.15g}$, the leading order gives", *shown(leading)]
    answers = {"n": n, "leading_order": asdict(leading) | {"bound": leading.bound}}
    if exact is not None:
        lines += ["With the whole sum for $N(λ)$, the global minimum is", *shown(exact)]
    best = exact or leading
    return Step("The values", lines, answers | asdict(best) | {"bound": best.bound})


def _sample_size(goal: float, relation: str, rows: int) -> Step:
    lines: Lines = [f"The bound falls to ${goal:g}$ at", formula(relation.format(rows))]
    return Step("The sample size", lines, {"goal_risk": goal, "sample_size": rows})


def _ranges(
    rates: Orders,
    spectrum: LoosePowerLaw,
    radius: float,
    sigma: float,
    n: float | None,
    goal: float | None,
) -> Step:
    bounds, law = spectrum.bounds(rates.r, radius, sigma), power("j", -rates.q)
    low, high = (end.bracket(1)[1] for end in (spectrum.low, spectrum.high))
    order = power("λ", -1 / rates.q)
    lines: Lines = [
        f"Knowing only ${spectrum.low.c:g}·{law} ≤ μ_j ≤ {spectrum.high.c:g}·{law}$ leaves the"
        f" exponents as they are, but fixes no constant."
        f" With $R = {radius:g}$ and $σ = {sigma:g}$:",
        formula(f"{low:.6g}·{order} - 1 ≤ N(λ) ≤ {high:.6g}·{order}"),
    ]
    answers: dict[str, object] = {}
    if n is not None:
        low, high = answers["bound_range"] = [bound.minimize(n).bound for bound in bounds]
        lines += [
            f"At $n = {n:.15g}$, the least value of the bound $F$ lies in the range",
            formula(f"{low:.6g} ≤ F(λ*) ≤ {high:.6g}"),
        ]
    if goal is not None:
        low, high = answers["sample_size_range"] = [bound.sample_size(goal) for bound in bounds]
        lines += [f"The bound falls to ${goal:g}$ somewhere in", formula(f"{low} ≤ n ≤ {high}")]
    return Step("The ranges", lines, answers)


def _caveats(rates: Orders) -> Iterator[str]:
    if rates.saturated:
        yield (
            f"Saturation: {rates.filter.name} gains nothing above $r = {rates.usable_r}$, so the"
            f" rate shown is the one that it attains. With $r = {rates.r}$ the formula gives"
            f" ${_order(rates.unsaturated.risk_exponent)}$, which gradient flow reaches."
        )
    if rates.lam_exponent > 1:
        yield (
            "Here $λ*$ falls faster than $1/n$, because $2r + 1/q < 1$. The rate then needs more"
            " than a bounded kernel; a Sobolev kernel is enough."
        )
    yield (
        "This is a bound on the worst target of that smoothness, not a prediction of the error."
        " It assumes noise of a fixed size and leaves out the constants due to sampling."
    )


def _both_terms(rates: Orders, check: Check) -> list[Formula]:
    lam = f"({_order(check.lam_exponent)})"
    raised = "λ" if 2 * rates.usable_r == 1 else power(lam, 2 * rates.usable_r)
    return [
        formula(f"bias^2 ≍ {raised} = {_order(check.bias_exponent)}"),
        formula(f"variance ≍ {power(lam, -1 / rates.q)}/n = {_order(check.variance_exponent)}"),
    ]


def _order(exponent: Fraction) -> str:
    return power("n", -exponent)
