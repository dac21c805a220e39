"""Run the worked examples and the demo, and write what they give into the manual.

The output of a Python block goes in the `text` block after it. That of a command goes below its
`$` line. Where the old output ends in "...", the new one is cut after as many paragraphs.
"""

import io
import re
import shlex
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from matplotlib.figure import Figure

from spectrate.cli import main as spectrate
from spectrate.cli.demo import backtest_diamonds
from spectrate.report.forecast_figures import plot_backtest
from spectrate.report.words import comparison

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
COMMAND = re.compile(r"^\$ spectrate (.*)\n((?:(?!\$ ).*\n)*)", re.M)
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "svg.hashsalt": "spectrate",  # Or the file would change on every run.
}


def rerun(page: str, namespace: dict) -> str:
    """A page's text with today's output. Its examples write their files in the current folder."""
    printed = ""

    def renewed(block: re.Match) -> str:
        nonlocal printed
        language, body = block.groups()
        if language == "python":
            with redirect_stdout(io.StringIO()) as output:
                exec(body, namespace)
            printed = output.getvalue()
        elif language == "text":
            body = printed
        elif language == "console":
            body = COMMAND.sub(lambda found: _session(*found.groups()), body)
        return f"```{language}\n{body}```"

    return BLOCK.sub(renewed, page)


def _session(arguments: str, old: str) -> str:
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        status = spectrate(shlex.split(arguments, comments=True))
    new = output.getvalue()
    if status:
        raise RuntimeError(f"spectrate {arguments} failed:\n{new}")
    if old.endswith("\n\n...\n"):
        new = "\n\n".join([*new.split("\n\n")[: old.count("\n\n")], "...\n"])
    return f"$ spectrate {arguments}\n{new}"


def show_demo(readme: Path, picture: Path) -> None:
    check = backtest_diamonds()
    table = "".join(re.findall(r"^  .*\n", comparison(check).text() + "\n", re.M))
    text = re.sub(r"(\$ make demo.*\n)(  .*\n)*", rf"\g<1>{table}", readme.read_text("utf-8"))
    readme.write_text(text, "utf-8")
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(6.4, 3.3), layout="constrained")
        axes = figure.add_subplot()
        plot_backtest(check, axes, "rmse")
        pilot = check.forecast.n_rows
        axes.set_title(
            f"The error in a diamond's price, forecast from {pilot:,} rows", size="medium"
        )
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        figure.savefig(picture, metadata=dict.fromkeys(("Creator", "Date")))


if __name__ == "__main__":
    for path in [*sorted(DOCS.glob("examples/*.md")), DOCS / "forecasting.md"]:
        with TemporaryDirectory() as folder, chdir(folder):
            path.write_text(rerun(path.read_text("utf-8"), {}), "utf-8")
    show_demo(DOCS.parent / "README.md", DOCS / "learning-curve.svg")
