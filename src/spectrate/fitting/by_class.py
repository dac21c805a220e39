"""Three classes or more: least squares on all at once, and then each class against the rest.

Least squares costs the same for any number of classes, and is often the better where they
separate. Where they overlap, the logistic loss is. Left-out rows decide.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.fitting.solving import Solved, Solving
from spectrate.fitting.under_loss import UnderLoss, at_one_alpha
from spectrate.learning.classes import CLASS_EFFORT, are_few_classes
from spectrate.losses import LOGISTIC, SQUARED
from spectrate.model.classes import Classes
from spectrate.model.predictor import Expansion
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.plan import DirectPlan, Plan, Problem, SizedPlan
from spectrate.solvers.sizing import GROWTH


@dataclass(frozen=True)
class ClassBudget:
    # Each class costs several solves, so with more classes than this least squares stands.
    most_direct: int = CLASS_EFFORT.most_classes
    most_large: int = 10
    whole_fits: float = 3.0  # The direct solves of all classes cost about as much as this many.
    fewest_rows: int = 500  # A solve on fewer saves nothing.
    even_share: float = 0.2  # Of a class's chosen rows are spread evenly, lest the guess be wrong.
    probes: int = 2  # So many of the commonest classes choose the α of all.
    margin: float = 0.02  # Least squares must win by this, as its small probabilities are worse.


CLASS_BUDGET = ClassBudget()


@dataclass(frozen=True)
class ByClass:
    """The targets of `solving` are indicators."""

    solving: Solving
    problem: Problem
    seed: int

    def run(self) -> Solved:
        plain, stated = self._least_squares(self.solving.like), self.solving.settings.loss
        is_direct = isinstance(plain.plan, DirectPlan)
        most_classes = CLASS_BUDGET.most_direct if is_direct else CLASS_BUDGET.most_large
        is_dear = self.problem.n_targets > most_classes
        # The classes' own fits would have centres alone.
        is_local = isinstance(plain.plan, SizedPlan) and plain.plan.is_mostly_local
        if stated == SQUARED.name or (stated is None and (is_dear or is_local)):
            # Where classes separate, the log loss rests on a few rows that no trial could judge.
            exact = plain.plan.exact if is_local and isinstance(plain.plan, SizedPlan) else None
            return self._least_squares(exact) if exact else plain
        (guesses, plain_loss), like = _calibrated(plain), _without_neighbours(plain.plan)
        ones = partial(self._one, like)
        parts = [
            _on_hard_rows(ones(column), guesses, column, alpha)
            if is_direct
            else ones(column).at(alpha)
            for column, alpha in enumerate(self._alphas(like).tolist())
        ]
        logistic = _joined(parts, plain)
        if stated is None and plain_loss < (1 - CLASS_BUDGET.margin) * _calibrated(logistic)[1]:
            return plain
        return logistic

    def _least_squares(self, like: Plan | None) -> Solved:
        """With one α, unless several are stated, or the classes' scores could not be compared."""
        solving, sample = self.solving, self.solving.sample
        problem = at_one_alpha(self.problem)
        # The α that came with the kernel is for least squares only where the classes are many.
        guide = replace(solving, learned=None) if are_few_classes(sample) else solving
        if (alphas := solving.settings.alphas(problem.n_targets)) is None:
            alphas = np.full(problem.n_targets, guide.common_alpha(problem))
        solving = replace(solving, rng=np.random.default_rng(self.seed), like=like)
        plan, solver = solving.solver_for(problem, alphas)
        return solving.answers(plan, solver, alphas)

    def _alphas(self, like: Plan) -> Vector:
        sample, n_classes = self.solving.sample, self.problem.n_targets
        if (stated := self.solving.settings.alphas(n_classes)) is not None:
            return stated
        commonest = np.argsort(-sample.mean(sample.Y), kind="stable")[: CLASS_BUDGET.probes]
        alphas = [self._one(like, column).likely_alpha() for column in commonest.tolist()]
        return np.full(n_classes, np.exp(np.mean(np.log(alphas))))

    def _one(self, like: Plan, column: int) -> UnderLoss:
        solving, only = self.solving, partial(Sample.with_targets, targets=np.array([column]))
        rows = solving.rows and solving.rows.mapped(only)
        solving = replace(solving, sample=only(solving.sample), rows=rows, like=like)
        return UnderLoss(LOGISTIC, solving, self.problem, self.seed)


