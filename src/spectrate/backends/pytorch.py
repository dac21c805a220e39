"""The PyTorch backend, for a GPU. Arrays cross to the device for one call, and results return."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.backends.tensors import Terms, multiply, values
from spectrate.errors import InputError
from spectrate.kernels.profiles import Form, Term
from spectrate.threads import spans, thread_count

_CACHED_ENTRIES, _MOST_ENTRIES = 2**17, 2**28
_HOST_ENTRIES = 2**22  # A block that passes through the host must be small beside `max_memory`.
_BYTES_PER_ENTRY = 128  # Eight float64 temporaries, in half of the free memory.
_WORTH_COMPILING = 2**32


@dataclass
class Torch:
    """Compiling takes seconds, so products are fused only after `unfused_entries` kernel values."""

    device: torch.device
    unfused_entries: float = math.inf

    @classmethod
    def on(cls, name: str) -> Self:
        if name != "cpu":
            _require_card(int(name.partition(":")[2] or 0))
        _require_full_precision(device := torch.device(name))
        if name == "cpu":
            return cls(device)
        # PyTorch loads its CUDA linear algebra on first use, which threads must not race to do.
        torch.linalg.cholesky_ex(torch.ones((1, 1), dtype=torch.float32, device=device))
        compiles = find_spec("triton") and torch.cuda.get_device_capability(device) >= (7, 0)
        return cls(device, _WORTH_COMPILING if compiles else math.inf)

    def block(self, form: Form, a: Matrix, b: Matrix) -> Matrix:
        out, x, z = np.empty((len(a), len(b)), a.dtype), self._put(a), self._put(b)
        kernel = _evaluator(form, z)
        for rows, columns in self._tiles(len(a), len(b), _HOST_ENTRIES):
            out[rows, columns] = _get(kernel(x[rows], z[columns]))
        return out

    def gram(self, form: Form, points: Matrix) -> Matrix:
        out, x = np.zeros((len(points),) * 2, points.dtype), self._put(points)
        kernel = _evaluator(form, x)
        for rows, columns in self._tiles(len(x), len(x), _HOST_ENTRIES):
            if columns.stop > rows.start:
                tile = kernel(x[rows], x[columns])
                out[rows, columns] = _get(tile.triu(rows.start - columns.start))
        return out.T

    def product(self, form: Form, a: Matrix, b: Matrix, vectors: Matrix) -> Matrix:
        return _get(self._product(form, self._put(a), self._put(b), self._put(vectors)))

    def symmetric_product(self, form: Form, points: Matrix, vectors: Matrix) -> Matrix:
        # A fused loop sums along one axis, so it cannot use each entry twice.
        return self.product(form, points, points, vectors)

    def normal_product(
        self, form: Form, a: Matrix, b: Matrix, vectors: Matrix, weights: Matrix
    ) -> Matrix:
        x, z, v, w = map(self._put, (a, b, vectors, weights))
        fitted = self._product(form, x, z, v[:-1]) + v[-1]
        weighted = (w[:, :, None] * fitted[:, None]).flatten(1)
        sums = torch.vstack([self._product(form, z, x, weighted), weighted.sum(dim=0)])
        return _get(sums).reshape(len(v), w.shape[1], -1).transpose(1, 0, 2)

    def nearest(self, form: Form, a: Matrix, b: Matrix, count: int, limits: Indices) -> Indices:
        found, x, z, ends = np.full((len(a), count), -1), *map(self._put, (a, b, limits))
        kernel, places = _evaluator(form, z), torch.arange(len(b), device=self.device)
        for rows in self._strips(len(a), len(b)):
            reach, end = max(int(limits[rows].max()), 1), ends[rows, None]
            allowed = kernel(x[rows], z[:reach]).masked_fill(places[:reach] >= end, -math.inf)
            best = allowed.topk(min(count, allowed.shape[1])).indices
            found[rows, : best.shape[1]] = _get(best.masked_fill(best >= end, -1))
        return found

    def neighbourhoods(self, form: Form, points: Matrix, members: Indices) -> Matrix:
        if callable(form):
            return np.array([form(points[rows], points[rows]) for rows in members])
        size = members.shape[1]
        out = np.empty((len(members), size, size), points.dtype)
        for batch in self._strips(len(members), size * max(size, points.shape[1])):
            stack = self._put(points[members[batch]])
            out[batch] = _get(values(Terms.of(form, stack), stack, stack))
        return out

    @torch.inference_mode(False)  # type: ignore[untyped-decorator]
    @torch.enable_grad()  # type: ignore[untyped-decorator]
    def gradient(
        self, terms: tuple[Term, ...], points: Matrix, weights: Matrix
    ) -> tuple[Matrix, Matrix]:
        x = self._put(points)
        table, lower = Terms.of(terms, x), self._put(weights).tril(-1)
        leaves = [leaf.requires_grad_() for leaf in (x, table.cubics, table.costs)]
        totals = [torch.zeros_like(leaf) for leaf in leaves]
        # Differentiating keeps a temporary for each column.
        for rows in self._strips(len(x), len(x) * (1 + x.shape[1] // 8)):
            part = (values(table, x[rows], x[: rows.stop]) * lower[rows, : rows.stop]).sum()
            slopes = torch.autograd.grad(part, leaves, materialize_grads=True)
            totals = [total + slope for total, slope in zip(totals, slopes, strict=True)]
        by_points, by_cubic, by_cost = map(_get, totals)
        by_points[0] += by_cost
        return by_points, by_cubic.astype(np.float64)

    def cholesky(self, matrix: Matrix) -> bool:
        factor, failure = torch.linalg.cholesky_ex(self._put_square(matrix, copies=2))
        torch.from_numpy(matrix).copy_(factor)
        return not failure.item() and bool(np.isfinite(matrix[-1, -1]))

    def invert_factor(self, factor: Matrix) -> None:
        lower = self._put_square(factor, copies=2)
        # From the left, so that no panel needs a column that is already overwritten.
        # A panel, its solution and PyTorch's copy of the rest add up to less than a second matrix.
        for panel in spans(len(lower), max(len(lower) // 8, 64)):
            rest = lower[panel.start :, panel.start :]
            factor[panel.start :, panel] = _inverse_columns(rest, panel.stop - panel.start)

    def invert_from_factor(self, factor: Matrix) -> None:
        inverse = torch.cholesky_inverse(self._put_square(factor, copies=3))
        torch.from_numpy(factor).copy_(inverse.tril_())

    def solve_with_factor(self, factor: Matrix, right: Matrix) -> Matrix:
        lower = self._put(factor)
        halfway = torch.linalg.solve_triangular(lower, self._put(right).to(lower), upper=False)
        return _get(torch.linalg.solve_triangular(lower.mT, halfway, upper=True))

    def solve_triangular(self, factor: Matrix, right: Matrix, transposed: bool = False) -> Matrix:
        triangle = self._put(factor.T if transposed else factor)
        known = self._put(right).to(triangle)
        return _get(torch.linalg.solve_triangular(triangle, known, upper=transposed))

    def add_gram(self, matrix: Matrix, columns: Matrix, scale: float) -> None:
        total = self._put_square(matrix, copies=1)
        tall = self._put(columns).to(total)
        torch.from_numpy(matrix).copy_(total.addmm_(tall, tall.mT, alpha=float(scale)).tril_())

    def eigh(self, matrix: Matrix) -> tuple[Vector, Matrix]:
        eigenvalues, vectors = torch.linalg.eigh(self._put_square(matrix, copies=5), UPLO="L")
        return _get(eigenvalues), _get(vectors)

    def _product(self, form: Form, x: Tensor, z: Tensor, vectors: Tensor) -> Tensor:
        self.unfused_entries -= len(x) * len(z)
        apply, vectors = self._multiplier(form, z), vectors.to(z)
        out = z.new_zeros((len(x), vectors.shape[1]), dtype=torch.float64)
        most = _HOST_ENTRIES if callable(form) else _MOST_ENTRIES
        for rows, columns in self._tiles(len(x), len(z), most):
            out[rows] += apply(x[rows], z[columns], vectors[columns])
        return out

    def _multiplier(self, form: Form, like: Tensor) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
        if not callable(form) and self.unfused_entries < 0:
            terms = Terms.of(form, like)
            if not terms.is_wide:
                return partial(self._multiply_fused, terms)
        kernel = _evaluator(form, like)
        return lambda a, b, vectors: kernel(a, b) @ vectors

    def _multiply_fused(self, terms: Terms, a: Tensor, b: Tensor, vectors: Tensor) -> Tensor:
        if self.unfused_entries < 0:
            try:
                return _fused()(terms, a, b, vectors)
            except RuntimeError as error:  # Triton needs a C compiler, which many images lack.
                self.unfused_entries = math.inf
                warnings.warn(f"kernel products run unfused, and slower: {error}", stacklevel=2)
        return multiply(terms, a, b, vectors)

    def _tiles(self, n_rows: int, n_columns: int, most: int) -> Iterator[tuple[slice, slice]]:
        entries = min(self._block_entries(), most)
        width = max(min(n_columns, math.isqrt(entries)), 1)
        return product(spans(n_rows, entries // width), spans(n_columns, width))

    def _strips(self, n_rows: int, entries_in_row: int) -> list[slice]:
        return spans(n_rows, max(self._block_entries() // max(entries_in_row, 1), 1))

    def _block_entries(self) -> int:
        if self.device.type == "cpu":
            return _CACHED_ENTRIES
        share = self._free_bytes() // thread_count()  # Each thread may be at work on a block.
        return min(max(share // _BYTES_PER_ENTRY, _CACHED_ENTRIES), _MOST_ENTRIES)

    def _free_bytes(self) -> int:
        """What the driver has free, and what PyTorch has taken from it but is not using."""
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return int(torch.cuda.mem_get_info(self.device)[0] + cached)

    def _put(self, array: NDArray[Any]) -> Tensor:
        shareable = array.flags.writeable and min(array.strides) >= 0
        return torch.from_numpy(array if shareable else array.copy()).to(self.device)

    def _put_square(self, matrix: Matrix, copies: int) -> Tensor:
        needed = copies * matrix.nbytes
        if self.device.type == "cuda" and needed > (free := self._free_bytes()):
            raise InputError(
                f"a matrix of {len(matrix):,} rows needs {needed / 1e9:.1f} GB on the GPU, which "
                f"has {free / 1e9:.1f} GB free: use solver='iterative', or lower max_memory"
            )
        return self._put(matrix)


def _require_card(index: int) -> None:
    if not torch.backends.cuda.is_built():
        raise InputError(
            f"PyTorch {torch.__version__} was built without CUDA: install a build with it, "
            "by the command at https://pytorch.org/get-started/locally"
        )
    if not torch.cuda.is_available():
        raise InputError("PyTorch finds no GPU: check the driver, and CUDA_VISIBLE_DEVICES")
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"there is no GPU {index}: PyTorch finds {count}, numbered from 0")


def _require_full_precision(device: torch.device) -> None:
    """Tried and not looked up, since several settings and variables can each lower it."""
    units = torch.eye(128, dtype=torch.float32, device=device)
    fine = units * (1 + 2**-20)
    if not torch.equal((fine @ units).float(), fine):
        raise InputError(
            "PyTorch is set to round float32 products (TF32 or autocast), which would spoil the "
            'solution: call torch.set_float32_matmul_precision("highest"), unset '
            "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE, and stay outside torch.autocast"
        )


def _inverse_columns(lower: Tensor, count: int) -> Matrix:
    """The first `count` columns of L⁻¹."""
    units = lower.new_zeros((len(lower), count)).fill_diagonal_(1)
    return _get(torch.linalg.solve_triangular(lower, units, upper=False))


def _evaluator(form: Form, like: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """A function of two blocks is written in NumPy, so its values are found on the host."""
    if callable(form):
        return lambda a, b: like.new_tensor(np.ascontiguousarray(form(_get(a), _get(b))))
    return partial(values, Terms.of(form, like))


@cache
def _fused() -> Any:
    return torch.compile(multiply, dynamic=True)


def _get(tensor: Tensor) -> NDArray[Any]:
    return tensor.cpu().numpy()  # type: ignore[no-any-return]
