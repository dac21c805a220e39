"""The deviation of a new observation, and the multiples of it that left-out units bear out.

Its variance has three parts: the process's own variance and the noise, both times a factor that
varies with the row; the process's variance beyond any that validation met; and the doubt that
comes of inputs which are unknown, or outside the training range.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
import scipy

from spectrate.arrays import Indices, Mask, Matrix, Vector
from spectrate.backends import Backend
from spectrate.encoding.columns import UNSEEN
from spectrate.model.conformal import Caps, Conformal
from spectrate.model.importance import total_effects
from spectrate.model.noise import NoiseInputs, NoiseModel
from spectrate.model.record import Model, Validation
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split


@dataclass(frozen=True)
class Calibrating:
    noise_models: int = 24  # More targets than this share them.
    columns: int = 32  # Noise is sought along the columns that matter most to the prediction.
    folds: int = 5  # Each is a whole fit of the noise model, to most of its rows.
    tested_share: float = 0.99  # Few left-out rows had a variance above this quantile.
    blur: float = 0.25  # Of a prediction's own deviation: far more than one row can move it.
    slope_doubt: float = 1.0  # Past its range, a column may go on as steeply as it did within it.
    confidence: float = 0.95  # A few draws show their spread poorly, so it is bounded above,
    largest_bound: float = 9.0  # but two or three must not make that bound useless.


CALIBRATING = Calibrating()


@dataclass(frozen=True)
class Scale:
    """The deviation that validation supports. Vectors have an entry for each target."""

    noise: Vector  # α over a typical weight.
    ceilings: Vector  # The largest variance that validation says much about.
    sizes: Vector  # From the kernel's units to the target's.
    far_sizes: Vector  # The same, for where the process knows little more than its prior.
    columns: Indices  # The encoded columns that the noise may depend on.
    noise_models: tuple[NoiseModel, ...]

    def base(self, variances: Matrix) -> Matrix:
        return np.sqrt(np.minimum(variances, self.ceilings) + self.noise)

    def batches(self, count: int) -> list[Indices]:
        """The targets of each of `count` noise models."""
        return np.array_split(np.arange(len(self.sizes)), count)

    def inputs(self, model: Model, rows: "_Predicted", targets: Indices) -> NoiseInputs:
        means = np.mean(rows.means[:, targets] / self.sizes[targets], axis=1)
        bases = np.log(self.base(rows.variances)[:, targets]).mean(axis=1)
        is_label = self.columns >= rows.features.shape[1] - model.kernel.n_labels
        numbers = np.column_stack([means, bases, rows.features[:, self.columns[~is_label]]])
        labels = rows.features[:, self.columns[is_label]].astype(int)
        form = model.kernel.kernel.nearness if rows.points.size else None
        return NoiseInputs(numbers, labels, rows.points, form)


@dataclass(frozen=True)
class _Predicted:
    features: Matrix
    points: Matrix
    means: Matrix
    variances: Matrix


@dataclass(frozen=True)
class Intervals:
    """`effects` is the variance that each of the user's columns brings, if it is unknown."""

    scale: Scale
    amplitudes: Vector  # They make the mean squared score 1.
    effects: Matrix
    conformal: Conformal
    caps: Caps

    @classmethod
    def calibrate(cls, model: Model, backend: Backend) -> Self:
        held, effects = model.validated, column_effects(model, backend)
        points = model.kernel.embed(held.features) if held.features.size else held.features
        scale = _scale(model, points, effects)
        rows = _Predicted(held.features, points, _blurred(held, scale), held.variances)
        if held.is_forward:  # Then both would mostly tell the date, like `_moves_with_time`.
            rows = replace(rows, points=points[:, :0], variances=np.zeros_like(held.variances))
        scores = held.residuals / (scale.sizes * scale.base(held.variances))
        # The rows of a group err together, so together they count as one.
        split = Split(Sample(held.features, scores, held.counts, held.groups))
        weights = np.ones(len(scores)) / np.bincount(split.units)[split.units]
        rng, noise_models = np.random.default_rng(0), []
        folds = split.folds(CALIBRATING.folds, rng) if split.n_units > 1 else []
        batches = scale.batches(min(len(model.alphas), CALIBRATING.noise_models)) if folds else []
        for targets in batches:
            inputs, sizes = scale.inputs(model, rows, targets), np.abs(scores[:, targets]).mean(1)
            noise_model, factors = NoiseModel.learn(inputs, sizes, weights, folds, backend)
            scores[:, targets] /= factors[:, None]
            noise_models.append(noise_model)
        amplitudes = _unless_zero(np.average(scores**2, axis=0, weights=held.counts))
        conformal = Conformal.of(
            scores / np.sqrt(amplitudes), held.counts, held.groups, held.is_forward
        )
        scale = replace(scale, noise_models=tuple(noise_models))
        return cls(scale, amplitudes, effects, conformal, Caps.of(held.targets, held.predictions))

    def moments(self, model: Model, block: Matrix, backend: Backend) -> Matrix:
        """At a block of encoded rows: the mean, and a new observation's deviation in two parts.

        Left-out errors show how the first part is distributed. The second is taken as normal.
        """
        scale, points = self.scale, model.kernel.embed(block)
        means, variances = model.moments(block, points, backend)
        rows = _Predicted(model.kernel.filled(block), points, means, variances)
        factors = np.ones_like(means)
        batches = scale.batches(len(scale.noise_models) or 1)
        for noise_model, targets in zip(scale.noise_models, batches, strict=False):
            factors[:, targets] = noise_model(scale.inputs(model, rows, targets), backend)[:, None]
        tested = self.amplitudes * (scale.sizes * factors * scale.base(variances)) ** 2
        # Where rows are quiet is known only near them, so the factor may not shrink this part.
        untested = np.maximum(variances - scale.ceilings, 0) * np.maximum(
            scale.far_sizes**2, self.amplitudes * (scale.sizes * factors) ** 2
        )
        untested += input_doubt(model, self.effects, block, tested + untested)
        return np.array([means, np.sqrt(tested), np.sqrt(untested)])

    def deviations(self, model: Model, block: Matrix, backend: Backend) -> Matrix:
        """At a block of encoded rows: the mean, and the deviation of a new observation."""
        means, tested, untested = self.moments(model, block, backend)
        return np.array([model.response(means), np.hypot(tested, untested)])

    def quantiles(self, model: Model, block: Matrix, levels: Vector, backend: Backend) -> Matrix:
        """For each row: its mean, and its quantile at each level."""
        means, tested, untested = self.moments(model, block, backend)
        columns = [means]
        for level, score in zip(levels, self.conformal.quantiles(levels), strict=True):
            offset, normal = score * tested, NormalDist().inv_cdf(level)
            if normal:
                offset += np.sign(normal) * (np.hypot(offset, normal * untested) - np.abs(offset))
            columns.append(self.caps(means + offset, means))
        return model.response(np.stack(columns, axis=1))


