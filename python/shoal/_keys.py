"""The keys that ids have in training."""

from __future__ import annotations

import datetime
import decimal
import sys
import uuid
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal import _native
from shoal._arguments import checked
from shoal._arrays import Integers
from shoal._errors import InvalidError

_PLAIN: tuple[type, ...] = (str, int, float, bool, bytes)


@checked
def keys(table: str, ids: Any, *crossed_with: Any, value_rules: int = 2) -> Integers:
    """The int64 key of each id, in the shape of `ids`.

    `table` is the feature's `table`, or else its column; for a cross, its columns as "a x b", with
    the ids of each. They are broadcast against each other.

    Ids are text, bytes, numbers, booleans, dates, times or UUIDs, in a list or in an array of
    NumPy, pandas or Arrow. 42, 42.0 and "42" are one id. None and NaN are the id of an empty cell.

    `value_rules` is the model's `spec.data.valueRules`. Under the first, give times as the text
    that training saw.
    """
    if value_rules not in (1, 2):
        raise InvalidError(f"value_rules must be 1 or 2, but is {value_rules!r}")
    columns = [_objects(column) for column in (ids, *crossed_with)]
    try:
        shape = np.broadcast_shapes(*(column.shape for column in columns))
    except ValueError:
        shapes = " and ".join(str(column.shape) for column in columns)
        raise InvalidError(f"the ids of {table!r} have the shapes {shapes}, which differ") from None
    found = np.full(shape, _native.table_seed(table), np.int64)
    for column in columns:
        flat = np.broadcast_to(column, shape).flat
        plain = [one if type(one) in _PLAIN else _plain(table, one, value_rules) for one in flat]
        found = _native.hash_ids(plain, found.ravel(), value_rules).reshape(shape)
    return found


def _objects(ids: Any) -> NDArray[np.object_]:
    """An integer stays one beside a null, and a float32 keeps its own shortest spelling."""
    kind = str(getattr(ids, "dtype", getattr(ids, "type", ""))).lower().removesuffix("[pyarrow]")
    if kind in ("float16", "float32", "halffloat", "float"):
        narrow = np.asarray(ids, np.float32)
        return np.fromiter(narrow.flat, object).reshape(narrow.shape)
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "mM":  # Nanoseconds would become integers.
        return ids.astype(f"{ids.dtype.kind}8[us]").astype(object)
    return np.asarray(ids.to_pylist() if hasattr(ids, "to_pylist") else ids, dtype=object)


def _plain(table: str, value: object, value_rules: int) -> object:
    pandas = sys.modules.get("pandas")
    if any(value is getattr(pandas, null, None) for null in ("NA", "NaT")) or value is None:
        return ""
    if isinstance(value, np.float16 | np.float32):
        return np.float32(value)
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, str):
        return "".join(value)  # What a subclass holds, whatever it prints.
    if isinstance(value, bytes | float):
        return value
    if value_rules > 1:
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, datetime.timedelta):
            return value.total_seconds()
        if isinstance(value, decimal.Decimal | uuid.UUID | np.datetime64):
            return "" if str(value) in ("NaN", "NaT") else str(value)
    raise InvalidError(
        f"an id of {table!r} is {value!r}, and must be text or a number; flatten lists, and give "
        "anything else as the text that training saw"
    )
