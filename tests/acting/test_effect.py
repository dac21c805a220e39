import datetime as dt

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr


def test_the_curve_and_its_band_are_those_of_the_dense_process():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = np.sin(X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 40)
    model = sr.AutoKernelRidge("rbf", 1, 0.05).fit(X, y)
    effect = model.effect(0, values=[-1, 4], level=0.95)

    def kernel(a, b):  # A vast constant stands for the free intercept.
        return model.kernel_(a, b) + 1e3

    inverse = np.linalg.inv(kernel(X, X) + 0.05 * np.eye(40))
    for place, value in enumerate([-1, 4]):
        rows = np.column_stack([np.full(40, value), X[:, 1]])
        covariance = kernel(rows, rows) - kernel(rows, X) @ inverse @ kernel(X, rows)
        reach = 1.959964 * np.sqrt(covariance.mean() * (y @ inverse @ y) / 39)
        middle = model.predict(rows).mean()
        found = effect.low[place], effect.predictions[place], effect.high[place]
        assert_allclose(found, [middle - reach, middle, middle + reach], atol=0.02 * reach)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "Area": np.where(rng.random(150) < 0.1, np.nan, rng.uniform(1, 5, 150)),
            "grade": pl.Series(
                rng.choice(["lo", "mid", "hi"], 150), dtype=pl.Enum(["lo", "mid", "hi"])
            ),
            "day": [dt.date(2020, 1, 1) + dt.timedelta(k) for k in range(150)],
            "wait": [dt.timedelta(hours=k % 7) for k in range(150)],
            "pool": rng.random(150) < 0.5,
        }
    )
    return X, (
        X["Area"].fill_nan(3) + X["grade"].to_physical() + rng.normal(0, 0.3, 150)
    ).to_numpy()


@pytest.mark.parametrize("kernel", ["matern32", "polynomial", lambda a, b: a @ b.T])
def test_every_kind_of_column_keeps_its_own_values(table, kernel):
    X, y = table[0][:60], table[1][:60]
    model = sr.AutoKernelRidge(kernel, 30, 0.1).fit(X, y)
    effects = {name: model.effect(name.upper()) for name in X.columns}
    assert effects["grade"].values.tolist() == ["lo", "mid", "hi"]
    assert effects["pool"].values.tolist() == ["false", "true"]
    assert effects["wait"].values[-1] == np.timedelta64(6, "h")
    assert effects["day"].values[0] == np.datetime64("2020-01-01")
    assert_array_equal(effects["Area"].values[[0, -1]], [X["Area"].min(), X["Area"].max()])
    for name, value in ("grade", "hi"), ("day", dt.date(2020, 1, 1)), ("Area", 2.5):
        expected = model.predict(X.with_columns(pl.lit(value).alias(name))).mean()
        assert_allclose(model.effect(name, [value]).predictions, [expected], rtol=1e-6)
    again = model.effect("day", effects["day"].values)
    assert_allclose(again.predictions, effects["day"].predictions)
    for effect in effects.values():
        assert effect.plot(ax=Figure().add_subplot()).get_title() == effect.column


def test_probabilities_add_up_and_their_bands_are_possible(table):
    X, y = table[0][["Area", "grade"]], np.array(["a", "b", "c"])[np.digitize(table[1], [3, 5])]
    effect = sr.AutoKernelRidgeClassifier("rbf", 2).fit(X, y).effect("Area")
    assert effect.outputs == ("a", "b", "c")
    assert_allclose(effect.predictions.sum(axis=1), 1)
    assert np.all(
        np.diff([0 * effect.low, effect.low, effect.predictions, effect.high], axis=0) >= 0
    )
    assert effect.predictions[-1, 2] > effect.predictions[0, 2] + 0.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["aera"], "no column 'aera'. Its columns are 'Area', 'grade'"),
        ([9], "no column 9"),
        (["id"], "ignores 'id'"),
        (["Area", []], "values must be a list"),
        (["Area", ["large"]], "'Area'"),
        (["Area", None, 90], "level must"),
    ],
)
def test_mistakes_are_named(table, arguments, message):
    with pytest.warns(sr.IgnoredColumnWarning):
        model = sr.AutoKernelRidge("rbf", 1, 1).fit(
            table[0].with_columns(id=pl.row_index()), table[1]
        )
    with pytest.raises(sr.InputError, match=message):
        model.effect(*arguments)
