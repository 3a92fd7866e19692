"""Finds the function that `spec.model.torch.entrypoint` names, and calls it."""

from __future__ import annotations

import difflib
import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType

from torch import nn

from shoal import _model
from shoal._errors import InvalidError, NotFoundError
from shoal.torch.batch import Inputs
from shoal.torch.local_files import is_on_disk
from shoal.torch.losses import Loss
from shoal.torch.source import Source

FIELD = "spec.model.torch.entrypoint"

# An entry point's file goes by this name, since its own need not be one that can be imported.
FILE_MODULE = "shoal_entry_point"

# A process runs each module once, however many threads make the model.
_SOURCES: dict[tuple[object, ...], Source] = {}


def source_of(entry: _model.EntryPoint) -> Source:
    """The stored one if there is any, or else the files as they are now. The caller holds TURN."""
    name = entry.name.rpartition(":")[0]
    module = FILE_MODULE if name.endswith(".py") else name
    folders = list(dict.fromkeys([Path(entry.folder).absolute(), Path.cwd()]))
    if stored := tuple(entry.source):
        for source in _SOURCES.values():
            if (source.entry, source.files) == (module, stored):
                return source
        folders = [Path(f.path).parent for f in stored if f.module == FILE_MODULE] or folders
        return _SOURCES.setdefault((module, stored), Source(module, folders, stored))

    path = _find_file(name, folders) if module == FILE_MODULE else None
    key = (path,) if path else (name, *folders)
    if key not in _SOURCES or not all(map(is_on_disk, _SOURCES[key].files)):
        importlib.invalidate_caches()
        source = _SOURCES[key] = Source(module, [path.parent] if path else folders, ())
        if path:
            source.add(_model.SourceFile(module, str(path), path.read_bytes()))
    return _SOURCES[key]


def import_entry_point(entry: _model.EntryPoint, source: Source) -> Callable[..., object]:
    """The source must be importable."""
    place, _, name = entry.name.rpartition(":")
    module = _import(source.entry, entry)
    build: Callable[..., object] | None = getattr(module, name, None)
    if not callable(build):
        close = difflib.get_close_matches(name, dir(module), 1)
        advice = f"did you mean {close[0]!r}?" if close else f"define {name}(inputs) there"
        raise InvalidError(f"{FIELD}: {place} has no function {name!r}; {advice}")
    return build


def call_entry_point(
    build: Callable[..., object], entry: _model.EntryPoint, inputs: Inputs
) -> tuple[nn.Module, Loss | Mapping[str, Loss]]:
    try:
        inspect.signature(build).bind(inputs, **entry.args)
    except TypeError as error:
        raise InvalidError(
            f"spec.model.torch.args: {entry.name} is called with the inputs and then these, "
            f"but {error}"
        ) from None
    built = build(inputs, **entry.args)
    match built:
        case (nn.Module() as net, loss) if callable(loss) or isinstance(loss, Mapping):
            return net, loss
    raise InvalidError(
        f"{FIELD}: {entry.name} must return a module and its loss, as in `return Net(), "
        f"nn.BCEWithLogitsLoss()`, but returned {type(built).__name__}"
    )


def _find_file(name: str, folders: list[Path]) -> Path:
    candidates = list(dict.fromkeys(folder / name for folder in folders))
    for path in candidates:
        if path.is_file():
            return path.resolve()
    raise NotFoundError(
        f"{FIELD}: there is no file {' or '.join(map(str, candidates))}; a relative path starts at "
        "the manifest's folder, or in a pod at its working directory"
    )


def _import(name: str, entry: _model.EntryPoint) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports is not.
        raise NotFoundError(
            f"{FIELD}: there is no module {name!r} in {Path(entry.folder).absolute()} or in "
            f"{sys.executable}; install it there, or add its folder to PYTHONPATH"
        ) from None
