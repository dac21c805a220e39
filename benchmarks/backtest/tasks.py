"""The backtest's tasks: real tables, exact simulators, and kernels whose q, r and σ are known."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import zeta
from sklearn.gaussian_process.kernels import Matern

import spectrate as sr
from benchmarks import tables
from benchmarks.backtest.genz import GENZ
from benchmarks.simulators.functions import SIMULATORS, Simulator
from benchmarks.wide.tasks import read_tasks

PILOTS = 3  # Disjoint, for each task.
HORIZONS = (2, 4, 8, 16)
# The groups that baselines are run on, and the two losses that each is judged by.
REPORTED = {
    "regression": ("mse", "mae"),
    "classification": ("log_loss", "error"),
    "count": ("deviance", "mse"),
}
_KINDS = {"classification": "classification", "cut": "classification", "count": "count"}
_TEST_ROWS, _FEWEST_TEST_ROWS = 12_000, 400
_MODES = 4096
# Tables of the data folder that join the "tune" ones in fitting the constants.
_FURTHER = (
    "kin40k", "protein", "elevators", "pol", "california", "diamonds", "flights", "wages", "texas",
)  # fmt: skip

# Further tasks from the same tables: another column as the target, or the target cut into classes.
_COLUMNS = {
    "turbine_yield": "ambient_temp", "turbine_co": "humidity", "storm_pressure": "lat",
    "maize_yield": "moisture", "beijing_pm25": "TEMP", "injury_claims": "OpTime",
    "chemistry_grades": "gcsescore", "census_income": "hours", "bank_marketing": "age",
    "lifting_form": "roll_arm", "card_fraud": "V5", "shop_purchase": "exit_rates",
    "rain_tomorrow": "Humidity3pm", "crash_injury": "ageOFocc", "police_search": "lat",
    "motor_claim_counts": "ageph", "bike_rentals": "humidity", "medical_spending": "mhi",
    "county_murders": "perc2029",
}  # fmt: skip
_CLASSES = {
    "turbine_yield": 8, "turbine_co": 2, "storm_pressure": 3, "maize_yield": 2,
    "land_temperature": 2, "steel_energy": 4, "beijing_pm25": 2, "injury_claims": 3,
    "kin40k": 2, "protein": 2, "elevators": 2, "california": 4, "diamonds": 2, "flights": 2,
}  # fmt: skip


@dataclass(frozen=True)
class Table:
    """A real table. `group` is what it is reported with.

    `recast` is a column to predict in place of the target, or a number of classes to cut it into.
    """

    path: Path
    name: str
    group: str
    use: str
    pilot: int = 500
    recast: str | int | None = None

    def __str__(self) -> str:
        return f"{self.name}-{self.recast}" if self.recast else self.name

    @property
    def horizons(self) -> tuple[int, ...]:
        """Fits under other losses cost more, so those are checked at the furthest alone."""
        return self._reachable if self.kind == "regression" else self._reachable[-1:]

    @property
    def kind(self) -> str:
        return _KINDS.get(self.group, "regression")

    def rows(self, size: int, index: int = 0):
        """The index-th run of this many rows, as X and y."""
        X, y = _load(self)
        rows = slice(index * size, (index + 1) * size)
        return X[rows], y[rows]

    def test_rows(self):
        X, y = _load(self)
        return X[self._first_test_row :], y[self._first_test_row :]

    def unlabelled(self):
        return _load(self)[0][PILOTS * self.pilot :][:4000]

    @property
    def _first_test_row(self) -> int:
        return max(self._reachable[-1] * self.pilot, len(_load(self)[1]) - _TEST_ROWS)

    @property
    def _reachable(self) -> tuple[int, ...]:
        room = len(_load(self)[1]) - _FEWEST_TEST_ROWS
        return tuple(h for h in HORIZONS if h * self.pilot <= room)


@lru_cache(maxsize=1)
def _load(table: Table):
    X, y = _as_given(table)
    if isinstance(table.recast, str):
        X = X.assign(original=y).dropna(subset=table.recast)
        return X.drop(columns=table.recast), X[table.recast].to_numpy(float)
    if table.recast:
        y = np.digitize(y, np.quantile(y, np.arange(1, table.recast) / table.recast))
    return X, y


def _as_given(table: Table):
    if table.name in tables.SOURCES:
        return tables.load(table.path, table.name)
    return next(task for task in read_tasks(table.path) if task.name == table.name).load()


def real_tables(folder: Path, data: Path) -> list[Table]:
    listed = [Table(folder, task.name, task.kind, task.use) for task in read_tasks(folder)]
    further = [Table(data, name, "further", "tune") for name in _FURTHER]
    named = {table.name: table for table in (*listed, *further) if table.use == "tune"}
    recast = [
        replace(named[name], group=group, recast=how)
        for group, ways in (("recast", _COLUMNS), ("cut", _CLASSES))
        for name, how in ways.items()
        if name in named
    ]
    return [*listed, *further, *recast, Table(data, "qm7", "QM7", "tune", pilot=250)]


@dataclass(frozen=True)
class Runs:
    """A simulator, with `noise` as a share of its deviation. The forecast is told nothing of it."""

    simulator: Simulator
    pilot: int
    noise: float = 0.0
    horizons = (4, 16)
    kind = "regression"

    def __str__(self) -> str:
        return f"{self.simulator.name}-{self.pilot}-{self.noise}"

    @property
    def group(self) -> str:
        return "noisy simulator" if self.noise else "simulator"

    @property
    def use(self) -> str:
        return self.simulator.use

    def rows(self, size: int, index: int = 0):
        seed = 1000 * size + index
        X, y = self.simulator.runs(size, seed)
        sigma = self.noise * self.simulator.runs(4000, 0)[1].std()
        return X, y + sigma * np.random.default_rng([seed, 1]).standard_normal(size)

    def test_rows(self):
        return self.rows(4000, 1)

    def unlabelled(self):
        return self.simulator.runs(2000, 1)[0]


RUNS = [Runs(*each) for each in product([*SIMULATORS, *GENZ], (30, 100))]
RUNS += [Runs(simulator, 200, noise=0.2) for simulator in SIMULATORS[::2]]
RUNS += [Runs(simulator, 500, (0.1, 0.4)[i % 2]) for i, simulator in enumerate(GENZ[::2])]


@dataclass(frozen=True)
class Cosines:
    """k(x, z) = Σ j^-q·2cos(πjx)cos(πjz) on [0, 1], and a target with θ_j² = j^-(1+2rq)."""

    q: float
    r: float
    sigma: float

    def __str__(self) -> str:
        return f"cosines-{self.q}-{self.r}-{self.sigma}"

    def draw(self, index: int, size: int = 500):
        rng = np.random.default_rng([index, *(int(100 * x) for x in vars(self).values())])
        j, decay = np.arange(1.0, _MODES + 1), 1 + 2 * self.r * self.q
        basis = np.sqrt(2) * np.cos(np.pi * np.outer(rng.random(size), j))
        features = basis * j ** (-self.q / 2)
        # The modes past the last are too fine to relate any two rows: each row has its own.
        kernel = features @ features.T + zeta(self.q, _MODES + 1) * np.eye(size)
        noise = np.sqrt(self.sigma**2 + zeta(decay, _MODES + 1)) * rng.standard_normal(size)
        y = basis @ (rng.choice([-1, 1], _MODES) * j ** (-decay / 2)) + noise
        return kernel, y, sr.AutoKernelRidge("precomputed")


@dataclass(frozen=True)
class Process:
    """A draw from a Matérn process on a cube, fitted with its own kernel, so that 2rq = q − 1."""

    order: float
    dimension: int
    scale: float
    sigma = 0.2

    def __str__(self) -> str:
        return f"process-{self.order}-{self.dimension}-{self.scale}"

    @property
    def q(self) -> float:
        return float(sr.kernel_decay(self.order, self.dimension))

    @property
    def r(self) -> float:
        return (self.q - 1) / (2 * self.q)

    def draw(self, index: int, size: int = 500):
        rng = np.random.default_rng([index, *(int(100 * x) for x in vars(self).values())])
        X = rng.random((size, self.dimension))
        covariance = Matern(self.scale, nu=self.order)(X) + self.sigma**2 * np.eye(size)
        y = np.linalg.cholesky(covariance) @ rng.standard_normal(size)
        return X, y, sr.AutoKernelRidge(f"matern{2 * self.order:.0f}2", self.scale)


KNOWN = [
    *(Cosines(*each) for each in product((1.2, 2.0, 3.0), (0.25, 0.5, 0.9), (0.1, 0.3, 1.0))),
    *(Process(*each) for each in product((0.5, 1.5, 2.5), (1, 2, 3, 5, 8), (0.3, 1.0))),
]
