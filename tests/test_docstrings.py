"""Every example in a docstring runs, and prints what it shows."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import spectrate as sr

PACKAGE = Path(sr.__file__).parent
# Only these are imported, since some of the others need optional libraries.
WITH_EXAMPLES = [
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in file.read_text("utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module), verbose=False)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", sr.__all__)
def test_every_public_name_has_an_example(name):
    assert ">>> " in getattr(sr, name).__doc__
