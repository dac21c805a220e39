"""Fits on a real cluster. The last three tests kill two workers and then the scheduler."""

import os
import time
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr
from spectrate.cli import estimator, main
from spectrate.errors import InputError

pytest.importorskip("distributed")

import dask
import dask.array as da
import dask.dataframe as dd
from distributed import Future

from benchmarks.local_cluster import local_cluster
from spectrate.cluster.rows import ClusterRows
from spectrate.cluster.tasks import Cluster
from spectrate.fitting import streaming
from spectrate.threads import thread_count

N = 6000
UNEVEN = (0, 3500, 1, 0, 2499)
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 3))
y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=N)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(kind=rng.choice(list("pqr"), N), y=y)
# So little memory that only a sample of the rows can be gathered.
SMALL = {"kernel": "matern32", "length_scale": 2.0, "n_centers": 60, "max_memory": "2MB"}
stated = partial(sr.AutoKernelRidge, alpha=0.1, **SMALL)


@pytest.fixture(scope="module")
def client():
    with local_cluster(3) as client:
        yield client


def spread(values, lengths=UNEVEN):
    return da.from_array(values, chunks=(lengths, *[2] * (values.ndim - 1)))


def assert_same(model, expected, rows=X[:200]):
    assert_allclose(model.predict(rows), expected.predict(rows), atol=1e-7)


def worker_processes(client):
    """The living workers, by address."""
    by_id = {process.pid: process for process in client.processes}
    return {address: by_id[pid] for address, pid in client.run(os.getpid).items()}


def on_pass(monkeypatch, number, action):
    """Act once the tasks of a pass over the rows are under way."""
    total, result, passes = ClusterRows.total, Cluster.result, []

    def counted(rows, function):
        passes.append(function)
        return total(rows, function)

    def interrupted(cluster, future):
        if len(passes) == number:
            passes.append(action())
        return result(cluster, future)

    monkeypatch.setattr(ClusterRows, "total", counted)
    monkeypatch.setattr(Cluster, "result", interrupted)


def test_dask_data_needs_a_client():
    with pytest.raises(InputError, match=r"distributed\.Client"):
        stated().fit(spread(X), spread(y))


def test_an_array_is_scored_without_a_client():
    model = stated().fit(X, y)
    assert model.score(spread(X), spread(y)) == pytest.approx(model.score(X, y))


def test_empty_and_uneven_partitions_give_the_local_model(client):
    model = stated().fit(spread(X), spread(y))
    assert_same(model, stated().fit(X, y))
    predictions = model.predict(spread(X))
    assert predictions.shape == (N,)
    assert_allclose(predictions.compute(), model.predict(X))


def test_columns_cut_elsewhere_are_matched_by_position(client):
    Y, weights = y[:, None], np.where(np.arange(N) < 3501, 0.5, X[:, 2] ** 2)
    features = dd.from_pandas(FRAME[list("abc")], npartitions=3)
    series = dd.from_pandas(pd.Series(weights), npartitions=2)
    expected = stated().fit(spread(X), spread(Y), spread(weights))
    assert_same(stated().fit(features, Y, series), expected)
    assert_same(stated().fit(spread(X), spread(Y, (N,)), weights), expected)


def test_text_is_read_on_the_workers_as_in_a_stream(client):
    words = np.array([f"{a}o{b}a" for a in "bdklmnrst" for b in "bdklmnrst"])
    chosen = np.random.default_rng(0).integers(len(words), size=(1500, 2))
    frame = pd.DataFrame({"note": list(map(" ".join, words[chosen])), "y": chosen[:, 0] % 2})
    frame.loc[:400, "note"] = None  # The first partition has no text at all.
    table = dd.from_pandas(frame, npartitions=4)
    model = stated(solver="nystrom", max_memory="8MB").fit(table, "y")
    expected = stated(solver="nystrom", max_memory="8MB").fit(pl.from_pandas(frame).lazy(), "y")
    assert_allclose(model.predict(table).compute(), expected.predict(frame), atol=1e-5)
    assert model.score(frame[401:], frame["y"][401:]) > 0.8


