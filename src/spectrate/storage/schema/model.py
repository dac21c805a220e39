"""What a fit found, and the estimator around it."""

from spectrate.estimators.fitted import Fitted, Headings
from spectrate.fitting.settings import Settings
from spectrate.losses import LOSSES
from spectrate.model.amounts import AmountIntervals
from spectrate.model.classes import Classes
from spectrate.model.conformal import Caps, Conformal
from spectrate.model.fitted_kernel import FittedKernel, KernelsByTarget
from spectrate.model.format_1 import NearestResiduals
from spectrate.model.intervals import Intervals, Scale
from spectrate.model.local import LocalFit, LocalPosterior
from spectrate.model.noise import NoiseModel
from spectrate.model.posterior import ExactPosterior, NearbyPosterior
from spectrate.model.predictor import Expansion
from spectrate.model.ranges import Ranges
from spectrate.model.record import Model, Validation
from spectrate.model.values import ValueEffects
from spectrate.storage.kinds import (
    BOOLEAN,
    FLOATS,
    INTEGER,
    INTEGERS,
    LABELS,
    NUMBER,
    TEXT,
    Field,
    Record,
    Tuple,
    choice,
)
from spectrate.storage.schema.encoding import ENCODING, SPELLING
from spectrate.storage.schema.kernels import KERNEL, POLYNOMIAL

FITTED_KERNEL = Record(
    "fitted_kernel",
    FittedKernel,
    kernel=KERNEL,
    n_features=INTEGER,
    encoding=ENCODING | None,
    length_scale=NUMBER | FLOATS | None,
)
KERNELS_BY_TARGET = Record(
    "kernels_by_target", KernelsByTarget, kernels=Tuple(FITTED_KERNEL, ...), owners=INTEGERS
)
_GIVEN_ROWS = {"points": FLOATS, "weights": FLOATS, "alphas": FLOATS, "intercept": BOOLEAN}
LOCAL_POSTERIOR = Record("local_posterior", LocalPosterior, **_GIVEN_ROWS, n_neighbours=INTEGER)
EXACT_POSTERIOR = Record("exact_posterior", ExactPosterior, **_GIVEN_ROWS)
NEARBY_POSTERIOR = Record(
    "nearby_posterior",
    NearbyPosterior,
    **_GIVEN_ROWS,
    multiple=NUMBER,
    n_pivots=INTEGER,
    n_neighbours=INTEGER,
)
POSTERIOR = EXACT_POSTERIOR | NEARBY_POSTERIOR | LOCAL_POSTERIOR
LOCAL_FIT = Record("local_fit", LocalFit, posterior=LOCAL_POSTERIOR, residuals=FLOATS)
CORRECTION = Record("correction", NearestResiduals, points=FLOATS, residuals=FLOATS, noise=FLOATS)
EXPANSION = Record(
    "expansion",
    Expansion,
    centres=FLOATS,
    coefficients=FLOATS,
    intercepts=FLOATS,
    correction=LOCAL_FIT | CORRECTION | None,
)
VALIDATION = Record(
    "validation",
    Validation,
    mse=FLOATS,
    mae=FLOATS,
    deviance=FLOATS,
    effective_dimension=FLOATS,
    features=FLOATS,
    targets=FLOATS,
    residuals=FLOATS,
    variances=FLOATS,
    weights=FLOATS,
    counts=FLOATS,
    groups=Field(INTEGERS | None, format_1=None),
    origins=Field(INTEGERS | None, format_1=None),
    is_forward=Field(BOOLEAN, format_1=False),
)
RANGES = Record(
    "ranges",
    Ranges,
    low=FLOATS,
    high=FLOATS,
    deviations=FLOATS,
    fences=FLOATS,
    n_rows=INTEGER,
    empty_shares=FLOATS,
    rare_levels=FLOATS,
)
VALUE_EFFECTS = Record(
    "value_effects", ValueEffects, column=INTEGER, target=INTEGER, values=FLOATS, effects=FLOATS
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
    posterior=Field(POSTERIOR | None, format_1=None),
    amplitudes=Field(FLOATS | None, format_1=None),
    ranges=Field(RANGES | None, format_1=None),
    notes=Field(Tuple(TEXT, ...), format_1=()),
    wild_rows=Field(Tuple(INTEGER, ...), format_1=()),
    wild_values=Field(Tuple(Tuple(NUMBER, NUMBER), ...), format_1=()),
    loss=Field(choice(*LOSSES), attribute="loss_name", format_1="squared"),
    limits=Field(FLOATS | None, format_1=None),
    value_effects=Field(Tuple(VALUE_EFFECTS, ...), format_1=(), is_optional=True),
)

NOISE_MODEL = Record(
    "noise_model",
    NoiseModel,
    knots=FLOATS,
    heights=FLOATS,
    level_effects=Tuple(FLOATS, ...),
    landmarks=FLOATS,
    coefficients=FLOATS,
)
SCALE = Record(
    "scale",
    Scale,
    noise=FLOATS,
    ceilings=FLOATS,
    sizes=FLOATS,
    far_sizes=FLOATS,
    columns=INTEGERS,
    noise_models=Tuple(NOISE_MODEL, ...),
)
CONFORMAL = Record(
    "conformal",
    Conformal,
    scores=FLOATS,
    shares=FLOATS,
    n_units=NUMBER,
    unit=TEXT,
    is_symmetric=BOOLEAN,
)
CAPS = Record("caps", Caps, values=FLOATS, tested=FLOATS)
INTERVALS = Record(
    "intervals",
    Intervals,
    scale=SCALE,
    amplitudes=FLOATS,
    effects=FLOATS,
    conformal=CONFORMAL,
    caps=CAPS,
)
AMOUNT_INTERVALS = Record(
    "amount_intervals", AmountIntervals, sizes=FLOATS, ceiling=NUMBER, effects=FLOATS
)
CLASSES = Record(
    "classes",
    Classes,
    labels=LABELS,
    slope=NUMBER,
    offsets=FLOATS,
    class_weight=Field(choice("balanced") | FLOATS | None, format_1=None),
    against_rest=Field(BOOLEAN, format_1=False, is_optional=True),
)

SETTINGS = Record(
    "settings",
    Settings,
    kernel=TEXT | POLYNOMIAL | FITTED_KERNEL | KERNELS_BY_TARGET | None,
    length_scale=NUMBER | FLOATS | None,
    alpha=NUMBER | FLOATS | None,
    solver=choice("direct", "iterative", "nystrom") | None,
    n_centers=INTEGER | None,
    fit_intercept=BOOLEAN,
    validate=BOOLEAN | None,
    max_memory=INTEGER | None,
    random_state=INTEGER,
    log_target=BOOLEAN,
    drop_wild_rows=Field(BOOLEAN, format_1=False),
    loss=Field(choice(*LOSSES) | None, format_1=None),
    heeds_zeros=Field(BOOLEAN, format_1=False),
    classifies=Field(BOOLEAN, format_1=False),
)
HEADINGS = Record(
    "headings",
    Headings,
    targets=Tuple(TEXT, ...),
    spellings=Tuple(SPELLING, ...),
    weight=TEXT | None,
    exposure=TEXT | None,
)
FITTED = Record(
    "fitted",
    Fitted,
    settings=SETTINGS,
    models=Tuple(MODEL, ...),
    owners=INTEGERS,
    flat=BOOLEAN,
    feature_names=Tuple(TEXT, ...) | None,
    intervals=Tuple(INTERVALS | AMOUNT_INTERVALS, ...) | None,
    classes=CLASSES | None,
    headings=Field(HEADINGS | None, format_1=None),
)
