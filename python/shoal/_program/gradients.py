"""Gradients, and the optimizers that apply them."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from numpy.typing import ArrayLike, NDArray

from shoal._arguments import checked
from shoal._arrays import Integers
from shoal._program.variable import Variable


@checked
@dataclass(frozen=True)
class Schedule:
    """`spec.training.optimizer.schedule`."""

    type: str = "constant"
    _: KW_ONLY
    warmup_steps: int | None = None
    decay_steps: int | None = None
    decay_rate: float | None = None
    final_fraction: float | None = None


@checked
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


Entry: TypeAlias = tuple[str, Integers | None, NDArray[Any], Optimizer | None]


@checked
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
        self._entries.append((variable.name, own_rows, variable._values(values).copy(), optimizer))
