"""Gaps that are not NaN: masks, NaT, and rows with no group."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import spectrate as sr
from spectrate.fitting.groups import group_numbers
from spectrate.fitting.settings import Settings
from spectrate.fitting.streaming import read_source, source_of

N = 60
X = np.random.default_rng(0).normal(size=(N, 2))
y = X[:, 0] + np.sin(3 * X[:, 1])
FIFTH = np.arange(N) == 5
DAYS = np.datetime64("2024-01-01") + np.arange(N)
WAITS = np.where(FIFTH, np.timedelta64("NaT", "s"), np.arange(N).astype("m8[s]"))


def model(**stated):
    return sr.AutoKernelRidge("rbf", length_scale=1.0, **stated)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("X", np.ma.array(X, mask=np.c_[FIFTH, FIFTH])),
        ("X", WAITS[:, None]),
        ("y", np.ma.array(np.arange(N), mask=FIFTH)),
        ("y", WAITS),
        ("y", DAYS + WAITS),
        ("y", pd.Series(WAITS)),
        ("y", pl.Series(WAITS.astype("m8[ms]"))),
        ("y", np.array(list(WAITS), dtype=object)),
        ("sample_weight", np.ma.array(np.ones(N), mask=FIFTH)),
        ("time", np.ma.array(DAYS, mask=FIFTH)),
        ("time", WAITS),
    ],
)
def test_a_gap_is_never_read_as_a_number(name, values):
    with pytest.raises(sr.InputError, match=f"{name} has .*(missing|gaps)"):
        model().fit(**{"X": X, "y": y, name: values})


@pytest.mark.parametrize("labels", [np.ma.array(y > 0, mask=FIFTH), WAITS % np.timedelta64(2, "s")])
def test_a_gap_is_no_class(labels):
    with pytest.raises(sr.InputError, match="missing"):
        sr.AutoKernelRidgeClassifier().fit(X, labels)


def test_a_mask_that_hides_nothing_changes_nothing():
    masked = model().fit(np.ma.array(X), np.ma.array(y, mask=False))
    assert_array_equal(masked.predict(np.ma.array(X)), model().fit(X, y).predict(X))


def test_masked_features_are_gaps_to_a_model_of_a_frame():
    fitted, rows = model().fit(pd.DataFrame(X), y), np.ma.masked_greater(X, 1)
    assert_array_equal(fitted.predict(rows), fitted.predict(rows.filled(np.nan)))
    with pytest.raises(sr.InputError, match="missing"):
        fitted.score(X, np.ma.array(y, mask=FIFTH))


@pytest.mark.parametrize(
    "groups",
    [
        [10, None, 9, None, 10.0],
        ["b", np.nan, "a", " ", "b"],
        np.array([0, np.nan, -1, np.nan, -0.0]),
        np.array(["2021", "NaT", "2020", "NaT", "2021"], "M8[Y]"),
        np.ma.masked_equal([10, -1, 9, -1, 10], -1),
        np.ma.masked_equal(["b", "?", "a", "?", "b"], "?"),
        pd.Series([2**53 + 1, None, 2**53, None, 2**53 + 1], dtype="Int64"),
        pd.Series(["b", None, "a", None, "b"], dtype="category"),
        pd.Series(["b", None, "a", None, "b"], dtype="string"),
        pl.Series(["b", None, "a", "", "b"], dtype=pl.Categorical),
        pl.Series([10, None, 9, np.nan, 10], dtype=pl.Float32),
        pl.Series([10, None, 9, None, 10], dtype=pl.Duration).replace(9, 1),
    ],
)
def test_a_row_with_no_group_stands_alone(groups):
    assert_array_equal(group_numbers(groups), [1, 2, 0, 3, 1])


def test_rows_may_all_lack_a_group():
    assert_array_equal(group_numbers([None] * 3), [0, 1, 2])


def test_streamed_rows_have_the_groups_of_their_sample():
    rng, n = np.random.default_rng(0), 9000
    shop = pl.Series(rng.integers(2000, size=n)).scatter(np.arange(0, n, 3), None)
    table = pl.DataFrame({"x": np.arange(n), "y": rng.normal(size=n), "shop": shop})
    settings = Settings.of(model(max_memory="1MB").get_params())
    inputs = read_source(settings, source_of(table.lazy(), "y", None, "shop"))
    blocks = []
    inputs.rows.total(lambda block: blocks.append(block.groups) or np.zeros(1))
    streamed, sample = np.concatenate(blocks), inputs.sample
    assert len(sample) < n
    assert_array_equal(streamed[sample.X[:, 0].astype(int)], sample.groups)
    assert_array_equal(np.unique(sample.groups), np.arange(sample.groups.max() + 1))
    pairs = set(zip(streamed, group_numbers(shop), strict=True))
    assert len(pairs) == len(set(streamed)) == shop.drop_nulls().n_unique() + n // 3
