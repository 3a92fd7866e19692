"""Shoal's exceptions, and the status codes that they stand for in C++."""

from __future__ import annotations

import traceback
from collections.abc import Collection
from typing import Any, TypeVar

_T = TypeVar("_T")


class Error(Exception):
    """The base of Shoal's exceptions. From a model, it is reported without a traceback."""


class InvalidError(Error, ValueError):
    """The call or its data was wrong, and nothing has changed."""


class NotFoundError(Error, LookupError):
    """There is no such file, job, checkpoint or variable."""


class RestoredError(Error):
    """The job has a new master, or has gone back to a checkpoint.

    Reconnect, and go on from what the variables hold.
    """


class UnavailableError(Error):
    """The job was out of reach for too long. Reconnect, and try again."""


class CancelledError(Error):
    """The job has ended, or has no more use for this client."""


class JobFailedError(Error):
    """`status` is the job's final one."""

    def __init__(self, status: dict[str, Any]) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        return f"{self.status.get('reason')}: {self.status['message']}"


class EndOfData(Error):
    """From a step or a hook, it ends the loop in good order."""


_UNKNOWN = 2
_BY_CODE: dict[int, type[Error]] = {
    1: CancelledError,
    3: InvalidError,
    5: NotFoundError,
    6: InvalidError,
    9: InvalidError,
    10: RestoredError,
    11: EndOfData,
    14: UnavailableError,
}


def error_for(code: int, message: bytes) -> Error:
    return _BY_CODE.get(code, Error)(message.decode(errors="backslashreplace"))


def describe(error: BaseException) -> tuple[int, bytes]:
    """The code and the message of the status that an exception becomes."""
    code = next((code for code, kind in _BY_CODE.items() if isinstance(error, kind)), _UNKNOWN)
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next  # The user's own code comes first.
    lines = traceback.format_exception(type(error), error, frames)
    message = str(error) if isinstance(error, Error) else "".join(lines).rstrip()
    return code, message.encode(errors="backslashreplace")


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise InvalidError(f"{what} must be one of {', '.join(choices)}, but is {given!r}")


def returned(source: str, value: _T, kind: type) -> _T:
    """Checks what a user's function has returned."""
    if not isinstance(value, kind):
        raise InvalidError(f"{source} must give a {kind.__name__}, not {type(value).__name__}")
    return value
