"""How the size of the errors varies from row to row.

Its logarithm is a sum of pieces: a curve along each input, an effect of each level, and a smooth
function in the model's own kernel. Each piece has a Gaussian prior whose size is learned from the
evidence (MacKay, 1992), so that those which explain nothing shrink away.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from spectrate.arrays import Indices, Mask, Matrix, Vector, column_dots
from spectrate.backends import Backend
from spectrate.kernels.profiles import Form


@dataclass(frozen=True)
class NoiseDesign:
    # Noise changes fastest in the tails, so the knots crowd there.
    knots: tuple[float, ...] = (0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1)
    slope: float = 0.7  # The prior's steady rise from knot to knot, beside its random steps.
    most_levels: int = 48  # Rarer levels have too few rows to show a noise of their own.
    landmarks: int = 96  # Enough for the broad interactions, which are all that errors can show.
    first_size: float = 0.1  # Where each piece's prior deviation starts.
    steps: int = 4  # More let the priors fit chance, and predict new rows no better.
    largest_ratio: float = 4.0  # A single error counts as at most this many typical ones.
    least_ratio: float = 0.02  # Or exact predictions would drive the logarithm down for ever.


DESIGN = NoiseDesign()


@dataclass(frozen=True)
class NoiseModel:
    """The factor by which a row's errors are larger than usual. It is level beyond the knots."""

    knots: Matrix  # A row for each number,
    heights: Matrix  # and the logarithm at each knot.
    level_effects: tuple[Vector, ...]  # For each label. The last effect is for unseen levels.
    landmarks: Matrix
    coefficients: Vector

    @classmethod
    def learn(
        cls,
        inputs: "NoiseInputs",
        sizes: Vector,
        weights: Vector,
        folds: list[Mask],
        backend: Backend,
    ) -> tuple[Self, Vector]:
        """The model of `sizes`, and its factor at each row when fitted without the row's fold."""
        knots = np.quantile(inputs.numbers, DESIGN.knots, axis=0, method="inverted_cdf").T
        pieces = [_ramps(x, at) for x, at in zip(inputs.numbers.T, knots, strict=True)]
        levels = [_commonest(codes) for codes in inputs.labels.T]
        pieces += [
            codes[:, None] == own for codes, own in zip(inputs.labels.T, levels, strict=True)
        ]
        landmarks, whitening = _landmarks(inputs, backend)
        pieces.append(_closeness(inputs, landmarks, backend) @ whitening)
        slopes, left_out = _fit_log_sizes(pieces, sizes, weights, folds)
        curves, effects = slopes[: len(knots)], slopes[len(knots) : -1]
        model = cls(
            knots,
            np.array([_ramps(at, at) @ own for at, own in zip(knots, curves, strict=True)]),
            tuple(map(_by_code, levels, effects)),
            landmarks,
            whitening @ slopes[-1],
        )
        return model, np.exp(left_out)

    def __call__(self, inputs: "NoiseInputs", backend: Backend) -> Vector:
        logs = _closeness(inputs, self.landmarks, backend) @ self.coefficients
        for x, knots, heights in zip(inputs.numbers.T, self.knots, self.heights, strict=True):
            logs += np.interp(x, knots, heights)
        for codes, effects in zip(inputs.labels.T, self.level_effects, strict=True):
            logs += effects[np.minimum(codes, len(effects) - 1)]
        return np.exp(logs)


@dataclass(frozen=True)
class NoiseInputs:
    """What the noise may depend on. `points` count only if there is a `form` to compare them by."""

    numbers: Matrix
    labels: Indices
    points: Matrix
    form: Form | None


def _ramps(x: Vector, knots: Vector) -> Matrix:
    """A rise from 0 to 1 between each pair of different knots, and the sum of those."""
    rising = np.diff(knots) > 0
    ramps = np.clip((x[:, None] - knots[:-1][rising]) / np.diff(knots)[rising], 0, 1)
    return np.column_stack([ramps, DESIGN.slope * ramps.sum(axis=1)])


def _commonest(codes: Indices) -> Indices:
    levels, counts = np.unique_counts(codes[codes >= 0])
    return np.asarray(levels[np.argsort(-counts, kind="stable")[: DESIGN.most_levels]])


def _by_code(levels: Indices, effects: Vector) -> Vector:
    table = np.zeros(levels.max(initial=0) + 2)
    table[levels] = effects
    return table


def _landmarks(inputs: NoiseInputs, backend: Backend) -> tuple[Matrix, Matrix]:
    """A few of the points, which come in a random order, and the map to their features."""
    if inputs.form is None:
        return inputs.points[:0], np.empty((0, 0))
    landmarks = inputs.points[: DESIGN.landmarks]
    values, vectors = np.linalg.eigh(backend.block(inputs.form, landmarks, landmarks))
    kept = values > 1e-9 * values[-1]
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    # Scaled so that the rows differ as much in these features as in the other pieces'.
    differences = np.sqrt(values[:-1].clip(0).sum() / len(values)) + 1e-4 * np.sqrt(values[-1])
    return landmarks, whitening / differences


def _closeness(inputs: NoiseInputs, landmarks: Matrix, backend: Backend) -> Matrix:
    if inputs.form is None or not len(landmarks):
        return np.empty((len(inputs.numbers), 0))
    return backend.block(inputs.form, inputs.points, landmarks)


def _fit_log_sizes(
    pieces: list[Matrix], sizes: Vector, weights: Vector, folds: list[Mask]
) -> tuple[list[Vector], Vector]:
    """Each piece's slopes, and each row's left-out logarithm, both up to a shared constant."""
    widths = [piece.shape[1] for piece in pieces]
    owners = np.repeat(np.arange(len(pieces)), widths)
    design = np.hstack(pieces, dtype=np.float64)
    centre = weights @ design / weights.sum()
    design -= centre
    gram = (design.T * weights) @ design
    sizes = sizes / (sizes.mean() or 1) + DESIGN.least_ratio
    slopes, left_out = _slopes(design, gram, owners, sizes, weights), np.empty(len(sizes))
    for fold in folds:
        rest = gram - (design[fold].T * weights[fold]) @ design[fold]
        left_out[fold] = design[fold] @ _slopes(design, rest, owners, sizes, weights * ~fold)
    return np.split(slopes, np.cumsum(widths)[:-1]), left_out + centre @ slopes


def _slopes(
    design: Matrix, gram: Matrix, owners: Indices, sizes: Vector, weights: Vector
) -> Vector:
    """Fisher scoring for a mean size with a logarithmic link, under which `gram` never changes."""
    priors, slopes = np.full(len(owners), DESIGN.first_size**2), np.zeros(len(owners))
    for _ in range(DESIGN.steps):
        logs = design @ slopes
        ratios = sizes / np.exp(logs)
        ratios = np.minimum(ratios, DESIGN.largest_ratio * np.average(ratios, weights=weights))
        surprises = ratios / np.average(ratios, weights=weights) - 1
        # Errors that are all alike in size would leave no doubt, and no normal ones are that.
        penalties = max(np.average(surprises**2, weights=weights), 0.5) / priors
        root = scipy.linalg.lapack.dtrtri(
            np.linalg.cholesky(gram + np.diag(penalties)), lower=True
        )[0]
        slopes = root.T @ (root @ (weights * (logs + surprises) @ design))
        resolved = np.bincount(owners, 1 - penalties * column_dots(root, root))
        priors = ((np.bincount(owners, slopes**2) + 1e-12) / (resolved + 1e-6))[owners]
    return slopes
