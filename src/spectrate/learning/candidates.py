"""Learning a ladder of kernels, from few parameters to many, for validation to choose among."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.kernels.families import Embedding, Radial
from spectrate.kernels.features import N_SHAPES, Warped
from spectrate.kernels.profiles import PROFILES, Profile
from spectrate.learning.comparison import Judge
from spectrate.learning.descent import Descent, Stage
from spectrate.learning.likelihood import NOISE_FLOOR
from spectrate.learning.metric import Family, Parameters
from spectrate.rows.sample import Sample

FULL = 2  # The full metric's place on the ladder.
_MOST_MIXED = 128  # Columns. A full metric has the square of this many parameters.
_MANY_COLUMNS = 64  # So many often share a unit. With fewer, their units never matter.
_POOL_ROWS, _POOL_ENTRIES = 100_000, 2**21
_BY_COLUMN = frozenset({"column_scales", "column_warps"})


@dataclass(frozen=True)
class Candidate:
    """A kernel, the α that its likelihood suggests, and a summary for each encoded column."""

    kernel: Radial
    alpha: float
    length_scale: Vector


def ladder(
    sample: Sample, n_labels: int, profile: Profile | None, judge: Judge, rng: np.random.Generator
) -> Iterator[Candidate]:
    """Kernels with one scale for all columns, with one for each, and with a full metric.

    If those find no noise, one more follows, as smooth as can be: it alone gets near-exact.
    """
    entries = min(_POOL_ENTRIES, judge.memory // 200)
    pool = sample.at_most(int(np.clip(entries // sample.X.shape[1], 1000, _POOL_ROWS)), rng)
    learner = _Learner(pool, n_labels, judge, rng)
    family = learner.family((PROFILES["laplacian"], None) if profile is None else (profile,))
    first, second, third = _stages(len(sample), sample.X.shape[1])

    yield learner.candidate(family, learner.run(family, learner.start(family), first))

    scaled = learner.run(family, learner.start(family), second)
    yield learner.candidate(family, scaled)

    if 2 <= family.n_numbers <= min(_MOST_MIXED, np.sqrt(3 * len(sample))) and 2 in family.powers:
        scaled = scaled | {"mixing": np.zeros((family.n_numbers,) * 2)}
    full = learner.run(family, scaled, third)
    yield learner.candidate(family, full)

    if np.exp(full["noise"]) < 3 * NOISE_FLOOR and family.n_numbers < _MANY_COLUMNS:
        family = learner.family((profile or PROFILES["rbf"],))
        unwarped = np.where(np.arange(N_SHAPES) == 0, 0.0, -np.inf)[None]
        start = learner.start(family) | {"noise": full["noise"], "warp": unwarped}
        stage = replace(second, frozen=frozenset({"warp", "column_warps"}))
        yield learner.candidate(family, learner.run(family, start, stage))


def _stages(n_rows: int, n_columns: int) -> tuple[Stage, Stage, Stage]:
    """The work for each rung. More rows repay more of it, and more columns make it dearer."""
    narrowness, size = min(1, (24 / n_columns) ** 0.33), min(n_rows / 3000, 30)
    small, patience = int(256 * narrowness), np.clip(size**0.2, 0.6, 1)
    large = int(768 * narrowness * max(size, 1) ** 0.15)
    return (
        Stage(int(14 * patience), (small, small), _BY_COLUMN),
        Stage(int(30 * patience), (small, 3 * small // 2)),
        Stage(int(45 * max(size, 0.04) ** 0.25), (3 * small // 2, large), local=True),
    )


class _Learner:
    """The rows of one ladder, prepared once for all its rungs."""

    def __init__(self, pool: Sample, n_labels: int, judge: Judge, rng: np.random.Generator) -> None:
        self.judge, self.rng, self.n_labels = judge, rng, n_labels
        self.features = Warped.learn(pool.at_most(5000, rng), n_labels)
        self.shapes = self.features.shapes(pool.X).astype(np.float32)
        self.deviations = pool.X.std(axis=0)
        self.mean_weight = float(pool.weights.mean())
        self.sample = replace(
            pool,
            X=pool.X[:, pool.X.shape[1] - n_labels :].astype(np.float32),
            Y=_standardised(pool.Y, judge.intercept),
            weights=(pool.weights / self.mean_weight).astype(np.float32),
        )

    def family(self, profiles: tuple[Profile | None, ...]) -> Family:
        n_numbers, columns = len(self.features.sources), self.features.columns
        log_units = np.zeros(n_numbers + self.n_labels)
        if len(columns) >= _MANY_COLUMNS:
            logs = np.log(self.deviations[columns])
            log_units[: len(columns)] = (logs - logs.mean()) / max(logs.std(), 1)
        return Family(profiles, n_numbers, self.n_labels, log_units)

    def start(self, family: Family) -> Parameters:
        stated = self.judge.alpha
        noise = 0.1 if stated is None else np.median(stated) / self.mean_weight
        start = family.start() | {"noise": np.log([np.clip(noise, 1e-12, 1e12)])}
        return start if self.sample.groups is None else start | {"group": np.log([0.1])}

    def run(self, family: Family, start: Parameters, stage: Stage) -> Parameters:
        if self.judge.alpha is not None:
            stage = replace(stage, frozen=stage.frozen | {"noise"})
        intercept, backend = self.judge.intercept, self.judge.backend
        descent = Descent(family, self.shapes, self.sample, intercept, backend, self.rng)
        return descent.run(start, stage)

    def candidate(self, family: Family, parameters: Parameters) -> Candidate:
        member = family.at(parameters)
        kernel = Radial(member.terms, Embedding(self.features, member.maps, self.n_labels))
        noise = sum(np.exp(parameters.get(name, -np.inf)).item() for name in ("noise", "group"))
        return Candidate(kernel, (noise + NOISE_FLOOR) * self.mean_weight, self._lengths(kernel))

    def _lengths(self, kernel: Radial) -> Vector:
        """For each encoded column, the typical change in it that moves a point by one length."""
        squares = np.zeros(len(self.deviations))
        first_label = len(squares) - self.n_labels
        for term, linear_map in zip(kernel.terms, kernel.embed.maps, strict=True):
            reach = 1 if linear_map.mixing is None else np.sum(linear_map.mixing**2, axis=1)
            scales = linear_map.weights.sum(axis=0) ** 2 * reach
            power = 2 if term.profile.distance == "manhattan" else 1
            squares[self.features.sources] += term.variance * scales
            squares[first_label:] += term.variance * (np.array(term.label_costs) / 2) ** power
        units = np.append(self.deviations[:first_label], np.ones(self.n_labels))
        return np.divide(units, np.sqrt(squares), np.full_like(units, np.inf), where=squares > 0)


def _standardised(Y: Matrix, intercept: bool) -> Matrix:
    """In float32, which also rounds away the last digits that a shift or scaling disturbs."""
    varying = Y[:, np.ptp(Y, axis=0) > 0]
    if not varying.size:
        return np.zeros((len(Y), 1), np.float32)
    centred = varying - varying.mean(axis=0) * intercept
    return np.asarray((centred / np.sqrt(np.mean(centred**2, axis=0))).astype(np.float32))
