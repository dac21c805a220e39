"""From a model file to the estimator that wrote it."""

import os

from spectrate.estimators.classifier import AutoKernelRidgeClassifier
from spectrate.estimators.fitted import Fitted
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.storage.file import read_record


def load(path: str | os.PathLike[str]) -> AutoKernelRidge | AutoKernelRidgeClassifier:
    """Read a model file of any release. No code in the file is ever run.

    Parameters
    ----------
    path
        A file that `save` or `spectrate fit` wrote.

    Returns
    -------
    AutoKernelRidge or AutoKernelRidgeClassifier
        The fitted estimator, set to run on the CPU.

    Examples
    --------
    >>> import tempfile
    >>> import spectrate as sr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sr.AutoKernelRidge("rbf", 1, 0.1).fit([[0], [1]], [0, 1]).save(f"{folder}/model")
    ...     sr.load(f"{folder}/model").alpha_
    0.1
    """
    fitted = read_record(path, Fitted)
    kind = AutoKernelRidge if fitted.classes is None else AutoKernelRidgeClassifier
    return kind._restored(fitted)
