"""A job's model, with no job running."""

from __future__ import annotations

import functools
import json
import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal import _native
from shoal._arguments import Location, checked, paths_in
from shoal._arrays import Floats, Integers
from shoal._errors import InvalidError, NotFoundError
from shoal._html import inline_report
from shoal._model import Model, ModelFactory, ModelSettings
from shoal._scratch import Scratch
from shoal._summary import describe_model


@checked
def load(
    output: Location,
    checkpoint: str | int | None = None,
    *,
    make_model: ModelFactory | None = None,
) -> SavedModel:
    """Reads the final model of a job's output, or what `save()` wrote, whole, into memory.

    Of a stream it reads the published model, even while the job runs.
    `checkpoint` is instead "latest", a checkpoint's number, or a name given to `Client.save()`.
    A custom model needs its `make_model` to predict.
    """
    chosen = "" if checkpoint is None else str(checkpoint)
    return SavedModel(_native.Loaded.load(os.fsencode(output), chosen), make_model)


def _unpickle(files: Mapping[str, bytes], make_model: ModelFactory | None) -> SavedModel:
    """Pickles name this function, so it must stay where it is."""
    with Scratch() as folder:
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        return load(folder, make_model=make_model)


def _make_torch_model(settings: ModelSettings) -> Model:
    from shoal.torch import make_model

    return make_model(settings)


def _refuse_custom_model(settings: ModelSettings) -> Model:
    raise InvalidError("a custom model needs its program; give shoal.load() its make_model")


_FACTORIES = {"torch": _make_torch_model, "custom": _refuse_custom_model}