def test_a_frame_is_tuned_as_a_streamed_one_is(client):
    frame = FRAME.assign(weight=np.arange(N) % 3, group=np.arange(N) // 10)
    roles = {"y": "y", "sample_weight": "weight", "groups": "group"}
    table = dd.from_pandas(frame, npartitions=5)
    model = sr.AutoKernelRidge(**SMALL).fit(table, **roles)
    expected = sr.AutoKernelRidge(**SMALL).fit(pl.from_pandas(frame).lazy(), **roles)
    assert_same(model, expected, frame[:200])
    assert model.validation_mse_ == pytest.approx(expected.validation_mse_)
    assert list(model.feature_names_in_) == ["a", "b", "c", "kind"]
    predictions = table.assign(predicted=model.predict(table)).compute()["predicted"]
    assert_allclose(predictions, model.predict(frame))
    low, high = model.predict_interval(table.loc[:199])
    assert_allclose([low.compute(), high.compute()], model.predict_interval(frame[:200]))


def test_shuffled_rows_keep_their_targets(client):
    table = dd.from_pandas(FRAME, npartitions=6).shuffle("a")
    model = stated().fit(table[list("abc")], table["y"])
    assert model.score(FRAME[list("abc")], y) > 0.9


def test_shuffled_rows_keep_their_predictions(client):
    model = stated().fit(FRAME.drop(columns="y"), y)
    table = dd.from_pandas(FRAME, npartitions=3).shuffle("a")
    rows = table.map_partitions(lambda part: part.assign(p=model.predict(part))).compute()
    assert_allclose(rows["p"], model.predict(rows))


def test_refitting_leaves_lazy_predictions_as_they_were(client):
    model = stated().fit(FRAME[["a", "kind"]], y)
    expected, lazy = model.predict(FRAME), model.predict(dd.from_pandas(FRAME, npartitions=2))
    model.fit(FRAME[["b", "kind"]], y)
    assert_allclose(lazy.compute(), expected)


def test_a_small_table_is_gathered_for_a_better_solver(client):
    few, parameters = (
        dd.from_pandas(FRAME[:300], npartitions=3),
        {"kernel": "rbf", "length_scale": 2},
    )
    model = sr.AutoKernelRidge(**parameters).fit(few, "y")
    assert model.solver_ == "direct"
    local = FRAME[:300].drop(columns="y"), FRAME.y[:300]
    assert_same(model, sr.AutoKernelRidge(**parameters).fit(*local), FRAME[:50])
    forecast = sr.forecast(few.drop(columns="y"), few.y, model)
    assert forecast.evidence.mse == pytest.approx(model.validation_mse_, rel=0.01)


def test_a_forecast_says_when_its_pilot_is_a_sample(client):
    with pytest.warns(UserWarning, match="of the 6,000 rows"):
        assert sr.forecast(spread(X), spread(y), stated()).n_rows < N
    with pytest.raises(InputError, match="whole groups"):
        sr.forecast(spread(X), spread(y), stated(), groups=np.arange(N) // 5)


def test_a_forecast_with_groups_is_the_local_one(client):
    groups = [np.nan if row % 7 == 0 else f"shop {row // 5}" for row in range(300)]
    model = sr.AutoKernelRidge("rbf", length_scale=2.0, n_centers=40)
    there = sr.forecast(spread(X[:300], (100, 200)), y[:300], model, groups=groups)
    here = sr.forecast(X[:300], y[:300], model, groups=groups)
    assert there.at(600) == pytest.approx(here.at(600))


def test_a_frame_is_scored_where_it_lies(client):
    model = stated().fit(FRAME.drop(columns="y"), y)
    table = dd.from_pandas(FRAME, npartitions=3).shuffle("a")
    expected = pytest.approx(model.score(FRAME, y))
    assert model.score(table, "y") == expected
    assert model.score(table.drop(columns="y"), table["y"]) == expected


@pytest.mark.parametrize("place", [spread, np.asanyarray])
def test_a_mask_is_not_lost_on_the_way(client, place):
    with pytest.raises(InputError, match="missing"):
        stated().fit(spread(X), place(np.ma.masked_greater(y, 0)))


@pytest.mark.parametrize("route", ["from_pandas", "read_parquet"])
def test_dates_and_decimals_are_read_as_in_memory(client, route, tmp_path):
    frame = FRAME[:300].assign(
        day=pd.date_range("2020-01-01", periods=300, freq="3D").date,
        b=[Decimal(f"{value:.3f}") for value in X[:300, 1]],
    )
    frame.to_parquet(tmp_path / "t.parquet")
    table = dd.from_pandas(frame, npartitions=3)
    table = dd.read_parquet(tmp_path / "t.parquet") if route == "read_parquet" else table
    there, here = stated().fit(table, "y"), stated().fit(frame.drop(columns="y"), frame.y)
    assert there.encoding_.kinds == here.encoding_.kinds
    assert [there.encoding_.kinds[name] for name in ("day", "b")] == ["date", "number"]
    assert_allclose(there.encoding_.transform(frame), here.encoding_.transform(frame))
    for model in (there, here):
        assert_allclose(model.predict(table).compute(), model.predict(frame))


def test_a_classifier(client):
    labels = np.where(y > 0, "high", "low")
    model = sr.AutoKernelRidgeClassifier(alpha=0.1, **SMALL).fit(spread(X), spread(labels))
    predicted = model.predict(spread(X)).compute()
    assert_array_equal(predicted, model.predict(X))
    assert np.mean(predicted == labels) > 0.9


def test_counts_are_fitted_where_they_lie(client):
    counts = np.random.default_rng(1).poisson(np.exp(y / 2))
    model = stated(loss="poisson").fit(spread(X), spread(counts))
    assert model.predict(X).sum() == pytest.approx(counts.sum(), rel=0.005)
    assert np.corrcoef(np.log(model.predict(X)), y)[0, 1] > 0.9


def test_centres_travel_once_and_only_a_sample_of_rows_comes_back(client, monkeypatch):
    sent, taken, share, encode = [], [], Cluster.share, streaming.Inputs
    monkeypatch.setattr(Cluster, "share", lambda c, value: sent.append(value) or share(c, value))
    monkeypatch.setattr(streaming, "Inputs", lambda *a, **k: taken.append(a[0]) or encode(*a, **k))
    stated().fit(spread(X), spread(y))
    assert sum(hasattr(value, "centres") for value in sent) == 1
    assert sum(np.shape(value) == (61, 1) for value in sent if hasattr(value, "shape")) > 2
    assert len(taken[0]) < N / 3


def test_an_empty_cluster_is_waited_for(client, monkeypatch):
    counts = [0, 0, 1]
    monkeypatch.setattr(Cluster, "n_threads", lambda _: counts.pop(0))
    with pytest.warns(UserWarning, match="no workers yet"):
        Cluster.current()
    assert not counts


def test_a_task_keeps_to_one_thread(client):
    cluster = Cluster.current()
    assert cluster.result(cluster.submit(thread_count)) == 1


def test_mistakes_anywhere_in_the_table_are_named(client):
    gappy, table = X.copy(), dd.from_pandas(FRAME, npartitions=2)
    gappy[3500, 1] = np.nan
    for arguments, message in [
        ((spread(gappy), y), "column 1 of X has NaN"),
        ((spread(X), y[1:]), "6,000 rows, but y has 5,999"),
        ((spread(X), None), "y is None"),
        ((spread(X), "y"), "only if X is a frame"),
        ((table.a, table.y), "rows and columns"),
        ((dask.delayed(X), y), "from_delayed"),
        ((table, "z"), "no column 'z'"),
        ((table[table.a > 0], table.y), "take both from one frame"),
        ((table[table.a > 99], "y"), "0 rows"),
    ]:
        with pytest.raises(InputError, match=message):
            stated().fit(*arguments)


def test_a_forecast_takes_its_rows_from_the_cluster(client, tmp_path, capsys):
    file = str(tmp_path / "pilot.csv")
    pl.DataFrame({"a": X[:40, 0], "y": y[:40]}).write_csv(file)
    outputs = []
    for options in ([], ["--scheduler", client.scheduler.address]):
        assert main(["forecast", file, "--target", "y", *options]) == 0
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1]


def test_the_command_line_sends_lost_rows_again(client, tmp_path, monkeypatch, capsys):
    file, saved, out = (str(tmp_path / name) for name in ("t.parquet", "model", "out.parquet"))
    FRAME.to_parquet(file)
    monkeypatch.setattr(estimator, "AutoKernelRidge", lambda **_: stated(validate=True))
    monkeypatch.setattr(streaming, "_BATCH_ENTRIES", 5000)

    def lose_a_worker_and_its_rows():
        # Whether the worker held the only copy of anything still needed is down to timing. So the
        # scheduler is told to drop the uploads, as it does when they are lost.
        uploads = [Future(key, client) for key in client.who_has() if "DataFrame" in str(key)]
        workers = worker_processes(client)
        client.cancel(uploads, force=True)
        address, process = workers.popitem()
        process.kill()
        while address in client.nthreads():  # Or the next upload might be sent to it.
            time.sleep(0.02)

    on_pass(monkeypatch, 1, lose_a_worker_and_its_rows)
    scheduler = ["--scheduler", client.scheduler.address]
    assert main(["fit", file, "--target", "y", "-o", saved, *scheduler]) == 0
    assert "Starting again" in capsys.readouterr().err
    assert main(["predict", saved, file, "-o", out, *scheduler]) == 0
    expected = stated(validate=True).fit(pl.scan_parquet(file), "y").predict(FRAME)
    assert_allclose(pl.read_parquet(out)["prediction"], expected, atol=1e-7)


def test_killing_a_worker_changes_nothing(client, monkeypatch):
    address, process = worker_processes(client).popitem()
    on_pass(monkeypatch, 3, process.kill)
    even = (500,) * 12
    assert_same(stated().fit(spread(X, even), spread(y, even)), stated().fit(X, y))
    assert address not in client.nthreads()


def test_losing_the_scheduler_is_an_error(client, monkeypatch):
    on_pass(monkeypatch, 2, client.processes[0].kill)
    with pytest.raises(ConnectionError, match="scheduler was lost"):
        stated().fit(spread(X), spread(y))
