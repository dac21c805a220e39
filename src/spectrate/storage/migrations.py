"""From the tree of an older file to that of today's format, on plain data.

Nothing here may use the schema or the classes that it names: those move on, and old files do not.
A field that is merely new needs no migration, only `format_1=` in its line of the schema.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from spectrate.storage.container import Tensors, array_from
from spectrate.storage.kinds import TAG

Node: TypeAlias = dict[str, Any]


def from_format_1(tree: Node, tensors: Tensors) -> Node:
    """Format 2's tree, with the arrays in their places."""
    return _record("fitted", tree, tensors)


def _with_spelling(measured: Node) -> Node:
    """Format 1 kept only a column's kind and zone, so its spelling binds no new rows."""
    blanks = dict.fromkeys(("currency", "unit", "decimal", "thousands", "date_format"), "")
    kept = {"kind": measured.pop("kind"), "zone": measured.pop("zone")}
    spelling = {TAG: "spelling", **kept, **blanks, "missing": [], "learned": False}
    return measured | {"spelling": spelling | {"first_year": 1970}}


def _with_left_out_rows(validation: Node) -> Node:
    """Format 1 kept neither their features nor their variances, so intervals do without."""
    residuals, n_rows = validation["residuals"], len(validation.pop("points"))
    targets = validation.pop("predictions") + residuals
    counts = np.full(n_rows, validation.pop("observations") / n_rows)
    rows = {"features": np.empty((n_rows, 0)), "targets": targets, "counts": counts}
    return (
        validation | rows | {"variances": np.zeros_like(residuals), "deviance": validation["mse"]}
    )


def _with_one_logit(classes: Node) -> Node:
    """Format 1 gave the first of two classes the score 1 - s, where it now has 0."""
    if len(classes["labels"]) > 2:
        return classes
    slope, offsets = classes["slope"], classes["offsets"]
    return classes | {"slope": 2 * slope, "offsets": offsets + np.array([slope, 0])}


def _with_one_model(fitted: Node) -> Node:
    """Its intervals are calibrated again, from the left-out errors, when they are first wanted."""
    model = fitted.pop("model")
    owners = np.zeros(len(model["alphas"]), np.int64)
    return fitted | {"models": [model], "owners": owners, "intervals": None}


# For each tag whose record has changed shape since format 1: a function from the old record to the
# new. It gets a dictionary with arrays in place, and the records inside it already reshaped.
_RESHAPED: dict[str, Callable[[Node], Node]] = {
    "classes": _with_one_logit,
    "fitted": _with_one_model,
    "measured": _with_spelling,
    "validation": _with_left_out_rows,
}

# Format 1 tags a record only where there is a choice. It then wraps it as {class name: record}.
_TAG_OF_CLASS = {
    "Category": "category",
    "Centred": "centred",
    "DotProduct": "dot_product",
    "FittedKernel": "fitted_kernel",
    "Ignored": "ignored",
    "Measured": "measured",
    "Polynomial": "polynomial",
    "Precomputed": "precomputed",
    "Radial": "radial",
    "Warped": "warped",
}
# Any other record is known by the key that holds it, or that holds its list.
_TAG_UNDER_KEY = {
    "categories": "level_effects",
    "classes": "classes",
    "correction": "correction",
    "embed": "embedding",
    "encoding": "encoding",
    "expansion": "expansion",
    "intervals": "intervals",
    "kernel": "fitted_kernel",
    "maps": "linear_map",
    "model": "model",
    "novelty": "novelty",
    "polynomial": "polynomial",
    "profile": "profile",
    "settings": "settings",
    "terms": "term",
    "trend": "expansion",
    "validation": "validation",
}
# It writes a number that JSON lacks as text, which a user's own text must not be taken for.
_KEYS_OF_USERS_TEXT = ("feature_names", "levels", "name")


def _record(tag: str, fields: Node, tensors: Tensors) -> Node:
    record = {TAG: tag} | {key: _value(key, node, tensors) for key, node in fields.items()}
    return _RESHAPED[tag](record) if tag in _RESHAPED else record


def _value(key: str, node: Any, tensors: Tensors) -> Any:
    match node:
        case "inf" | "-inf" | "nan" if key not in _KEYS_OF_USERS_TEXT:
            return float(node)
        case list():
            return [_value(key, item, tensors) for item in node]
        case {"transposed": _} | {"objects": _}:
            return array_from(node, node.get("array"), tensors)
        case {"str": inner} | {"float": inner} | {"floating array": inner}:
            return _value(key, inner, tensors)
        case dict() if node.keys() & _TAG_OF_CLASS:
            [(name, fields)] = node.items()
            return _record(_TAG_OF_CLASS[name], fields, tensors)
        case dict():
            return _record(_TAG_UNDER_KEY[key], node, tensors)
    return node
