"""The model file: a tree of frozen dataclasses as JSON, with its arrays, in one safetensors file.

The annotations of the expected class drive both directions. A file can only choose among the
members of a union that the code declares, so loading never imports or runs anything that it names.
"""

import dataclasses
import hashlib
import json
import math
import os
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from spectrate.atomic import replacing
from spectrate.errors import InputError

FORMAT = 1

Record = TypeVar("Record")
Arrays: TypeAlias = dict[str, NDArray[Any]]

_VERSION_KEY = "spectrate_format"
# Each plain type, with the NumPy scalars that stand for it.
_SCALARS: dict[type, tuple[type, ...]] = {
    NoneType: (NoneType,),
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, np.floating),
    str: (str,),
}


def write_record(path: str | os.PathLike[str], record: object) -> None:
    """Save a dataclass. Any earlier file at `path` stays whole until the new one is."""
    arrays: Arrays = {}
    tree = json.dumps(_dump(record, type(record), "model", arrays), allow_nan=False)
    metadata = {_VERSION_KEY: str(FORMAT), "record": tree, "sha256": _checksum(tree, arrays)}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(arrays, metadata))


def read_record(path: str | os.PathLike[str], kind: type[Record]) -> Record:
    """Load what `write_record` saved, refusing a file that is damaged or is not a `kind`."""
    tree, arrays = _read_file(Path(path))
    try:
        record: Record = _load(json.loads(tree), kind, arrays)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} does not hold a valid model: {error}") from error
    return record


def _read_file(path: Path) -> tuple[str, Arrays]:
    path.open("rb").close()  # the system's own error says best why a file cannot be opened
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get(_VERSION_KEY, ""))
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is not a spectrate model, or is cut short or damaged") from error
    tree = metadata.get("record", "")
    if metadata.get("sha256") != _checksum(tree, arrays):
        raise InputError(f"{path} was altered or damaged after it was saved: its checksum is wrong")
    return tree, arrays


def _check_version(path: Path, version: str) -> None:
    if version.isdecimal() and int(version) > FORMAT:
        raise InputError(
            f"{path} is in the newer format {version}, and this spectrate reads format {FORMAT}: "
            "upgrade spectrate"
        )
    if version != str(FORMAT):
        raise InputError(f"{path} is not a spectrate model")


def _checksum(tree: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(tree.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _dump(value: Any, hint: Any, where: str, arrays: Arrays) -> Any:
    members = _members(hint)
    member = next((m for exact in (True, False) for m in members if _is(value, m, exact)), None)
    if member is None:
        advice = ": a file holds data, never code" if callable(value) else ""
        raise InputError(f"cannot save {where}, which is a {type(value).__name__}{advice}")
    node = _dump_as(value, member, where, arrays)
    return {_tag(member): node} if _is_tagged(members) and value is not None else node


def _dump_as(value: Any, hint: Any, where: str, arrays: Arrays) -> Any:
    base = get_origin(hint) or hint
    if isinstance(base, type) and dataclasses.is_dataclass(base):
        fields = _fields(base).items()
        return {
            name: _dump(getattr(value, name), h, f"{where}.{name}", arrays) for name, h in fields
        }
    if base is tuple:
        items = enumerate(zip(value, _item_hints(hint, len(value)), strict=True))
        return [_dump(item, h, f"{where}.{index}", arrays) for index, (item, h) in items]
    if base is np.ndarray:
        return _dump_array(value, where, arrays)
    if isinstance(value, Enum):
        return value.value
    if base is float and not math.isfinite(value):
        return str(value)  # JSON has no infinity
    return value if value is None or base is Literal else base(value)


def _dump_array(array: NDArray[Any], where: str, arrays: Arrays) -> Any:
    if array.dtype.kind in "biuf":
        # The memory order decides the order of BLAS's sums, and so a prediction's last digits.
        transposed = np.isfortran(array)
        little_endian = array.dtype.newbyteorder("<")
        arrays[where] = np.asarray(array.T if transposed else array, little_endian, order="C")
        return {"array": where, "transposed": transposed}
    labels = array.tolist()
    if array.ndim != 1 or not all(isinstance(label, str | int | float) for label in labels):
        raise InputError(f"cannot save {where}, which holds neither numbers nor text")
    return {"labels": labels, "objects": array.dtype.kind == "O"}


def _load(node: Any, hint: Any, arrays: Arrays) -> Any:
    members = _members(hint)
    if node is None and NoneType in members:
        return None
    member = next((m for m in members if m is not NoneType), NoneType)
    if _is_tagged(members):
        [(tag, node)] = node.items()
        member = {_tag(m): m for m in members}[tag]
    value = _load_as(node, member, arrays)
    if not _is(value, member, exact=True):
        raise TypeError(f"expected {_tag(member)}, not {type(value).__name__}")
    return value


def _load_as(node: Any, hint: Any, arrays: Arrays) -> Any:
    base = get_origin(hint) or hint
    if isinstance(base, type) and dataclasses.is_dataclass(base):
        hints = _fields(base)
        return base(**{name: _load(item, hints[name], arrays) for name, item in node.items()})
    if base is tuple and isinstance(node, list):
        items = zip(node, _item_hints(hint, len(node)), strict=True)
        return tuple(_load(item, item_hint, arrays) for item, item_hint in items)
    if base is np.ndarray and "labels" in node:
        return np.array(node["labels"], dtype=object if node["objects"] else None)
    if base is np.ndarray:
        return arrays[node["array"]].T if node["transposed"] else arrays[node["array"]]
    if isinstance(base, type) and issubclass(base, Enum):
        return base(node)
    return float(node) if base is float and isinstance(node, str) else node


def _is(value: Any, hint: Any, exact: bool) -> bool:
    """Whether `value` is what `hint` describes. Inexactly, an integer passes for a float."""
    base, arguments = get_origin(hint) or hint, get_args(hint)
    if base is Literal:
        return isinstance(value, str | int) and value in arguments
    if base in _SCALARS:
        if not exact:
            return base in (int, float) and isinstance(value, int | np.integer)
        return isinstance(value, _SCALARS[base]) and (base is bool or not isinstance(value, bool))
    if base is np.ndarray:
        return isinstance(value, np.ndarray) and np.issubdtype(value.dtype, _scalar_type(hint))
    if base is tuple:
        return isinstance(value, tuple)
    storable = dataclasses.is_dataclass(base) or (isinstance(base, type) and issubclass(base, Enum))
    return storable and type(value) is base


def _scalar_type(array_hint: Any) -> type:
    """np.floating for NDArray[np.floating[Any]], and np.generic if the hint does not say."""
    scalar = get_args(get_args(array_hint)[1])[0] if get_args(array_hint) else Any
    scalar = get_origin(scalar) or scalar
    return scalar if isinstance(scalar, type) and issubclass(scalar, np.generic) else np.generic


def _members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _is_tagged(members: tuple[Any, ...]) -> bool:
    return sum(member is not NoneType for member in members) > 1


def _tag(hint: Any) -> str:
    name: str = (get_origin(hint) or hint).__name__
    return f"{_scalar_type(hint).__name__} array" if name == "ndarray" else name


def _item_hints(tuple_hint: Any, length: int) -> tuple[Any, ...]:
    hints = get_args(tuple_hint)
    return hints[:1] * length if hints[-1] is ... else hints


@cache
def _fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.init}
