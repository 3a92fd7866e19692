"""Gets the standard error of a child process to where the user wants it."""

from __future__ import annotations

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from shoal._errors import InvalidError


@runtime_checkable
class OpenFile(Protocol):
    def write(self, data: Any, /) -> object: ...


# A number is a descriptor, or subprocess.DEVNULL.
Log: TypeAlias = str | os.PathLike[str] | OpenFile | int


class LogWriter:
    """A child writes to a real file by itself. For anything else a thread copies its lines."""

    def __init__(self, log: Log | None) -> None:
        self._log = log
        self._copier: threading.Thread | None = None

    @contextlib.contextmanager
    def descriptor(self) -> Iterator[int | None]:
        """To start the child with."""
        log = self._log
        if log is None or isinstance(log, int):
            yield log
            return
        if isinstance(log, str | os.PathLike):
            descriptor = _open_to_append(Path(log))
        elif getattr(log, "closed", False) or not getattr(log, "writable", lambda: True)():
            raise InvalidError("log must be open for writing")
        elif (file := _file_beneath(log)) is not None:
            getattr(log, "flush", file.flush)()
            descriptor = os.dup(file.fileno())
        else:
            source, descriptor = os.pipe()
            self._copier = threading.Thread(target=_copy, args=(source, log), daemon=True)
            self._copier.start()
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def finish(self) -> None:
        """Once the child has ended. A program that it left behind may hold the pipe for ever."""
        if self._copier is not None:
            self._copier.join(timeout=5)


def _open_to_append(path: Path) -> int:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    except OSError as error:
        raise InvalidError(f"log: cannot write to {path}: {error.strerror}") from None


def _file_beneath(log: object) -> io.FileIO | None:
    """`fileno()` would mislead: a notebook's is the terminal's, and gzip's skips compression."""
    buffer = getattr(log, "buffer", log)
    raw = getattr(buffer, "raw", buffer)
    return raw if isinstance(raw, io.FileIO) else None


def _copy(source: int, log: OpenFile) -> None:
    takes_bytes = isinstance(log, io.RawIOBase | io.BufferedIOBase)
    with os.fdopen(source, "rb") as lines:
        for line in lines:
            with contextlib.suppress(OSError, ValueError):  # A full pipe would stall the job.
                log.write(line if takes_bytes else line.decode(errors="backslashreplace"))
