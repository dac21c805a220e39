"""Picking a solver, and its sizes, from the problem's sizes, its spectrum and the memory.

Work is counted in float32 operations of a matrix product, of which a core does about 10¹¹ a second.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from spectrate.backends.lapack import MAX_ROWS
from spectrate.errors import InputError
from spectrate.solvers.memory import format_size
from spectrate.solvers.preconditioner import CONDITIONING

_AFFORDABLE = 6e11  # For a whole direct solve, or for one product with the full kernel.
_EIGH_WORK, _EIGH_MEMORY = 12, 4.5  # In n³, and in kernel matrices.
_DEAR_WIDTH = 200  # From here, reading a kernel value back is ten times cheaper than computing it.


@dataclass(frozen=True)
class Limits:
    quick_rows: int = 10_000  # Up to here, trials of an approximation would save little time.
    affordable_rows: int = 50_000  # Up to here an exact solve takes seconds, however wide the rows.
    centres_per_dimension: int = 4  # Where no trial is made, this many do as well as all rows.
    few_centres: tuple[int, int] = (100, 600)  # If twice N(λ) is so few, trials only cost time.
    fewest_centres: int = 1000  # Fewer would save little, and N(λ) is only an estimate.
    most_centres: int = 4000  # Their matrices take seconds to factorise.


LIMITS = Limits()


@dataclass(frozen=True)
class Problem:
    """`width` is the number of a point's columns. `memory` is what is left for the solver."""

    n_rows: int
    width: int
    n_targets: int
    memory: float
    leaves_out: bool  # Whether left-out errors are wanted, to tune by or to report.
    in_memory: bool = True
    itemsize: int = 4
    n_penalties: int = 0  # How many different values of α are stated.
    tunes: bool = False  # If not, the user has stated a whole problem, and expects its solution.
    has_distance: bool = False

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
    is_thrifty: bool = False  # If not, the centres are random, and small solves run to rounding.
    name = "nystrom"


@dataclass(frozen=True)
class TrialPlan:
    """Centres and neighbours are left to trials. If those fall short, `exact` is affordable."""

    dimension: float
    most_centres: int
    exact: IterativePlan | None


@dataclass(frozen=True)
class SizedPlan:
    """What the trials chose. Either size may be 0."""

    reason: str
    n_centres: int
    n_neighbours: int
    is_mostly_local: bool = False  # Whether centres alone would be far worse.
    exact: IterativePlan | None = None  # What could be afforded instead.
    name = "nystrom"


Plan: TypeAlias = DirectPlan | IterativePlan | NystromPlan | SizedPlan


def direct_plan(problem: Problem, solver: str | None) -> DirectPlan | None:
    """The direct solver's plan, if it was asked for or is the best. This needs no spectrum."""
    n = problem.n_rows
    needed = 8.4 * n * n + 64 * n * problem.n_targets
    factorising = (4 if problem.leaves_out else 2 / 3) * max(problem.n_penalties, 1)
    searching = problem.leaves_out and not problem.n_penalties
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
    evaluations = 4 if problem.width >= _DEAR_WIDTH and not problem.leaves_out else 16
    if fits and work <= max(_AFFORDABLE, evaluations * n * n * problem.entry_work):
        return DirectPlan(f"{n:,} rows are few enough to factorise the kernel matrix", spectral)
    return None


def large_plan(
    problem: Problem, dimension: float, solver: str | None, n_centres: int | None
) -> IterativePlan | NystromPlan | TrialPlan:
    """The plan for any other problem, given its effective dimension N(λ)."""
    n, krylov = problem.n_rows, _krylov(problem, dimension)
    if solver == "iterative" and krylov is None:
        needed = _krylov_memory(problem, 32, 16)
        raise _too_large("iterative", n, needed, f"has {format_size(problem.memory)}")
    if solver == "iterative" and krylov is not None:
        return replace(krylov, reason="as requested")
    if n_centres is not None:
        return centres_plan(problem, min(n_centres, n), "as requested")
    affordable = n <= LIMITS.affordable_rows or n * n / 2 * problem.entry_work <= _AFFORDABLE
    exact = krylov if solver is None and affordable else None
    may_approximate = problem.tunes and problem.has_distance
    if exact and n <= (LIMITS.quick_rows if may_approximate else LIMITS.affordable_rows):
        return exact
    most = min(LIMITS.most_centres, max(_room_for_centres(problem), 50), n)
    few = max(2 * dimension, LIMITS.few_centres[0])
    if problem.tunes and few <= min(LIMITS.few_centres[1], most):
        return replace(
            centres_plan(problem, int(few), f"where N(λ) ≈ {dimension:,.0f}"), is_thrifty=True
        )
    if problem.has_distance and n > LIMITS.fewest_centres:
        centres_plan(problem, min(50, n), "")  # Refuses if there is no room even for so few.
        return TrialPlan(dimension, most, exact)
    wanted = max(LIMITS.centres_per_dimension * dimension, LIMITS.fewest_centres)
    if exact and wanted > most:
        return exact
    return centres_plan(problem, int(min(wanted, most)), f"where N(λ) ≈ {dimension:,.0f}")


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


def centres_plan(problem: Problem, count: int, why: str) -> NystromPlan:
    if count > _room_for_centres(problem):
        needed, left = centres_memory(problem, count), max(problem.memory, 0)
        raise InputError(
            f"{count:,} centres need {format_size(needed)}, and max_memory leaves "
            f"{format_size(left)}: use fewer centres or targets, or raise max_memory"
        )
    # The sketch may cost about as much as a pass over the rows, since it saves more than that.
    sketched = max(2 * count, problem.n_rows * problem.entry_work / count / 2, 4e9 / count**2)
    return NystromPlan(
        f"{count:,} centres for {problem.n_rows:,} rows, {why}", count, int(sketched)
    )


def centres_memory(problem: Problem, count: int) -> float:
    """For a few square matrices, and for the directions that the solver keeps."""
    return ((14 + 4 * problem.itemsize) * count + 1200 * problem.n_targets) * count


def _room_for_centres(problem: Problem) -> int:
    counts = range(1, problem.n_rows + 1)
    return bisect_right(counts, problem.memory, key=partial(centres_memory, problem))


def _too_large(solver: str, n_rows: int, needed: float, limit: str) -> InputError:
    return InputError(
        f"the {solver} solver needs {format_size(needed)} of memory for {n_rows:,} rows, and "
        f"{limit}: use solver='auto', which streams the rows, or raise max_memory"
    )
