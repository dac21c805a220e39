import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import spectrate as sr
from spectrate.cli import main


@pytest.mark.parametrize("options", [[], ["--time", "day", "--group", "shop", "--weight", "count"]])
def test_a_streamed_file_gives_the_same_model(options, tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=80), rng.choice(list("abcdefghijklmnopqrst"), 80)
    days = np.datetime64("2024-01-01") + np.arange(80)
    y = np.sin(x) + 0.1 * rng.normal(size=80)
    table = pl.DataFrame(
        {"x": x, "shop": shop, "day": days, "count": rng.integers(1, 3, 80), "y": y}
    )
    monkeypatch.chdir(tmp_path)
    table.write_csv("table.csv")

    def fitted():
        assert main(["fit", "table.csv", "--target", "y", "-o", "model", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out), sr.load("model").predict(table)

    summary, predictions = fitted()
    for module in ("cli.tables", "reading.scratch"):
        monkeypatch.setattr(f"spectrate.{module}.LARGEST_IN_MEMORY", 0)
    streamed_summary, streamed = fitted()
    for key in ("validation_mse",) if options else ("validation_mse", "forward_mse"):
        assert streamed_summary[key] == pytest.approx(summary[key], rel=1e-4)
    assert_allclose(streamed, predictions, atol=1e-5)
