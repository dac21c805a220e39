"""From a model file to the estimator that wrote it."""

import os

from spectrate.estimators.classifier import AutoKernelRidgeClassifier
from spectrate.estimators.fitted import Fitted
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.storage.file import read_record


def load(path: str | os.PathLike[str]) -> AutoKernelRidge | AutoKernelRidgeClassifier:
    """The estimator that `save` wrote, set to run on the CPU. No code in the file is ever run."""
    fitted = read_record(path, Fitted)
    kind = AutoKernelRidge if fitted.classes is None else AutoKernelRidgeClassifier
    return kind._restored(fitted)
