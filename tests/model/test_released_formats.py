"""A file in each released format must open, whole, for good. Never regenerate these files.

The code of each format wrote its files from synthetic rows, and gave the values in expected.json.
"""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr
from spectrate.storage.migrations import from_format_1

FOLDER = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
FRAMES = {
    "frame": {"size": [2.0, None], "town": ["A", "Z"], "day": [dt.date(2021, 3, 4)] * 2},
    "classifier": {
        "x": [-0.6, 0.0, 0.7],
        "grade": ["low", "high", "new"],
        "at": [dt.datetime(2021, 1, 2, 9, tzinfo=dt.UTC)] * 3,
    },
}


def opened(name):
    path = FOLDER.with_suffix(".spectrate") if name == "frame" else FOLDER / f"{name}.spectrate"
    return sr.load(path)


def rows_for(name):
    return pl.DataFrame(FRAMES[name]) if name in FRAMES else np.array(EXPECTED[name]["rows"])


def assert_same(actual, expected, what):
    assert np.shape(actual) == np.shape(expected), what
    if np.asarray(expected).dtype.kind == "f":
        assert_allclose(actual, expected, rtol=1e-6, err_msg=what)
    else:
        assert np.asarray(actual).tolist() == expected, what


@pytest.fixture(params=["as released", "saved again"])
def model(request, name, tmp_path):
    if request.param == "as released":
        return opened(name)
    opened(name).save(tmp_path / "model")
    return sr.load(tmp_path / "model")


@pytest.mark.parametrize("name", EXPECTED)
def test_answers_and_attributes_are_those_of_the_release(name, model):
    for method, expected in EXPECTED[name]["answers"].items():
        assert_same(getattr(model, method)(rows_for(name)), expected, method)
    for attribute, expected in EXPECTED[name]["attributes"].items():
        if attribute == "feature_importances_":  # The release measured them on fewer pairs of rows.
            assert_allclose(model.feature_importances_, expected, atol=0.15)
        else:
            assert_same(getattr(model, attribute), expected, attribute)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "widths" in EXPECTED[name]])
def test_intervals_are_about_as_wide_as_those_of_the_release(name, model):
    low, high = model.predict_interval(rows_for(name), 0.8)
    assert np.all(low < model.predict(rows_for(name)))
    assert np.all(model.predict(rows_for(name)) < high)
    assert abs(np.log2((high - low) / EXPECTED[name]["widths"]).mean()) < 0.7


def test_stated_parameters_come_back():
    assert opened("frame").log_target
    assert opened("polynomial").kernel == sr.Polynomial(2, 0.5)
    assert opened("precomputed").kernel == "precomputed"
    assert (opened("nystrom").solver, opened("nystrom").max_memory) == ("nystrom", 200_000)
    stated = opened("matrix-length-scale")
    assert (stated.kernel, stated.alpha, stated.fit_intercept) == ("matern32", 0.01, False)
    assert_array_equal(stated.length_scale, [[1, 0.3], [0, 2]])


def test_a_stored_kernel_fits_new_rows():
    X = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
    assert opened("learned-kernel").fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


def test_format_1_spelled_infinity_as_text(monkeypatch):
    monkeypatch.setattr("spectrate.storage.migrations._RESHAPED", {})  # The tree is only a part.
    column = {"name": "inf", "levels": ["nan"]}
    old = {"length_scale": {"float": "inf"}, "columns": [{"Category": column}]}
    new = from_format_1(old, {})
    assert new["length_scale"] == np.inf
    assert new["columns"] == [{"@record": "category", **column}]


SECOND = Path(__file__).with_name("format-2")
SECOND_ROWS = {
    "mass": ["1.5 kg", "3 kg"],
    "town": ["A", "B"],
    "note": ["a quiet and sunny flat near the park", "the roof is old and leaks in the rain"],
}


@pytest.mark.filterwarnings("ignore::spectrate.FeedWarning")
@pytest.mark.parametrize("name", ["frame", "classifier", "counts", "several-targets", "local"])
def test_format_2_gives_the_answers_that_it_was_saved_with(name):
    expected = json.loads((SECOND / "expected.json").read_text(encoding="utf-8"))[name]
    model = sr.load(SECOND / f"{name}.spectrate")
    rows = pl.DataFrame(SECOND_ROWS) if name == "frame" else [[0.2, 0.7], [0.9, 0.4]]
    for method, answer in expected.items():
        assert_allclose(getattr(model, method)(rows), answer, rtol=1e-4, err_msg=method)