def column_effects(model: Model, backend: Backend) -> Matrix:
    """The variance of the score that each of the user's columns brings, if it is unknown."""
    if not model.validated.features.size:
        return np.zeros((0, len(model.alphas)))
    return total_effects(model, backend) * _level_doubts(model)[:, None]


def input_doubt(model: Model, effects: Matrix, block: Matrix, own: Matrix) -> Matrix | float:
    """The variance that comes of gaps, new levels, and numbers outside the training range."""
    if model.ranges is None or not effects.size:
        return 0.0
    sources, n_numbers = model.kernel.sources, len(model.ranges.low)
    beyond = np.minimum(model.ranges.beyond(block), 1e50)  # So that its square is finite.
    # Columns that leave their ranges together tend to err the same way, so their deviations add.
    doubt = CALIBRATING.slope_doubt * (beyond @ np.sqrt(effects[sources[:n_numbers]])) ** 2
    # A date has several encoded columns, and its gap counts once.
    firsts = np.unique(sources[:n_numbers], return_index=True)[1]
    doubt += np.isnan(block[:, firsts]) @ effects[sources[firsts]]
    # The kernel knows a new level from the others, so `own` holds some of this already.
    unseen = (block[:, n_numbers:] == UNSEEN) @ effects[sources[n_numbers:]]
    return np.asarray(doubt + np.maximum(unseen - own, 0))


def _scale(model: Model, points: Matrix, effects: Matrix) -> Scale:
    """A scale with no noise models yet."""
    held = model.validated
    ceilings = np.quantile(held.variances, CALIBRATING.tested_share, axis=0)
    noise = _unless_zero(model.alphas / np.median(held.weights / held.counts) + 1e-6 * ceilings)
    shares = (effects / _unless_zero(effects.sum(axis=0))).sum(axis=1)
    leading = np.argsort(-shares[model.kernel.sources] if len(effects) else shares, kind="stable")
    if held.is_forward and len(leading):
        leading = leading[~_moves_with_time(held, model.probe)[leading]]
    scale = Scale(noise, ceilings, noise, noise, np.sort(leading[: CALIBRATING.columns]), ())
    squares = np.mean((held.residuals / scale.base(held.variances)) ** 2, axis=0)
    # Small errors among the rows do not make the target vary less away from them.
    prior = model.kernel.kernel.diagonal(points[:256]).mean() if points.size else np.inf
    far = np.maximum(squares, held.targets.var(axis=0) / (prior + noise))
    # The fit saw the signal in only so many directions.
    far *= _variance_bound(held.effective_dimension)
    return replace(scale, sizes=np.sqrt(_unless_zero(squares)), far_sizes=np.sqrt(far))


def _moves_with_time(later: Validation, rows: Matrix) -> Mask:
    """Along such a column, the last few days' luck would be taken for the noise of all to come."""
    low, high = np.quantile(later.features, [0.05, 0.95], axis=0)
    middle = np.median(rows, axis=0)
    return np.asarray((middle < low) | (high < middle))


def _level_doubts(model: Model) -> Vector:
    """For each column, a new level's variance over that which its known levels show, or else 1."""
    encoding = model.kernel.encoding
    if encoding is None:
        return np.ones(model.kernel.n_features)
    counts = np.array([len(getattr(column, "levels", ())) for column in encoding.columns])
    return np.where(counts > 0, _variance_bound(counts), 1)


def _variance_bound(n_draws: Vector) -> Vector:
    """How much more a new draw may vary about the mean of so many than they do themselves."""
    least = scipy.special.chdtri(np.maximum(n_draws - 1, 1), CALIBRATING.confidence)
    return np.asarray(np.minimum((n_draws + 1) / least, CALIBRATING.largest_bound))


def _blurred(held: Validation, scale: Scale) -> Matrix:
    """The left-out predictions, without the fine differences that give away their own targets.

    Among rows that are predicted alike, leaving out the largest target gives the least prediction.
    """
    doubts = scale.sizes * np.sqrt(held.variances + scale.noise / len(held.targets))
    shakes = np.random.default_rng(0).standard_normal((len(doubts), 1))
    return np.asarray(held.predictions + CALIBRATING.blur * doubts * shakes)


def _unless_zero(values: Vector) -> Vector:
    return np.where(values > 0, values, 1e-100)
