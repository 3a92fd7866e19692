"""Gradients, the optimizers that apply them, and look-ups that give them."""

from __future__ import annotations

import dataclasses
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shoal import _native
from shoal._arrays import Integers, converted, integers
from shoal._errors import InvalidError, check_choice
from shoal._variable import Variable

if TYPE_CHECKING:
    from shoal._client import Client

Combiner: TypeAlias = Literal["sum", "mean", "sqrtn"]
_COMBINERS = get_args(Combiner)  # In the order of their numbers in C++.


def _check_types(settings: Schedule | Optimizer) -> None:
    kinds = {"str": str, "bool": bool, "int": numbers.Integral, "float": numbers.Real}
    for field in dataclasses.fields(settings):
        value, wanted = getattr(settings, field.name), str(field.type).removesuffix(" | None")
        if value is not field.default and not isinstance(value, kinds.get(wanted, Schedule)):
            raise InvalidError(f"{field.name} must be of the type {wanted}, but is {value!r}")


@dataclass(frozen=True)
class Schedule:
    """`spec.training.optimizer.schedule`."""

    type: str = "constant"
    _: KW_ONLY
    warmup_steps: int | None = None
    decay_steps: int | None = None
    decay_rate: float | None = None
    final_fraction: float | None = None

    def __post_init__(self) -> None:
        _check_types(self)


@dataclass(frozen=True)
class Optimizer:
    """`spec.training.optimizer`, with the same meanings, bounds and defaults."""

    type: str = "adagrad"
    learning_rate: float | None = None
    _: KW_ONLY
    initial_accumulator: float | None = None
    momentum: float | None = None
    nesterov: bool | None = None
    beta1: float | None = None
    beta2: float | None = None
    bias_correction: bool | None = None
    epsilon: float | None = None
    rho: float | None = None
    learning_rate_power: float | None = None
    l1_strength: float | None = None
    l2_strength: float | None = None
    schedule: Schedule | None = None

    def __post_init__(self) -> None:
        _check_types(self)


def checked(optimizer: Optimizer) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise InvalidError(f'an optimizer is like shoal.Optimizer("adam", 0.01), not {optimizer!r}')
    return optimizer


Entry: TypeAlias = tuple[str, Integers | None, NDArray[Any], Optimizer | None]


class Gradients:
    """Those of one batch."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []

    def add(
        self,
        variable: Variable,
        values: ArrayLike,
        ids: ArrayLike | None = None,
        *,
        optimizer: Optimizer | None = None,
    ) -> None:
        """Ids may repeat, and so may a variable: the ps sums them, and runs the optimizer once.

        `optimizer` takes the place of the report's.
        """
        rows = variable._ids_or_all(ids)
        own_rows = None if rows is None else rows.copy()
        own = None if optimizer is None else checked(optimizer)
        self._entries.append((variable.name, own_rows, variable._values(values).copy(), own))


class Tape:
    """What one batch has read. Each key is pulled once, however many look-ups name it."""

    def __init__(self, client: Client) -> None:
        self._client = client._native
        self._native = _native.Tape.open(self._client)
        self._looked_up: list[Variable] = []

    @property
    def version(self) -> int:
        """To report with: nothing that has been read is older."""
        return self._native.version(self._client)

    def pull(self, variable: Variable) -> NDArray[Any]:
        return self._native.pull(self._client, variable._native)

    def look_up(
        self,
        variable: Variable,
        ids: ArrayLike,
        ends: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        combiner: Combiner = "sum",
    ) -> NDArray[Any]:
        """A row for each id, or with `ends` for each bag of ids. An empty bag gives zeros."""
        check_choice("the combiner", combiner, _COMBINERS)
        if ends is None and weights is not None:
            raise InvalidError("weights are for bags of ids, so they need ends")
        rows = self._native.look_up(
            self._client,
            variable._native,
            variable._ids(ids),
            None if ends is None else integers("the ends of bags", ends),
            np.asarray(() if weights is None else weights, np.float64),
            _COMBINERS.index(combiner),
        )
        self._looked_up.append(variable)
        return rows

    def backward(self, *of_look_ups: ArrayLike) -> Gradients:
        """The variables' gradients, given that of each look-up's result, in order."""
        dtypes = [variable.dtype for variable in self._looked_up]
        if len(of_look_ups) != len(dtypes):
            raise InvalidError(f"there are {len(of_look_ups)} gradients for {len(dtypes)} look-ups")
        given = [
            converted("the gradients of a look-up", values, dtype)
            for values, dtype in zip(of_look_ups, dtypes, strict=True)
        ]
        gradients = Gradients()
        for name, ids, values in self._native.backward(self._client, given):
            gradients._entries.append((name, ids, values, None))
        return gradients
