"""Temporary folders for users' data."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path


class Scratch:
    """A folder that only its owner can enter. It lasts until `remove()`, or as long as this."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="shoal-")).resolve()
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has a copy of the object, but not of the folder.
        shutil.rmtree(path, ignore_errors=True)
