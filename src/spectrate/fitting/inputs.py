"""Users' arrays and frames, checked and turned into encoded rows."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse

from spectrate.arrays import Matrix, Vector
from spectrate.encoding import Encoding
from spectrate.encoding.cells import Cells, read_cells
from spectrate.encoding.labels import Labels
from spectrate.errors import InputError
from spectrate.fitting.settings import Settings
from spectrate.rows.blocks import Rows
from spectrate.rows.features import is_frame, numeric, with_gaps_as_nan
from spectrate.rows.sample import Sample
from spectrate.solvers.memory import format_size
from spectrate.spelling import counted


@dataclass(frozen=True)
class Inputs:
    """Training rows: all in `sample`, or else a uniform sample of `rows`, which can be streamed.

    With a precomputed kernel, `sample.X` is each row's index in `matrix`.
    """

    sample: Sample
    n_features: int
    encoding: Encoding | None = None
    matrix: Matrix | None = None
    rows: Rows | None = None

    @property
    def n_labels(self) -> int:
        return self.encoding.n_labels if self.encoding else 0


def read_inputs(
    settings: Settings, X: Any, y: Any, weights: Any = None, groups: Any = None, time: Any = None
) -> Inputs:
    encoding, features = _training_features(settings, X)
    n_features = len(encoding.inputs) if encoding else features.shape[1]
    precomputed = settings.kernel == "precomputed"
    if precomputed and features.shape[0] != features.shape[1]:
        raise InputError(f"a precomputed kernel must be square, not of the shape {features.shape}")
    rows = np.arange(len(features), dtype=float)[:, None] if precomputed else features
    sample = labelled(rows, y, weights, groups, time, settings)
    if not sample.weights.any():
        raise InputError("sample_weight is zero for every row")
    if encoding and encoding.has_text and not settings.fitted_kernel:
        from spectrate.fitting.text_scores import TextScores  # Slow to import.

        scores = TextScores.learn(settings, encoding, X, sample)
        encoding, sample = scores.encoding, scores(X, sample)
    sample = replace(sample, origins=np.arange(len(sample)))
    return Inputs(sample.weighted(), n_features, encoding, features if precomputed else None)


def labelled(X: Matrix, y: Any, weights: Any, groups: Any, time: Any, settings: Settings) -> Sample:
    """Encoded features with what belongs to each row, checked."""
    columns: dict[str, Any] = {
        "Y": settings.target_loss.checked(_targets(y, settings.log_target)),
        "weights": checked_weights(weights, len(X)),
    }
    if groups is not None:
        from spectrate.fitting.groups import group_numbers  # Polars is slow to import.

        columns["groups"] = group_numbers(groups)
    columns |= {} if time is None else {"time": _times(time)}
    for name, values in columns.items():
        if len(values) != len(X):
            name = {"Y": "y", "weights": "sample_weight"}.get(name, name)
            raise InputError(f"X has {len(X):,} rows, but {name} has {len(values):,}")
    return Sample(X, **columns)


def require_features(encoding: Encoding) -> None:
    if not encoding.names:
        raise InputError(" ".join(["no column can be used as a feature.", *encoding.notes]))


def _training_features(settings: Settings, X: Any) -> tuple[Encoding | None, Matrix]:
    encoding, features = None, X
    if fitted := settings.fitted_kernel:
        encoding, features = fitted.encoding, fitted.filled(fitted.encode(X))
    elif is_frame(X) and settings.kernel != "precomputed":
        encoding, features = Encoding.learn_and_transform(X, one_hot=callable(settings.kernel))
    else:
        features = numeric(X)
    if not features.shape[0]:
        raise InputError("X has 0 rows")
    if encoding:
        require_features(encoding)
    if scipy.sparse.issparse(features):
        _refuse_if_too_large(features, settings.memory)
        features = features.toarray()
    return encoding, np.asarray(features, np.float64)


def _refuse_if_too_large(sparse: Any, memory: int) -> None:
    needed = 4 * 8 * sparse.shape[0] * sparse.shape[1]  # The rows, and working copies of them.
    if needed > memory:
        raise InputError(
            f"sparse rows are made dense to fit, which needs {format_size(needed)} here, and "
            f"{format_size(memory)} is allowed: reduce the columns first, or precompute the kernel"
        )


def finite_floats(name: str, values: Any) -> Matrix:
    array = with_gaps_as_nan(np.asanyarray(values))
    if np.iscomplexobj(array):
        raise InputError(f"Complex data not supported, as in {name}")
    try:
        numbers = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, with no text or gaps ({error})") from None
    for is_bad, kind in ((np.isnan, "missing (NaN)"), (np.isinf, "infinite")):
        if count := int(np.count_nonzero(is_bad(numbers))):
            raise InputError(f"{name} has {counted(count, f'{kind} value')}")
    return np.asarray(numbers)


def refuse_masked(name: str, values: Any) -> None:
    if np.ma.is_masked(values):
        raise InputError(f"{name} has missing (masked) values")


def _targets(y: Any, log_target: bool) -> Matrix:
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    if isinstance(y, str):
        raise InputError("y can name a column only of a lazy frame: pass the column itself")
    Y = finite_floats("the target y", y.toarray() if scipy.sparse.issparse(y) else y)
    if Y.ndim not in (1, 2) or Y.shape[1:] == (0,):
        raise InputError(f"y must be a vector or have a column a target, not the shape {Y.shape}")
    if log_target and (Y <= 0).any():
        raise InputError(f"log_target needs a positive target, but y has the value {Y.min():g}")
    Y = Y[:, None] if Y.ndim == 1 else Y
    return np.log(Y) if log_target else Y


def checked_weights(weights: Any, n_rows: int) -> Vector:
    if weights is None:
        return np.ones(n_rows)
    values = finite_floats("sample_weight", weights)
    if values.ndim > 1:
        raise InputError(f"sample_weight must be a vector, not of the shape {values.shape}")
    if (values < 0).any():
        raise InputError(f"sample_weight has the negative value {values.min():g}")
    return values if values.ndim else np.full(n_rows, values)


def _cells(name: str, values: Any) -> Cells:
    if not nw.dependencies.is_into_series(values):
        array = np.asarray(values)
        if array.ndim != 1:
            raise InputError(f"{name} must have one value a row, not the shape {array.shape}")
        if array.dtype.kind in "mM":  # Polars knows only the finer units.
            array = array.astype(f"{array.dtype.kind}8[us]")
        values = nw.new_series(
            name, array.tolist() if array.dtype == object else array, backend="polars"
        )
    return read_cells(name, nw.from_native(values, series_only=True))


def _times(time: Any) -> Vector:
    refuse_masked("time", time)
    cells = _cells("time", time)
    if isinstance(cells, Labels):
        raise InputError("time must hold dates or numbers, not text")
    return finite_floats("time", cells.values)
