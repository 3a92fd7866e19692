"""Tables of pandas and Arrow as Parquet in memory, which Shoal reads as it would a file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from shoal._errors import InvalidError

_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)


def as_parquet(table: Any, wanted: Iterable[str]) -> NDArray[np.uint8] | None:
    """None if it has no rows. Unwanted columns are left empty: their names may help in an error."""
    folded = [name.casefold() + "." for name in wanted]  # The field b of a struct a is a.b.
    given = [(str(name), values) for name, values in _columns(table)]
    lengths = {name: _length(name, values) for name, values in given}
    if not given:
        raise InvalidError("the table has no columns")
    if len(set(lengths.values())) > 1:
        raise InvalidError(f"the table's columns must have one length, but have {lengths}")
    if not any(lengths.values()):
        return None
    arrays = [
        _array(name, values)
        if any(one.startswith(name.strip().casefold() + ".") for one in folded)
        else pa.nulls(len(values))
        for name, values in given
    ]
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(
            pa.table(arrays, names=[name for name, _ in given]),
            sink,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
        )
    except pa.ArrowException as error:
        raise InvalidError(f"the table has a column that Parquet cannot hold: {error}") from None
    return np.frombuffer(sink.getvalue(), np.uint8)


def _columns(table: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(table, Mapping) or (hasattr(table, "iloc") and table.ndim == 2):
        return list(table.items())
    if hasattr(table, "__arrow_c_stream__"):
        with contextlib.suppress(*_UNCONVERTIBLE):  # It may be a single column.
            whole = pa.table(table)
            return zip(whole.column_names, whole.columns, strict=True)
    raise InvalidError(
        "the data must be a pandas or Arrow table, a dict of columns, a path or a list of paths, "
        f"not {type(table).__name__}"
    )


def _length(name: str, values: Any) -> int:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise InvalidError(f"the column {name!r} must be a list or an array, with a value per row")
    return len(values)


def _array(name: str, values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except _UNCONVERTIBLE:
        pass
    try:  # A column may mix 42 and "42", which are one id.
        return pa.array([_as_text(value) for value in values])
    except _UNCONVERTIBLE as error:
        raise InvalidError(
            f"the column {name!r} must hold text and numbers, or only lists of them: {error}"
        ) from None


def _as_text(value: Any) -> object:
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_text(item) for item in value]
    if isinstance(value, str | int | np.integer):
        return str(value)
    return pa.array([value], from_pandas=True).cast(pa.string())[0].as_py()
