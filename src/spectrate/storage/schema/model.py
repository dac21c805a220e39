"""What a fit found, and the estimator around it."""

from spectrate.estimators.fitted import Fitted
from spectrate.fitting.settings import Settings
from spectrate.model.classes import Classes
from spectrate.model.intervals import Intervals, Novelty
from spectrate.model.predictor import Correction, Expansion
from spectrate.model.record import FittedKernel, Model, Validation
from spectrate.storage.kinds import (
    BOOLEAN,
    FLOATS,
    INTEGER,
    LABELS,
    NUMBER,
    TEXT,
    Record,
    Tuple,
    choice,
)
from spectrate.storage.schema.encoding import ENCODING
from spectrate.storage.schema.kernels import KERNEL, POLYNOMIAL

FITTED_KERNEL = Record(
    "fitted_kernel",
    FittedKernel,
    kernel=KERNEL,
    n_features=INTEGER,
    encoding=ENCODING | None,
    length_scale=NUMBER | FLOATS | None,
)
CORRECTION = Record("correction", Correction, points=FLOATS, residuals=FLOATS, noise=FLOATS)
EXPANSION = Record(
    "expansion",
    Expansion,
    centres=FLOATS,
    coefficients=FLOATS,
    intercepts=FLOATS,
    correction=CORRECTION | None,
)
VALIDATION = Record(
    "validation",
    Validation,
    mse=FLOATS,
    mae=FLOATS,
    effective_dimension=FLOATS,
    points=FLOATS,
    predictions=FLOATS,
    residuals=FLOATS,
    weights=FLOATS,
    observations=NUMBER,
)
MODEL = Record(
    "model",
    Model,
    kernel=FITTED_KERNEL,
    expansion=EXPANSION,
    alphas=FLOATS,
    total_weight=NUMBER,
    solver=TEXT,
    reason=TEXT,
    probe=FLOATS,
    validation=VALIDATION | None,
)

NOVELTY = Record("novelty", Novelty, landmarks=FLOATS, whitening=FLOATS, noise=FLOATS)
INTERVALS = Record(
    "intervals",
    Intervals,
    novelty=NOVELTY | None,
    knots=FLOATS,
    sizes=FLOATS,
    trend=EXPANSION | None,
    scores=FLOATS,
    coverage=FLOATS,
)
CLASSES = Record("classes", Classes, labels=LABELS, slope=NUMBER, offsets=FLOATS)

SETTINGS = Record(
    "settings",
    Settings,
    kernel=TEXT | POLYNOMIAL | FITTED_KERNEL | None,
    length_scale=NUMBER | FLOATS | None,
    alpha=NUMBER | FLOATS | None,
    solver=choice("direct", "iterative", "nystrom") | None,
    n_centers=INTEGER | None,
    fit_intercept=BOOLEAN,
    validate=BOOLEAN | None,
    max_memory=INTEGER | None,
    random_state=INTEGER,
    log_target=BOOLEAN,
)
FITTED = Record(
    "fitted",
    Fitted,
    settings=SETTINGS,
    model=MODEL,
    flat=BOOLEAN,
    feature_names=Tuple(TEXT, ...) | None,
    intervals=INTERVALS | None,
    classes=CLASSES | None,
)
