"""The measures of error that a forecast can be stated in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """The mean of a loss, which falls as the theory's squared error to this `power`."""

    name: str
    meaning: str
    power: float = 1.0
    doubt: float = 0.35  # The log-normal spread of that power from table to table.


METRICS = {
    "mse": Metric("MSE", "The mean squared error.", doubt=0),
    "rmse": Metric("RMSE", "The root mean squared error, in which large misses count for more."),
    "mae": Metric("MAE", "The mean absolute error.", power=0.55),
    "deviance": Metric("deviance", "The mean Poisson deviance."),
    "log_loss": Metric("log loss", "The mean of -ln p, where p is the true class's probability."),
    "error": Metric("error rate", "The share of rows that are classed wrongly."),
}
ROOTS = {"rmse": "mse"}  # Metrics that are the square root of a mean loss.
