"""What all figures share."""

from typing import Any

from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#1f5fa8", "#c8551b", "#6b7280"
# For text from a user, whose dollar signs are not mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def legend(ax: Axes) -> None:
    """Below the axes, where it hides nothing."""
    drawn = ax.legend(frameon=False, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.2))
    for text in drawn.get_texts():
        text.set(**LITERAL)


def name_rows(ax: Axes, names: list[str]) -> None:
    """For marks at the heights 0, 1, …: each name above its own, where it takes no room."""
    for place, name in enumerate(names):
        where = ax.get_yaxis_transform()
        ax.text(0.01, place - 0.24, name, transform=where, in_layout=False, **LITERAL)
    ax.set(yticks=[], ylim=(len(names) - 0.6, -0.8))
