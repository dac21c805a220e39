"""Kernel values between tensors of points: plain enough for PyTorch to fuse and differentiate."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from spectrate.backends.tiles import DOT, EUCLIDEAN, FAR, MANHATTAN, tabulate
from spectrate.kernels.profiles import Term, decay
from spectrate.threads import spans

_FAR = float(FAR)
_WIDE = 48  # From this many coordinates, distances come from one call and not from a loop.
_FUSED_VECTORS = 4  # Each count of vectors up to this is compiled apart.


class Terms(NamedTuple):
    """A `Table` on a device. Its numbers are tensors, so that new values need no new compiling."""

    layout: tuple[tuple[int, ...], ...]
    rates: Tensor
    cubics: Tensor
    costs: Tensor

    @classmethod
    def of(cls, terms: tuple[Term, ...], like: Tensor) -> Self:
        layout, shape, costs = tabulate(terms, float)
        numbers = map(like.new_tensor, (shape[:, 0], shape[:, 1:5], costs))
        return cls(tuple(map(tuple, layout.tolist())), *numbers)

    @property
    def is_wide(self) -> bool:
        return any(labels - start >= _WIDE for start, labels, _, _ in self.layout)


def values(terms: Terms, a: Tensor, b: Tensor) -> Tensor:
    """K(a, b), or a stack of such matrices from stacks of points."""
    parts = []
    for index, (start, labels, end, distance) in enumerate(terms.layout):
        if distance == DOT:
            sums = _products(a[..., start:labels], b[..., start:labels])
            for k in range(labels, end):
                sums = sums + terms.costs[k] * (a[..., :, None, k] == b[..., None, :, k])
            parts.append(terms.cubics[index, 0] * sums)
            continue
        sums = _distances(a[..., start:labels], b[..., start:labels], distance == MANHATTAN)
        for k in range(labels, end):
            sums = sums + terms.costs[k] * (a[..., :, None, k] != b[..., None, :, k])
        if distance == EUCLIDEAN:  # The floor gives coincident points a slope of 0, and not NaN.
            sums = sums.clamp(min=1e-36).sqrt()
        s = (terms.rates[index] * sums).clamp(max=_FAR)
        parts.append(decay(s, terms.cubics[index], torch.exp))
    return sum(parts[1:], parts[0])


def multiply(terms: Terms, a: Tensor, b: Tensor, vectors: Tensor) -> Tensor:
    """K(a, b)·vectors. Written as sums, it compiles to one loop that never stores K."""
    block = values(terms, a, b)
    if vectors.shape[1] > _FUSED_VECTORS:
        return block @ vectors
    return torch.stack([(block * vector).sum(dim=1) for vector in vectors.unbind(1)], dim=1)


def _products(a: Tensor, b: Tensor) -> Tensor:
    """Σxz, which for a few coordinates is written as a sum so that it fuses with the rest."""
    if a.shape[-1] >= _WIDE:
        return a @ b.mT
    sums = a.new_zeros((*a.shape[:-1], b.shape[-2]))
    for k in range(a.shape[-1]):
        sums = sums.addcmul(a[..., :, None, k], b[..., None, :, k])
    return sums


def _distances(a: Tensor, b: Tensor, manhattan: bool) -> Tensor:
    """Σ|δ| or Σδ²."""
    if a.shape[-1] >= _WIDE:
        return torch.cdist(a, b, p=1) if manhattan else _wide_squares(a, b)
    sums = a.new_zeros((*a.shape[:-1], b.shape[-2]))
    for k in range(a.shape[-1]):
        delta = a[..., :, None, k] - b[..., None, :, k]
        sums = sums + delta.abs() if manhattan else sums.addcmul(delta, delta)
    return sums


def _wide_squares(a: Tensor, b: Tensor) -> Tensor:
    """By ‖a‖² + ‖b‖² - 2⟨a, b⟩, with the few entries where that cancels redone directly."""
    a_norms, b_norms = (a * a).sum(dim=-1)[..., :, None], (b * b).sum(dim=-1)[..., None, :]
    squares = a_norms + b_norms - 2 * a @ b.mT
    close = torch.nonzero(squares <= 1e-3 * a_norms)
    for pairs in spans(len(close), 4096):
        *stack, i, j = close[pairs].unbind(1)
        squares[*stack, i, j] = (a[*stack, i] - b[*stack, j]).square().sum(dim=-1)
    return squares
