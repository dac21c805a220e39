"""A user's X, of any kind, as a checked matrix."""

from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse

from spectrate.arrays import Matrix
from spectrate.encoding import Encoding
from spectrate.errors import InputError


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X)


def is_lazy(X: Any) -> bool:
    return _is_polars_lazy(X) or is_dask(X)


def _is_polars_lazy(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and nw.dependencies.is_polars_lazyframe(X)


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "to_delayed")


def encoded(X: Any, encoding: Encoding | None, n_features: int, owner: str) -> Any:
    """New rows as a dense or sparse matrix. A gap of a kind not met in training is NaN."""
    X = X.collect() if _is_polars_lazy(X) else X
    if encoding is not None and is_frame(X):
        return encoding.with_new_gaps(X)
    features = numeric(X, allow_gaps=encoding is not None)
    if features.shape[1] != n_features:
        raise InputError(
            f"X has {features.shape[1]} features, but {owner} is expecting "
            f"{n_features} features as input"
        )
    if encoding is None:
        return features
    frame = nw.from_numpy(dense(features), schema=list(encoding.inputs), backend="polars")
    return encoding.with_new_gaps(frame.to_native())


def numeric(X: Any, allow_gaps: bool = False) -> Any:
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"
    if not plain:  # The general check takes longer than predicting a row.
        from sklearn.utils import check_array

        X = with_gaps_as_nan(X)
        X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    values = X.data if scipy.sparse.issparse(X) else X
    # A finite sum shows that every value is finite, without a second array.
    if not allow_gaps and not np.isfinite(values.sum()) and not np.isfinite(values).all():
        place = tuple(np.argwhere(~np.isfinite(values))[0])
        column = X.indices[place] if scipy.sparse.issparse(X) else place[1]
        if np.isinf(values[place]):
            raise InputError(f"column {column} of X has infinite values")
        raise InputError(
            f"column {column} of X has NaN or other gaps: pass a data frame to have them filled"
        )
    return X


def dense(features: Any) -> Matrix:
    return np.asarray(
        features.toarray() if scipy.sparse.issparse(features) else features, np.float64
    )


def with_gaps_as_nan(values: Any) -> Any:
    """A cast to float would read what lies under a mask, and make -9.2e18 of NaT."""
    if not isinstance(values, np.ndarray):
        return values
    gaps, plain = np.ma.getmask(values), np.asarray(values)
    if plain.dtype.kind in "mM":
        gaps, plain = gaps | np.isnat(plain), plain.astype(np.float64)
    elif plain.dtype.kind == "O":
        gaps = gaps | np.vectorize(_is_nat, otypes=[bool])(plain)
    elif plain.dtype.kind in "SU" and gaps.any():
        plain = plain.astype(object)
    return np.where(gaps, np.nan, plain) if np.count_nonzero(gaps) else plain


def _is_nat(value: Any) -> bool:
    return isinstance(value, np.datetime64 | np.timedelta64) and bool(np.isnat(value))
