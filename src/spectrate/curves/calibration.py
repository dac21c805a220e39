"""The few constants that are fitted on the backtest's "tune" tasks, from its `calibrate` step."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """All act on falls in the logarithm of the error. `draws.Draws` shows how."""

    bend: float  # The share to trust of the bend in the process's variance.
    fine: float  # The gain from fine structure, over what the close pairs show.
    few_rows: float  # The further fall in the error above the floor, from a pilot of 100 rows.
    unforeseen: float  # The typical gain from structure that the pilot does not show at all,
    surprise_doubt: float  # and the log-normal spread of that and of `few_rows`.
    gain_doubt: float  # The log-normal spread of the whole gain, from a large pilot.
    fit_scatter: float  # How much fits of one size differ, over the doubt about today's error.


CALIBRATION = Calibration(
    bend=0.9,
    fine=0.52,
    few_rows=1.39,
    unforeseen=0.46,
    surprise_doubt=0.63,
    gain_doubt=0.35,
    fit_scatter=0.7,
)
