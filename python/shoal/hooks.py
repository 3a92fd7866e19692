"""The hooks that most loops want."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from shoal import _native
from shoal._arguments import Int32, checked
from shoal._errors import InvalidError, returned
from shoal._program.client import Client
from shoal._program.loop import Hook, Values

__all__ = [
    "Position",
    "Reader",
    "await_initialized",
    "checkpoint",
    "finish_rate",
    "initialize",
    "logger",
    "reader",
    "restore",
]


class _BuiltIn(Hook):
    def __init__(self, native: _native.Hook) -> None:
        self._native = native
        self.priority = native.priority()

    def on_connect(self, client: Client) -> None:
        self._native.on_connect(client._native)

    def before_step(self, client: Client) -> Sequence[str]:
        return self._native.before_step(client._native)

    def after_step(self, client: Client, values: Values) -> None:
        self._native.after_step(client._native, values)

    def end(self, client: Client) -> None:
        self._native.end(client._native)


@checked
def restore(name: str = "") -> Hook:
    """Priority 1000. At the first connection all workers meet, and worker 0 restores."""
    return _BuiltIn(_native.Hook.restore(name))


def initialize() -> Hook:
    """Priority 1001. Worker 0 initializes the variables that its client has declared."""
    return _BuiltIn(_native.Hook.initialize())


def await_initialized() -> Hook:
    """Priority 1002. The others wait for that."""
    return _BuiltIn(_native.Hook.await_initialized())


@checked
def logger(values: Sequence[str], format: str, every: int) -> Hook:
    """Logs `format` every so many steps, with {0}, {1} and so on replaced by the values."""
    if every < 1:
        raise InvalidError(f"a logger's interval must be at least 1, but is {every}")
    return _BuiltIn(_native.Hook.logger(values, format, every))


@checked
def finish_rate(percent: Int32) -> Hook:
    """Ends the loop once that many of the workers have finished. Worker 0 then waits for them."""
    return _BuiltIn(_native.Hook.finish_rate(percent))


@checked
def checkpoint(*, versions: int | None = None, seconds: float | None = None) -> Hook:
    """Priority 3000. Worker 0 saves at one of these intervals, and at the end."""
    return _BuiltIn(_native.Hook.checkpoint(versions, seconds))


class Position(NamedTuple):
    offset: int
    state: bytes = b""
    """Any more that the reader needs, up to 128 KiB less 4 bytes."""


@runtime_checkable
class Reader(Protocol):
    def position(self) -> Position: ...

    def seek(self, position: Position) -> None:
        """Drops what it has read ahead, and goes on from there. Position(0) is the beginning."""


class _PositionKeeper(Hook):
    _saved: _native.SavedPosition
    _client: _native.Client

    def __init__(self, source: str, reader: Reader, every: int) -> None:
        self._source, self._reader, self._every = source, reader, every
        self._steps = 0

    def on_connect(self, client: Client) -> None:
        self._client = client._native
        self._saved = _native.SavedPosition.open(self._client, self._source)
        self._reader.seek(Position(*self._saved.load(self._client)))

    def after_step(self, client: Client, values: Values) -> None:
        self._steps += 1
        if self._steps % self._every == 0:
            self.end(client)

    def end(self, client: Client) -> None:
        position = returned("a reader's position()", self._reader.position(), Position)
        self._saved.save(self._client, *position)


@checked
def reader(source: str, reader: Reader, every: int = 100) -> Hook:
    """Keeps this worker's position with the model, in SOURCE/offset and SOURCE/state.

    It seeks at each connection, and saves every so many steps and at the end. What was read after
    the last save is read again after a restore, so records count at least once.
    """
    if every < 1:
        raise InvalidError(f"a reader's interval must be at least 1, but is {every}")
    return _PositionKeeper(source, reader, every)
