"""A training loop that others can hook into."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import ArrayLike, NDArray

from shoal import _native
from shoal._arguments import checked
from shoal._errors import InvalidError, returned
from shoal._program.client import Client

Values: TypeAlias = dict[str, NDArray[Any]]


class Hook:
    """Any of its methods may raise EndOfData. `shoal.hooks` has the ones that most loops want."""

    priority: int = 2000
    """Lower ones run first, and equal ones in the order given."""

    def on_connect(self, client: Client) -> None:
        """Before the first step, and again after each reconnection."""

    def before_step(self, client: Client) -> Sequence[str] | None:
        """Names the values that it wants of the coming step, and gets exactly those."""
        return None

    def after_step(self, client: Client, values: Values) -> None:
        pass

    def end(self, client: Client) -> None:
        pass


class HookBridge:
    """What C++ calls in place of a Hook."""

    _client: Client

    def __init__(self, hook: Hook) -> None:
        if not isinstance(hook, Hook):
            raise InvalidError(f"a hook must be an instance of shoal.Hook, but is {hook!r}")
        self._hook = hook
        self.priority = int(hook.priority)

    def on_connect(self, client: _native.Client) -> None:
        self._client = Client(client)
        self._hook.on_connect(self._client)

    def before_step(self) -> list[str]:
        names = self._hook.before_step(self._client) or []
        if isinstance(names, str) or not all(isinstance(name, str) for name in names):
            raise InvalidError(f"a hook's before_step() must give a list of names, not {names!r}")
        return list(names)

    def after_step(self, values: Values) -> None:
        self._hook.after_step(self._client, values)

    def end(self) -> None:
        self._hook.end(self._client)


def bridges(hooks: Iterable[Hook]) -> list[HookBridge]:
    return [HookBridge(hook) for hook in hooks]


@checked
class Loop:
    """Runs `step` among hooks, and reconnects after a restore.

    `step` is given the names of the values that are wanted, and returns at least those, or raises
    EndOfData.
    """

    def __init__(
        self,
        client: Client,
        step: Callable[[list[str]], Mapping[str, ArrayLike] | None],
        hooks: Iterable[Hook] = (),
    ) -> None:
        def compute(wanted: list[str]) -> dict[str, ArrayLike]:
            values = step(wanted)
            values = {} if values is None else returned("a loop's step", values, Mapping)
            return {str(name): value for name, value in values.items()}

        self._client = client._native
        self._native = _native.Loop.create(self._client, compute, bridges(hooks))

    def step(self, *targets: str) -> Values | None:
        """Does one, and returns the targets. None once the loop has ended, and after a restore."""
        return self._native.step(self._client, targets, {})

    def end(self) -> None:
        """Runs the hooks' `end()`, once. If a restore cuts that short, the loop goes on instead."""
        self._native.end(self._client)

    def run(self, steps: int | None = None) -> None:
        """Until the data ends, or it has done that many in all."""
        self._native.run(self._client, steps)

    @property
    def should_stop(self) -> bool:
        return self._native.should_stop()

    @property
    def steps(self) -> int:
        return self._native.steps()
