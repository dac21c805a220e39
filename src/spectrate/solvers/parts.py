"""Putting centres and neighbours together, at any sizes, for one set of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectrate.rows.blocks import Blocks, Rows
from spectrate.rows.sample import Sample
from spectrate.solvers.base import HeldOutSolver
from spectrate.solvers.kept import Kept, bytes_for_row
from spectrate.solvers.local import Local
from spectrate.solvers.nystrom import Nystrom
from spectrate.solvers.plan import Problem, centres_memory, centres_plan
from spectrate.solvers.system import System


@dataclass(frozen=True)
class Parts:
    """`sample` has held rows, and is all the rows unless `rows` is given."""

    system: System
    sample: Sample
    rows: Rows | None
    problem: Problem
    dtype: type
    rng: np.random.Generator

    def of_sample(self) -> "Parts":
        return replace(self, rows=None, problem=replace(self.problem, n_rows=len(self.sample)))

    def solver(self, n_centres: int, n_neighbours: int) -> HeldOutSolver:
        """Either size may be 0."""
        centres = self.centres(n_centres) if n_centres else None
        if centres and not n_neighbours:
            return centres
        return Local(self._keep(self.room(n_centres)), centres, n_neighbours)

    def centres(self, count: int) -> Nystrom:
        plan = replace(centres_plan(self.problem, count, ""), is_thrifty=True)
        rows = self.rows or Blocks.of(self.sample)
        return Nystrom(self.system, rows, self.sample, plan, self.dtype, self.rng)

    def room(self, n_centres: int) -> int:
        """How many rows neighbours are drawn from. The sample's copies are allowed for already."""
        problem = self.problem
        spare = problem.memory - centres_memory(problem, n_centres)
        fitting = spare / bytes_for_row(problem.width, problem.n_targets, problem.itemsize)
        return int(max(min(fitting, problem.n_rows), len(self.sample)))

    @cached_property
    def kept(self) -> Kept:
        """The sample's own rows."""
        return self._keep(len(self.sample))

    def _keep(self, room: int) -> Kept:
        rows = self.rows if self.rows and room > len(self.sample) else Blocks.of(self.sample)
        kept = Kept.of(self.system, self.sample, rows, room, self.dtype)
        return replace(kept, n_rows=self.problem.n_rows)
