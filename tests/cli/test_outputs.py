"""No command costs the user a file, leaves litter, or lets a table drive the terminal."""

import datetime as dt
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from spectrate.atomic import replacing
from spectrate.cli import main
from spectrate.cli.outputs import check_output
from spectrate.cli.terminal import escaped

RELEASED_MODEL = Path(__file__).parents[1] / "model" / "format-1.spectrate"
BOLD = "\x1b[1m"
_x = np.random.default_rng(0).normal(size=40)
TABLE = pl.DataFrame({f"x{BOLD}": _x, "kind": [f"é{BOLD}", "\x9b1m"] * 20, f"y{BOLD}": np.sin(_x)})
FIT = ["fit", "table.txt", "--target", "3", "-o"]
FORECAST = ["forecast", "table.txt", "--target", "3", "--report"]


@pytest.fixture(autouse=True)
def _beside_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("table.txt")


@pytest.mark.parametrize("command", [FIT, FORECAST])
@pytest.mark.parametrize("name", ["other.txt", "other", "other.html", "other.spectrate"])
def test_a_table_of_any_name_is_not_replaced(command, name, capsys):
    shutil.copy("table.txt", name)
    assert main([*command, name]) == 2
    assert "is not a spectrate" in capsys.readouterr().err
    assert Path(name).read_bytes() == Path("table.txt").read_bytes()


def test_a_model_replaces_a_model_of_any_release_and_a_report_does_not():
    shutil.copy(RELEASED_MODEL, "model")
    assert [main([*command, "model"]) for command in (FIT, FIT, FORECAST)] == [0, 0, 2]


def test_a_report_replaces_an_empty_file_or_a_report():
    Path("page").touch()
    assert main([*FORECAST, "page"]) == 0
    check_output("report", "page")
    assert main([*FIT, "page"]) == 2


def test_days_copied_from_a_sheet_gain_no_time():
    days = [dt.date(2024, 5, 19), None] * 20
    moments = [dt.datetime(2024, 5, 19), dt.datetime(2024, 5, 19, 9, 30)] * 20
    TABLE.rename(escaped).write_csv("plain.csv")
    TABLE.rename(escaped).hstack(pl.DataFrame({"day": days, "at": moments})).write_excel("new.xlsx")
    assert main(["fit", "plain.csv", "--target", "3", "--drop", "kind", "-o", "model"]) == 0
    assert main(["predict", "model", "new.xlsx", "-o", "out.csv"]) == 0
    copied = pl.read_csv("out.csv").select("day", "at").head(2).rows()
    assert copied == [("2024-05-19", "2024-05-19 00:00:00"), (None, "2024-05-19 09:30:00")]


def test_no_command_prints_an_escape(capfd):
    for words in (
        [*FIT, f"model{BOLD}"],
        ["predict", f"model{BOLD}", "table.txt", "-o", "-"],
        ["predict", f"absent{BOLD}", "table.txt", "-o", "-"],
        FORECAST[:-1],
    ):
        main(words)
        printed = "".join(capfd.readouterr())
        assert "\\x1b[1m" in printed
        assert not {"\x1b", "\x9b"} & set(printed)
    with pytest.raises(SystemExit):
        main([*FIT, "model", BOLD])
    assert "\x1b" not in capfd.readouterr().err.splitlines()[-1]


def test_tabs_and_line_ends_are_not_escaped():
    assert escaped("é\t1\r\n2\n3\r4\x07") == "é\t1\r\n2\n3\\x0d4\\x07"


STOPPED = """
import signal
from spectrate.atomic import replacing
from spectrate.cli import main, rate

def save():
    with replacing("table.txt") as file:
        file.write(b"half")
        signal.raise_signal(signal.SIGTERM)

def read(_):
    from spectrate.reading.scratch import scratch_file
    scratch_file().touch()
    signal.raise_signal(signal.SIGTERM)

rate.run = read
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("action", ["save()", "main('rate --q 2 --r 1'.split())"])
def test_a_stopped_process_leaves_nothing_behind(action, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert subprocess.run([sys.executable, "-c", STOPPED + action]).returncode == 143
    assert [path.name for path in tmp_path.iterdir()] == ["table.txt"]
    assert pl.read_csv("table.txt").equals(TABLE)


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN])
def test_saving_leaves_signals_as_they_were(handler):
    before = signal.signal(signal.SIGTERM, handler)
    with replacing("file"):
        pass
    assert signal.signal(signal.SIGTERM, before) == handler
