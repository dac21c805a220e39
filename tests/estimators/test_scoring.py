import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, r2_score

import spectrate as sr

rng = np.random.default_rng(0)
X = pl.DataFrame({"a": rng.normal(size=80), "b": rng.normal(size=80)})
NOISY = X["a"].to_numpy() + rng.normal(size=80)
WEIGHTS = rng.integers(3, size=80)


@pytest.mark.parametrize(
    ("kind", "y", "metric"),
    [
        (sr.AutoKernelRidge, NOISY, r2_score),
        (sr.AutoKernelRidgeClassifier, np.where(NOISY > 0, "up", "down"), accuracy_score),
    ],
)
def test_a_lazy_frame_is_scored_by_names_or_values(kind, y, metric):
    model = kind("rbf", length_scale=2.0).fit(X, y)
    expected = pytest.approx(metric(y, model.predict(X), sample_weight=WEIGHTS))
    assert model.score(X, y, WEIGHTS) == expected
    assert model.score(X.lazy(), y, WEIGHTS) == expected
    assert model.score(X.with_columns(y=y, w=WEIGHTS).lazy(), "y", "w") == expected
