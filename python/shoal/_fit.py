"""From a table to a model in one call: `shoal init`, `shoal run` and `load()`."""

from __future__ import annotations

import contextlib
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from shoal import _native
from shoal._arguments import Location, checked, paths_in
from shoal._errors import CancelledError, Error, InvalidError, JobFailedError
from shoal._inference import Spec, infer, merged, with_labels
from shoal._job import around, start
from shoal._json import as_json, plain
from shoal._log import Log
from shoal._progress import Progress
from shoal._saved import SavedModel, load
from shoal._scratch import Scratch
from shoal._summary import describe_model, describe_progress, describe_result

Column: TypeAlias = str | int  # pandas numbers the columns that have no names.

# By argument: the name of its table's copy, and what messages call that.
_COPIES = {"table": ("table.parquet", "the table"), "eval": ("eval.parquet", "the eval table")}
_WARNING = re.compile(r"^\S+ \S+: warning: (.*)", re.M)


@checked
def fit(
    table: Any,
    label: Column | Sequence[Column] | None = None,
    *,
    features: Sequence[Column] | None = None,
    ignore: Sequence[Column] = (),
    eval: Any = None,
    output: Location | None = None,
    name: str | None = None,
    progress: bool = True,
    log: Log | None = None,
    **overrides: Any,
) -> SavedModel:
    """Trains the model that `shoal init` finds for a table. Ctrl-C stops the job.

    `table` and `eval` are a pandas, Polars or Arrow table, a dict of columns, or paths. Without
    `eval`, a share of `table` is held out. Several labels get a head each. `features` are the only
    columns to learn from, and `ignore` are columns to leave out.

    Any other argument is a field of the manifest's `spec`, such as `model={"type": "dcnV2"}` or
    `training={"epochs": 3}`. Dicts are merged into what was inferred, and None removes a field.

    With `output` the job's checkpoints are kept there, and the same call resumes it. `name` is the
    job's, and `log` is as for `start()`.
    """
    given = with_labels(_checked_overrides(overrides), _names(label))
    if features is not None and not features:
        raise InvalidError("features must name at least one column")
    tables, unread = Scratch(), io.StringIO()
    try:
        with Progress(progress) as display, _naming_the_tables(tables.path):
            is_wanted = _wanted_by(given, features, ignore)
            paths = _files_of("table", table, tables.path, is_wanted)
            if eval is not None:
                held_out = _files_of("eval", eval, tables.path, is_wanted)
                given = merged(given, {"data": {"eval": held_out}})
            display.update("Reading the data and trying models")
            manifest, notes = infer(paths, given, _names(features), _names(ignore))
            if name is not None:
                manifest["metadata"]["name"] = name
            for note in (*notes, f"Training {describe_model(manifest['spec'])}"):
                display.say(note)
            with Scratch() as folder:
                model = _train(manifest, output or folder, display, unread if log is None else log)
    except BaseException:
        tables.remove()  # A notebook keeps its last traceback, and so would keep the folder.
        raise
    model._scratch = tables
    for warning in dict.fromkeys(_WARNING.findall(unread.getvalue())):
        warnings.warn(_without_copies(warning, tables.path), stacklevel=3)  # Past @checked.
    return model


def _checked_overrides(overrides: dict[str, Any]) -> Spec:
    """A misspelt field is refused now, rather than after the trials."""
    given: Spec = plain("spec", overrides)
    _native.check_fields(as_json("", around(given)))
    for field in ("train", "stream"):
        if field in (given.get("data") or {}):
            raise InvalidError(f"data.{field}: fit() trains on its table; use shoal.start()")
    return given


def _names(columns: Column | Sequence[Column] | None) -> list[str]:
    listed = [columns] if isinstance(columns, str | int) else columns or ()
    return [str(column).strip() for column in listed]  # As Shoal reads a header.


def _wanted_by(
    given: Spec, features: Sequence[Column] | None, ignore: Sequence[Column]
) -> Callable[[str], bool]:
    """A column that is left out is not copied, and so may hold anything.

    A field may still name it, such as `evaluation.groupBy`. To copy too many does no harm.
    """
    named = as_json("spec", [given, _names(features)]).casefold()
    ignored = {name.casefold() for name in _names(ignore)}
    has_ranges = ".." in named  # Such as C1..C26.

    def is_wanted(column: str) -> bool:
        folded = column.strip().casefold()
        is_named = as_json("", folded).removesuffix('"') in named  # Or a field of it is.
        return is_named or (folded not in ignored and (features is None or has_ranges))

    return is_wanted


def _files_of(
    argument: str, data: Any, folder: Path, is_wanted: Callable[[str], bool]
) -> list[str]:
    paths = paths_in(argument, data)
    if paths == []:
        raise InvalidError(f"{argument} is an empty list")
    if paths is not None:
        return paths
    from shoal._tables import write_parquet  # Arrow is slow to import.

    copy = folder / _COPIES[argument][0]
    try:
        write_parquet(data, copy, is_wanted)
    except InvalidError as error:
        raise InvalidError(f"{argument}: {error}") from None
    return [os.fspath(copy)]


def _train(
    manifest: dict[str, Any], output: Location, display: Progress, log: Log | None
) -> SavedModel:
    with start(manifest, output=output, log=log) as job:
        if display.is_shown:
            for status in job.watch(every=0.5):
                display.update(describe_progress(status))
        status = job.wait()
    if status["phase"] != "Succeeded":
        raise CancelledError("the job was stopped before it had finished")
    display.say(describe_result(status))
    return load(job.output)


@contextlib.contextmanager
def _naming_the_tables(folder: Path) -> Iterator[None]:
    try:
        yield
    except JobFailedError as error:
        error.status["message"] = _without_copies(error.status["message"], folder)
        raise
    except Error as error:
        error.args = (_without_copies(str(error), folder),)
        raise


def _without_copies(message: str, folder: Path) -> str:
    """Messages name files, and the user knows nothing of the tables' copies."""
    for file, name in _COPIES.values():
        message = message.replace(str(folder / file), name)
    return message
