import json
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

import spectrate as sr
from spectrate import InputError
from spectrate.arrays import Indices, Matrix, Vector
from spectrate.storage import file as storage
from spectrate.storage.file import read_record, write_record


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
    shapes: tuple[Circle | Polygon | Callable, ...]
    points: Matrix
    order: Indices
    labels: NDArray[Any]
    scale: float | Vector | Literal["auto"]
    title: str = "Zürich"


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
def path(tmp_path):
    write_record(tmp_path / "model", DRAWING)
    return tmp_path / "model"


def test_values_types_and_memory_order_survive(path):
    loaded = read_record(path, Drawing)
    assert (loaded.shapes, loaded.scale, loaded.title) == (DRAWING.shapes, "auto", "Zürich")
    for name in ("points", "order", "labels"):
        assert_array_equal(getattr(loaded, name), getattr(DRAWING, name), strict=True)
    assert np.isfortran(loaded.points)


@pytest.mark.parametrize("scale", [1 / 3, np.array([1.0, 2.0]), np.empty((0, 2)), np.array(2.0)])
def test_each_member_of_a_union(path, scale):
    write_record(path, replace(DRAWING, scale=scale))
    assert_array_equal(read_record(path, Drawing).scale, scale, strict=True)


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
        patch.setattr(storage, "FORMAT", 2)
        write_record(path, DRAWING)
    with pytest.raises(InputError, match="newer format 2"):
        read_record(path, Drawing)
    safetensors.numpy.save_file({"weights": np.ones(2)}, path)
    with pytest.raises(InputError, match="not a spectrate model"):
        read_record(path, Drawing)


@pytest.mark.parametrize(
    "change",
    [
        {"shapes": [{"Popen": {}}]},
        {"shapes": [{"Callable": "print"}]},
        {"shapes": [{"Circle": {"radius": -1.0}}]},
        {"shapes": [{"Circle": {}}]},
        {"title": 3},
        {"scale": {"Literal": "other"}},
        {"points": {"array": "model.order", "transposed": False}},
        {"surplus": 1},
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_contents(path, change):
    arrays = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tree = json.dumps(json.loads(metadata["record"]) | change)
    metadata |= {"record": tree, "sha256": storage._checksum(tree, arrays)}
    safetensors.numpy.save_file(arrays, path, metadata)
    with pytest.raises(InputError, match="does not hold a valid model"):
        read_record(path, Drawing)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_earlier_file_whole(path):
    earlier = path.read_bytes()
    script = """
import dataclasses, os, signal, sys
from spectrate.storage.file import write_record
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
write_record(sys.argv[1], dataclasses.make_dataclass("Empty", [])())
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == earlier
