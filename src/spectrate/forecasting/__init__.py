"""From a user's rows to a forecast: fit a pilot, measure it, and check by real fits."""
