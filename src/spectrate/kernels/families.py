"""The kinds of kernel. Each embeds features as points, and has a `form` to evaluate on those."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.errors import InputError
from spectrate.kernels.base import Kernel
from spectrate.kernels.features import Centred, Warped
from spectrate.kernels.profiles import Form, Profile, Term, runs
from spectrate.threads import spans, threaded_map

_EMBEDDED_AT_ONCE = 2**16


@dataclass(frozen=True)
class LinearMap:
    """Coordinates from a column's shapes: weigh and add them, then mix the columns."""

    weights: Matrix
    mixing: Matrix | None = None

    def __call__(self, shapes: Matrix) -> Matrix:
        scaled: Matrix = np.einsum("sic,sc->ic", shapes, self.weights)
        return scaled if self.mixing is None else scaled @ self.mixing


def place(shapes: Matrix, labels: Matrix, maps: tuple[LinearMap, ...]) -> Matrix:
    """Points: for each map in turn, its coordinates and then the labels."""
    return np.hstack([part for linear_map in maps for part in (linear_map(shapes), labels)])


@dataclass(frozen=True)
class Embedding:
    """Features to points. The last `n_labels` features are category codes, and pass through."""

    features: Centred | Warped
    maps: tuple[LinearMap, ...]
    n_labels: int = 0

    def __post_init__(self) -> None:
        if any(m.weights.shape[1:] != self.features.sources.shape for m in self.maps):
            raise ValueError("an input map does not fit its features")

    @property
    def width(self) -> int:
        return len(self.maps) * (len(self.features.sources) + self.n_labels)

    def __call__(self, X: Matrix) -> Matrix:
        points = np.empty((len(X), self.width))

        def fill(rows: slice) -> None:
            labels = X[rows, X.shape[1] - self.n_labels :]
            points[rows] = place(self.features.shapes(X[rows]), labels, self.maps)

        list(threaded_map(fill, spans(len(X), max(_EMBEDDED_AT_ONCE // X.shape[1], 256))))
        return points


@dataclass(frozen=True)
class Radial(Kernel):
    """A sum of radial terms and, last, perhaps a linear one, each over its own map of features."""

    terms: tuple[Term, ...]
    embed: Embedding

    suits_float32 = True

    def __post_init__(self) -> None:
        # The compiled loops do not check their bounds.
        if sum(term.width for term in self.terms) != self.embed.width:
            raise ValueError("a kernel's terms do not fit its input maps")
        # So the radial terms alone can be evaluated on the same points.
        if not all(term.is_radial for term in self.terms[:-1]):
            raise ValueError("only a kernel's last term may be linear")

    @property
    def form(self) -> Form:
        return self.terms

    @property
    def shape(self) -> Profile | None:
        return self.terms[0].profile if len(self.terms) == 1 and self.nearness else None

    @property
    def nearness(self) -> Form | None:
        return tuple(term for term in self.terms if term.is_radial) or None

    def diagonal(self, points: Matrix) -> Vector:
        return np.asarray(sum(map(Term.diagonal, self.terms, runs(self.terms, points))))

    def __repr__(self) -> str:
        if len(self.terms) == 1:
            return self.terms[0].profile.name
        return " + ".join(f"{term.variance:.3g} {term.profile.name}" for term in self.terms)


@dataclass(frozen=True)
class Polynomial:
    """The kernel (⟨x, z⟩/ℓ² + offset)^degree, where ℓ is the estimator's `length_scale`.

    Parameters
    ----------
    degree : int, default 3
        The highest power, 1 or more.
    offset : float, default 1
        The weight of the lower powers. At 0 there are none.

    Examples
    --------
    >>> import spectrate as sr
    >>> model = sr.AutoKernelRidge(sr.Polynomial(degree=2), length_scale=1, alpha=1e-6)
    >>> model.fit([[0], [1], [2], [3]], [0, 1, 4, 9]).predict([[5]]).round(2)
    array([25.])
    """

    degree: int = 3
    offset: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.degree, Integral) and self.degree >= 1 and self.offset >= 0):
            raise InputError(f"{self} needs a whole degree of 1 or more and an offset of 0 or more")


@dataclass(frozen=True)
class DotProduct(Kernel):
    """A polynomial in the inner product, to which each matching label adds its weight."""

    polynomial: Polynomial
    embed: Embedding
    label_weights: tuple[float, ...] = ()

    @property
    def form(self) -> Form:
        return self._block

    @property
    def shape(self) -> Polynomial:
        return self.polynomial

    def _block(self, a: Matrix, b: Matrix) -> Matrix:
        numbers = a.shape[1] - len(self.label_weights)
        inner = a[:, :numbers] @ b[:, :numbers].T
        for column, weight in enumerate(self.label_weights, numbers):
            inner += weight * (a[:, column, None] == b[:, column])
        inner += self.polynomial.offset
        power = inner
        for _ in range(self.polynomial.degree - 1):  # Many times faster than a general power.
            power = power * inner
        return power

    def __repr__(self) -> str:
        return repr(self.polynomial)


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's function of two blocks of rows."""

    function: Callable[[Matrix, Matrix], Matrix]
    embed: Embedding

    is_trusted = False

    @property
    def form(self) -> Form:
        return self._block

    @property
    def shape(self) -> Callable[[Matrix, Matrix], Matrix]:
        return self.function

    def _block(self, a: Matrix, b: Matrix) -> Matrix:
        values = np.asarray(self.function(a, b), dtype=np.float64)
        if values.shape != (len(a), len(b)):
            raise InputError(
                f"given blocks of {len(a)} and {len(b)} rows, a kernel must return a matrix of "
                f"that shape, but this one returned the shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise InputError("the kernel returned values that are infinite or NaN")
        return values

    def __repr__(self) -> str:
        return repr(self.function)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """New rows arrive as their kernel values, and a centre is the index of its training row."""

    embed = staticmethod(np.asarray)
    shape = "precomputed"
    has_features = False
    is_trusted = False

    @property
    def form(self) -> Form:
        return lambda a, b: a.take(b[:, 0].astype(np.intp), axis=1)


@dataclass(frozen=True)
class Lookup(Precomputed):
    """A precomputed kernel during training, when every point is the index of a row."""

    matrix: Matrix

    @property
    def form(self) -> Form:
        return lambda a, b: self.matrix[a[:, :1].astype(np.intp), b[:, 0].astype(np.intp)]

    def for_new_rows(self) -> Precomputed:
        return Precomputed()
