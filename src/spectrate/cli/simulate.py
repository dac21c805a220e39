"""`spectrate simulate`: real fits on a known spectrum, beside the theory."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spectrate.curves.simulation import MODES, Simulation, simulate
from spectrate.theory.domains import exact, ungrouped
from spectrate.theory.typesetting import table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--q", required=True, help="the eigenvalues are j^-q, with q > 1")
    add("--r", required=True, help="the target's smoothness; 1/2 is the RKHS")
    add("--sigma", default=1, help="the noise's standard deviation (default 1)")
    sizes = [128, 256, 512, 1024]
    add("--n", nargs="+", type=ungrouped, default=sizes, help="rows (default 128 256 512 1024)")
    add("--repeats", default=16, help="draws of inputs at the largest size (default 16)")
    add("--seed", default=0, help="for the random draws (default 0)")
    add("--plot", type=Path, metavar="FILE", help="draw the measured and expected risk")


def run(arguments: Namespace) -> None:
    result = simulate(
        arguments.q,
        arguments.r,
        sigma=float(exact("sigma", arguments.sigma)),
        sizes=arguments.n,
        repeats=arguments.repeats,
        random_state=arguments.seed,
    )
    print(_summary(result))
    if arguments.plot:
        from spectrate.report.theory_figures import plot_simulation, save

        save(lambda ax: plot_simulation(result, ax), arguments.plot)


def _summary(result: Simulation) -> str:
    expected, limit = result.expected, result.rates.risk_exponent
    columns = {
        "n": (result.sizes, "d"),
        "λ": (expected.lam, ".3g"),
        "measured risk": (result.risk, ".4g"),
        "standard error": (result.standard_error, ".2g"),
        "expected risk": (expected.risk, ".4g"),
        "ratio": (result.risk / expected.risk, ".3f"),
        "bound": (result.bound, ".4g"),
    }
    cells = [[name, *(format(x, spec) for x in xs)] for name, (xs, spec) in columns.items()]
    return (
        f"{table(list(zip(*cells, strict=True)))}\n\n"
        f"Slope of ln risk against ln n: measured {result.slope:.3f} ± {result.slope_error:.3f},"
        f" expected {result.expected_slope:.3f}, in the limit -{limit} = {-float(limit):.3f}.\n"
        f"The kernel and the target stop at {MODES:,} terms, in the fits and the theory alike."
    )
