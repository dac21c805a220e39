"""The few constants that are fitted on the backtest's "tune" tasks, from its `calibrate` step."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """All act on falls in the logarithm of the error. `draws.Draws` shows how."""

    trust: float  # The share of the fall to expect of a kernel that was tuned on the pilot.
    few_rows: float  # The further fall in the error above the floor, from a pilot of 100 rows.
    fine: float  # The gain from fine structure, over what the close pairs show.
    unforeseen: float  # The typical gain from structure that the pilot does not show at all,
    unforeseen_doubt: float  # and the log-normal spread of that and of `few_rows`.
    gain_doubt: float  # The log-normal spread of the whole gain.
    fit_scatter: float  # How much fits of one size differ, in falls over a doubling.


CALIBRATION = Calibration(
    trust=0.75,
    few_rows=1.1,
    fine=0.71,
    unforeseen=0.15,
    unforeseen_doubt=1.01,
    gain_doubt=0.26,
    fit_scatter=0.93,
)
