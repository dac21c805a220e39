import pytest
from numpy.testing import assert_allclose

from spectrate.cli import main
from spectrate.curves.simulation import simulate


@pytest.mark.parametrize(
    ("q", "r"), [(2, 0.5), (3, 0.25), (1.5, 0.25), (2, 1), (4, 0.5), (2, 0.25)]
)
def test_real_fits_have_the_expected_risk(q, r):
    result = simulate(q, r, sizes=(128, 256), repeats=12)
    assert_allclose(result.risk, result.expected.risk, rtol=0.15)
    assert abs(result.slope - result.expected_slope) < 4 * result.slope_error
    assert all(result.risk < result.bound)


def test_command_prints_and_plots(capsys, tmp_path):
    line = f"simulate --q 2 --r 1/2 --n 32 64 --repeats 2 --plot {tmp_path}/risk.png"
    assert main(line.split()) == 0
    assert "in the limit -2/3" in capsys.readouterr().out
    assert (tmp_path / "risk.png").read_bytes().startswith(b"\x89PNG")


def test_near_interpolation_is_flagged():
    with pytest.warns(UserWarning, match="nearly interpolate"):
        simulate(2, 0.5, sigma=1e-4, sizes=(16, 32), repeats=2)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--n 128", "two or more sizes"),
        ("--n 128 1000000", "up to 2,048"),
        ("--repeats 1", "at least 2"),
        ("--sigma 0", "σ must be above 0"),
        ("--q 20 --r 0.01", "rounding"),
    ],
)
def test_mistakes_are_refused_with_the_reason(capsys, options, reason):
    assert main(f"simulate --q 2 --r 1 {options}".split()) == 2
    assert reason in capsys.readouterr().err
