import signal
import subprocess
import sys
from dataclasses import dataclass, make_dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import spectrate as sr
from spectrate import InputError
from spectrate.storage import container
from spectrate.storage.file import read_record, write_record
from spectrate.storage.kinds import (
    BOOLEAN,
    FLOATS,
    INTEGER,
    INTEGERS,
    LABELS,
    NUMBER,
    TEXT,
    Field,
    Record,
    Tuple,
    choice,
)
from spectrate.storage.schema import ROOTS


@dataclass(frozen=True)
class Circle:
    radius: float

    def __post_init__(self):
        if self.radius < 0:
            raise InputError("negative radius")


@dataclass(frozen=True)
class Polygon:
    sides: int
    corner: tuple[float, bool] | None = None


@dataclass(frozen=True)
class Drawing:
    shapes: Any
    points: Any
    order: Any
    labels: Any
    scale: Any
    title: str = "Zürich"


CIRCLE = Record("circle", Circle, radius=NUMBER)
POLYGON = Record("polygon", Polygon, sides=INTEGER, corner=Tuple(NUMBER, BOOLEAN) | None)
SCHEMA = Record(
    "drawing",
    Drawing,
    shapes=Tuple(CIRCLE | POLYGON, ...),
    points=FLOATS,
    order=INTEGERS,
    labels=LABELS,
    scale=NUMBER | FLOATS | LABELS | choice("auto", "inf"),
    title=TEXT,
)
DRAWING = Drawing(
    shapes=(
        Circle(0.1),
        Polygon(np.int64(3), (np.float32(0.5), np.True_)),
        Circle(np.inf),
        Circle(2),
    ),
    points=np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
    order=np.arange(6)[::2],
    labels=np.array(["oak", "elm"], dtype=object),
    scale="auto",
)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setitem(ROOTS, Drawing, SCHEMA)
    write_record(tmp_path / "model", DRAWING)
    return tmp_path / "model"


def test_values_types_and_memory_order_survive(path):
    loaded = read_record(path, Drawing)
    assert (loaded.shapes, loaded.scale, loaded.title) == (DRAWING.shapes, "auto", "Zürich")
    for name in ("points", "order", "labels"):
        assert_array_equal(getattr(loaded, name), getattr(DRAWING, name), strict=True)
    assert np.isfortran(loaded.points)


@pytest.mark.parametrize(
    "scale", [1 / 3, -np.inf, "inf", np.array([1.0, 2.0]), np.empty((0, 2)), np.array(2.0)]
)
def test_each_member_of_a_union(path, scale):
    write_record(path, replace(DRAWING, scale=scale))
    assert_array_equal(read_record(path, Drawing).scale, scale, strict=True)


@pytest.mark.parametrize("name", ["points", "labels"])
def test_an_array_in_two_places_is_stored_once_and_stays_one(path, name):
    tensors = safetensors.numpy.load_file(path).keys()
    write_record(path, replace(DRAWING, scale=getattr(DRAWING, name)))
    assert safetensors.numpy.load_file(path).keys() == tensors
    loaded = read_record(path, Drawing)
    assert loaded.scale is getattr(loaded, name)


def test_names_in_the_code_are_not_names_in_the_file():
    disc = make_dataclass("Disc", ["size"])
    renamed = Record("circle", disc, radius=Field(NUMBER, attribute="size"))
    tree = CIRCLE.dump(Circle(2.0), "model")
    assert renamed.dump(disc(2.0), "model") == tree
    assert renamed.load(tree, "model", version=2) == disc(2.0)


def test_only_an_older_file_may_lack_a_new_field():
    grown = Record("circle", Circle, radius=Field(NUMBER, format_1=3.0))
    assert grown.load({"@record": "circle"}, "model", version=1) == Circle(3.0)
    with pytest.raises(ValueError, match="model lacks 'radius'"):
        grown.load({"@record": "circle"}, "model", version=2)


def test_labels_longer_than_a_header_may_be(path):
    levels = [letter * 34_000_000 for letter in "abc"]
    write_record(path, replace(DRAWING, labels=np.array(levels, dtype=object)))
    survived = read_record(path, Drawing).labels.tolist() == levels  # Too long to be shown.
    path.unlink()
    assert survived


@pytest.mark.parametrize("solver", ["direct", "iterative", "nystrom"])
def test_a_loaded_estimator_predicts_exactly_as_the_saved_one(path, solver):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=90), "wood": rng.choice(["oak", "elm"], 90)})
    y = (frame["x"].sin() + (frame["wood"] == "oak")).to_numpy() + 0.1 * rng.normal(size=90)
    X, y, new = frame[:80], y[:80], frame[80:]
    for estimator, target, methods in (
        (sr.AutoKernelRidge, y, ("predict", "predict_interval")),
        (
            sr.AutoKernelRidgeClassifier,
            np.where(y > 0.5, "up", "down"),
            ("predict", "predict_proba"),
        ),
    ):
        model = estimator(solver=solver).fit(X, target)
        assert model.solver_ == solver
        model.save(path)
        for method in methods:
            assert_array_equal(getattr(sr.load(path), method)(new), getattr(model, method)(new))


def test_code_is_refused_and_the_old_file_kept(path):
    with pytest.raises(InputError, match=r"cannot save model\.shapes\.0.*never code"):
        write_record(path, replace(DRAWING, shapes=(lambda: 0,)))
    assert read_record(path, Drawing).shapes == DRAWING.shapes


def test_a_model_of_a_users_function_is_refused(path):
    model = sr.AutoKernelRidge(lambda a, b: a @ b.T, alpha=1).fit(np.eye(3), np.arange(3))
    for unsavable in (model, model.with_learned_kernel().fit(np.eye(3), np.arange(3))):
        with pytest.raises(InputError, match="never code"):
            unsavable.save(path)


def test_any_truncation_or_changed_byte_is_refused(path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            with pytest.raises(InputError):
                read_record(path, Drawing)


def test_other_files_are_refused(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT", 3)
        write_record(path, DRAWING)
    with pytest.raises(InputError, match="newer format 3"):
        read_record(path, Drawing)
    safetensors.numpy.save_file({"weights": np.ones(2)}, path)
    with pytest.raises(InputError, match="not a spectrate model"):
        read_record(path, Drawing)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shapes": [{"@record": "Popen"}]}, "shapes.0 is not the record 'circle' or the record"),
        ({"shapes": [{"@record": "circle", "radius": -1.0}]}, "negative radius"),
        ({"shapes": [{"@record": "circle", "radius": True}]}, "radius is not a number"),
        ({"shapes": [{"@record": "circle", "radius": 10**400}]}, "too large"),
        ({"shapes": [{"@record": "circle"}]}, "lacks 'radius'"),
        ({"shapes": [{"@record": "polygon", "sides": 3, "corner": [1]}]}, "not a list of 2"),
        ({"title": 3}, "title is not text"),
        ({"scale": "other"}, "scale is not"),
        ({"points": np.arange(3)}, "points is not an array of floats"),
        ({"points": {"@array": "absent"}}, "absent"),
        ({"surplus": 1}, "unknown key 'surplus'"),
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_contents(path, change, message):
    container.write_tree(path, SCHEMA.dump(DRAWING, "model") | change)
    with pytest.raises(InputError, match=f"does not hold a valid model.*{message}"):
        read_record(path, Drawing)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_earlier_file_whole(path):
    earlier = path.read_bytes()
    script = """
import os, pathlib, signal, sys
from spectrate.storage.container import write_tree
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
write_tree(pathlib.Path(sys.argv[1]), {})
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == earlier
