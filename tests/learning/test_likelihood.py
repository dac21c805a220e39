import numpy as np
import pytest

from spectrate.kernels.families import place
from spectrate.kernels.profiles import PROFILES
from spectrate.learning.likelihood import NOISE_FLOOR, likelihood_gradient
from spectrate.learning.metric import Family
from spectrate.rows.sample import Sample

N = 150


@pytest.mark.parametrize("profiles", [(PROFILES["laplacian"], None), (PROFILES["rbf"],)])
def test_gradient_matches_finite_differences(backend, profiles):
    rng = np.random.default_rng(0)
    family, shapes = Family(profiles, 3, 1, rng.standard_normal(4)), rng.standard_normal((4, N, 3))
    labels, Y = rng.integers(3, size=(N, 1)) * 1.0, shapes[0, :, :2] ** 2
    block = Sample(labels, Y, rng.uniform(0.5, 2, N), groups=np.arange(N) // 4)
    start = family.start() | {"noise": [-2.0], "group": [-3.0], "mixing": np.zeros((3, 3))}
    parameters = {name: v + 0.3 * rng.standard_normal(np.shape(v)) for name, v in start.items()}

    def loss(parameters):
        member = family.at(parameters)
        points = place(shapes, labels, member.maps)
        A = backend.block(member.terms, points, points)
        A += np.diag(np.exp(parameters["noise"]) / block.weights + NOISE_FLOOR)
        A += np.exp(parameters["group"]) * (block.groups[:, None] == block.groups)
        inverse = np.linalg.inv(A)
        unit = inverse.sum(axis=0)
        misfit = np.diag(Y.T @ (inverse - np.outer(unit, unit) / unit.sum()) @ Y)
        logs = np.linalg.slogdet(A)[1] + np.log(unit.sum()) + (N - 1) * np.log(misfit).mean()
        return logs / (2 * N)

    gradient = likelihood_gradient(family.at(parameters), parameters, shapes, block, True, backend)
    for name, values in parameters.items():
        step = 1e-6 * rng.standard_normal(values.shape) * (1 - np.eye(3) if name == "mixing" else 1)
        change = loss(parameters | {name: values + step}) - loss(parameters | {name: values - step})
        assert 2 * np.sum(gradient[name] * step) == pytest.approx(change, rel=2e-3, abs=1e-12), name
