"""Shows progress from Python itself, since a notebook does not show what a child prints."""

from __future__ import annotations

import math
import shutil
import sys
import time
from typing import Self

_SECONDS_BETWEEN_LOGGED_LINES = 5


class Progress:
    """In a notebook or a terminal one line is redrawn. A log gets a line now and then."""

    def __init__(self, is_shown: bool) -> None:
        # A notebook paints standard error red, as if something were wrong.
        self._in_notebook = _is_in_notebook()
        self._stream = sys.stdout if self._in_notebook else sys.stderr
        self.is_shown = is_shown and self._stream is not None
        self._redraws = self.is_shown and (self._in_notebook or self._stream.isatty())
        self._drawn = 0
        self._logged_at = -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._erase()

    def say(self, line: str) -> None:
        """It stays."""
        self._erase()
        self._write(f"{_printable(line)}\n")

    def update(self, line: str) -> None:
        """It lasts until the next."""
        if self._redraws:
            width = None if self._in_notebook else shutil.get_terminal_size().columns - 1
            line = _printable(line)[:width]
            self._write(f"\r{line:<{self._drawn}}")
            self._drawn = max(self._drawn, len(line))
        elif time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LOGGED_LINES:
            self._logged_at = time.monotonic()
            self.say(line)

    def _erase(self) -> None:
        if self._drawn:
            self._write(f"\r{' ' * self._drawn}\r")
            self._drawn = 0

    def _write(self, text: str) -> None:
        if self.is_shown:
            print(text, end="", file=self._stream, flush=True)


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _printable(line: str) -> str:
    """A column's name must not be able to drive a terminal."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in line)
