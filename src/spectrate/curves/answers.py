"""The questions that a forecast answers."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.curves.calibration import CALIBRATION
from spectrate.curves.draws import DOUBLINGS, NOW, Draws, draw_curves
from spectrate.curves.estimate import Estimate, UncheckedEstimate
from spectrate.curves.evidence import Evidence
from spectrate.curves.metrics import ROOTS
from spectrate.curves.notes import notes_on
from spectrate.errors import InputError
from spectrate.model.importance import importances
from spectrate.model.record import Model
from spectrate.theory.risk import ExpectedRisk, expected_risk
from spectrate.theory.sampled import SampledSpectrum, measure_spectrum

HORIZONS = (2, 4, 8, 16)  # Multiples of the pilot, up to the last that the benchmark checks.
_LOG_AMPLITUDES = (-80.0, 200.0)  # Over today's error.
_FURTHEST = 50  # Doublings. A goal that needs more is as good as out of reach.


@dataclass(frozen=True)
class Subject:
    """What a forecast is about: a target, and the model that was fitted to the pilot."""

    target: str
    log_target: bool
    model: Model
    backend: Backend
    position: int | None = None  # Of the target, if the model has others too.


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """The numbers of a forecast.

    With many targets, errors are their mean. With `log_target`, they are those of ln y.
    """

    evidence: Evidence
    subject: Subject

    @property
    def n_rows(self) -> int:
        """The rows of the pilot. Here and in every answer, a copied row counts once."""
        return self.evidence.n_rows

    @property
    def metrics(self) -> tuple[str, ...]:
        """The measures of error that the answers come in. The first is the default."""
        return (*self.evidence.errors.losses, *ROOTS)

    def at(self, n: float, metric: str | None = None) -> Estimate:
        """The test error after training on `n` rows in all."""
        return self._marked(np.exp(self._read(self._log_errors(metric), n)), n)

    def gain(self, n: float, metric: str | None = None) -> Estimate:
        """The error with `n` rows over today's. Doubt about today's error cancels from it."""
        errors = self._log_errors(metric)
        return self._marked(np.exp(self._read(errors, n) - errors[NOW]), n)

    def floor(self, metric: str | None = None) -> Estimate:
        """The error that no number of rows would remove."""
        return Estimate.of(np.exp(self._log_errors(metric)[-1]))

    def samples_for(self, mse: float | None = None, **others: float | None) -> Estimate:
        """The rows in all that reach a goal in one metric: infinite under the noise floor."""
        goals = [(name, x) for name, x in {"mse": mse, **others}.items() if x is not None]
        if len(goals) != 1:
            raise InputError(f"give one goal, in {_either(self.metrics)}")
        metric, goal = goals[0]
        excess = self._log_errors(metric) - math.log(_positive(metric, goal))
        rows = np.ceil(self.n_rows * 2 ** _first_crossings(excess))
        return self._marked(rows, Estimate.of(rows).value)

    def alpha_at(self, n: float) -> float | Vector:
        """The α to use with `n` rows and the pilot's kernel: one for each target, if several."""
        growth = np.exp(np.median(self._read(self.draws.alpha_growth, n)))
        alphas = self.evidence.alphas * (growth if self.evidence.tunes_alpha else 1)
        return float(alphas[0]) if len(alphas) == 1 else alphas

    def for_target(self, index: int) -> Self:
        """The forecast for one of several targets, by its position."""
        count = self.evidence.n_targets
        if index not in range(count):
            raise InputError(f"the target's position must be from 0 to {count - 1}, not {index!r}")
        if count == 1:
            return self
        subject = replace(self.subject, target=f"target {index}", position=index)
        return type(self)(self.evidence.for_target(index), subject)

    @property
    def q(self) -> Estimate:
        """The decay of the kernel's eigenvalues, μ_j ≍ j^-q.

        The value is the slope that the pilot shows. The interval is for the limit.
        """
        return Estimate(self.spectrum.q, *self.spectrum.q_range)

    @property
    def r(self) -> Estimate:
        """The target's smoothness, θ_j² ≍ j^-(1+2rq)."""
        return Estimate.of(self.draws.smoothness / (2 * self.draws.q))

    @property
    def noise_variance(self) -> Estimate:
        """σ², which includes whatever the features cannot tell."""
        return self.floor("mse")

    @property
    def risk_exponent(self) -> Estimate:
        """In the limit, the error above the noise floor falls as n to minus this power."""
        usable = np.minimum(self.draws.smoothness, 2 * self.draws.q)
        return Estimate.of(usable / (usable + 1))

    @cached_property
    def spectrum(self) -> SampledSpectrum:
        """The kernel's eigenvalues, as `expected_risk` takes them."""
        return measure_spectrum(self.evidence.eigenvalues, self.evidence.n_distinct - 1)

    @cached_property
    def amplitude(self) -> float:
        """The A in θ_j² = A·j^-(1+2rq) with which `expected_risk` gives today's error."""
        today = self.at(self.n_rows, "mse").value
        if not today:
            return 0.0
        share = self.noise_variance.value / today

        def log_risk(log_amplitude: float) -> float:
            return math.log(self._risk(math.exp(log_amplitude), share, None).risk)

        # Where the spectrum ends, no amplitude gives more risk than fitting every direction does.
        least, most = _LOG_AMPLITUDES
        wanted = min(math.log(max(1 - share, 1e-6)), log_risk(most) - 0.1)
        return today * math.exp(brentq(lambda x: log_risk(x) - wanted, least, most, xtol=0.01))

    def risk(self, lam: Vector | None = None) -> ExpectedRisk:
        """Bias and variance on the pilot's number of rows, at each λ or else at the best."""
        return self._risk(self.amplitude, self.noise_variance.value, lam)

    @cached_property
    def importances(self) -> dict[str, float]:
        """Each feature's share of the variation in the predictions, largest first."""
        kernel, position = self.subject.model.kernel, self.subject.position
        if not kernel.kernel.has_features:
            return {}
        positions = range(kernel.n_features)
        names = kernel.encoding.inputs if kernel.encoding else [f"column {i}" for i in positions]
        by_target = importances(self.subject.model, self.subject.backend)
        shares = by_target.mean(axis=1) if position is None else by_target[:, position]
        return {names[i]: float(shares[i]) for i in np.argsort(-shares, kind="stable")}

    @property
    def notes(self) -> list[str]:
        """What the pilot cannot tell, and where it departs from the theory."""
        return notes_on(self.evidence, self.spectrum, self.r, self.noise_variance)

    def to_dict(self, sizes: tuple[int, ...] = ()) -> dict[str, Any]:
        """Plain data, with errors at today's size, at 2 to 16 times that, and at `sizes`."""
        names = ("q", "r", "noise_variance", "risk_exponent")
        return {
            "target": self.subject.target,
            "log_target": self.subject.log_target,
            "rows": self.n_rows,
            "errors": [self._entry(n) for n in self.sizes(*sizes)],
            **{name: getattr(self, name)._asdict() for name in names},
            "amplitude": self.amplitude,
            "power_law": self.spectrum.is_power_law,
            "notes": self.notes,
        }

    def sizes(self, *others: int) -> list[int]:
        """Today's size, its multiples as far as the benchmark checks, and `others`, in order."""
        return sorted({*(self.n_rows * multiple for multiple in (1, *HORIZONS)), *others})

    @cached_property
    def draws(self) -> Draws:
        """The curves, of which every answer is a quantile."""
        return draw_curves(self.evidence, self.spectrum)

    def _risk(self, amplitude: float, noise: float, lam: Vector | None) -> ExpectedRisk:
        sigma = math.sqrt(noise)
        return expected_risk(
            self.spectrum, self.r.value, sigma=sigma, n=self.n_rows, lam=lam, amplitude=amplitude
        )

    def _log_errors(self, metric: str | None) -> Matrix:
        metric = self.metrics[0] if metric is None else metric
        if metric not in self.metrics:
            raise InputError(f"metric must be {_either(self.metrics)}, not {metric!r}")
        return self._by_metric[metric]

    @cached_property
    def _by_metric(self) -> dict[str, Matrix]:
        errors = {name: self.draws.log_errors(name, CALIBRATION) for name in self.draws.sampling}
        errors |= {root: errors[name] / 2 for root, name in ROOTS.items()}
        if "error" in errors:
            errors["error"] = np.minimum(errors["error"], 0)
        if "mae" in errors:
            errors["mae"] = np.minimum(errors["mae"], errors["rmse"])
        return errors

    def _read(self, curves: Matrix, n: float) -> Vector:
        """Each curve's value at n rows."""
        doublings = math.log2(_positive("the number of rows", n) / self.n_rows)
        place = np.interp(doublings, DOUBLINGS, np.arange(len(DOUBLINGS)))
        shares = np.maximum(1 - np.abs(np.arange(len(DOUBLINGS)) - place), 0)
        return np.asarray(shares @ curves[: len(DOUBLINGS)])

    def _marked(self, draws: Vector, n: float) -> Estimate:
        return (Estimate if n <= HORIZONS[-1] * self.n_rows else UncheckedEstimate).of(draws)

    def _entry(self, n: int) -> dict[str, Any]:
        alpha = np.asarray(self.alpha_at(n))
        return {
            "rows": n,
            **{metric: self.at(n, metric)._asdict() for metric in self.metrics},
            "gain": self.gain(n)._asdict(),
            "alpha": alpha.tolist(),
            "lam": (alpha / n).tolist(),
            "checked": self.at(n).checked,
        }


def _either(names: tuple[str, ...]) -> str:
    return f"{', '.join(map(repr, names[:-1]))} or {names[-1]!r}"


def _positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and float(value) > 0):
        raise InputError(f"{name} must be a number above 0, not {value!r}")
    return float(value)


def _first_crossings(excess: Matrix) -> Vector:
    """The doublings at which each curve first reaches zero, or infinity if it never does.

    The last row is the floor. Beyond the doublings, a curve runs straight on until it meets that.
    """
    slope = (excess[-2] - excess[-3]) / (DOUBLINGS[-1] - DOUBLINGS[-2])
    furthest = np.maximum(excess[-2] + slope * (_FURTHEST - DOUBLINGS[-1]), excess[-1])
    excess, doublings = np.vstack([excess[:-1], furthest]), np.append(DOUBLINGS, _FURTHEST)
    reached, draws = excess <= 0, np.arange(excess.shape[1])
    after = reached.argmax(axis=0)
    before = np.maximum(after - 1, 0)
    above, below = excess[before, draws], excess[after, draws]
    share = above / np.where(after > 0, above - below, 1)
    crossings = doublings[before] + share * (doublings[after] - doublings[before])
    return np.where(reached.any(axis=0), crossings, np.inf)
