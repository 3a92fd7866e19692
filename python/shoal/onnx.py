"""The inputs of a model that `shoal export --format onnx` has written."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from shoal import _native
from shoal._arguments import Location, checked
from shoal._arrays import Floats, Integers
from shoal._errors import InvalidError, NotFoundError
from shoal._keys import keys
from shoal._tables import as_parquet

__all__ = ["inputs"]


@checked
def inputs(export: Location | Mapping[str, Any], table: Any) -> dict[str, NDArray[Any]]:
    """What to feed the model for a pandas, Polars or Arrow table, or a dict of columns.

    `export` is the export's folder or, to save reading it each time, the contents of its
    model.json. For libsvm and libffm the columns are the lists `index`, `value` and `field`.
    """
    if not isinstance(export, Mapping):
        export = _description_in(Path(export))
    if export.get("format") != "onnx" or export.get("formatVersion") != 1:
        raise InvalidError("export is not what this release's `shoal export --format onnx` writes")
    if "fields" in export:
        lists = _read_fields(table, export["fields"])
        return {"keys": lists.padded(lists.keys), "weights": lists.padded(lists.weights)}

    numbers, lists = _decode(export, table)
    feeds: dict[str, NDArray[Any]] = {}
    if export["numerics"]:
        numbers = numbers.reshape(-1, len(export["numerics"]))
        feeds["numerics"] = numbers.astype(export.get("numericsType", "float32"))
    if export["ids"]:
        feeds["keys"] = lists.padded(lists.keys)
    if any("weightColumn" in one or one["type"] == "map" for one in export["ids"]):
        feeds["weights"] = lists.padded(lists.weights)
    return feeds


def _description_in(folder: Path) -> dict[str, Any]:
    path = folder / "model.json"
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError as error:
        raise NotFoundError(f"export: cannot read {path}: {error.strerror}") from None
    except (TypeError, ValueError):
        raise InvalidError(f"export: {path} does not describe an export") from None


@dataclass
class _Lists:
    """A list of keys for each feature of each record, end to end."""

    features: int
    lengths: Integers
    keys: Integers
    weights: Floats

    def padded(self, values: NDArray[Any]) -> NDArray[Any]:
        longest = self.lengths.max(initial=1)
        slots = np.zeros((len(self.lengths), longest), values.dtype)
        slots[np.arange(longest) < self.lengths[:, None]] = values
        return slots.reshape(-1, self.features * longest)


def _features(export: Mapping[str, Any]) -> list[dict[str, Any]]:
    """As a manifest has them. An export of an earlier release has only what they come to."""
    features = export.get("features") or [
        *({"type": "numeric", "columns": [one["column"]]} for one in export["numerics"]),
        *export["ids"],
    ]
    return [{**feature, "combiner": "sum"} for feature in features]  # The graph does the pooling.


def _decode(export: Mapping[str, Any], table: Any) -> tuple[NDArray[np.float64], _Lists]:
    features = _features(export)
    data = {"train": ["the table"], "features": features, "valueRules": export.get("valueRules", 1)}
    if "decimalMark" in export:
        data["decimalMark"] = export["decimalMark"]
    wanted = [name for feature in features for name in feature["columns"]]
    wanted += [one[field] for one in features for field in ("weightColumn", "asOf") if field in one]
    parquet = as_parquet(table, wanted)
    numbers, lengths, found, weights = _native.decode_table(
        json.dumps(data), np.empty(0, np.uint8) if parquet is None else parquet
    )
    return numbers, _Lists(len(export["ids"]), lengths, found, weights)


def _read_fields(table: Any, fields: int) -> _Lists:
    parquet = as_parquet(table, ["field", "index", "value"])
    if parquet is None:
        return _Lists(fields, np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, "f"))
    whole = pq.read_table(pa.BufferReader(parquet))
    columns = {name.strip().casefold(): whole[name] for name in whole.column_names}
    lengths, indices = _flatten(columns, "index")
    field, value = np.zeros(len(indices), "f"), np.ones(len(indices), "f")
    if "field" in columns or fields > 1:
        field = _numbers_beside(columns, "field", lengths)
    if "value" in columns:
        value = _numbers_beside(columns, "value", lengths)

    found = np.zeros(len(indices), np.int64)
    for number in range(fields):
        items = np.flatnonzero(field == number)
        found[items] = keys(str(number), indices.take(items))
    known = np.flatnonzero(np.isin(field, np.arange(fields)))
    lists = (np.repeat(np.arange(len(lengths)), lengths) * fields + field.astype(np.int64))[known]
    order = known[np.argsort(lists, kind="stable")]
    counts = np.bincount(lists, minlength=len(lengths) * fields)
    return _Lists(fields, counts, found[order], value[order])


def _flatten(columns: Mapping[str, Any], name: str) -> tuple[Integers, Any]:
    """Each record's length, and all of their values."""
    if name not in columns:
        raise InvalidError(f"the table has no column {name!r}, which the model needs")
    column = columns[name].combine_chunks()
    if not hasattr(column.type, "value_field"):
        return np.ones(len(column), np.int64), column
    column = column.cast(pa.large_list(column.type.value_type))
    return np.asarray(column.value_lengths().fill_null(0), np.int64), column.flatten()


def _numbers_beside(columns: Mapping[str, Any], name: str, wanted: Integers) -> Floats:
    lengths, values = _flatten(columns, name)
    if len(wrong := np.flatnonzero(lengths != wanted)):
        row = wrong[0]
        raise InvalidError(
            f"the column {name!r} has {lengths[row]} numbers for the {wanted[row]} ids of row {row}"
        )
    try:
        numbers = np.asarray(values.cast(pa.float32(), safe=False), np.float32)
    except pa.ArrowException as error:
        raise InvalidError(f"the column {name!r} must hold numbers: {error}") from None
    if not np.isfinite(numbers).all():
        raise InvalidError(f"the column {name!r} has a number that is missing or too large")
    return numbers
