"""What any way of learning a kernel starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix
from spectrate.kernels.profiles import LINEAR, PROFILES, Profile
from spectrate.learning.candidate import KernelEstimate
from spectrate.learning.comparison import Conditions
from spectrate.learning.effort import EFFORT
from spectrate.learning.family import Family
from spectrate.learning.priors import KernelPriors
from spectrate.learning.rows import LearningRows
from spectrate.rows.sample import Sample

USUAL_PROFILES = (PROFILES["laplacian"], None, LINEAR)


@dataclass(frozen=True)
class Learner:
    """Rows, and what the user has stated. A stated `profile` is the only term of every kernel."""

    sample: Sample
    n_labels: int
    profile: Profile | None
    conditions: Conditions
    rng: np.random.Generator
    extremes: Matrix  # Each column's, also over any rows that are kept from `sample`.

    @classmethod
    def of(
        cls,
        sample: Sample,
        n_labels: int,
        profile: Profile | None,
        conditions: Conditions,
        rng: np.random.Generator,
    ) -> Self:
        extremes = np.array([sample.X.min(axis=0), sample.X.max(axis=0)])
        return cls(sample, n_labels, profile, conditions, rng, extremes)

    @property
    def size(self) -> float:
        """The table's, beside the usual one."""
        return min(len(self.sample) / EFFORT.usual_rows, EFFORT.largest_size)

    @cached_property
    def pooled(self) -> Indices:
        """The rows of the sample that there is room to learn from."""
        n_rows, n_columns = self.sample.X.shape
        entries = min(EFFORT.pool_entries, self.conditions.memory // EFFORT.bytes_per_entry)
        size = min(int(np.clip(entries // n_columns, *EFFORT.pool_rows)), n_rows)
        return np.sort(self.rng.choice(n_rows, size, replace=False))

    @cached_property
    def rows(self) -> LearningRows:
        return self.prepared(gentle=False)

    def prepared(self, gentle: bool) -> LearningRows:
        pool, intercept = self.sample[self.pooled], self.conditions.intercept
        return LearningRows.of(pool, self.n_labels, self.extremes, intercept, self.rng, gentle)

    def start(
        self, profiles: tuple[Profile | None, ...], rows: LearningRows, priors: KernelPriors
    ) -> KernelEstimate:
        """The centre of the priors, with whatever is stated in place."""
        family = Family.of((self.profile,) if self.profile else profiles, rows, priors)
        if self.conditions.alpha is not None:
            family = family.with_noise(float(np.median(self.conditions.alpha)) / rows.mean_weight)
        return KernelEstimate(family, family.centre)
