import re

from spectrate.cli import demo, main


def test_the_demo_prints_its_forecast_beside_real_fits(capsys, monkeypatch):
    monkeypatch.setattr(demo, "_PILOT", 200)
    monkeypatch.setattr(demo, "_SIZES", (800,))
    assert main(["demo"]) == 0
    out, err = capsys.readouterr()
    expected, actual = map(float, re.search(r" 800 +(\S+)% \(.*?\) +(\S+)%", out).groups())
    assert 7 < actual < 14
    assert 0.7 < expected / actual < 1.4
    assert "53,940" in err
    assert "ggplot2" in err
