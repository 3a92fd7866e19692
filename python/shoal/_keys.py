"""The keys that ids have in training."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal import _native
from shoal._arrays import Integers
from shoal._errors import InvalidError

_PLAIN: tuple[type, ...] = (str, int, float, bool, bytes)


def keys(table: str, ids: Any, *crossed_with: Any) -> Integers:
    """The int64 key of each id, in the shape of `ids`.

    `table` is the feature's `table`, or else its column; for a cross, its columns as "a x b", with
    the ids of each. They are broadcast against each other.

    Ids are text, bytes, numbers or booleans, in a list or in an array of NumPy, pandas or Arrow.
    42, 42.0 and "42" are one id. None and NaN are the id of an empty cell.
    """
    columns = [_objects(column) for column in (ids, *crossed_with)]
    try:
        shape = np.broadcast_shapes(*(column.shape for column in columns))
    except ValueError:
        shapes = " and ".join(str(column.shape) for column in columns)
        raise InvalidError(f"the ids of {table!r} have the shapes {shapes}, which differ") from None
    found = np.full(shape, _native.table_seed(table), np.int64)
    for column in columns:
        flat = np.broadcast_to(column, shape).flat
        plain = [one if type(one) in _PLAIN else _plain(table, one) for one in flat]
        found = _native.hash_ids(plain, found.ravel()).reshape(shape)
    return found


def _objects(ids: Any) -> NDArray[np.object_]:
    """An integer stays one beside a null, and a float32 keeps its own shortest spelling."""
    kind = str(getattr(ids, "dtype", getattr(ids, "type", ""))).lower().removesuffix("[pyarrow]")
    if kind in ("float16", "float32", "halffloat", "float"):
        narrow = np.asarray(ids, np.float32)
        return np.fromiter(narrow.flat, object).reshape(narrow.shape)
    if kind.startswith(("datetime", "timedelta")):
        raise InvalidError(f"ids cannot be {kind}; give the text that training saw")
    return np.asarray(ids.to_pylist() if hasattr(ids, "to_pylist") else ids, dtype=object)


def _plain(table: str, value: object) -> object:
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return ""
    if isinstance(value, np.float16 | np.float32):
        return np.float32(value)
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, str):
        return "".join(value)  # What a subclass holds, whatever it prints.
    if isinstance(value, bytes | float):
        return value
    raise InvalidError(
        f"an id of {table!r} is {value!r}, and must be text or a number; flatten lists, and give "
        "anything else as the text that training saw"
    )
