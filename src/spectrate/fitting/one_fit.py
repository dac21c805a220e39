"""From distinct rows to a model: hold some out, choose the kernel, solve, and validate."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectrate.arrays import Matrix
from spectrate.backends import Backend
from spectrate.fitting.by_class import ByClass
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.kernel_choice import choose_kernel, stand_in
from spectrate.fitting.settings import Settings
from spectrate.fitting.solving import Solved, Solving, with_held
from spectrate.fitting.under_loss import UnderLoss
from spectrate.fitting.validation import unseen_residuals, validation_of
from spectrate.fitting.value_effects import VALUE_SEARCH, value_effects
from spectrate.learning.choice import Learned
from spectrate.learning.comparison import Conditions
from spectrate.losses import SQUARED
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.model.ranges import Ranges
from spectrate.model.record import Model, Validation
from spectrate.model.values import ValueEffects
from spectrate.rows.sample import Sample
from spectrate.solvers.base import LeftOut
from spectrate.solvers.plan import DirectPlan, Plan, Problem, direct_plan
from spectrate.solvers.system import System
from spectrate.threads import single_threaded_blas

_PROBE_ROWS, _PROBE_ENTRIES = 4096, 2**17


@dataclass(frozen=True)
class Training:
    """A model, and what it was fitted to: distinct rows, as the points of `system.kernel`.

    If it was validated, `left_out` is the solver's own, under a kernel that may have learned from
    those rows. `unseen` has them as encoded features, with the residuals that new rows would have.
    Where the model's validation is of later rows, `timeless` is the one that it would have had.
    """

    model: Model
    system: System
    plan: Plan
    sample: Sample
    left_out: LeftOut | None
    unseen: LeftOut | None
    timeless: Validation | None = None

    def expected(self, X: Matrix) -> Matrix:
        """The targets of other rows of this table, which a precomputed kernel knows by place."""
        system, model = self.system, self.model
        scores = model.expansion(system.kernel, system.kernel.embed(X), system.backend)
        return model.response(scores + model.offsets(X))


def fit_once(
    settings: Settings, inputs: Inputs, backend: Backend, like: Training | None = None
) -> Training:
    """A fit that is `like` an earlier one follows its plan, and makes no trials of its own."""
    rng, memory = np.random.default_rng(settings.random_state), settings.memory
    problem = _problem(settings, inputs, memory)
    direct_plan(problem, settings.solver)  # Refuses before any work is done.
    inputs = _with_held_rows(inputs, rng) if settings.tunes or settings.validates else inputs
    sample, loss = inputs.sample, settings.target_loss
    # Under another loss, a stated α says nothing of the stand-in's noise.
    alphas = settings.alphas(problem.n_targets) if loss is SQUARED else None
    conditions = Conditions(settings.fit_intercept, alphas, backend, memory)
    choice = choose_kernel(settings, inputs, sample, conditions, rng)
    kernel, learned = choice.kernel, choice.learned

    # The intercept would absorb the mean anyway; taking it out first saves its digits.
    is_centred = settings.fit_intercept and loss is SQUARED
    means = sample.mean(sample.Y) if is_centred else np.zeros(problem.n_targets)
    to_points = partial(_to_points, kernel.embed, means)
    points = replace(to_points(sample), origins=np.arange(len(sample)))
    memory -= 2 * points.X.nbytes + sample.X.nbytes
    system = System(kernel, settings.fit_intercept, backend, memory)
    if not kernel.is_trusted:
        system.require_positive_semidefinite(points.X)
    rows = inputs.rows and inputs.rows.mapped(to_points)
    best = learned.best if learned else None
    # A stated kernel is all that the user wants.
    is_free = settings.kernel is None and learned is not None
    is_free &= problem.n_targets <= VALUE_SEARCH.most_targets
    solving = Solving(settings, system, points, rows, best, rng, has_value_term=is_free)
    solving = _following(like, solving) if like else solving
    problem = replace(problem, width=points.X.shape[1], memory=memory)
    # The large solvers share out many small matrices, and BLAS's own threads would only hinder.
    has_large_matrix = settings.n_centers or direct_plan(problem, settings.solver)
    with nullcontext() if has_large_matrix else single_threaded_blas():
        solved = _solve(solving, problem)
        effects, solved = _with_value_effects(solved, solving, replace(sample, Y=points.Y))

    unseen, validation = None, None
    if settings.validates and solved.effective_dimension is not None:
        unseen = _unseen(solved, settings, sample, learned, conditions)
        validation = validation_of(unseen, solved.effective_dimension, kernel, solved.loss, rng)
    expansion = solved.solution.expansion
    model = Model(
        FittedKernel(
            kernel.for_new_rows(), inputs.n_features, inputs.encoding, choice.length_scale
        ),
        replace(expansion, intercepts=expansion.intercepts + means),
        solved.alphas,
        solving.total_weight,
        solved.plan.name,
        solved.plan.reason,
        _probe(sample, rng),
        validation,
        solved.posterior if kernel.has_features else None,
        np.abs(solved.solution.misfits) / max(problem.n_rows - int(settings.fit_intercept), 1),
        Ranges.of(sample.X, inputs.encoding) if kernel.has_features else None,
        loss_name=solved.loss.name,
        value_effects=effects,
    )
    points = replace(points, Y=sample.Y, origins=sample.origins)
    return Training(model, system, solved.plan, points, solved.left_out, unseen)


def _following(like: Training, solving: Solving) -> Solving:
    plan = None if isinstance(like.plan, DirectPlan) else like.plan  # One α needs no spectrum.
    return replace(solving, like=plan, has_value_term=bool(like.model.value_effects))


def _unseen(
    solved: Solved,
    settings: Settings,
    sample: Sample,
    learned: Learned | None,
    conditions: Conditions,
) -> LeftOut:
    """The left-out rows of `sample`, with the residuals that new rows would have."""
    left_out = solved.left_out
    assert left_out is not None
    judged, residuals = left_out.judged, left_out.residuals
    if learned is not None and settings.target_loss is SQUARED:
        residuals = learned.as_if_unseen(judged, residuals, isinstance(solved.plan, DirectPlan))
    elif learned is not None:
        taught = stand_in(settings, sample)
        residuals = unseen_residuals(solved.loss, left_out, learned, conditions, taught)
    assert judged.origins is not None
    as_given = replace(sample[judged.origins], weights=judged.weights, counts=judged.counts)
    if settings.target_loss.is_for_classes:  # Calibration needs every class in its true share.
        as_given = replace(as_given, reported=None)
    return LeftOut(as_given, residuals, left_out.variances)


def _probe(sample: Sample, rng: np.random.Generator) -> Matrix:
    """Some of the observations, in a random order: a row that stands for several may recur."""
    ends = np.cumsum(sample.observations)
    size = int(min(_PROBE_ROWS, _PROBE_ENTRIES // sample.X.shape[1] + 2, ends[-1]))
    places = (rng.permutation(size) + rng.random(size)) * ends[-1] / size
    return np.asarray(sample.X[np.searchsorted(ends[:-1], places, "right")])


def _solve(solving: Solving, problem: Problem) -> Solved:
    settings = solving.settings
    if settings.target_loss is SQUARED:
        return solving.run(problem)
    seed = int(solving.rng.integers(2**62))
    is_by_class = problem.n_targets > 1 or settings.loss == SQUARED.name
    if not (settings.target_loss.is_for_classes and is_by_class):
        return UnderLoss(settings.target_loss, solving, problem, seed).run()
    validating = replace(solving, settings=replace(settings, validate=True))
    return ByClass(validating, replace(problem, leaves_out=True), seed).run()


def _with_value_effects(
    solved: Solved, solving: Solving, encoded: Sample
) -> tuple[tuple[ValueEffects, ...], Solved]:
    smooth, left_out = solved.solution.on_centres, solved.left_out
    if not solving.has_value_term or smooth is None or left_out is None:
        return (), solved
    scores = solving.system.values(smooth, solving.sample.X, np.arange(len(encoded)))
    effects, left_out = value_effects(solved.loss, encoded, scores, left_out)
    return effects, replace(solved, left_out=left_out)


def _problem(settings: Settings, inputs: Inputs, memory: int) -> Problem:
    sample = inputs.sample
    alphas = settings.alphas(sample.Y.shape[1])
    return Problem(
        len(sample if inputs.rows is None else inputs.rows),
        sample.X.shape[1],
        sample.Y.shape[1],
        memory,
        settings.validates or alphas is None,
        in_memory=inputs.rows is None,
        n_penalties=0 if alphas is None else len(set(alphas)),
    )


def _with_held_rows(inputs: Inputs, rng: np.random.Generator) -> Inputs:
    sample, rows = with_held(inputs.sample, inputs.rows, rng)
    return replace(inputs, sample=sample, rows=rows)


def _to_points(embed: Callable[[Matrix], Matrix], means: Matrix, block: Sample) -> Sample:
    return replace(block, X=embed(block.X), Y=block.Y - means)
