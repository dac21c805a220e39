"""A plain tree as one safetensors file, with a version and a checksum.

Each numeric array is a tensor, named after its first place in the tree. The rest is JSON in one
more tensor, as labels can make it longer than the 100 MB that safetensors allows its header.
"""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from spectrate.atomic import replacing
from spectrate.errors import InputError

FORMAT = 2

Tensors: TypeAlias = dict[str, NDArray[Any]]

_VERSION_KEY = "spectrate_format"


def write_tree(path: Path, tree: Any) -> None:
    tensors = _packed(tree)
    metadata = {_VERSION_KEY: str(FORMAT), "sha256": _checksum("", tensors)}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(tensors, metadata))


def read_contents(path: Path) -> tuple[int, bytes, Tensors]:
    """The format, the JSON and the other tensors of a file that is whole."""
    path.open("rb").close()  # the system's own error says best why a file cannot be opened
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = _version(path, metadata.get(_VERSION_KEY, ""))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is not a spectrate model, or is cut short or damaged") from error
    in_header = metadata.get("record", "")  # Where format 1 has its JSON.
    if metadata.get("sha256") != _checksum(in_header, tensors):
        raise InputError(f"{path} was altered or damaged after it was saved: its checksum is wrong")
    text = tensors.pop("record").tobytes() if "record" in tensors else in_header.encode()
    return version, text, tensors


def unpacked(document: Any, tensors: Tensors) -> Any:
    """The tree that `write_tree` was given."""
    arrays = {name: array_from(entry, name, tensors) for name, entry in document["arrays"].items()}

    def unpack(node: Any) -> Any:
        match node:
            case {"@array": name}:
                return arrays[name]
            case {"@number": text}:
                return float(text)
            case dict():
                return {key: unpack(item) for key, item in node.items()}
            case list():
                return list(map(unpack, node))
        return node

    return unpack(document["model"])


def array_from(entry: Mapping[str, Any], name: str, tensors: Tensors) -> NDArray[Any]:
    """The array that an entry of the JSON describes: its own labels, or else the tensor `name`."""
    if "labels" in entry:
        return np.array(entry["labels"], dtype=object if entry["objects"] else None)
    return tensors[name].T if entry["transposed"] else tensors[name]


def _packed(tree: Any) -> Tensors:
    tensors: Tensors = {}
    entries: dict[str, Any] = {}
    names: dict[int, str] = {}  # By identity, so that an array in two places is stored once.

    def pack(node: Any, where: str) -> Any:
        match node:
            case np.ndarray():
                if id(node) not in names:
                    names[id(node)], entries[where] = where, _store(node, where, tensors)
                return {"@array": names[id(node)]}
            case float() if not math.isfinite(node):
                return {"@number": str(node)}  # JSON has no infinity.
            case dict():
                return {key: pack(item, f"{where}.{key}") for key, item in node.items()}
            case list():
                return [pack(item, f"{where}.{index}") for index, item in enumerate(node)]
        return node

    text = json.dumps({"model": pack(tree, "model"), "arrays": entries}, allow_nan=False)
    return tensors | {"record": np.frombuffer(text.encode(), np.uint8)}


def _store(array: NDArray[Any], name: str, tensors: Tensors) -> dict[str, Any]:
    """The array's entry in the JSON. Numbers are added to `tensors`."""
    if array.dtype.kind in "biuf":
        # The memory order decides the order of BLAS's sums, and so a prediction's last digits.
        transposed = np.isfortran(array)
        little_endian = array.dtype.newbyteorder("<")
        tensors[name] = np.asarray(array.T if transposed else array, little_endian, order="C")
        return {"transposed": transposed}
    labels = array.tolist()
    if array.ndim != 1 or not all(isinstance(label, str | int | float) for label in labels):
        raise InputError(f"cannot save {name}, which holds neither numbers nor text")
    return {"labels": labels, "objects": array.dtype.kind == "O"}


def _version(path: Path, stated: str) -> int:
    version = int(stated) if stated.isdecimal() else 0
    if version > FORMAT:
        raise InputError(
            f"{path} is in the newer format {version}, and this spectrate reads formats up to "
            f"{FORMAT}: upgrade spectrate"
        )
    if version == 0:
        raise InputError(f"{path} is not a spectrate model")
    return version


def _checksum(in_header: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(in_header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {tensor.shape}".encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
