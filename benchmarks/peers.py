"""xRFM, with the preprocessing that its manual recommends."""

import contextlib
import io

import numpy as np
import polars as pl
import polars.selectors as cs
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def _plain(X: pl.DataFrame) -> pl.DataFrame:
    return X.with_columns(cs.temporal().dt.epoch("s"), cs.string().fill_null("missing"))


def _columns(X: pl.DataFrame) -> tuple[list[str], list[str]]:
    return X.select(cs.string()).columns, X.select(~cs.string()).columns


def standardiser(X):
    """The function that standardises numbers and one-hot codes text as they are in X."""
    text, numbers = _columns(X)
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=128), text),
    ).fit(_plain(X))
    return lambda rows: encode.transform(_plain(rows))


def xrfm(X, y):
    """Fit a frame, and return the function that predicts one."""
    from xrfm import xRFM

    encode = standardiser(X)
    features = encode(X).astype(np.float32)
    target = ((y - y.mean()) / y.std()).astype(np.float32).reshape(len(y), -1)
    cut = int(0.85 * len(y))
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        model = xRFM(random_state=0, verbose=False)
        model.fit(features[:cut], target[:cut], features[cut:], target[cut:])

    def predict(rows):
        return model.predict(encode(rows).astype(np.float32)) * y.std() + y.mean()

    return predict
