import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal

from spectrate import InputError
from spectrate.encoding import Encoding

both_libraries = pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame])


def encoded(frame, **options):
    encoding, matrix = Encoding.learn_and_transform(frame, **options)
    assert encoding == Encoding.learn(frame, **options)
    assert_array_equal(matrix, encoding.transform(frame))
    assert matrix.flags.c_contiguous
    assert matrix.shape[1] == len(encoding.names) == len(encoding.sources)
    return encoding, matrix


@both_libraries
def test_numeric_frame_equals_its_array(frame_of):
    array = np.random.default_rng(0).normal(size=(30_000, 5))
    assert_array_equal(encoded(frame_of(array))[1], array)


@both_libraries
def test_mixed_columns(frame_of):
    frame = frame_of(
        {
            "colour": ["red", "blue", None, "red"],
            "size": [1.0, None, 1.0, 4.0],
            "new": [True, False, None, True],
            "wait": [dt.timedelta(hours=12 * k) for k in range(4)],
            "cost": [Decimal("1.5")] * 4,
            "nothing": [None] * 4,
        }
    )
    encoding, matrix = encoded(frame)
    assert dict(zip(encoding.names, matrix.T.tolist(), strict=True)) == {
        "size": [1, 1, 1, 4],
        "size (missing)": [0, 1, 0, 0],
        "new": [1, 0, 1, 1],
        "new (missing)": [0, 0, 1, 0],
        "wait": [0, 0.5, 1, 1.5],
        "cost": [1.5] * 4,
        "colour": [2, 1, 0, 2],
    }
    assert (encoding.sources, encoding.n_labels) == ((1, 1, 2, 2, 3, 4, 0), 1)
    assert encoding.kinds["nothing"] == "ignored"


def test_pandas_extension_types():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "month": pd.period_range("1970-01", periods=3, freq="M"),
            "code": pd.Categorical([7, 7, 9]),
            "mixed": ["a", 1, 1.0],
        }
    )
    assert encoded(frame)[1].tolist() == [[1, 0, 0, 0, 1], [2, 1, 31, 0, 0], [3, 0, 59, 1, 0]]


@both_libraries
def test_the_order_of_rows_changes_nothing(frame_of):
    rows = {"x": [1.0, 2.0, None, 9.0], "kind": ["b", "a", "c", "a"]}
    shuffled = {name: [values[i] for i in (3, 2, 0, 1)] for name, values in rows.items()}
    assert Encoding.learn(frame_of(rows)) == Encoding.learn(frame_of(shuffled))


@both_libraries
def test_new_rows_are_matched_by_name(frame_of):
    encoding = Encoding.learn(frame_of({"x": [1.0, 3.0], "kind": ["Oak", "Elm"]}))
    new = frame_of({"extra": [0, 0, 0], "kind": ["ash", " OAK", None], "x": [5, None, 6]})
    assert encoding.transform(new).tolist() == [[5, -1], [2, 1], [6, -1]]
    assert encoding.transform(frame_of({"x": [None], "kind": [np.nan]})).tolist() == [[2, -1]]
    assert encoding.transform(new[:0]).shape == (0, 2)


@both_libraries
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"kind": ["a"]}, "missing columns.*'x'"),
        ({"x": ["one"], "kind": ["a"]}, "'x': 'one' is not a finite number"),
        ({"x": [1], "kind": [7]}, "'kind' held category values.*number"),
        ({"x": [np.inf], "kind": ["a"]}, "'x' has infinite"),
        ({"x": [[1.0]], "kind": ["a"]}, "'x' holds"),
    ],
)
def test_refusals_name_the_column(frame_of, rows, message):
    encoding = Encoding.learn(frame_of({"x": [1.0, 3.0], "kind": ["a", "b"]}))
    with pytest.raises(InputError, match=message):
        encoding.transform(frame_of(rows))


@both_libraries
@pytest.mark.parametrize(
    ("hours", "count", "cycles"),
    [
        (1, 20, ()),
        (1, 100, ("hour",)),
        (24, 100, ("weekday",)),
        (5, 3000, ("season", "weekday", "hour")),
        (24 * 30, 40, ("season",)),
        (24 * 365, 20, ()),
    ],
)
def test_dates_get_the_cycles_that_they_support(frame_of, hours, count, cycles):
    moments = [dt.datetime(1970, 1, 1) + dt.timedelta(hours=hours * k) for k in range(count)]
    encoding, matrix = encoded(frame_of({"when": moments}))
    assert encoding.columns[0].cycles == cycles
    assert_allclose(matrix[:, 0], np.arange(count) * hours / 24)


@both_libraries
def test_dates_and_midnights_agree_and_times_wrap(frame_of):
    days = [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(15)]
    midnights = [dt.datetime.combine(day, dt.time()) for day in days]
    encoding, matrix = encoded(frame_of({"day": days}))
    assert_array_equal(encoding.transform(frame_of({"day": midnights})), matrix)
    assert_allclose(matrix[0, 1:], matrix[7, 1:], atol=1e-9)
    clock = encoded(frame_of({"at": [dt.time(0, 1), dt.time(23, 59)]}))[1]
    assert_allclose(clock[0, 1:], clock[1, 1:], atol=0.01)


