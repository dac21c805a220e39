"""Each command in a new process, against a scikit-learn script or the command nearest to it."""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import spectrate
from benchmarks.harness import Row, speedup, timed
from benchmarks.sweep.cases import EXPLAINED_ROWS, PICKS, Case, warm_up
from benchmarks.sweep.cells import cost

FILES = {"few": EXPLAINED_ROWS, "rows": 1500, "many": 30_000, "more": 300_000}
THEIR_FIT = """
import joblib, pandas as pd
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
X = pd.read_csv("rows.csv")
y = X.pop("y")
grid = {"alpha": [0.01, 0.1, 1], "gamma": [0.02, 0.05, 0.1]}
joblib.dump(GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=3).fit(X, y), "theirs")
"""
THEIR_PREDICT = """
import joblib, pandas as pd, sys
X = pd.read_csv(sys.argv[1])
X.assign(prediction=joblib.load("theirs").predict(X.drop(columns="y"))).to_csv("theirs.csv")
"""
FIT, PREDICT = "fit rows.csv --target y -o ours", "predict ours {}.csv -o ours.csv"
WITH_SCRIPTS = (
    (FIT, [THEIR_FIT]),
    (PREDICT.format("few"), [THEIR_PREDICT, "few.csv"]),
    (PREDICT.format("many"), [THEIR_PREDICT, "many.csv"]),
)
# A command, the one that it is measured by, and how many times as long it may take.
WITH_COMMANDS = (
    (PREDICT.format("more"), PREDICT.format("many"), 10),
    (PREDICT.format("many") + " --interval 0.9", PREDICT.format("many"), 3),
    (PREDICT.format("few") + " --explain", PREDICT.format("few"), 3),
    ("score ours many.csv", PREDICT.format("many"), 3),
    (f"next ours many.csv --rows {PICKS} -o ours.csv", PREDICT.format("many"), 3),
    ("forecast rows.csv --target y", FIT, 3),
)


def run(_data: Path) -> Iterator[Row]:
    warm_up()
    compileall.compile_dir(Path(spectrate.__file__).parent, quiet=1)  # As installing does.
    with TemporaryDirectory() as folder:
        X, y = Case().table(sum(FILES.values()))
        table = X.with_columns(y=y)
        for name, rows in FILES.items():
            table[:rows].write_csv(Path(folder, f"{name}.csv"), float_precision=4)
            table = table[rows:]
        yield from commands(partial(seconds_of, folder))


def seconds_of(folder, *words):
    command = [sys.executable, *words]
    return timed(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))[0]


def commands(python):
    imports = "from spectrate import AutoKernelRidge", "import sklearn.kernel_ridge"
    times = (min(python("-c", line) for _ in range(2)) for line in imports)
    yield speedup("Import, against scikit-learn", *times, 1)
    ours = {}
    for line, script in WITH_SCRIPTS:
        ours[line] = python("-m", "spectrate", *line.split())
        yield speedup(f"`{line}`, against a script", ours[line], python("-c", *script), 1)
    for line, nearest, most in WITH_COMMANDS:
        seconds, yardstick = python("-m", "spectrate", *line.split()), " ".join(nearest.split()[:3])
        yield cost(f"`{line}`", f"`{yardstick}`", seconds, ours[nearest], most)
