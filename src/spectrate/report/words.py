"""A forecast in plain words, for the terminal, the notebook and the page alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spectrate.curves.answers import HORIZONS, Answers
from spectrate.curves.estimate import Estimate
from spectrate.curves.metrics import METRICS
from spectrate.curves.trials import Comparison
from spectrate.report.blocks import Passage, Table
from spectrate.report.labels import percent

_ASSUMPTION = "Ranges are 90% intervals. They assume that new rows resemble the present ones."
_UNCHECKED = (
    f"beyond {HORIZONS[-1]} times the present rows, further than forecasts have been checked"
)
_LEADING = ("log_loss", "error", "deviance", "rmse", "mae")
_VERDICTS = (
    (0.3, "More data will help a lot"),
    (0.1, "More data will help"),
    (0.03, "More data will help only a little"),
    (-math.inf, "More data will not help"),
)


@dataclass(frozen=True)
class Questions:
    """What a user asked beyond the usual: errors at other sizes, and the rows for a goal."""

    sizes: Sequence[int] = ()
    goal: tuple[str, float] | None = None

    def metrics(self, forecast: Answers) -> tuple[str, str]:
        """The two to show. Whoever states a goal thinks in its metric, so that comes first."""
        usual = [name for name in _LEADING if name in forecast.metrics]
        first, second, *_ = dict.fromkeys([self.goal[0], *usual] if self.goal else usual)
        return first, second


def summary(forecast: Answers, questions: Questions | None = None) -> Passage:
    return answer(forecast, questions or Questions()) + measurements(forecast)


def answer(forecast: Answers, questions: Questions) -> Passage:
    if forecast.evidence.is_exact:
        return Passage(["More data will not help: the target is already predicted exactly."])
    sizes, metrics = forecast.sizes(*questions.sizes), questions.metrics(forecast)
    names = [METRICS[metric].name for metric in metrics]
    rows = [["rows", *names, f"change in {names[0]}"], *(_row(forecast, n, metrics) for n in sizes)]
    goal = [_goal(forecast, *questions.goal)] if questions.goal else []
    footnote = "" if forecast.at(sizes[-1]).checked else f" * marks a size {_UNCHECKED}."
    opening = [_verdict(forecast, metrics[0]), _today(forecast, metrics), *goal]
    return Passage([*opening, Table(rows), _ASSUMPTION + footnote])


def measurements(forecast: Answers) -> Passage:
    now, far = forecast.n_rows, forecast.sizes()[-1]
    lam_now, lam_far = (number(float(np.median(forecast.alpha_at(n))) / n) for n in (now, far))
    metric = Questions().metrics(forecast)[0]
    rows = [
        ["measured", "value", "meaning"],
        ["q", ranged(forecast.q), "how fast the kernel's eigenvalues fall"],
        ["r", ranged(forecast.r), "how smooth the target is"],
        [
            "noise",
            _floor(forecast, metric),
            f"the {METRICS[metric].name} that no number of rows removes",
        ],
        ["rate", ranged(forecast.risk_exponent), "the MSE above the noise falls as n^-rate"],
        ["λ", lam_now, f"the penalty now; {lam_far} at {far:,} rows"],
    ]
    return Passage([Table(rows), *forecast.notes])


def comparison(backtest: Comparison, questions: Questions | None = None) -> Passage:
    forecast = backtest.forecast
    metric = (questions or Questions()).metrics(forecast)[0]
    results, name, show = (
        backtest.compared(metric),
        METRICS[metric].name,
        shown_as(forecast, metric),
    )
    rows = [["rows", f"forecast {name}", f"actual {name}", "agree"]]
    for result in results:
        errors = ranged(result.forecast, show), ranged(result.actual, show)
        rows.append([_size(forecast, result.rows), *errors, "yes" if result.agrees else "no"])
    opening = (
        f"From {forecast.n_rows:,} rows, where the error ({name}) in {quantity(forecast)} is "
        f"{show(forecast.at(forecast.n_rows, metric).value)}, we forecast the error with more. "
        f"Then we really fitted that many, and tested on {backtest.test_rows:,} other rows."
    )
    footnote = [] if results[-1].forecast.checked else [f"* marks a size {_UNCHECKED}."]
    return Passage([opening, Table(rows), *footnote])


def quantity(forecast: Answers) -> str:
    """What the errors are errors of."""
    count = forecast.evidence.n_targets
    name = forecast.subject.target if count == 1 else f"the {count} targets"
    return f"the logarithm of {name}" if forecast.subject.log_target else name


def number(value: float) -> str:
    """Three significant digits, with no exponent for everyday sizes."""
    rounded = float(f"{value:.3g}")
    if 100 <= rounded < 1e12:
        return f"{rounded:,.0f}"
    return f"{rounded:#.3g}" if rounded > 1e-150 else "0"


def ranged(estimate: Estimate, show: Callable[[float], str] = number) -> str:
    return "{} ({} to {})".format(*map(show, estimate))


def _floor(forecast: Answers, metric: str) -> str:
    floor, show = forecast.floor(metric), shown_as(forecast, metric)
    if show(floor.high) == show(0):
        return "none, as stated" if forecast.evidence.noise_variance == 0 else "none found"
    return f"up to {show(floor.high)}" if show(floor.value) == show(0) else ranged(floor, show)


def _verdict(forecast: Answers, metric: str) -> str:
    far = forecast.sizes()[-1]
    gain = forecast.gain(far, metric)
    verdict = next(words for least, words in _VERDICTS if 1 - gain.value >= least)
    cut = ranged(Estimate(1 - gain.value, 1 - gain.high, 1 - gain.low), lambda x: f"{x:z.0%}")
    return f"{verdict}: {far:,} rows should cut the {METRICS[metric].name} by {cut}."


def shown_as(forecast: Answers, metric: str) -> Callable[[float], str]:
    """Error rates are percentages, and so are the errors of a logarithm."""
    if metric == "error":
        return percent
    if forecast.subject.log_target and metric != "mse":
        return lambda error: percent(math.expm1(min(error, 20)))
    return number


def _today(forecast: Answers, metrics: tuple[str, str]) -> str:
    now, where = forecast.n_rows, "" if forecast.evidence.drift is None else " on later rows"
    errors = [
        f"{shown_as(forecast, metric)(forecast.at(now, metric).value)} ({METRICS[metric].name})"
        for metric in metrics
    ]
    words = f"With today's {now:,} rows, the error in {quantity(forecast)}{where} is "
    aside = " An error e in the logarithm is shown as the percentage exp(e) - 1."
    return f"{words}{' or '.join(errors)}.{aside if forecast.subject.log_target else ''}"


def _goal(forecast: Answers, metric: str, goal: float) -> str:
    rows, name = forecast.samples_for(**{metric: goal}), METRICS[metric].name
    size = f"{100 * goal:.12g}%" if metric == "error" else f"{goal:,.12g}"
    if forecast.subject.log_target:
        size = f"{goal:,.4g} in the logarithm, which is {shown_as(forecast, metric)(goal)},"
    name = f"{'A' if metric in ('log_loss', 'deviance') else 'An'} {name} of {size}"
    floor = _floor(forecast, metric)
    floor = "the least error in sight" if "none" in floor else f"the noise floor of {floor}"
    words = f"{name} {_prospect(rows, forecast.n_rows, floor)}."
    pool = forecast.evidence.n_unlabelled
    if pool and forecast.n_rows + pool < rows.value < math.inf:
        words += f" The {pool:,} unlabelled rows would not be enough."
    return words if rows.checked or math.isinf(rows.value) else f"{words} That is {_UNCHECKED}."


def _prospect(rows: Estimate, now: int, floor: str) -> str:
    """The rows for a goal, in words. A count below today's only means that it is reached."""
    if rows.high <= now:
        return "is already reached"
    if math.isinf(rows.low):
        return f"lies under {floor}, so more rows should not reach it"
    if math.isinf(rows.value):
        # A floor is the least sure part of a forecast, so its median settles nothing.
        least = f"should need over {_count(rows.low)} rows" if rows.low > now else "may be reached"
        return f"{least}, but it may also lie under {floor}, where no number of rows reaches it"
    doubt = f"it may lie under {floor}"
    if rows.value <= now:
        doubt = doubt if math.isinf(rows.high) else f"it may need {_count(rows.high)} rows"
        return f"is probably reached already, though {doubt}"
    needs, fewest = f"needs about {_count(rows.value)} rows in all", _count(rows.low)
    fewest = fewest if rows.low > now else f"today's {now:,}"
    if math.isinf(rows.high):
        return f"{needs} (from {fewest} upwards), though {doubt}"
    return f"{needs} ({fewest} to {_count(rows.high)})"


def _count(rows: float) -> str:
    """Two significant digits, rounded up so that more rows never read as fewer than today's."""
    step = 10 ** max(len(str(int(rows))) - 2, 0)
    return f"{math.ceil(rows / step) * step:,}"


def _size(forecast: Answers, n: int) -> str:
    mark = " (now)" if n == forecast.n_rows else "" if forecast.at(n).checked else " *"
    return f"{n:,}{mark}"


def _row(forecast: Answers, n: int, metrics: tuple[str, str]) -> list[str]:
    gain = forecast.gain(n, metrics[0])
    change = ranged(gain, lambda ratio: f"{ratio - 1:+z.0%}".replace("+0%", "0%"))
    errors = [ranged(forecast.at(n, each), shown_as(forecast, each)) for each in metrics]
    return [_size(forecast, n), *errors, "" if n == forecast.n_rows else change]
