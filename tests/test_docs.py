"""The manual is true: its examples run, its stories end as told, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from docs.refresh import BLOCK, rerun
from spectrate import cli

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
REFERENCE_EXAMPLES = {
    page: examples
    for page, text in PAGES.items()
    if not page.startswith("docs/examples/")
    and (examples := [body for language, body in BLOCK.findall(text) if language == "python"])
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", REFERENCE_EXAMPLES)
def test_examples_run(page):
    if page == "docs/scaling-out.md":
        pytest.importorskip("distributed")
    namespace = {}
    for example in REFERENCE_EXAMPLES[page]:
        exec(compile(example, page, "exec"), namespace)
    assert "sr" in namespace


def test_more_diamonds_help_as_forecast():
    page = rerun(PAGES["docs/examples/more-data.md"], {})
    low, high = re.search(r"^  1,000 +\S+ \((\S+)% to (\S+)%\)", page, re.M).groups()
    found = re.search(r"^  RMSE +\S+ +(\S+)%", page, re.M)[1]
    assert "More data will help" in page
    assert float(low) < float(found) < float(high)


def test_the_surrogate_meets_its_goal_and_finds_the_best_angle():
    story = {}
    rerun(PAGES["docs/examples/simulator.md"], story)
    assert len(story["y"]) < 200
    assert story["test_rmse"] < 0.5
    distances = {angle: story["throw"](45, angle, 0.015, -5) for angle in range(25, 40)}
    assert distances[story["best"]] > max(distances.values()) - 0.1


def test_the_calls_chosen_from_the_spreadsheet_pay():
    story = {}
    page = rerun(PAGES["docs/examples/spreadsheet.md"], story)
    rung = story["members"].join(story["calls"], on="Member", how="semi")
    assert "as validation promised" in page
    assert (rung["Left"] != "No").mean() > 0.3
    assert (story["calls"]["prediction"] == "No").any()


def test_every_command_shown_is_well_formed():
    blocks = "".join(body for text in PAGES.values() for _, body in BLOCK.findall(text))
    commands = re.findall(r"^(?:\$ )?spectrate (.*)", blocks, re.M)
    assert len(commands) > 10
    for command in commands:
        words = shlex.split(command, comments=True)
        assert cli._parser(words[0]).parse_args(words).command == words[0]


def anchors(text):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", PAGES[page]))
    for file, anchor in links:
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists()
        assert not anchor or anchor in anchors(target.read_text("utf-8"))
