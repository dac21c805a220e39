"""One fit, from checked inputs to a model: merge copies, choose the kernel, solve, validate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectrate.arrays import Matrix
from spectrate.backends import Backend
from spectrate.errors import InputError
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.kernel_choice import Choice, choose_kernel
from spectrate.fitting.settings import Settings
from spectrate.fitting.solving import Job
from spectrate.learning.comparison import Judge
from spectrate.model.record import FittedKernel, Model, Validation
from spectrate.rows.blocks import Blocks, Rows
from spectrate.rows.copies import merge_copies, with_twins_grouped
from spectrate.rows.sample import Sample
from spectrate.rows.split import HoldingRule, held_rows
from spectrate.solvers.memory import rows_in_memory
from spectrate.solvers.penalty import Tuned
from spectrate.solvers.plan import Direct, Problem, direct_plan
from spectrate.solvers.system import System

_KEPT_FOR_INTERVALS = 8000
_PROBE_ROWS, _PROBE_ENTRIES = 256, 2**17


@dataclass(frozen=True)
class Training:
    """A model, and what it was fitted to: distinct rows, as the points of `system.form`."""

    model: Model
    system: System
    sample: Sample
    tuned: Tuned


def train(settings: Settings, inputs: Inputs, backend: Backend) -> Training:
    rng, memory = np.random.default_rng(settings.random_state), settings.memory
    sample, rows = prepared(settings, inputs, memory, rng)
    n_rows, alphas = len(sample if rows is None else rows), settings.alphas(sample.Y.shape[1])
    problem = Problem(
        n_rows,
        sample.X.shape[1],
        sample.Y.shape[1],
        memory,
        settings.validates or alphas is None,
        in_memory=rows is None,
        n_penalties=0 if alphas is None else len(set(alphas)),
    )
    direct_plan(problem, settings.solver)  # Refuses before any work is done.
    judge = Judge(settings.fit_intercept, alphas, backend, memory)
    choice = choose_kernel(settings, inputs, sample, judge, rng)
    system = System(choice.kernel, settings.fit_intercept, backend)
    # The intercept would absorb the mean anyway; taking it out first saves its digits.
    means = sample.mean(sample.Y) * settings.fit_intercept
    to_points = partial(_to_points, choice.kernel.embed, means)
    points = to_points(sample)
    if not choice.kernel.is_trusted:
        system.require_positive_semidefinite(points.X)
    problem = replace(
        problem, width=points.X.shape[1], memory=memory - 2 * points.X.nbytes - sample.X.nbytes
    )
    job = Job(settings, system, points, rows and rows.mapped(to_points), choice.learned, rng)
    plan, tuned = job.run(problem)
    expansion = tuned.solution.expansion
    kernel = choice.kernel.for_new_rows()
    probe_rows = min(_PROBE_ROWS, _PROBE_ENTRIES // sample.X.shape[1] + 2, len(sample))
    model = Model(
        FittedKernel(kernel, inputs.n_features, inputs.encoding, choice.length_scale),  # type: ignore[arg-type]
        replace(expansion, intercepts=expansion.intercepts + means),
        tuned.alphas,
        job.total_weight,
        plan.name,
        plan.reason,
        sample.X[rng.choice(len(sample), probe_rows, replace=False)],
        _validation(tuned, choice, isinstance(plan, Direct), means, rng)
        if settings.validates
        else None,
    )
    return Training(model, system, replace(points, Y=sample.Y), tuned)


def prepared(
    settings: Settings, inputs: Inputs, memory: int, rng: np.random.Generator
) -> tuple[Sample, Rows | None]:
    """The rows to tune on, and all the rows if those are only a sample, with held ones marked."""
    sample, rows = inputs.sample, inputs.rows
    capacity = rows_in_memory(memory, sample.X.shape[1] + sample.Y.shape[1], settings.solver)
    if rows is None and len(sample) > capacity and settings.solver in (None, "nystrom"):
        drawing = np.random.default_rng(settings.random_state)  # As for rows that are not at hand.
        sample, rows = sample.at_most(capacity, drawing), Blocks.of(sample)
    if not (settings.tunes or settings.validates):
        if sample.groups is not None or sample.time is not None:
            raise InputError(
                "groups and time only steer validation: set validate=True, or omit them"
            )
        return sample, rows
    sample = merge_copies(sample, inputs.matrix)
    if len(sample) < 2:
        raise InputError("tuning needs 2 distinct rows or more, and there is 1 sample (1 row)")
    if rows is None and inputs.matrix is None:
        sample = with_twins_grouped(sample)
    sample = replace(sample, held=held_rows(sample, rng))
    if rows is None:
        return sample, None
    rule = HoldingRule.like(sample)
    return rule(sample), rows.mapped(rule)


def _to_points(embed: Callable[[Matrix], Matrix], means: Matrix, block: Sample) -> Sample:
    return replace(block, X=embed(block.X), Y=block.Y - means)


def _validation(
    tuned: Tuned, choice: Choice, exact: bool, means: Matrix, rng: np.random.Generator
) -> Validation:
    judged, residuals = tuned.judged, tuned.residuals
    assert judged is not None
    assert residuals is not None
    assert tuned.effective_dimension is not None
    if choice.learned is not None:
        residuals = choice.learned.honest(judged, residuals, exact)
    kept = rng.permutation(len(judged))[:_KEPT_FOR_INTERVALS]
    return Validation(
        mse=judged.mean(residuals**2),
        mae=judged.mean(np.abs(residuals)),
        effective_dimension=tuned.effective_dimension,
        points=judged.X[kept],
        predictions=judged.Y[kept] + means - residuals[kept],
        residuals=residuals[kept],
        weights=judged.weights[kept],
        observations=len(kept) if judged.counts is None else judged.counts[kept].sum(),
    )
