"""The scales on which a model's answers can be stated, each a function of its scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spectrate.acting.outcomes import kind_of
from spectrate.arrays import Matrix
from spectrate.errors import InputError
from spectrate.estimators.fitted import Fitted


@dataclass(frozen=True)
class AnswerScale:
    """Call it on scores, whose last axis is the targets, for answers whose last is the outputs.

    `is_link` says for each target whether its answer stays a logarithm or log-odds.
    """

    fitted: Fitted
    is_link: tuple[bool, ...]

    @classmethod
    def of(cls, fitted: Fitted, name: str) -> Self:
        on_link = {
            "auto": {"classes", "count"},
            "link": {"classes", "count", "log"},
            "response": (),
        }
        if not (isinstance(name, str) and name in on_link):
            raise InputError(f"scale must be 'auto', 'link' or 'response', not {name!r}")
        kinds = (kind_of(fitted, target) for target in range(len(fitted.owners)))
        return cls(fitted, tuple(kind in on_link[name] for kind in kinds))

    def __call__(self, scores: Matrix) -> Matrix:
        return self._answers(scores.reshape(-1, scores.shape[-1])).reshape(*scores.shape[:-1], -1)

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The classes or the targets, unless each row has one answer."""
        fitted, n_targets = self.fitted, len(self.is_link)
        if fitted.classes is not None:
            return tuple(fitted.classes.labels.tolist()) if n_targets > 1 else ()
        if fitted.flat:
            return ()
        return fitted.headings.targets if fitted.headings else tuple(range(n_targets))

    @property
    def quantity(self) -> str:
        if (classes := self.fitted.classes) is None:
            if all(self.is_link):
                return "log prediction"
            return "prediction or its log" if any(self.is_link) else "prediction"
        if self.outputs:
            return "logit" if self.is_link[0] else "probability"
        return f"{'log-odds' if self.is_link[0] else 'probability'} of {classes.labels[1]}"

    def shaped(self, answers: Matrix) -> Any:
        """Without the last axis, if there are no `outputs`."""
        return answers if self.outputs else answers[..., 0][()]

    def possible(self, answers: Matrix) -> Matrix:
        is_probability = self.fitted.classes is not None and not self.is_link[0]
        return answers.clip(0, 1) if is_probability else answers

    def _answers(self, scores: Matrix) -> Matrix:
        fitted = self.fitted
        if (classes := fitted.classes) is not None:
            answers = (classes.logits if self.is_link[0] else classes.probabilities)(scores)
            if scores.shape[1] > 1:
                return answers
            return np.diff(answers) if self.is_link[0] else answers[:, 1:]
        answers = np.empty_like(scores)
        for index, model in enumerate(fitted.models):
            own = np.flatnonzero(fitted.owners == index)
            means = model.response(scores[:, own])
            if fitted.settings.log_target:
                answers[:, own] = means if self.is_link[0] else np.exp(means)
            else:
                answers[:, own] = model.loss.link(means) if self.is_link[own[0]] else means
        return answers
