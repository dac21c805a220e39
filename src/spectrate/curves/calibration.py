"""The few constants that are fitted across tables, by the backtest's `calibrate` step."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """All act on falls in the logarithm of the error. `draws.Draws` shows how."""

    trust: (
        float  # The share of the theory's fall to expect of a kernel that was tuned on the pilot.
    )
    fine: float  # The gain from fine structure, over the part of it that close pairs show.
    unforeseen: float  # The typical gain from structure that the pilot does not show at all,
    unforeseen_doubt: float  # and its log-normal spread.
    gain_doubt: float  # The log-normal spread of the whole gain.
    fit_luck: float  # How much fits of one size differ, in falls over a doubling.
    luck: float  # The doubt about today's error, over what the bootstrap gives.


CALIBRATION = Calibration(
    trust=0.8,
    fine=0.8,
    unforeseen=0.15,
    unforeseen_doubt=1.0,
    gain_doubt=0.3,
    fit_luck=0.6,
    luck=1.4,
)
