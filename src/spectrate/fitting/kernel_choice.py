"""From the settings to a kernel: used as stated, picked from a few, or learned."""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Matrix
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.kernels.base import Kernel
from spectrate.kernels.families import Lookup
from spectrate.kernels.profiles import PROFILES, Profile
from spectrate.kernels.stated import NAMED, Shape, stated_kernel
from spectrate.learning.choice import Learned, learn_kernel
from spectrate.learning.classes import are_few_classes, learn_for_classes
from spectrate.learning.comparison import Conditions, best_stated, centre_for, trial_length_scales
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Choice:
    kernel: Kernel
    length_scale: float | Matrix | None = None
    learned: Learned | None = None


def choose_kernel(
    settings: Settings,
    inputs: Inputs,
    sample: Sample,
    conditions: Conditions,
    rng: np.random.Generator,
) -> Choice:
    if inputs.matrix is not None:
        return Choice(Lookup(inputs.matrix))
    if fitted := settings.fitted_kernel:
        return Choice(fitted.kernel, fitted.length_scale)
    shape = NAMED[settings.kernel] if isinstance(settings.kernel, str) else settings.kernel
    scale, n_labels = settings.length_scale, inputs.n_labels
    if shape is not None and not settings.chooses_kernel:
        return _as_stated(shape, 1.0 if scale is None else scale, sample, n_labels)
    if scale is None and (shape is None or isinstance(shape, Profile)):
        if settings.classifies and are_few_classes(sample):
            learned = learn_for_classes(sample, n_labels, shape, conditions, rng)
        else:
            learned = learn_kernel(stand_in(settings, sample), n_labels, shape, conditions, rng)
        return Choice(learned.best.kernel, learned.best.length_scale, learned)
    if scale is None:
        assert shape is not None
        shapes, scales = [shape], trial_length_scales(sample, n_labels)
    else:
        shapes, scales = list(PROFILES.values()), [scale]
    sample = stand_in(settings, sample)
    return Choice(*best_stated(shapes, scales, sample, n_labels, conditions, rng))


def stand_in(settings: Settings, sample: Sample) -> Sample:
    """The rows, with targets whose least-squares fit wants the same kernel as theirs."""
    loss = settings.target_loss
    return replace(sample, Y=loss.stand_in(sample), weights=loss.stand_in_weights(sample))


def _as_stated(shape: Shape, scale: float | Matrix, sample: Sample, n_labels: int) -> Choice:
    centre = centre_for(shape, sample, n_labels, may_move=False)
    return Choice(stated_kernel(shape, scale, centre, n_labels), scale)
