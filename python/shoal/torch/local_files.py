"""Finds a model's own Python files on disk, and tells them from installed packages."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.util
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from shoal._model import SourceFile

# Shoal has imported these itself, wherever they lie.
NEVER_LOCAL = {"numpy", "shoal", "torch", *sys.builtin_module_names}

# Python's own folders, and those that installers have added, as for an editable package.
INSTALLED_FOLDERS = {os.path.realpath(folder) for folder in sys.path} - {
    os.path.realpath(folder) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)
}


class LocalFiles:
    """Those in `folders`, on PYTHONPATH, or in a folder that the model adds to `sys.path`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [os.path.realpath(folder) for folder in folders]
        self._path_before = set(sys.path)

    def find(self, name: str, package_path: Sequence[str] | None) -> ModuleSpec | None:
        """Imports nothing. `package_path` is that of a submodule's package, which is local."""
        if package_path is not None:
            # With the whole name, a package without __init__.py would need its parent imported.
            return PathFinder.find_spec(name.rpartition(".")[2], package_path)
        if name in NEVER_LOCAL:
            return None
        added = itertools.takewhile(lambda folder: folder not in self._path_before, sys.path)
        spec = PathFinder.find_spec(name, [*added, *self.folders, *sys.path])
        if spec is None:
            return None
        # A file that is named like a module in use, such as types.py, cannot be imported.
        in_use = getattr(sys.modules.get(name), "__file__", None)
        if name in sys.stdlib_module_names and in_use not in (None, spec.origin):
            return None
        places = spec.submodule_search_locations or [spec.origin or ""]
        return spec if all(self._is_local(Path(place)) for place in places) else None

    def _is_local(self, place: Path) -> bool:
        folder = os.path.realpath(place.parent)
        return (
            (folder in self.folders or folder not in INSTALLED_FOLDERS)
            and place.exists()  # Or else it is in an archive.
            and place.resolve().parent.name not in ("site-packages", "dist-packages")
            and place.name not in _installed_in(folder)
        )


@functools.cache
def _installed_in(folder: str) -> set[str]:
    """What `pip install --target` has put there."""
    records = (record.read_text() for record in Path(folder).glob("*.dist-info/RECORD"))
    return {line.split(",")[0].split("/")[0] for text in records for line in text.splitlines()}


def read(name: str, spec: ModuleSpec) -> SourceFile | None:
    """None for compiled code. A package without __init__.py has its folders for a path."""
    if spec.origin is None:
        return SourceFile(name, os.pathsep.join(spec.submodule_search_locations or ()), b"")
    if not spec.origin.endswith(".py"):
        return None
    return SourceFile(name, spec.origin, Path(spec.origin).read_bytes())


def has_code(file: SourceFile) -> bool:
    return file.path.endswith(".py")


def is_on_disk(file: SourceFile) -> bool:
    """Whether the file is still there, and unchanged."""
    try:
        return not has_code(file) or Path(file.path).read_bytes() == file.text
    except OSError:
        return False


def package_path_of(file: SourceFile) -> list[str] | None:
    """None unless it is a package."""
    if not has_code(file):
        return file.path.split(os.pathsep)
    folder, name = os.path.split(file.path)
    return [folder] if name == "__init__.py" else None


def imports_of(file: SourceFile) -> Iterator[str]:
    """The whole name of all that its import statements may load, whether or not they are run."""
    package = file.module if package_path_of(file) else file.module.rpartition(".")[0]
    try:
        tree = ast.parse(file.text)
    except (SyntaxError, ValueError):
        return  # Importing it will say so.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):  # It reaches above the topmost package.
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
