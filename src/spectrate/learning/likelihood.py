"""The gradient of a Gaussian process's marginal likelihood on one block of rows."""

import numpy as np

from spectrate.arrays import Matrix, column_dots
from spectrate.backends import Backend
from spectrate.kernels.families import place
from spectrate.learning.metric import Member, Parameters
from spectrate.rows.sample import Sample

NOISE_FLOOR = 3e-5  # Below this, a float32 factorisation loses too many digits.


def likelihood_gradient(
    member: Member,
    parameters: Parameters,
    shapes: Matrix,
    block: Sample,
    intercept: bool,
    backend: Backend,
) -> Parameters:
    """The gradient of ½·log det A + (n/2)·log(yᵀA⁻¹y), averaged over the targets, for each row.

    That is the negative log likelihood with the kernel's amplitude at its best. Its gradient by
    A = K + noise/weights is half of A⁻¹ - n·ccᵀ/(yᵀc), where c = A⁻¹y. `block.X` holds the labels.

    Rows of one group also share a term, learned here and left out of the kernel. It takes up
    what they have in common, which the kernel would otherwise learn to recognise them by.
    """
    points = place(shapes, block.X, member.maps)
    noise = np.exp(parameters["noise"]) / block.weights
    shared = None
    if block.groups is not None:
        shared = np.exp(parameters["group"]) * np.tril(block.groups[:, None] == block.groups)
    for floor in NOISE_FLOOR * 10.0 ** np.arange(6):
        matrix = backend.gram(member.terms, points)
        np.einsum("ii->i", matrix)[:] += noise + floor
        if shared is not None:
            matrix += shared
        if backend.cholesky(matrix):
            break
    observations = len(block) if block.counts is None else block.counts.sum()
    _to_gradient(matrix, block.Y, observations - intercept, intercept, backend)
    by_points, by_cubic = backend.gradient(member.terms, points, matrix)
    by_diagonal = np.diag(matrix) / 2
    by_cubic[:, 0] += by_diagonal.sum()
    gradient = member.pull_back(shapes, by_points, by_cubic)
    # Repeated observations agree exactly, which is evidence of little noise.
    gradient["noise"] = np.array([by_diagonal @ noise + (observations - len(block)) / 2])
    if shared is not None:
        gradient["group"] = np.array([(matrix * shared).sum() - by_diagonal @ np.diag(shared)])
    return {name: values / observations for name, values in gradient.items()}


def _to_gradient(factor: Matrix, Y: Matrix, n: float, intercept: bool, backend: Backend) -> None:
    """Overwrite A's Cholesky factor with twice the gradient by A."""
    solved = backend.solve_with_factor(factor, np.column_stack([Y, np.ones(len(Y))])).astype(float)
    unit = solved[:, -1:] * (intercept / np.sqrt(solved[:, -1].sum()))
    coefficients = solved[:, :-1] - unit * (unit.T @ Y)
    # The small addition silences a target that happens to be constant within the block.
    misfit = np.abs(column_dots(coefficients, Y)) + 1e-3
    backend.invert_from_factor(factor)
    pulls = coefficients * np.sqrt(n / Y.shape[1] / misfit)
    backend.add_gram(factor, np.column_stack([pulls, unit]), -1.0)
