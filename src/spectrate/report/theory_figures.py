"""Figures of the risk bound and of simulated risk."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from spectrate.errors import InputError
from spectrate.theory.bound import BoundTerms

if TYPE_CHECKING:
    from spectrate.curves.simulation import Simulation


def plot_bound(profile: BoundTerms, best: BoundTerms, ax: Axes) -> None:
    """Squared bias, variance and their sum against λ, with the minimum marked."""
    ax.loglog(profile.lam, profile.squared_bias, "--", label="squared bias")
    ax.loglog(profile.lam, profile.variance, ":", label="variance")
    ax.loglog(profile.lam, profile.bound, color="black", label="their sum, the bound")
    ax.plot(best.lam, best.bound, "ko", label=f"minimum {best.bound:.3g} at λ = {best.lam:.3g}")
    ax.set(xlabel="λ", ylabel="excess risk", ylim=(best.bound / 100, best.bound * 10))
    ax.margins(x=0)
    ax.set_title(f"The bound on the risk at n = {profile.alpha[0] / profile.lam[0]:,.0f}")
    ax.legend(frameon=False, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.14))


def plot_simulation(result: "Simulation", ax: Axes) -> None:
    """Measured risk, with two standard errors, beside the expected risk and the bound."""
    sizes = result.sizes
    ax.loglog(sizes, result.bound, "--", color="grey", label="bound")
    ax.loglog(sizes, result.expected.risk, label=f"expected, slope {result.expected_slope:.3f}")
    label = f"measured ± 2 s.e., slope {result.slope:.3f}"
    ax.errorbar(
        sizes, result.risk, 2 * result.standard_error, fmt="ko", ms=4, capsize=4, label=label
    )
    ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
    ax.xaxis.set_minor_locator(NullLocator())
    rates = result.rates
    title = f"q = {rates.q}, r = {rates.r}: the slope tends to −{rates.risk_exponent}"
    ax.set(xlabel="rows, n", ylabel="excess risk", title=title)
    ax.legend(frameon=False)


def save(draw: Callable[[Axes], None], path: Path) -> None:
    """Draw on a fresh figure, and write it in the format that the path's suffix names."""
    figure = Figure(figsize=(6.4, 4.4), dpi=150, layout="constrained")
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"the plot's name must end in .png, .pdf or .svg; got {path}")
    draw(figure.add_subplot())
    figure.savefig(path)