@checked
class SavedModel:
    """From `fit()` or `load()`. It can be pickled. Threads may share it, and then take turns.

    Data is a pandas, Polars or Arrow table, a dict of columns, a list of dicts, or one or a list of
    files, folders, globs and S3 URLs. It gets the same preprocessing as in training. `encoding` is
    that of text files without a byte-order mark, if it is not the job's `spec.data.encoding`.
    """

    spec: dict[str, Any]
    """The manifest's `spec`, with its defaults."""
    version: int
    classes: list[str]
    """Of a multiclass model, in the order of its outputs."""
    outputs: list[str]
    """The columns of `predict()`, if it has several: the heads, labels or classes."""

    def __init__(self, loaded: _native.Loaded, make_model: ModelFactory | None) -> None:
        spec, self.version, self.classes, self.outputs, self._columns = loaded.describe()
        self.spec = json.loads(spec)
        loaded.set_factory(make_model or _FACTORIES.get(self.spec["model"]["type"]))
        self._loaded = loaded
        self._make_model = make_model
        self._turn = threading.Lock()
        self._scratch: Scratch | None = None  # From fit(), with the tables that `spec` names.

    def __repr__(self) -> str:
        return f"<shoal.SavedModel: {describe_model(self.spec)}>"

    def _repr_html_(self) -> str:
        return inline_report(repr(self), self._loaded.report().decode(errors="replace"))

    def __reduce__(self) -> tuple[object, ...]:
        with Scratch() as folder:
            self.save(folder)
            paths = [path for path in folder.rglob("*") if path.is_file()]
            files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        return _unpickle, (files, self._make_model)

    def predict(self, data: Any, *, encoding: str | None = None) -> Floats:
        """A probability or a value for each record, in order: [records], or [records, outputs].

        The label may be absent. A bad record that `maxBadRecords` allows gets NaN.
        """
        source = self._source(data)
        with self._turn:
            predictions = self._loaded.predict(*source, encoding or "")
        return predictions.reshape(-1, len(self.outputs)) if len(self.outputs) > 1 else predictions

    def evaluate(self, data: Any, *, encoding: str | None = None) -> dict[str, Any]:
        """What `shoal evaluate --json` prints, such as `records`, `metrics` and `unseenIds`."""
        return self._measure(data, encoding, records_to_explain=0)

    def explain(
        self, data: Any, *, records: int = 100_000, encoding: str | None = None
    ) -> dict[str, Any]:
        """What `shoal explain --json` prints: `importances`, from at most so many `records`."""
        if records < 2:
            raise InvalidError(f"records must be at least 2, but is {records}")
        return self._measure(data, encoding, records)

    def save(self, folder: Location) -> None:
        """Writes the model for `load()`, the `shoal` commands and `training.warmStart`.

        The folder, which may be on S3, must be new or empty. Whatever checkpoint this is, it is the
        final model there.
        """
        with self._turn:
            self._loaded.save(os.fsencode(folder))

    def export(
        self,
        folder: Location,
        format: str = "safetensors",
        *,
        bits: int = 32,
        ids: Any = None,
    ) -> None:
        """Writes the model for other tools, as `shoal export` does, to a new or empty folder.

        `ids` is one or a list of files that have the rows' ids, in place of the job's own data.
        """
        if (paths := [] if ids is None else paths_in("ids", ids)) is None:
            raise InvalidError(f"ids must be a path or a list of them, not {type(ids).__name__}")
        with self._turn:
            self._loaded.export(os.fsencode(folder), format, bits, list(map(os.fsencode, paths)))

    def embeddings(self, table: str, data: Any = None, *, variable: str | None = None) -> Any:
        """A pandas data frame with a row for each id of a table, which is mostly a column's name.

        The model holds only the ids' hashes, so it reads its job's data again, or else `data`. The
        index has whole numbers if all ids are such, and otherwise text. `variable` is one of
        `shapes`, for a model that has several for these ids.
        """
        from shoal._embeddings import by_id  # pandas is optional.

        found, tables = self._loaded.find_ids(
            table, *([], None) if data is None else self._source(data)
        )
        if not found:
            raise NotFoundError(
                f"no id of the table {table!r} was found, only of {sorted(tables)}; "
                "if the job's data is gone, give `data` that has them"
            )
        names = [name for name in self.shapes if name.rpartition("/")[0] in found]
        chosen = (
            [variable] if variable else [n for n in names if n.endswith("/embeddings")] or names
        )
        if len(chosen) > 1 or chosen[0] not in names:
            raise InvalidError(f"variable must be one of {names}, but is {variable!r}")
        ids, rows = found[chosen[0].rpartition("/")[0]]
        return by_id(table, ids, self.weights(chosen[0])[rows])

    @property
    def digest(self) -> str:
        """SHA-256 of the weights, as `shoal inspect` prints it."""
        return self._stock[0]

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        """Each variable's shape, by its name. A table's begins with its number of rows."""
        return {name: tuple(shape) for name, shape in self._stock[1].items()}

    def weights(self, name: str) -> NDArray[Any]:
        """A copy of a variable. A table's rows are in the order of `keys(name)`."""
        return self._read(name)[1]

    def keys(self, name: str) -> Integers:
        """The keys of a table's variable, rising as signed numbers. 128-bit ones are [rows, 2]."""
        keys = self._read(name)[0]
        if keys is None:
            raise InvalidError(f"the variable {name!r} is dense, and so has no keys")
        return keys

    @functools.cached_property
    def _stock(self) -> tuple[str, dict[str, list[int]]]:
        return self._loaded.take_stock()

    def _measure(self, data: Any, encoding: str | None, records_to_explain: int) -> dict[str, Any]:
        source = self._source(data)
        with self._turn:
            return dict(
                json.loads(self._loaded.evaluate(*source, encoding or "", records_to_explain))
            )

    def _read(self, name: str) -> tuple[Integers | None, NDArray[Any]]:
        if name not in self.shapes:
            raise NotFoundError(f"the model has no variable {name!r}, only {list(self.shapes)}")
        keys, values = self._loaded.read(name)
        return keys, values.reshape(self.shapes[name])

    def _source(self, data: Any) -> tuple[list[bytes], NDArray[np.uint8] | None]:
        if (paths := paths_in("data", data)) is not None:
            return [os.fsencode(path) for path in paths], None
        if "data" in self.spec and not self._columns:
            raise InvalidError("a model of libsvm or libffm has no columns; give it files")
        from shoal._tables import as_parquet  # Arrow is slow to import.

        parquet = as_parquet(data, self._columns)
        return [] if parquet is None else [b"the table"], parquet
