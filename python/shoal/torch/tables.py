"""Where the layers' rows are on the ps, and how a step reads them and sums their gradients."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shoal import _model
from shoal._native import rows as native
from shoal.torch.dense import stored_name
from shoal.torch.embedding import RowLayer


@dataclass(frozen=True)
class LayerColumns:
    """A layer's columns in a table."""

    name: str
    layer: RowLayer
    table: int
    column: int


class Tables:
    """Layers that look up the same features share a table, so that a key is fetched once."""

    def __init__(self, layers: Iterable[tuple[str, RowLayer, Sequence[int]]]) -> None:
        self.features: list[Sequence[int]] = []
        self.layers: list[LayerColumns] = []
        for name, layer, features in layers:
            if features not in self.features:
                self.features.append(features)
            table = self.features.index(features)
            column = sum(columns.layer.dim for columns in self.layers if columns.table == table)
            self.layers.append(LayerColumns(stored_name(name), layer, table, column))

    def declare(self) -> list[_model.Table]:
        def weights(columns: LayerColumns) -> _model.Weights:
            name, layer = columns.name if columns.column else "weight", columns.layer
            return _model.Weights(name, [layer.dim], layer.part, layer.radius)

        return [
            _model.Table(
                first.name, [weights(one) for one in self.layers if one.table == first.table]
            )
            for first in self.layers
            if first.column == 0
        ]


@dataclass(frozen=True)
class PulledRows:
    """The rows of a layer's table that came with a batch, and where their gradient goes."""

    columns: LayerColumns
    uses: NDArray[np.int64]
    rows_used: NDArray[np.int64]
    values: NDArray[np.float32]
    gradient: NDArray[np.float32] | None

    def look_up(self, keys: Tensor) -> Tensor:
        positions = native.find(self.uses, self.rows_used, keys.cpu().numpy())
        if positions is None:
            raise LookupError(foreign_keys(self.columns.name))
        found: Tensor = _Gather.apply(self.columns.layer.anchor, self, positions, keys.shape)
        return found.to(keys.device)


def foreign_keys(layer: str) -> str:
    return (
        f"the layer {layer!r} was given keys that it has not fetched. If they are a feature's, "
        "name it in the layer's features=[...]. Keys cannot be computed: combine ids with a cross "
        "feature, and use nn.Embedding for positions and other small ranges"
    )


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        anchor: Tensor,
        rows: PulledRows,
        positions: NDArray[np.uint32],
        shape: tuple[int, ...],
    ) -> Tensor:
        ctx.rows, ctx.positions = rows, positions
        found = torch.empty(*shape, rows.columns.layer.dim, dtype=torch.float32, device="cpu")
        native.gather(rows.values, rows.columns.column, positions, found.numpy())
        return found

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, ...]:
        native.add(
            gradient.contiguous().numpy(), ctx.positions, ctx.rows.gradient, ctx.rows.columns.column
        )
        return None, None, None, None
