"""Finds the function that `spec.model.torch.entrypoint` names, and calls it."""

from __future__ import annotations

import difflib
import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from torch import Tensor, nn

import shoal
from shoal.torch.batch import Inputs

FIELD = "spec.model.torch.entrypoint"

Loss = Callable[[Tensor, Tensor], Tensor]


def import_entry_point(entry: shoal.EntryPoint) -> Callable[..., object]:
    source, _, name = entry.name.rpartition(":")
    folders = list(dict.fromkeys([Path(entry.folder).absolute(), Path.cwd()]))
    module = (_from_file if source.endswith(".py") else _from_package)(source, folders)
    build: Callable[..., object] | None = getattr(module, name, None)
    if not callable(build):
        close = difflib.get_close_matches(name, dir(module), 1)
        advice = f"did you mean {close[0]!r}?" if close else f"define {name}(inputs) there"
        raise shoal.InvalidError(f"{FIELD}: {source} has no function {name!r}; {advice}")
    return build


def call_entry_point(
    build: Callable[..., object], entry: shoal.EntryPoint, inputs: Inputs
) -> tuple[nn.Module, Loss]:
    try:
        inspect.signature(build).bind(inputs, **entry.args)
    except TypeError as error:
        raise shoal.InvalidError(
            f"spec.model.torch.args: {entry.name} is called with the inputs and then these, "
            f"but {error}"
        ) from None
    built = build(inputs, **entry.args)
    match built:
        case (nn.Module() as net, loss) if callable(loss):
            return net, loss
    raise shoal.InvalidError(
        f"{FIELD}: {entry.name} must return a module and its loss, as in `return Net(), "
        f"nn.BCEWithLogitsLoss()`, but returned {type(built).__name__}"
    )


def _from_file(source: str, folders: list[Path]) -> ModuleType:
    candidates = list(dict.fromkeys(folder / source for folder in folders))
    for path in candidates:
        if path.is_file():
            return _load(path.resolve(), path.stat().st_mtime_ns)
    raise shoal.InvalidError(
        f"{FIELD}: there is no file {' or '.join(map(str, candidates))}; a relative path starts at "
        "the manifest's folder, or in a pod at its working directory"
    )


@functools.cache
def _load(path: Path, modified: int) -> ModuleType:
    """Under a name of its own, since many a model is in a model.py."""
    name = f"shoal_entry_point_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    _search_first(path.parent)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _from_package(source: str, folders: list[Path]) -> ModuleType:
    for folder in reversed(folders):
        _search_first(folder)
    try:
        return importlib.import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports is not.
        raise shoal.InvalidError(
            f"{FIELD}: there is no module {source!r} in {folders[0]} or in {sys.executable}; "
            "install it there, or add its folder to PYTHONPATH"
        ) from None


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
