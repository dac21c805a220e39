"""One fit, from what the user passed to a model. Start at `training.train`."""
