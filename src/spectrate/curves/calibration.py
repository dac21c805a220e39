"""The few constants that are fitted on the backtest's "tune" tasks, from its `calibrate` step."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """All act on falls in the logarithm of the error. `draws.Draws` shows how."""

    bend: float  # The share to trust of the bend in the process's variance.
    own_pace: float  # The power of the pilot's own fall over the theory's, under another loss.
    fine: float  # The gain from fine structure, over what the close pairs show.
    few_rows: float  # The further fall in the error above the floor, from a pilot of 100 rows.
    unforeseen: float  # The typical gain from structure that the pilot does not show at all,
    surprise_doubt: float  # and the log-normal spread of that and of `few_rows`.
    gain_doubt: float  # The log-normal spread of the whole gain.
    fit_scatter: float  # How much fits of one size differ, over the doubt about today's error.


CALIBRATION = Calibration(
    bend=0.5,
    own_pace=1.5,
    fine=0.6,
    few_rows=1.2,
    unforeseen=0.4,
    surprise_doubt=0.85,
    gain_doubt=0.37,
    fit_scatter=0.6,
)
