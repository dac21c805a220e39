"""The words that the schema is written in, and the way between records and a plain tree.

A tree is made of None, booleans, numbers, text, arrays, lists and dictionaries. A file can only
choose among the records that the schema lists, so loading never imports or runs what it names.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from spectrate.errors import InputError

TAG = "@record"
_REQUIRED = object()


class Kind(ABC):
    """What a value may be. `a | b` is the first of the two that fits, and `a | None` optional."""

    def __or__(self, other: "Kind | None") -> "Kind":
        return OneOf(self, NOTHING if other is None else other)

    def dump(self, value: Any, where: str) -> Any:
        """The tree of `value`. `where` names its place, for messages."""
        if not self._takes(value):
            advice = ": a file holds data, never code" if callable(value) else ""
            raise InputError(f"cannot save {where}, which is a {type(value).__name__}{advice}")
        return self._dump(value, where)

    def load(self, node: Any, where: str, version: int) -> Any:
        """The value of a tree that was first written in the format `version`."""
        if not self._reads(node):
            raise ValueError(f"{where} is not {self}")
        return self._load(node, where, version)

    @abstractmethod
    def _takes(self, value: Any) -> bool: ...

    @abstractmethod
    def _reads(self, node: Any) -> bool: ...

    @abstractmethod
    def _dump(self, value: Any, where: str) -> Any: ...

    @abstractmethod
    def _load(self, node: Any, where: str, version: int) -> Any: ...


@dataclass(frozen=True)
class Leaf(Kind):
    """A value that stands in the tree as it is, once `plain` has made a NumPy scalar Python's."""

    description: str
    fits: Callable[[Any], bool]
    plain: Callable[[Any], Any] = lambda value: value

    def __str__(self) -> str:
        return self.description

    def _takes(self, value: Any) -> bool:
        return self.fits(value)

    def _reads(self, node: Any) -> bool:
        return self.fits(node)

    def _dump(self, value: Any, where: str) -> Any:
        return self.plain(value)

    def _load(self, node: Any, where: str, version: int) -> Any:
        return self.plain(node)


class OneOf(Kind):
    def __init__(self, *members: Kind) -> None:
        self.members = members

    def __str__(self) -> str:
        return " or ".join(map(str, self.members))

    def _takes(self, value: Any) -> bool:
        return any(member._takes(value) for member in self.members)

    def _reads(self, node: Any) -> bool:
        return any(member._reads(node) for member in self.members)

    def _dump(self, value: Any, where: str) -> Any:
        return next(m for m in self.members if m._takes(value))._dump(value, where)

    def _load(self, node: Any, where: str, version: int) -> Any:
        return next(m for m in self.members if m._reads(node))._load(node, where, version)


class Tuple(Kind):
    """`Tuple(TEXT, NUMBER)` is a pair, and `Tuple(TEXT, ...)` has any length."""

    def __init__(self, *items: Kind | EllipsisType) -> None:
        self.members = tuple(item for item in items if isinstance(item, Kind))
        self.repeats = items[-1] is ...

    def __str__(self) -> str:
        return "a list" if self.repeats else f"a list of {len(self.members)}"

    def _takes(self, value: Any) -> bool:
        return isinstance(value, tuple) and len(self._kinds(value)) == len(value)

    def _reads(self, node: Any) -> bool:
        return isinstance(node, list) and len(self._kinds(node)) == len(node)

    def _dump(self, value: Any, where: str) -> Any:
        return [kind.dump(value[i], f"{where}.{i}") for i, kind in enumerate(self._kinds(value))]

    def _load(self, node: Any, where: str, version: int) -> Any:
        kinds = enumerate(self._kinds(node))
        return tuple(kind.load(node[i], f"{where}.{i}", version) for i, kind in kinds)

    def _kinds(self, items: Any) -> tuple[Kind, ...]:
        return self.members * len(items) if self.repeats else self.members


@dataclass(frozen=True)
class Field:
    """A record's entry, where its kind alone does not say enough."""

    kind: Kind
    attribute: str | None = None  # Its name in the code, if that is not its key in the file.
    format_1: Any = _REQUIRED  # The attribute's value after loading a file from before this field.
    is_optional: bool = False  # Whether files of a later format may lack it too.


class Record(Kind):
    """A class, saved as `tag` and one key for each argument of its constructor."""

    def __init__(self, tag: str, cls: type, /, **fields: Kind | Field) -> None:
        self.tag, self.cls = tag, cls
        self.fields = {key: f if isinstance(f, Field) else Field(f) for key, f in fields.items()}
        self.attributes = {key: field.attribute or key for key, field in self.fields.items()}

    def __str__(self) -> str:
        return f"the record {self.tag!r}"

    def _takes(self, value: Any) -> bool:
        return type(value) is self.cls  # A subclass would come back without its own behaviour.

    def _reads(self, node: Any) -> bool:
        return isinstance(node, dict) and node.get(TAG) == self.tag

    def _dump(self, value: Any, where: str) -> Any:
        return {TAG: self.tag} | {
            key: field.kind.dump(getattr(value, self.attributes[key]), f"{where}.{key}")
            for key, field in self.fields.items()
        }

    def _load(self, node: Any, where: str, version: int) -> Any:
        if surplus := node.keys() - {TAG, *self.fields}:
            raise ValueError(f"{where} has the unknown key {min(surplus)!r}")
        values = {}
        for key, field in self.fields.items():
            if key in node:
                values[self.attributes[key]] = field.kind.load(node[key], f"{where}.{key}", version)
            elif (version == 1 or field.is_optional) and field.format_1 is not _REQUIRED:
                values[self.attributes[key]] = field.format_1
            else:
                raise ValueError(f"{where} lacks {key!r}")
        return self.cls(**values)


def choice(*words: str) -> Kind:
    """One of a few fixed words."""
    return Leaf(f"one of {words}", lambda value: isinstance(value, str) and value in words, str)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _is_number(value: Any) -> bool:
    return isinstance(value, float | np.floating) or _is_integer(value)


def _is_array_of(dtype_kinds: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, np.ndarray) and value.dtype.kind in dtype_kinds


NOTHING = Leaf("null", lambda value: value is None)
BOOLEAN = Leaf("true or false", lambda value: isinstance(value, bool | np.bool_), bool)
INTEGER = Leaf("a whole number", _is_integer, int)
NUMBER = Leaf("a number", _is_number, float)
TEXT = Leaf("text", lambda value: isinstance(value, str), str)
INTEGERS = Leaf("an array of integers", _is_array_of("iu"))
FLOATS = Leaf("an array of floats", _is_array_of("f"))
LABELS = Leaf("an array of numbers or text", lambda value: isinstance(value, np.ndarray))
CODE = Leaf("something that a file can hold", lambda value: False)
