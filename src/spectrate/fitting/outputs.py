"""Several targets: they share a kernel wherever that costs none of them accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from spectrate.arrays import Indices
from spectrate.backends import Backend
from spectrate.errors import InputError
from spectrate.fitting.coded_targets import model_without_codes
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.loss_choice import loss_names
from spectrate.fitting.settings import Settings
from spectrate.losses import POISSON, SQUARED
from spectrate.model.fitted_kernel import FittedKernel, KernelsByTarget
from spectrate.model.record import Model
from spectrate.rows.copies import merge_copies
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Sharing:
    pilot_rows: int = 800  # Kernels that differ enough to matter do so on this many rows.
    probes: int = 3  # So many targets must gain nothing alone before the rest are taken to.
    least_gain: float = 0.05  # Of the error, for a target to get a kernel of its own,
    chance_gain: float = 1.5  # and this over √rows, by which two equally good fits differ.


SHARING = Sharing()


def train_outputs(
    settings: Settings, inputs: Inputs, backend: Backend
) -> tuple[tuple[Model, ...], Indices]:
    """A model for each set of targets, and for each target its model's position."""
    n_targets, stated = inputs.sample.Y.shape[1], settings.kernel
    if isinstance(stated, KernelsByTarget) and len(stated) != n_targets:
        raise InputError(f"the kernels are for {len(stated)} targets, but y has {n_targets}")
    if settings.loss == POISSON.name and not inputs.sample.Y.any(axis=0).all():
        raise InputError("the poisson loss needs a target that is not zero in every row")
    names = np.array(loss_names(settings, inputs.sample))
    fits = {
        name: _SubsetFits(replace(settings, loss=name), inputs, backend) for name in names.tolist()
    }
    # Under any other loss, each target weighs the rows in its own way.
    sets = list(np.flatnonzero(names != SQUARED.name)[:, None])
    if SQUARED.name in fits:
        sets += _squared_sets(fits[SQUARED.name], np.flatnonzero(names == SQUARED.name))
    sets.sort(key=lambda targets: int(targets[0]))
    models, owners = [], np.empty(n_targets, int)
    for index, targets in enumerate(sets):
        kernel = stated[targets[0]] if isinstance(stated, KernelsByTarget) else None
        models.append(fits[names[targets[0]]].model(targets, kernel))
        owners[targets] = index
    return tuple(models), owners


def _squared_sets(fits: "_SubsetFits", targets: Indices) -> list[Indices]:
    settings = fits.settings
    if isinstance(settings.kernel, KernelsByTarget):
        owners = settings.kernel.owners[targets]
        return [targets[owners == owner] for owner in np.unique(owners)]
    if len(targets) == 1 or not settings.chooses_kernel or settings.length_scale is not None:
        return [targets]
    return (fits if _is_own_pilot(settings, fits.inputs) else fits.on_pilot()).sets(targets)


def _is_own_pilot(settings: Settings, inputs: Inputs) -> bool:
    is_small = inputs.rows is None and len(inputs.sample) <= SHARING.pilot_rows
    return is_small and settings.validates and inputs.sample.time is None


@dataclass(frozen=True)
class _SubsetFits:
    """Fits of some of the targets, none of which is made twice."""

    settings: Settings
    inputs: Inputs
    backend: Backend
    made: dict[tuple[int, ...], Model] = field(default_factory=dict)

    def on_pilot(self) -> "_SubsetFits":
        sample = merge_copies(replace(self.inputs.sample, time=None))
        pilot = sample.at_most(SHARING.pilot_rows, np.random.default_rng(0))
        if pilot.groups is not None and not np.ptp(pilot.groups):
            pilot = replace(pilot, groups=None)
        settings = replace(self.settings, validate=True, solver=None, n_centers=None)
        return _SubsetFits(settings, replace(self.inputs, sample=pilot, rows=None), self.backend)

    def model(self, targets: Indices, kernel: FittedKernel | None = None) -> Model:
        if kernel is not None:
            return self._train(replace(self.settings, kernel=kernel), targets)
        if (key := tuple(targets.tolist())) not in self.made:
            self.made[key] = self._train(self.settings, targets)
        return self.made[key]

    def sets(self, targets: Indices) -> list[Indices]:
        """Split `targets` wherever one of them does better alone, with those that go with it."""
        if len(targets) == 1:
            return [targets]
        shared, n_rows = self.model(targets).validated.mse, len(self.inputs.sample)
        bar = shared * np.exp(-max(SHARING.least_gain, SHARING.chance_gain / np.sqrt(n_rows)))
        for probe in _least_alike(self.inputs.sample, targets):
            alone = self.model(targets[[probe]])
            if alone.validated.mse[0] < bar[probe]:
                leaves = np.arange(len(targets)) == probe
                if len(targets) > 2:
                    borrowed = replace(self.settings, kernel=alone.kernel, validate=True)
                    follows = leaves | (self._train(borrowed, targets).validated.mse < bar)
                    leaves = leaves if follows.all() else follows
                return [*self.sets(targets[leaves]), *self.sets(targets[~leaves])]
        return [targets]

    def _train(self, settings: Settings, targets: Indices) -> Model:
        inputs, select = self.inputs, partial(Sample.with_targets, targets=targets)
        if len(targets) == inputs.sample.Y.shape[1]:
            return model_without_codes(settings, inputs, self.backend)
        alphas = settings.alphas(inputs.sample.Y.shape[1])
        settings = settings if alphas is None else replace(settings, alpha=alphas[targets])
        rows = inputs.rows and inputs.rows.mapped(select)
        inputs = replace(inputs, sample=select(inputs.sample), rows=rows)
        return model_without_codes(settings, inputs, self.backend)


def _least_alike(sample: Sample, targets: Indices) -> Iterator[int]:
    """A few positions in `targets`, each the least like their main trend and the earlier ones."""
    Y = sample.Y[:, targets]
    Y = (Y - sample.mean(Y)) * np.sqrt(sample.weights)[:, None]
    lengths = np.linalg.norm(Y, axis=0)
    Y = Y / np.where(lengths > 0, lengths, 1)
    trend = np.linalg.svd(Y, full_matrices=False)[0][:, 0]
    # Rounded, so that chance in the last digits does not break the tie between two targets.
    likeness = np.where(lengths > 0, np.abs(trend @ Y).round(6), np.inf)
    for _ in range(min(SHARING.probes, int(np.count_nonzero(lengths)))):
        yield (probe := int(likeness.argmin()))
        likeness = np.maximum(likeness, np.abs(Y[:, probe] @ Y))
        likeness[probe] = np.inf
