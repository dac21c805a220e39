"""An estimator's parameters, checked once and held as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.errors import InputError
from spectrate.kernels.families import Polynomial
from spectrate.kernels.stated import NAMED
from spectrate.losses import LOGISTIC, LOSSES, SQUARED, Loss
from spectrate.model.fitted_kernel import FittedKernel, KernelsByTarget
from spectrate.solvers.memory import available_memory, parse_size

_KERNEL_NAMES = ("auto", *NAMED, "precomputed")
_SOLVERS = ("auto", "direct", "iterative", "nystrom")


@dataclass(frozen=True)
class Settings:
    """None stands for "auto". `kernel` may also be a callable, which cannot be saved."""

    kernel: str | Polynomial | FittedKernel | KernelsByTarget | None
    length_scale: float | Matrix | None
    alpha: float | Vector | None
    solver: Literal["direct", "iterative", "nystrom"] | None
    n_centers: int | None
    fit_intercept: bool
    validate: bool | None
    max_memory: int | None
    random_state: int
    log_target: bool = False
    drop_wild_rows: bool = False
    loss: str | None = None
    heeds_zeros: bool = False  # Whether a pile of them is a floor. This outlasts choosing a loss.
    classifies: bool = False  # Whether the targets are the indicators of classes.

    @classmethod
    def of(cls, parameters: Mapping[str, Any], classifies: bool = False) -> Self:
        given = {
            k: None if isinstance(v, str) and v == "auto" else v for k, v in parameters.items()
        }
        if not (isinstance(given["kernel"], Polynomial) or callable(given["kernel"])):
            _require_one_of("kernel", parameters["kernel"], _KERNEL_NAMES)
        _require_one_of("solver", parameters["solver"], _SOLVERS)
        _require_one_of("validate", parameters["validate"], ("auto", True, False))
        for name in {"fit_intercept", "log_target", "drop_wild_rows"} & given.keys():
            _require_one_of(name, parameters[name], (True, False))
        _check_loss(parameters["loss"], classifies, bool(given.get("log_target")))
        centres = given["n_centers"]
        if centres is not None and not (isinstance(centres, int | np.integer) and centres > 0):
            raise InputError(f"n_centers must be 'auto' or a positive integer, not {centres!r}")
        return cls(
            kernel=given["kernel"],
            length_scale=_length_scale(given["length_scale"], given["kernel"]),
            alpha=_alpha(given["alpha"]),
            solver=_solver(given["solver"], centres),
            n_centers=None if centres is None else int(centres),
            fit_intercept=bool(given["fit_intercept"]),
            validate=None if given["validate"] is None else bool(given["validate"]),
            max_memory=None if given["max_memory"] is None else parse_size(given["max_memory"]),
            random_state=_seed(given["random_state"]),
            log_target=bool(given.get("log_target")),
            drop_wild_rows=bool(given.get("drop_wild_rows")),
            loss=given["loss"],
            classifies=classifies,
            heeds_zeros=given["loss"] is None and not (classifies or given.get("log_target")),
        )

    @property
    def memory(self) -> int:
        return self.max_memory or available_memory()

    @property
    def target_loss(self) -> Loss:
        """The loss that says what the targets are. Classes may yet be fitted by least squares."""
        return LOGISTIC if self.classifies else LOSSES[self.loss or SQUARED.name]

    @property
    def fitted_kernel(self) -> FittedKernel | None:
        """A kernel from an earlier fit, or the first of several, which all encode rows alike."""
        kernel = self.kernel[0] if isinstance(self.kernel, KernelsByTarget) else self.kernel
        return kernel if isinstance(kernel, FittedKernel) else None

    @property
    def chooses_kernel(self) -> bool:
        named = isinstance(self.kernel, Polynomial | str) and self.kernel != "precomputed"
        return self.kernel is None or (named and self.length_scale is None)

    @property
    def validates(self) -> bool:
        return self.tunes if self.validate is None else self.validate

    @property
    def tunes(self) -> bool:
        return self.chooses_kernel or self.alpha is None

    def alphas(self, n_targets: int) -> Vector | None:
        """The stated α of each target."""
        if self.alpha is None:
            return None
        if (count := np.asarray(self.alpha).size) not in (1, n_targets):
            raise InputError(f"alpha has {count} values, for {n_targets} targets")
        return np.full(n_targets, self.alpha)


def _require_one_of(name: str, value: Any, allowed: tuple[Any, ...]) -> None:
    if not (np.isscalar(value) and value in allowed):
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def _check_loss(name: Any, classifies: bool, log_target: bool) -> None:
    offered = [
        n for n, loss in LOSSES.items() if loss is SQUARED or loss.is_for_classes == classifies
    ]
    _require_one_of("loss", name, ("auto", *offered))
    if log_target and name not in ("auto", SQUARED.name):
        raise InputError(f"the {name} loss has a link of its own: leave log_target off")


def _numbers(name: str, value: Any) -> Matrix:
    try:
        return np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be 'auto' or numeric, not {value!r}") from None


def _length_scale(value: Any, kernel: Any) -> float | Matrix | None:
    if value is None:
        return None
    is_fitted = isinstance(kernel, FittedKernel | KernelsByTarget)
    if is_fitted and np.array_equal(value, kernel.length_scale):
        return None
    if is_fitted or kernel == "precomputed":
        raise InputError("a precomputed or fitted kernel has no use for length_scale")
    scale = _numbers("length_scale", value)
    if not (np.isfinite(scale) if scale.ndim > 1 else scale > 0).all():
        raise InputError(f"length_scale must be positive, or a finite matrix, not {value!r}")
    return scale if scale.ndim else float(scale)


def _alpha(value: Any) -> float | Vector | None:
    if value is None:
        return None
    alpha = _numbers("alpha", value)
    if alpha.ndim > 1 or not (np.isfinite(alpha) & (alpha >= 0)).all():
        raise InputError(
            f"alpha must be finite and at least 0, or one such a target, not {value!r}"
        )
    return alpha if alpha.ndim else float(alpha)


def _solver(solver: Any, n_centers: Any) -> Any:
    if n_centers is not None and solver not in (None, "nystrom"):
        raise InputError(f"n_centers is for the 'nystrom' solver, not for {solver!r}")
    return solver if n_centers is None else "nystrom"


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    try:
        return int(np.random.default_rng(random_state).integers(2**62))
    except (TypeError, ValueError):
        raise InputError(f"random_state must be a seed, not {random_state!r}") from None