def _on_hard_rows(one: UnderLoss, guesses: Matrix, column: int, alpha: float) -> Solved:
    """A class's fit to its own rows and to those that might be taken for them."""
    whole, system, chances = one.solving.sample, one.solving.system, guesses[:, [column]]
    size = len(whole) * np.sqrt(CLASS_BUDGET.whole_fits / guesses.shape[1])
    kept, multiples = _hard_rows(whole, chances[:, 0], max(size, CLASS_BUDGET.fewest_rows))
    sample = replace(whole[kept], weights=multiples * whole.weights[kept])
    one = replace(one, solving=replace(one.solving, sample=sample))
    solved = one.at(alpha, LOGISTIC.link(chances[kept]))
    assert solved.left_out is not None
    residuals, is_out = np.empty(whole.Y.shape), ~np.isin(np.arange(len(whole)), kept)
    residuals[kept] = solved.left_out.residuals
    scores = solved.solution.expansion(system.kernel, whole.X[is_out], system.backend)
    residuals[is_out] = whole.Y[is_out] - LOGISTIC.mean(scores)
    return replace(solved, left_out=replace(solved.left_out, residuals=residuals))


def _without_neighbours(plan: Plan) -> Plan:
    """Each class would need a solve of its own at every prediction."""
    if not isinstance(plan, SizedPlan):
        return plan
    count = max(plan.n_centres, GROWTH.factor * GROWTH.first_centres if plan.n_neighbours else 0)
    return SizedPlan(f"{count:,} centres for each class, sized on held-out rows", count, 0)


def _hard_rows(sample: Sample, chances: Vector, size: float) -> tuple[Indices, Vector]:
    """About `size` rows, in whole units, and how many rows each stands for.

    All rows of the class are taken, and others in proportion to their chance of it, as in local
    case-control sampling (Fithian and Hastie, 2014).
    """
    units = Split(sample).units
    is_own, sizes = np.bincount(units, sample.Y[:, 0]) > 0, np.bincount(units)
    needs = np.bincount(units, sample.weights * chances)
    needs += CLASS_BUDGET.even_share * needs[~is_own].sum() / len(needs) + np.finfo(float).tiny
    wanted = max(size - sizes[is_own].sum(), size / 2)
    if wanted >= sizes[~is_own].sum():
        return np.arange(len(sample)), np.ones(len(sample))
    shares = needs * wanted / (sizes @ (needs * ~is_own))
    for _ in range(8):  # What one unit cannot take of its share goes to the others.
        shares = np.minimum(shares * wanted / (sizes @ (shares.clip(max=1) * ~is_own)), 1)
    shares[is_own] = 1
    order = np.argsort(-shares, kind="stable")
    is_taken = np.empty(len(order), bool)
    is_taken[order] = np.diff(np.floor(np.cumsum(shares[order]) + 0.5), prepend=0) > 0
    kept = np.flatnonzero(is_taken[units])
    return kept, 1 / shares[units[kept]]


def _calibrated(solved: Solved) -> tuple[Matrix, float]:
    """The left-out rows' probabilities, and their log loss."""
    assert solved.left_out is not None
    rows, residuals = solved.left_out.judged, solved.left_out.residuals
    rows = replace(rows, X=solved.loss.link(rows.Y - residuals))
    classes = Classes.calibrate(np.arange(max(rows.Y.shape[1], 2)), solved.loss, rows)
    return classes.probabilities(rows.X), float(rows.mean(classes.surprises(rows)))


def _joined(parts: list[Solved], plain: Solved) -> Solved:
    """The classes' fits as one. Their variances, which have no common form, are `plain`'s."""
    assert plain.left_out is not None
    expansion = _side_by_side([part.solution.expansion for part in parts])
    on_centres = expansion if parts[0].solution.on_centres else None
    residuals = np.hstack([part.left_out.residuals for part in parts if part.left_out])
    return replace(
        plain,
        plan=parts[0].plan,
        alphas=np.concatenate([part.alphas for part in parts]),
        solution=replace(plain.solution, expansion=expansion, on_centres=on_centres),
        left_out=replace(plain.left_out, residuals=residuals),
        effective_dimension=np.ravel([part.effective_dimension for part in parts]),
        loss=LOGISTIC,
    )


def _side_by_side(fits: list[Expansion]) -> Expansion:
    centres, places = np.unique(
        np.vstack([fit.centres for fit in fits]), axis=0, return_inverse=True
    )
    columns = np.repeat(np.arange(len(fits)), [len(fit.centres) for fit in fits])
    coefficients = np.zeros((len(centres), len(fits)))
    values = np.concatenate([fit.coefficients[:, 0] for fit in fits])
    np.add.at(coefficients, (places.ravel(), columns), values)
    return Expansion(centres, coefficients, np.concatenate([fit.intercepts for fit in fits]))
