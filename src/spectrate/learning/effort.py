"""How much work goes into learning a kernel, and where it is cut short."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LearningEffort:
    """The work for a table of `usual_rows`. Each `growth` is a power of its size beside that."""

    usual_rows: int = 3000
    largest_size: float = 30  # No parameter is still in doubt there.
    idle_noise: float = 0.8  # Of the target's variance. With so much, more rows repay no more work.
    pool_entries: int = 2**21  # Neighbours are sought among this many numbers,
    bytes_per_entry: int = 200  # each with its shapes, its points and their copies,
    pool_rows: tuple[int, int] = (300, 100_000)  # within these limits on the rows.

    coarse_rows: int = 192  # Scales show on small blocks that span the table,
    coarse_near: tuple[float, float] = (0.9, 0.3)
    close_rows: int = 300  # and detail on larger ones that do not.
    close_near: tuple[float, float] = (1.0, 0.75)
    final_rows: int = 520
    block_growth: float = 0.15  # More rows repay larger blocks, but a block costs its cube.
    coarse_rounds: tuple[int, int] = (2, 6)  # The most, for a few rows and for many:
    close_rounds: tuple[int, int] = (1, 8)  # with a few, a long climb only overfits.
    round_growth: float = 0.6
    shared_steps: int = 10  # A handful of parameters settle at once.
    coarse_steps: int = 6
    final_steps: int = 14
    step_growth: float = 0.25

    # Columns dropped while all looked like noise are given this share of a distance to try again.
    revived_share: float = 0.1
    # So many columns get their own scale, by the rows. With more, those scales fit the noise.
    scaled_columns: tuple[int, int] = (128, 1024)
    rows_per_column: int = 3
    fine_terms: int = 2  # Each adds about a third to the cost of every kernel value.
    mixed_columns: int = 128  # A full metric has the square of this many parameters,
    entries_per_row: float = 3.0  # and at most this many for each row;
    exact_entries_per_row: float = 0.5  # or this many, where nothing stops a search early.

    ridge_rows: int = 200  # Two parameters need no more.
    ridge_evaluations: int = 30
    smooth_rows: tuple[int, int] = (250, 900)  # Most of the way can be gone on the fewer.
    smooth_evaluations: tuple[int, int] = (50, 25)
    patient_rows: tuple[int, int] = (500, 850)  # Over these, the evaluations double.
    rounding_noise: float = 1e-15  # For each row. A solver of them all can use no less.
    restarted_rows: int = 150  # With so few, the optimum that is found depends on the start.
    smooth_columns: int = 32  # Beyond these, the evaluations fall in proportion,
    fewest_evaluations: int = 8  # until too few are left to be of use.

    # Noise cannot be told from detail in so few rows. With more, the error that an exact function
    # could leave falls with their square, down to a share of its variance.
    undecided_rows: int = 60
    exact_error: float = 2e-4
    exact_noise: float = 1e-3  # Of a smooth kernel. With less, the function is taken as exact.
    evidence_rows: int = 700  # At least all the rows of a table that is cross-fitted.
    decisive_lead: float = 1.0  # Nats a row, or a seventh of the MSE. No other test reverses that.
    # The best of a family flatters it. Its prior's strain, this many times over, stands for that.
    occam_factor: float = 3.0
    # Of several richer rungs, one often gains some nats on ridge regression by chance:
    chance_gain: float = 4.0  # this many times the root of the columns,
    chance_columns: int = 25  # up to so many of them,
    chance_rows: tuple[int, int] = (20, 40)  # once there are rows enough to move the priors.

    faded_scale: float = 2.0  # A logarithm. A seventh of a scale is little, yet it can grow back.
    slight_term: float = 0.02  # Of the noise. A term no larger cannot lower the error by more.
    least_alpha: float = 5e-16  # Of a kernel matrix's trace. Any less is lost in float64.

    def ridge_lead(self, n_rows: int, n_columns: int) -> float:
        gain = self.chance_gain * np.sqrt(min(n_columns, self.chance_columns))
        return float(np.interp(n_rows, self.chance_rows, (0, gain)))

    def rounds(self, limits: tuple[int, int], size: float) -> int:
        return int(np.clip(round(limits[1] * size**self.round_growth), *limits))


EFFORT = LearningEffort()
