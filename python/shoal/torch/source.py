"""A model's own modules, which are read from disk once and from the job's output ever after.

They keep their names, but are in `sys.modules` only while the model runs. So two models, and the
program that has loaded them, may each have a `layers.py` of their own.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.abc
import importlib.util
import linecache
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType

from shoal._model import SourceFile
from shoal.torch import local_files


class Source:
    """Without `stored` files, it reads each local one as it is first imported."""

    def __init__(self, entry: str, folders: Sequence[Path], stored: Sequence[SourceFile]) -> None:
        self.entry = entry
        self._reads_disk = not stored
        self._disk = local_files.LocalFiles(folders)
        self._files = {file.module: file for file in stored}
        self._own: dict[str, ModuleType] = {}  # While they are not in sys.modules.
        self._displaced: dict[str, ModuleType | None] = {}  # While they are.

    @property
    def files(self) -> tuple[SourceFile, ...]:
        return tuple(self._files[name] for name in sorted(self._files))

    def add(self, file: SourceFile) -> None:
        self._files[file.module] = file

    def complete(self) -> None:
        """Reads the files of import statements that have not run, as in a branch of `forward`."""
        wanted, seen = [self.entry, *self._files], set()
        while self._reads_disk and wanted:
            parts = wanted.pop().split(".")
            for name in (".".join(parts[: n + 1]) for n in range(len(parts))):
                if name not in seen and (file := self._look_ahead(name)):
                    wanted += local_files.imports_of(file)
                seen.add(name)

    @contextlib.contextmanager
    def importable(self) -> Iterator[None]:
        """Enter it with TURN held. Until that is let go, no other source can take its place."""
        user = (threading.get_ident(), self)
        with _FINDER.changing():
            _FINDER.users.append(user)
        try:
            yield
        finally:
            with _FINDER.changing():
                del _FINDER.users[-1 - _FINDER.users[::-1].index(user)]

    def show(self) -> None:
        self._displaced = {name: sys.modules.pop(name, None) for name in self._files}
        sys.modules.update(self._own)

    def hide(self) -> None:
        self._own = {name: sys.modules.pop(name) for name in self._displaced if name in sys.modules}
        sys.modules.update({name: one for name, one in self._displaced.items() if one is not None})

    def find_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if name not in self._files:
            parent = name.rpartition(".")[0]
            found = None if parent and parent not in self._files else self._disk.find(name, path)
            if found is None:
                return None
            if (file := local_files.read(name, found)) is None:
                return importlib.util.spec_from_file_location(name, found.origin)
            if not self._reads_disk:
                if not parent:
                    return None
                raise ModuleNotFoundError(
                    f"the module {name!r} is not stored with the model; name it in an import "
                    "statement, and train again",
                    name=name,
                )
            self.add(file)
        self._displaced.setdefault(name, None)
        return _spec_of(self._files[name])

    def _look_ahead(self, name: str) -> SourceFile | None:
        if name not in self._files:
            parent = self._files.get(name.rpartition(".")[0])
            path = local_files.package_path_of(parent) if parent else None
            found = None if "." in name and path is None else self._disk.find(name, path)
            if found and (file := local_files.read(name, found)):
                self.add(file)
        return self._files.get(name)


class _Finder(importlib.abc.MetaPathFinder):
    """Gives imports to the source that was last made importable."""

    def __init__(self) -> None:
        self.users: list[tuple[int, Source]] = []  # Each with its thread.
        self._shown: Source | None = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        with self._lock:
            yield
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
            wanted = self.users[-1][1] if self.users else None
            if wanted is self._shown:
                return
            if self._shown:
                self._shown.hide()
            if wanted:
                wanted.show()
            self._shown = wanted

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        shown = self._shown
        # What the program's other threads import meanwhile is not the model's.
        if shown is None or (threading.get_ident(), shown) not in self.users:
            return None
        return shown.find_spec(name, path)


_FINDER = _Finder()


class _Loader(importlib.abc.InspectLoader):
    def __init__(self, file: SourceFile) -> None:
        self._text = file.text
        self.path = file.path
        if not local_files.is_on_disk(file):
            # Tracebacks and TorchScript read a function's lines by the name of its file.
            self.path += "@" + hashlib.sha256(file.text).hexdigest()[:8]
            lines = self.get_source(file.module).splitlines(keepends=True)
            linecache.cache[self.path] = (len(file.text), None, lines, self.path)

    def get_source(self, fullname: str) -> str:
        return importlib.util.decode_source(self._text)

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)


def _spec_of(file: SourceFile) -> ModuleSpec:
    loader = _Loader(file) if local_files.has_code(file) else None
    spec = ModuleSpec(file.module, loader, origin=loader.path if loader else None)
    spec.has_location = loader is not None
    spec.submodule_search_locations = local_files.package_path_of(file)
    return spec
