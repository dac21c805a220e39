"""Picking a solver, and its sizes, from the problem's sizes, its spectrum and the memory.

Work is counted in float32 operations of a matrix product, of which a core does about 10¹¹ a second.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

from spectrate.backends.lapack import MAX_ROWS
from spectrate.errors import InputError
from spectrate.solvers.memory import format_size
from spectrate.solvers.preconditioner import CONDITIONING

_AFFORDABLE = 6e11  # For a whole direct solve, or for one product with the full kernel.
_EIGH_WORK, _EIGH_MEMORY = 12, 4.5  # In n³, and in kernel matrices.
_ALWAYS_EXACT_ROWS = 50_000
_DEAR_WIDTH = 200  # From here, reading a kernel value back is ten times cheaper than computing it.
_CENTRES_PER_DIMENSION = 4
_FEWEST_CENTRES, _MOST_CENTRES = 1000, 4000


@dataclass(frozen=True)
class Problem:
    """`width` is the number of a point's columns. `memory` is what is left for the solver."""

    n_rows: int
    width: int
    n_targets: int
    memory: float
    tuning: bool
    in_memory: bool = True
    itemsize: int = 4
    n_penalties: int = 0  # How many different values of α are stated.

    @property
    def entry_work(self) -> float:
        return 50 + 4 * self.width + 8 * (self.n_targets - 1)


@dataclass(frozen=True)
class DirectPlan:
    reason: str
    spectral: bool
    name = "direct"


@dataclass(frozen=True)
class IterativePlan:
    reason: str
    n_pivots: int
    cluster_size: int
    stores_kernel: bool
    name = "iterative"


@dataclass(frozen=True)
class NystromPlan:
    reason: str
    n_centres: int
    n_sketched: int
    corrected: bool
    name = "nystrom"


Plan: TypeAlias = DirectPlan | IterativePlan | NystromPlan


def direct_plan(problem: Problem, solver: str | None) -> DirectPlan | None:
    """The direct solver's plan, if it was asked for or is the best. This needs no spectrum."""
    n = problem.n_rows
    needed = 8.4 * n * n + 64 * n * problem.n_targets
    factorising = (4 if problem.tuning else 2 / 3) * max(problem.n_penalties, 1)
    searching = problem.tuning and not problem.n_penalties
    worthwhile = factorising > _EIGH_WORK or (searching and problem.n_targets > 2)
    spectral = worthwhile and _EIGH_MEMORY * needed <= problem.memory
    needed *= _EIGH_MEMORY if spectral else 1
    fits = needed <= problem.memory and n <= MAX_ROWS and problem.in_memory
    if solver == "direct" and not fits:
        limit = f"takes at most {MAX_ROWS:,} rows" if needed <= problem.memory else ""
        raise _too_large("direct", n, needed, limit or f"has {format_size(problem.memory)}")
    if solver is not None:
        return DirectPlan("as requested", spectral) if solver == "direct" else None
    work = n**3 * (_EIGH_WORK if spectral else factorising)
    # Iterating stores a wide kernel. Tuning gains enough from exact errors to be worth more.
    evaluations = 4 if problem.width >= _DEAR_WIDTH and not problem.tuning else 16
    if fits and work <= max(_AFFORDABLE, evaluations * n * n * problem.entry_work):
        return DirectPlan(f"{n:,} rows are few enough to factorise the kernel matrix", spectral)
    return None


def large_plan(
    problem: Problem, dimension: float, solver: str | None, n_centres: int | None
) -> IterativePlan | NystromPlan:
    """The plan for any other problem, given its effective dimension N(λ)."""
    n, krylov = problem.n_rows, _krylov(problem, dimension)
    if solver == "iterative" and krylov is None:
        needed = _krylov_memory(problem, 32, 16)
        raise _too_large("iterative", n, needed, f"has {format_size(problem.memory)}")
    if solver == "iterative" and krylov is not None:
        return replace(krylov, reason="as requested")
    centres = _centres(problem, dimension, n_centres)
    if solver is None and krylov is not None:
        affordable = n * n / 2 * problem.entry_work <= _AFFORDABLE
        if n <= _ALWAYS_EXACT_ROWS or (affordable and centres.corrected):
            return krylov
    return centres


def _krylov(problem: Problem, dimension: float) -> IterativePlan | None:
    """Sized so that building the preconditioner costs about as much as the iterations."""
    size = min(max(0.8 * (problem.n_rows * (problem.entry_work / 80) ** 0.5) ** 0.5, 48), 256)
    while size >= 16 and problem.in_memory:
        pivots = int(min(max(2 * dimension, 2 * size), 7 * size))
        if _krylov_memory(problem, pivots, size) <= problem.memory:
            reason = (
                f"{problem.n_rows:,} rows are too many to factorise, but few enough to iterate on "
                f"the full kernel; N(λ) ≈ {dimension:,.0f} calls for {pivots:,} pivots"
            )
            spare = problem.memory - _krylov_memory(problem, pivots, size)
            stores = problem.width >= _DEAR_WIDTH and 8 * problem.n_rows**2 <= spare
            return IterativePlan(reason, pivots, int(size), stores)
        size *= 0.8
    return None


def _krylov_memory(problem: Problem, pivots: int, size: float) -> float:
    factors = problem.itemsize * (pivots + (CONDITIONING + 1.5) * size + 2 * problem.width)
    return problem.n_rows * (factors + 200 + 1000 * problem.n_targets) * 1.2


def _centres(problem: Problem, dimension: float, stated: int | None) -> NystromPlan:
    n, per_pair = problem.n_rows, 14 + 4 * problem.itemsize
    per_centre = 1200 * problem.n_targets  # For the directions that the solver keeps.
    root = math.sqrt(per_centre**2 + 4 * per_pair * max(problem.memory, 0))
    room = int((root - per_centre) / (2 * per_pair))
    wanted = min(max(_CENTRES_PER_DIMENSION * dimension, _FEWEST_CENTRES), n)
    count = min(stated, n) if stated else int(min(wanted, _MOST_CENTRES, max(room, min(n, 50))))
    if count > room:
        needed, left = (per_pair * count + per_centre) * count, max(problem.memory, 0)
        raise InputError(
            f"{count:,} centres need {format_size(needed)}, and max_memory leaves "
            f"{format_size(left)}: use fewer centres or targets, or raise max_memory"
        )
    corrected = stated is None and count < int(wanted)
    reason = f"{count:,} centres for {n:,} rows, " + (
        "as requested" if stated else f"where N(λ) ≈ {dimension:,.0f}"
    )
    reason += "; those are too few, so nearby rows correct each prediction" * corrected
    # The sketch may cost as much as a few passes over the rows, since it saves more than that.
    sketched = max(2 * count, 2 * n * problem.entry_work / count, 1e10 / count**2)
    return NystromPlan(reason, count, int(sketched), corrected)


def _too_large(solver: str, n_rows: int, needed: float, limit: str) -> InputError:
    return InputError(
        f"the {solver} solver needs {format_size(needed)} of memory for {n_rows:,} rows, and "
        f"{limit}: use solver='auto', which streams the rows, or raise max_memory"
    )
