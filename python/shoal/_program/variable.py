"""Named arrays that live on the ps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shoal import _native
from shoal._arguments import checked
from shoal._arrays import Integers, converted, integers
from shoal._errors import InvalidError

Kind: TypeAlias = Literal["indexed", "hashed64", "hashed128"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # In the order of their numbers in C++.


@checked
@dataclass(frozen=True)
class Uniform:
    """First values. Draws depend on the job's seed, the variable's name and the position alone."""

    radius: float
    center: float = 0


@checked
@dataclass(frozen=True)
class TruncatedNormal:
    """As `Uniform`. What lies two deviations or more from the mean is drawn again."""

    deviation: float
    mean: float = 0


@checked
class Variable:
    """From `Client.declare()` or `find()`, and for that client's thread.

    Ids are [count] indices or keys, or for hashed128 [count, 2] with the high half first. Without
    them, a method takes or gives all of an indexed variable. A write happens once on every ps or on
    none, and any later pull sees it. A pull changes nothing.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """For a hashed one, the first extent is only a hint."""
    kind: Kind

    def __init__(self, client: _native.Client, native: _native.Variable) -> None:
        self._client = client
        self._native = native
        self.name, dtype, shape, kind = native.describe()
        self.dtype, self.shape, self.kind = np.dtype(dtype), tuple(shape), KINDS[kind]

    def __repr__(self) -> str:
        return f"<shoal.Variable {self.name!r}: {self.kind} {self.dtype} {list(self.shape)}>"

    def initialize(self) -> None:
        """One that has been initialized, by anyone or before a restart, keeps its values."""
        self._native.initialize(self._client)

    def reset(self) -> None:
        """Starts it afresh, with its slots."""
        self._native.reset(self._client)

    def is_initialized(self) -> bool:
        return self._native.is_initialized(self._client)

    def pull(self, ids: ArrayLike | None = None) -> NDArray[Any]:
        return self._client.pull([(self.name, self._ids_or_all(ids))])[0][0]

    def assign(self, values: ArrayLike, ids: ArrayLike | None = None) -> None:
        """It always gives an absent key its row."""
        self._native.change(self._client, False, self._values(values), self._ids_or_all(ids))

    def add(self, values: ArrayLike, ids: ArrayLike | None = None) -> None:
        self._native.change(self._client, True, self._values(values), self._ids_or_all(ids))

    def slots(self) -> list[str]:
        """What optimizers and marks keep beside each row, such as "accumulator"."""
        return self._native.slots(self._client)

    def pull_slot(self, slot: str, ids: ArrayLike | None = None) -> NDArray[Any]:
        return self._native.pull_slot(self._client, slot, self._ids_or_all(ids))

    # The rest is for hashed variables.

    def create(self, keys: ArrayLike) -> None:
        """Gives absent keys their first values."""
        self._native.create(self._client, self._ids(keys))

    def count_keys(self) -> int:
        return self._native.count_keys(self._client)

    def mark(self, keys: ArrayLike, slot: str, value: int) -> None:
        """Sets an int64 slot, which starts at 0, in the rows of those keys that have one."""
        self._native.mark(self._client, self._ids(keys), slot, value)

    def filter(self, pattern: str, i: int = 0, d: float = 0) -> None:
        """Deletes each row for which a pattern such as "i>seen" holds.

        A pattern is `i` or `d`, one of == != < <= > >=, and a slot with one value for each row.
        """
        self._native.filter(self._client, pattern, i, d)

    def _values(self, values: ArrayLike) -> NDArray[Any]:
        return converted(f"the values for {self.name!r}", values, self.dtype)

    def _ids(self, ids: ArrayLike) -> Integers:
        array = integers(f"the ids of {self.name!r}", ids)
        is_wide = self.kind == "hashed128"
        if array.ndim == 0 or (array.shape[1:] != ((2,) if is_wide else ()) and len(array)):
            raise InvalidError(
                f"the ids of {self.name!r} have the shape {list(array.shape)}, and need "
                + ("[count, 2]" if is_wide else "[count]")
            )
        return array

    def _ids_or_all(self, ids: ArrayLike | None) -> Integers | None:
        return None if ids is None else self._ids(ids)