def test_an_instant_encodes_alike_in_any_zone():
    local = pd.date_range("2024-03-29", periods=99, freq="h", tz="Europe/Paris")
    encoding, matrix = encoded(pd.DataFrame({"when": local}))
    utc = pl.Series("when", local.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    assert_array_equal(encoding.transform(utc.to_frame()), matrix)


def test_ordered_levels_also_give_a_rank():
    order, values = ["low", "mid", "high"], ["high", "low", "mid"]
    for frame in (
        pd.DataFrame({"grade": pd.Categorical(values, order, ordered=True)}),
        pl.DataFrame({"grade": pl.Series(values, dtype=pl.Enum(order))}),
    ):
        assert encoded(frame)[1].tolist() == [[2, 0], [0, 1], [1, 2]]


def test_identifiers_are_ignored_unless_the_whole_table_would_repeat_them():
    frame = pl.DataFrame({"id": [f"p{k % 98}" for k in range(100)], "x": range(100)})
    encoding = Encoding.learn(frame)
    assert "Ignored 'id'" in encoding.notes[0]
    assert encoding.transform(frame.drop("id")).shape == (100, 1)
    assert Encoding.learn(frame, total_rows=100_000).kinds["id"] == "category"


def test_one_hot():
    encoding, matrix = encoded(pl.DataFrame({"kind": ["b", "a"], "x": [5, 6]}), one_hot=True)
    assert (encoding.names, encoding.n_labels) == (("x", "kind=a", "kind=b"), 0)
    assert matrix.tolist() == [[5, 0, 1], [6, 1, 0]]


@pytest.mark.parametrize("n_rows", [100, 200_000])
def test_a_gap_stands_for_a_typical_row(n_rows):
    debt = np.where(np.arange(n_rows) % 4, 0.0, 1 + np.arange(n_rows))
    encoding = Encoding.learn(pl.DataFrame({"debt": debt}))
    assert encoding.transform(pl.DataFrame({"debt": [float("nan")]})).item() == 0


def test_new_gaps_can_be_kept_and_filled_later():
    days = [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(15)]
    frame = pl.DataFrame({"old": [None, *range(14)], "day": days, "kind": ["a", "b", "c"] * 5})
    encoding, matrix = encoded(frame)
    new = pl.concat([frame[1], frame.clear(1)])
    kept = encoding.with_new_gaps(new)
    assert np.isnan(kept).tolist() == [[False] * 6, [name[:3] == "day" for name in encoding.names]]
    assert_array_equal(encoding.filled(kept), encoding.transform(new))
    assert encoding.filled(matrix) is matrix


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("date32", [dt.date(2024, 1, 1), None, dt.date(2024, 1, 3)]), ("string_view", ["a", None])],
)
def test_arrow_columns(dtype, values):
    arrow = pytest.importorskip("pyarrow")
    column = pd.arrays.ArrowExtensionArray(arrow.array(values, getattr(arrow, dtype)()))
    expected = encoded(pl.DataFrame({"c": values}))[1]
    assert_array_equal(encoded(pd.DataFrame({"c": column}))[1], expected)


@pytest.mark.parametrize("values", [[Decimal(1), None, 2.5], ["a", None, 2.5, "a"]])
def test_polars_objects_read_as_those_of_pandas(values):
    frame = pl.Series("c", values, dtype=pl.Object).to_frame()
    assert_array_equal(encoded(frame)[1], encoded(pd.DataFrame({"c": values}))[1])


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize("zone", [tz.gettz("Europe/Paris"), tz.tzoffset(None, 19_800), "+09:00"])
def test_a_zone_of_any_library_is_kept(zone, dtype):
    local = pd.date_range("2024-03-29", periods=99, freq="h", tz=zone)
    encoding, matrix = encoded(pd.DataFrame({"when": pd.Series(local, dtype=dtype)}))
    for same in (local.tz_convert("America/Lima"), local.tz_localize(None)):
        assert_array_equal(encoding.transform(pd.DataFrame({"when": same})), matrix)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt64, pl.Int128, pl.Float32])
def test_few_rows_are_encoded_as_many_are(dtype):
    frame = pl.DataFrame({"a": pl.Series([1, None, 3] * 500, dtype=dtype), "b": [-1, 0, 7] * 500})
    encoding = Encoding.learn(frame)
    assert np.array_equal(encoding.transform(frame[:3]), encoding.transform(frame)[:3])


@both_libraries
@pytest.mark.parametrize("names", [["town", "size", "done", "kind"], ["town"]])
def test_few_mixed_rows_are_encoded_as_many_are(frame_of, names):
    cells = {
        "town": ["Oslo", None, "Bath", "Oslo"],
        "size": [1.5, 2, None, 7],
        "done": [True, False, False, True],
        "kind": ["b", "a", "a", "c"],
    }
    frame = frame_of({name: cells[name] * 300 for name in names})
    encoding, matrix = encoded(frame)
    assert_array_equal(encoding.transform(frame[1:6]), matrix[1:6])
    assert_array_equal(encoding.transform(frame[1:2]), matrix[1:2])
