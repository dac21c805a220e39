import os
import subprocess
import sys

import plain
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import spectrate as sr

ESTIMATORS = [sr.AutoKernelRidge(), sr.AutoKernelRidgeClassifier()]


@parametrize_with_checks([*ESTIMATORS, sr.AutoKernelRidge("matern32", 3.0, loss="poisson")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_pipeline_in_a_grid_search(estimator):
    X, y = plain.table(90)
    grid = {f"{type(estimator).__name__.lower()}__length_scale": [1e-3, 2]}
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=2).fit(X, y > 0)
    assert list(search.best_params_.values()) == [2]


def test_a_precomputed_kernel_is_split_both_ways():
    X, y = plain.table(120)
    scores = cross_val_score(sr.AutoKernelRidge("precomputed"), plain.kernel("rbf", X, X), y)
    assert scores.mean() > 0.7


def test_runs_with_nowhere_to_cache():
    # With only this locator, and no folder named for it, Numba finds no place to write.
    settings = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    code = "import spectrate as sr; print(sr.AutoKernelRidge('rbf', 1, 1).fit([[0]], [2]).alpha_)"
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | settings)
    assert float(output) == 1
