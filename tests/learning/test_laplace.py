from dataclasses import replace

import numpy as np
import plain
import pytest

from spectrate.backends import Cpu
from spectrate.kernels.profiles import LINEAR, PROFILES
from spectrate.learning import laplace
from spectrate.learning.classes import LABELLED
from spectrate.learning.family import Family
from spectrate.learning.likelihood import Block
from spectrate.learning.rows import LearningRows
from spectrate.rows.sample import Sample


@pytest.mark.parametrize(("intercept", "groups"), [(True, None), (False, np.arange(60) // 3)])
def test_the_gradient_is_that_of_the_loss(intercept, groups, monkeypatch):
    monkeypatch.setattr(laplace, "MODE", replace(laplace.MODE, least_gain=-1))
    rng, (X, y) = np.random.default_rng(0), plain.table(60, noise=0.5)
    Y = np.eye(3)[np.digitize(y, [-0.5, 0.5])]
    sample = Sample(X, Y, rng.uniform(0.5, 2, 60), groups)
    rows = LearningRows.of(sample, 0, np.quantile(sample.X, [0, 1], axis=0), intercept, rng, False)
    rows = replace(rows, sample=replace(rows.sample, Y=Y))
    family = Family.of((PROFILES["laplacian"], None, LINEAR), rows, LABELLED)
    start = family.flat(family.centre)
    direction = rng.standard_normal(len(start))

    def at(step):
        kernel = family.at(family.named(start + step * direction))
        return laplace.Laplace(intercept, Cpu())(kernel, Block(np.arange(60), np.arange(3)))

    slope = (at(1e-4).loss - at(-1e-4).loss) / 2e-4
    gradient = at(0).gradient
    assert gradient @ direction == pytest.approx(slope, abs=0.005 * np.linalg.norm(gradient))
