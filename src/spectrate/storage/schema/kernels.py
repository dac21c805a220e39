"""Kernels, and the maps from encoded rows to their points."""

from spectrate.kernels.families import (
    Custom,
    DotProduct,
    Embedding,
    LinearMap,
    Polynomial,
    Precomputed,
    Radial,
)
from spectrate.kernels.features import Centred, LevelEffects, Warped
from spectrate.kernels.profiles import Profile, Term
from spectrate.storage.kinds import (
    CODE,
    FLOATS,
    INTEGER,
    INTEGERS,
    NUMBER,
    TEXT,
    Field,
    Record,
    Tuple,
    choice,
)

CENTRED = Record("centred", Centred, centre=FLOATS)
LEVEL_EFFECTS = Record("level_effects", LevelEffects, column=INTEGER, effects=FLOATS)
WARPED = Record(
    "warped",
    Warped,
    columns=INTEGERS,
    categories=Tuple(LEVEL_EFFECTS, ...),
    origins=FLOATS,
    units=FLOATS,
    knots=FLOATS,
    ranks=FLOATS,
    means=FLOATS,
    deviations=FLOATS,
    limits=Field(FLOATS | None, format_1=None),
)
LINEAR_MAP = Record("linear_map", LinearMap, weights=FLOATS, mixing=FLOATS | None)
EMBEDDING = Record(
    "embedding",
    Embedding,
    features=CENTRED | WARPED,
    maps=Tuple(LINEAR_MAP, ...),
    n_labels=INTEGER,
)

PROFILE = Record(
    "profile",
    Profile,
    name=TEXT,
    distance=choice("manhattan", "euclidean", "squared", "dot"),
    rate=NUMBER,
    cubic=Tuple(NUMBER, NUMBER, NUMBER, NUMBER),
)
TERM = Record(
    "term",
    Term,
    profile=PROFILE,
    n_coordinates=INTEGER,
    label_costs=Tuple(NUMBER, ...),
    variance=NUMBER,
)
RADIAL = Record("radial", Radial, terms=Tuple(TERM, ...), embed=EMBEDDING)

POLYNOMIAL = Record("polynomial", Polynomial, degree=INTEGER, offset=NUMBER)
DOT_PRODUCT = Record(
    "dot_product",
    DotProduct,
    polynomial=POLYNOMIAL,
    embed=EMBEDDING,
    label_weights=Tuple(NUMBER, ...),
)
PRECOMPUTED = Record("precomputed", Precomputed)
# Listed only so that saving one is refused with the reason.
CUSTOM = Record("custom", Custom, function=CODE, embed=EMBEDDING)

KERNEL = RADIAL | DOT_PRODUCT | PRECOMPUTED | CUSTOM
