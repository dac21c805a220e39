"""A fitted model as one HTML page: the answers first, and the method last."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from html import escape

import numpy as np

from spectrate.acting.columns import Column
from spectrate.acting.effects import Effects
from spectrate.acting.outcomes import Outcomes, model_of, promised
from spectrate.acting.scales import AnswerScale
from spectrate.arrays import Vector
from spectrate.backends import Backend
from spectrate.estimators.fitted import Fitted
from spectrate.model.importance import Importances
from spectrate.model.intervals import Intervals
from spectrate.report import error_figures, model_words
from spectrate.report.acting_figures import plot_effect, plot_shares
from spectrate.report.blocks import Passage
from spectrate.report.document import figure, grid, write_document
from spectrate.report.labels import shown

_MOST_EFFECTS, _LEAST_SHARE = 6, 0.005
_LEVELS = np.array([0.2, 0.5, 0.7, 0.8, 0.9])


@dataclass(frozen=True)
class TableFacts:
    """What is known of the table beyond what the model keeps."""

    row_names: Callable[[list[int]], list[str]]  # From positions among the fitted rows.
    other_columns: Mapping[str, str]  # The part of each that is no feature.
    has_groups: bool
    date: str | None  # The column by which the latest rows were predicted from the earlier ones,
    latest: Sequence[float | None]  # and each target's loss there.


@dataclass(frozen=True)
class ModelPage:
    """For a fit that was validated, and that knows its targets' names."""

    fitted: Fitted
    backend: Backend
    importances: Importances
    source: TableFacts

    @property
    def targets(self) -> tuple[str, ...]:
        assert self.fitted.headings is not None
        return self.fitted.headings.targets

    def write(self, path: str | os.PathLike[str]) -> None:
        subject = shown(self.targets[0], 80) if len(self.targets) == 1 else "several targets"
        write_document(path, f"How well the model predicts {subject}", self._sections())

    def _sections(self) -> Iterator[str]:
        fitted, shares = self.fitted, self.importances.shares.mean(axis=1)
        for target in range(len(self.targets)):
            yield from self._about(target)
        yield "<h2>What was done to each column</h2>"
        yield _wrapping(model_words.treatments(fitted, shares, self.source.other_columns))
        yield "<h2>What to do next</h2>"
        for purpose, command in model_words.NEXT_STEPS.items():
            yield f'<p>{escape(purpose)}<code class="command">{escape(command)}</code></p>'
        yield "<h2>The method</h2>" + model_words.method(fitted).html()

    def _about(self, target: int) -> Iterator[str]:
        fitted, name = self.fitted, shown(self.targets[target], 80)
        model, _ = model_of(fitted, target)
        outcomes, held = Outcomes.left_out(fitted, target), model.validated
        assert outcomes is not None
        whose = f": {escape(name)}" if len(self.targets) > 1 else ""
        exposure = fitted.headings and fitted.headings.exposure
        subject = f"“{name}”" + (f" for each unit of “{shown(exposure)}”" if exposure else "")
        unseen = "new groups" if self.source.has_groups else "new rows"
        unseen = "later rows" if held.is_forward else unseen
        words = model_words.errors(subject, outcomes, promised(fitted, target), unseen)
        if (latest := self.source.latest[target]) is not None:
            words += model_words.on_latest_rows(outcomes, str(self.source.date), latest)
        yield f"<header>{(words + Passage(model.notes)).html()}</header>"
        yield f"<h2>Predicted against actual{whose}</h2>" + grid(*self._errors(outcomes, target))
        own = slice(None) if fitted.classes else [target]
        shares, errors = (each[:, own].mean(axis=1) for each in astuple(self.importances))
        if shares.any():
            yield f"<h2>What moves the predictions{whose}</h2>"
            yield Passage([_CAUTION]).html() + grid(*self._effects(target, shares, errors))
        yield f"<h2>The worst rows{whose}</h2>"
        yield model_words.worst_rows(fitted, outcomes, held, shares, self.source.row_names).html()

    def _errors(self, outcomes: Outcomes, target: int) -> Iterator[str]:
        if (classes := self.fitted.classes) is not None:
            confusion = np.zeros((len(classes.labels),) * 2)
            np.add.at(confusion, (outcomes.actual, outcomes.predicted.argmax(1)), outcomes.weights)
            draw = partial(error_figures.plot_confusion, confusion, classes.labels.tolist())
            yield figure(draw, "What the rows of each of the commonest classes were taken for.")
            whose = (
                f"“{shown(classes.labels[1])}”" if len(confusion) == 2 else "the likeliest class"
            )
            caption = f"Calibration: the probability of {whose} is honest if it lies on the line."
            yield figure(partial(error_figures.plot_reliability, outcomes), caption)
            return
        assert self.fitted.intervals is not None
        caption = "Each dot is a left-out row. An exact prediction would lie on the line."
        yield figure(partial(error_figures.plot_predicted, outcomes), caption)
        if outcomes.kind == "count":
            rows = outcomes.predicted, outcomes.actual, outcomes.weights
            caption = "Calibration: among rows with a like prediction, the mean should be the same."
            yield figure(partial(error_figures.plot_binned, *rows), caption)
        elif isinstance(intervals := self.fitted.intervals[self.fitted.owners[target]], Intervals):
            place, conformal = model_of(self.fitted, target)[1], intervals.conformal
            levels = _LEVELS[conformal.n_units / (conformal.n_units + 1) >= _LEVELS]
            low, high = (conformal.quantiles((1 + s * levels) / 2)[:, [place]] for s in (-1, 1))
            covered = (low <= conformal.scores[:, place]) & (conformal.scores[:, place] <= high)
            caption = "Calibration: intervals should hold their share at low and high predictions."
            yield figure(partial(error_figures.plot_coverage, levels, covered, outcomes), caption)

    def _effects(self, target: int, shares: Vector, errors: Vector) -> Iterator[str]:
        kernel = self.fitted.kernel
        caption = "The columns that matter most, with two standard errors."
        yield figure(partial(plot_shares, kernel.names, shares, errors), caption)
        leading = (Column(kernel, int(place)) for place in np.argsort(-shares, kind="stable"))
        columns = [c for c in leading if c.has_values and shares[c.position] >= _LEAST_SHARE]
        for column in columns[: _MOST_EFFECTS - 1]:
            effect = self._effect_of(column)
            if self.fitted.classes is None and effect.outputs:
                curves = {n: getattr(effect, n)[:, target] for n in ("predictions", "low", "high")}
                effect = replace(effect, **curves, outputs=())
            caption = (
                f"The mean prediction as “{shown(column.name, 120)}” changes, with a 90% band."
            )
            yield figure(partial(plot_effect, effect), caption)

    @cached_property
    def _effect_of(self) -> Effects:
        return Effects(self.fitted, AnswerScale.of(self.fitted, "response"), self.backend)


_CAUTION = (
    "Each effect changes one column and leaves the others as they are. It shows what the model has "
    "learned, which need not be cause and effect: columns that go together can stand in for each "
    "other."
)


def _wrapping(passage: Passage) -> str:
    """For a table whose first cells may be long words."""
    return f'<div class="names">{passage.html()}</div>'
