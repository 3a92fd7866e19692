"""The inputs of a model that `shoal export --format onnx` has written."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from shoal._arrays import Floats, Integers
from shoal._errors import InvalidError
from shoal._keys import keys
from shoal._tables import as_parquet

__all__ = ["inputs"]


def inputs(
    export: str | os.PathLike[str] | Mapping[str, Any], table: Any
) -> dict[str, NDArray[Any]]:
    """What to feed the model for a pandas or Arrow table, or a dict of columns.

    `export` is the export's folder or, to save reading it each time, the contents of its
    model.json. For libsvm and libffm the columns are the lists `index`, `value` and `field`.
    """
    if not isinstance(export, Mapping):
        export = dict(json.loads((Path(export) / "model.json").read_bytes()))
    if export.get("format") != "onnx" or export["formatVersion"] != 1:
        raise InvalidError("that is not what this release's `shoal export --format onnx` writes")
    columns = _Columns(table, _names(export))
    feeds: dict[str, NDArray[Any]] = {}
    if names := [numeric["column"] for numeric in export["numerics"]]:
        feeds["numerics"] = np.stack([_numbers(name, columns[name]) for name in names], axis=1)
    if "fields" in export:
        features = _fields(columns, export["fields"])
    else:
        features = [_feature(columns, feature) for feature in export["ids"]]
    if features:
        feeds["keys"] = _padded(features, [one.keys for one in features])
    if any(one.weights is not None for one in features):
        weights = [np.ones(len(f.keys), "f") if f.weights is None else f.weights for f in features]
        feeds["weights"] = _padded(features, weights)
    return feeds


def _names(export: Mapping[str, Any]) -> list[str]:
    names = [numeric["column"] for numeric in export["numerics"]]
    for feature in export["ids"]:
        names += [*feature["columns"], *filter(None, [feature.get("weightColumn")])]
    return names or ["field", "index", "value"]


class _Columns:
    """By their exact names or else in any letter case. The field b of a struct a is a.b."""

    def __init__(self, table: Any, wanted: list[str]) -> None:
        if (parquet := as_parquet(table, wanted)) is None:
            flat = pa.table({name: pa.array([], pa.string()) for name in wanted})
        else:
            flat = pq.ParquetFile(pa.BufferReader(parquet)).read()
        while any(pa.types.is_struct(kind) for kind in flat.schema.types):
            flat = flat.flatten()
        given = list(zip(flat.column_names, flat.columns, strict=True))
        self._by_name = {name.strip().casefold(): one for name, one in given} | dict(given)

    def __contains__(self, name: str) -> bool:
        return name in self._by_name or name.casefold() in self._by_name

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise InvalidError(f"the table has no column {name!r}, which the model needs")
        column = self._by_name[name if name in self._by_name else name.casefold()].combine_chunks()
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


@dataclass
class _Feature:
    lengths: Integers  # Of each record's list.
    keys: Integers  # The lists, end to end.
    weights: Floats | None = None


def _feature(columns: _Columns, feature: Mapping[str, Any]) -> _Feature:
    separator = feature.get("separator")
    lists = [_lists(columns[name], separator) for name in feature["columns"]]
    counts = np.prod([lengths for lengths, _ in lists], axis=0)
    records, places = _owners(counts)
    crossed = []
    for lengths, ids in lists:  # A place among the combinations has a digit for each column.
        places, place = np.divmod(places, lengths[records])
        crossed.append(ids.take((np.cumsum(lengths) - lengths)[records] + place))
    found = _Feature(counts, keys(feature["table"], *crossed))
    if name := feature.get("weightColumn"):
        found.weights = _beside(name, columns[name], counts, separator)
    return found


def _fields(columns: _Columns, fields: int) -> list[_Feature]:
    lengths, indices = _lists(columns["index"], None)
    field, value = np.zeros(len(indices), "f"), np.ones(len(indices), "f")
    if "field" in columns or fields > 1:
        field = _beside("field", columns["field"], lengths, None)
    if "value" in columns:
        value = _beside("value", columns["value"], lengths, None)
    records, _ = _owners(lengths)
    chosen = (np.flatnonzero(field == number) for number in range(fields))
    return [
        _Feature(
            np.bincount(records[items], minlength=len(lengths)),
            keys(str(number), indices.take(items)),
            value[items],
        )
        for number, items in enumerate(chosen)
    ]


def _lists(column: Any, separator: str | None) -> tuple[Integers, Any]:
    """Each record's length, and all of their values. A null is one value, unless text is split."""
    is_list = hasattr(column.type, "value_type")
    if not is_list and not separator:
        return np.ones(len(column), np.int64), column
    if is_list:
        column = column.cast(pa.large_list(column.type.value_type))
        column = column.fill_null(pa.scalar([] if separator else [None], column.type))
        return np.asarray(column.value_lengths(), np.int64), column.flatten()
    pieces = pc.split_pattern(column.cast(pa.large_string()).fill_null(""), separator)
    kept = pc.not_equal(pc.ascii_trim_whitespace(pieces.flatten()), "")
    owners = np.asarray(pieces.value_parent_indices().filter(kept))
    return np.bincount(owners, minlength=len(column)), pieces.flatten().filter(kept)


def _beside(name: str, column: Any, wanted: Integers, separator: str | None) -> Floats:
    """A number for each id of some lists."""
    lengths, values = _lists(column, separator)
    spare = (wanted == 0) & (lengths == 1) & np.asarray(column.is_null())
    numbers: Floats = _numbers(name, values)[~np.repeat(spare, lengths)]
    lengths = lengths - spare
    if len(wrong := np.flatnonzero(lengths != wanted)):
        row = wrong[0]
        raise InvalidError(
            f"the column {name!r} has {lengths[row]} numbers for the {wanted[row]} ids of row {row}"
        )
    if np.isnan(numbers).any():
        raise InvalidError(f"the column {name!r} has a missing number, and each id needs one")
    return numbers


def _numbers(name: str, column: Any) -> Floats:
    try:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            column = pc.utf8_trim_whitespace(column)
            column = pc.if_else(pc.equal(column, ""), None, column)
        numbers = np.asarray(column.cast(pa.float32(), safe=False), np.float32)
    except pa.ArrowException as error:
        raise InvalidError(f"the column {name!r} must hold numbers: {error}") from None
    if np.isinf(numbers).any():
        raise InvalidError(f"the column {name!r} has a number that is too large for a float32")
    return numbers


def _owners(lengths: Integers) -> tuple[Integers, Integers]:
    """For each value of some lists: its record, and its place in that record's list."""
    records = np.repeat(np.arange(len(lengths)), lengths)
    return records, np.arange(len(records)) - (np.cumsum(lengths) - lengths)[records]


def _padded(features: list[_Feature], values: list[Any]) -> NDArray[Any]:
    longest = max(feature.lengths.max(initial=1) for feature in features)
    slots = np.zeros((len(features[0].lengths), len(features) * longest), values[0].dtype)
    for number, feature in enumerate(features):
        records, places = _owners(feature.lengths)
        slots[records, number * longest + places] = values[number]
    return slots
