"""What is expected of a kernel's parameters before any row is seen.

Every parameter is a logarithm or a logit, with a normal prior. The priors decide a fit of a few
rows and fade as rows are added, so no size of table needs a method of its own.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Prior:
    """A search starts from `centre`, and moves this parameter at `pace` times its full step."""

    deviation: float
    centre: float = 0.0
    pace: float = 1.0


@dataclass(frozen=True)
class KernelPriors:
    noise: Prior = Prior(5.0, -2.3)  # Over the kernel's variance: a tenth, but it can be anything.
    group: Prior = Prior(5.0, -2.3)  # What the rows of a group share, in the same unit.
    variance: Prior = Prior(4.0)  # Each term's share. One that is not needed must be able to go.
    smoothness: Prior = Prior(5.0)  # Each Matérn order's share.
    scale: Prior = Prior(2.0)  # About 0, typical rows are one length apart.
    units: Prior = Prior(2.0)  # At 1, columns that share a unit are no longer standardised.
    warp: Prior = Prior(5.0, pace=0.6)  # Each shape's share, in all columns.
    column_scales: Prior = Prior(1.3)  # Wider, and a few hundred rows overfit.
    column_warps: Prior = Prior(0.8, pace=0.6)  # Likewise.
    mixing: Prior = Prior(0.25, pace=0.1)  # For up to `mixed_columns`: it has d² entries.

    mixed_columns: int = 16  # A longer row of the mixing is expected to be no larger in all.
    linear_variance: float = -1.5  # The linear term starts small, and earns its size.
    tail_damping: float = 2.0  # The power by which a column's long tail shrinks its first slope.
    # The Matérn term starts larger and shorter than the Laplacian, which would else take from it
    # the rough effects that have no preferred direction, such as those of place.
    second_variance: float = 1.0
    second_scale: float = 0.5
    shapes: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)  # The centre of `warp`, for each shape.
    caution: float = 1.5  # α over the noise. Learning overfits, and too small an α is worse.
    is_exact: bool = False  # Whether no noise at all is a likely answer.
    least_noise: float = 3e-5  # Below this, a float32 factorisation loses too many digits.


NOISY = KernelPriors()

# For a target that may be an exact and smooth function, to be learned in float64.
EXACT = KernelPriors(
    noise=Prior(8.0, -9.0),
    scale=Prior(2.0, -0.5),
    units=Prior(2.0, pace=0.0),
    warp=Prior(5.0, pace=0.0),
    column_scales=Prior(1.5),
    column_warps=Prior(2.0, pace=0.6),
    mixing=Prior(0.3, pace=0.1),
    linear_variance=-5.0,
    second_variance=-4.0,  # Small and short, it takes up what the first term misses.
    second_scale=0.7,
    shapes=(0.0, -3.0, -3.0, -40.0),  # Nearly straight, and without the ranks, which have corners.
    caution=1.0,
    is_exact=True,
    least_noise=1e-13,
)

_HELD = Prior(1.0, pace=0.0)

ALIKE = replace(NOISY, column_scales=_HELD, column_warps=_HELD)

# Ridge regression: the noise and the units are all that there is to learn.
RIDGE = replace(ALIKE, warp=_HELD, tail_damping=1.0, caution=1.0, least_noise=EXACT.least_noise)
