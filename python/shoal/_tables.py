"""Tables of pandas, Polars and Arrow as Parquet, which Shoal reads as it would any file."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from shoal._errors import Error, InvalidError

_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)


def as_parquet(table: Any, wanted: Iterable[str]) -> NDArray[np.uint8] | None:
    """None if it has no rows. Unwanted columns are left empty: their names may help in an error."""
    folded = [name.casefold() + "." for name in wanted]  # The field b of a struct a is a.b.
    converted = _as_arrow(
        table, lambda name: any(one.startswith(name.strip().casefold() + ".") for one in folded)
    )
    if converted is None:
        return None
    sink = pa.BufferOutputStream()
    _write(converted, sink, compression="none", use_dictionary=False)
    return np.frombuffer(sink.getvalue(), np.uint8)


def write_parquet(table: Any, path: Path, is_wanted: Callable[[str], bool]) -> None:
    """The same, for a job to train on. Workers can share a file that has several row groups."""
    converted = _as_arrow(table, is_wanted)
    if converted is None:
        raise InvalidError("the table has no rows")
    _write(converted, path, row_group_size=100_000)


def _as_arrow(table: Any, is_wanted: Callable[[str], bool]) -> Any:
    given = [(str(name), values) for name, values in _columns(table)]
    lengths = {name: _length(name, values) for name, values in given}
    if not given:
        raise InvalidError("the table has no columns")
    if len(set(lengths.values())) > 1:
        raise InvalidError(f"the table's columns must have one length, but have {lengths}")
    if not any(lengths.values()):
        return None
    arrays = [
        _array(name, values) if is_wanted(name) else pa.nulls(len(values)) for name, values in given
    ]
    return pa.table(arrays, names=[name for name, _ in given])


def _write(table: Any, sink: Any, **options: object) -> None:
    try:
        pq.write_table(table, sink, write_statistics=False, **options)
    except OSError as error:
        raise Error(f"cannot write a copy of the table to {sink}: {error}") from None
    except pa.ArrowException as error:
        raise InvalidError(f"the table has a column that Parquet cannot hold: {error}") from None


def _columns(table: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(table, Mapping) or (hasattr(table, "iloc") and table.ndim == 2):
        return list(table.items())
    if isinstance(table, list) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        return [(name, [row.get(name) for row in table]) for name in names]
    if hasattr(table, "__arrow_c_stream__"):
        with contextlib.suppress(*_UNCONVERTIBLE):  # It may be a single column.
            # Polars streams its text as views, which older releases of Arrow cannot write.
            whole = pa.table(table.to_arrow() if hasattr(table, "to_arrow") else table)
            return zip(whole.column_names, whole.columns, strict=True)
    raise InvalidError(
        "the data must be a pandas, Polars or Arrow table, a dict of columns, a list of dicts, a "
        f"path or a list of paths, not {type(table).__name__}"
    )


def _length(name: str, values: Any) -> int:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise InvalidError(f"the column {name!r} must be a list or an array, with a value per row")
    return len(values)


def _array(name: str, values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if _has_spans(values):
        values = values.astype("string")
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


def _has_spans(values: Any) -> bool:
    """Periods, or intervals as `pd.cut` gives them. Arrow would store how pandas holds them."""
    dtype = getattr(values, "dtype", None)
    of_categories = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    return str(of_categories).startswith(("interval", "period"))


def _as_text(value: Any) -> object:
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_text(item) for item in value]
    if isinstance(value, str | int | np.integer):
        return str(value)
    return pa.array([value], from_pandas=True).cast(pa.string())[0].as_py()
