"""Plain dense references and small synthetic tables, for every test to compare with."""

import numpy as np
from scipy.spatial.distance import cdist

NOISE = 0.2
FORMULAS = {
    "rbf": lambda d: np.exp(-(d**2) / 2),
    "laplacian": lambda d: np.exp(-d),
    "matern12": lambda d: np.exp(-d),
    "matern32": lambda d: (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d),
    "matern52": lambda d: (1 + 5**0.5 * d + 5 * d**2 / 3) * np.exp(-(5**0.5) * d),
    "matern72": lambda d: np.polyval([1 / 15, 2 / 5, 1, 1], 7**0.5 * d) * np.exp(-(7**0.5) * d),
}


def kernel(name, a, b):
    return FORMULAS[name](cdist(a, b, "cityblock" if name == "laplacian" else "euclidean"))


def ridge(K, Y, alpha, weights, intercept=True):
    """Coefficients and intercepts, from the bordered system."""
    A = K + np.diag(alpha / weights)
    if not intercept:
        return np.linalg.solve(A, Y), np.zeros(Y.shape[1])
    ones = np.ones((len(K), 1))
    solved = np.linalg.solve(np.block([[A, ones], [ones.T, 0]]), np.vstack([Y, 0 * Y[0]]))
    return solved[:-1], solved[-1]


def variance(K, cross, noise, intercept=True):
    """A unit-variance process's variance at new rows, from the bordered system."""
    A = K + np.diag(noise)
    if intercept:
        ones = np.ones((len(K), 1))
        A, cross = np.block([[A, ones], [ones.T, 0]]), np.column_stack([cross, np.ones(len(cross))])
    return 1 - np.sum(cross * np.linalg.solve(A, cross.T).T, axis=1)


def truth(X):
    return np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1] * np.cos(X[:, 2])


def table(n=240, noise=NOISE, features=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, features))
    return X, truth(X) + noise * rng.standard_normal(n)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def penalised_fit(K, y, mean, slope, alpha, weights):
    """Coefficients and intercept at which α·c = w·(y - mean(Kc + b)) and Σc = 0."""
    scores = np.zeros(len(y))
    for _ in range(60):
        curvature = slope(mean(scores))
        targets = scores + (y - mean(scores)) / curvature
        c, b = ridge(K, targets[:, None], alpha, weights * curvature)
        scores += np.clip(K @ c[:, 0] + b - scores, -1, 1)
    return c[:, 0], b
