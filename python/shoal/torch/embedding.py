"""Layers whose rows are on the ps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from shoal._native import rows as native
from shoal.torch.batch import PAD


class Table(nn.Module):
    """A row of `dim` values for every key there is.

    Rows start at seeded draws from [-radius, radius). `part` chooses among the optimizer's
    `overrides`. `features` names those whose ids are looked up here, which are fetched before each
    step; unset, they are found by a trial run of the module.
    """

    def __init__(
        self,
        dim: int,
        *,
        radius: float = 0.01,
        part: Literal["wide", "embeddings", "dense"] = "embeddings",
        features: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        if part not in ("wide", "embeddings", "dense"):
            raise ValueError(f"part must be 'wide', 'embeddings' or 'dense', but is {part!r}")
        if not isinstance(dim, int) or dim < 1:
            raise ValueError(f"dim must be a whole number above 0, but is {dim!r}")
        self.dim = dim
        self.radius = radius
        self.part = part
        self.features = [features] if isinstance(features, str) else features
        self._look_up: Callable[[Tensor], Tensor] | None = None  # Set for the length of a step.

    def extra_repr(self) -> str:
        return f"{self.dim}, part={self.part!r}"

    def _rows_of(self, keys: Tensor) -> Tensor:
        if self._look_up is None:
            raise RuntimeError(
                "this layer has no rows of its own: it works in the forward() of a module that "
                "Shoal runs, as one of that module's submodules"
            )
        if not isinstance(keys, Tensor) or keys.dtype != torch.int64:
            given = keys.dtype if isinstance(keys, Tensor) else type(keys).__name__
            raise TypeError(f"expected a tensor of int64 keys from the batch, but got {given}")
        return self._look_up(keys)


class Embedding(Table):
    """Like `nn.Embedding`, with no size to choose. It may be called many times in a step."""

    def forward(self, keys: Tensor) -> Tensor:
        """[...] keys give [..., dim] values."""
        return self._rows_of(keys)


class EmbeddingBag(Table):
    """Like `nn.EmbeddingBag`. `bag(*batch.bag(name))` pools as the manifest says."""

    def __init__(self, dim: int, mode: Literal["sum", "mean", "max"] = "sum", **table: Any) -> None:
        super().__init__(dim, **table)
        self.mode = mode

    def forward(
        self, keys: Tensor, offsets: Tensor | None = None, weights: Tensor | None = None
    ) -> Tensor:
        """Takes lists end to end with their `offsets`, or else [lists, length] with `PAD`."""
        flat = keys.flatten()
        # With a row ahead of the others, which is where padding points and is left out.
        rows = self._rows_of(torch.cat([flat.new_full((1,), PAD), flat]))
        places = torch.arange(1, len(flat) + 1, device=flat.device) * (flat != PAD)
        return nn.functional.embedding_bag(
            places.view(keys.shape),
            rows,
            offsets,
            mode=self.mode,
            per_sample_weights=weights,
            padding_idx=0,
        )


@dataclass(frozen=True)
class PulledRows:
    """The rows of one table that came with a batch, and where their gradient goes."""

    table: str
    uses: NDArray[np.int64]
    rows_used: NDArray[np.int64]
    values: NDArray[np.float32]
    gradient: NDArray[np.float32] | None

    def look_up(self, keys: Tensor) -> Tensor:
        positions = native.find(self.uses, self.rows_used, keys.reshape(-1).cpu().numpy())
        if positions is None:
            raise LookupError(foreign_keys(self.table))
        # Autograd calls backward() only for a function that has an input with a gradient.
        anchor = torch.empty(0, requires_grad=self.gradient is not None)
        found: Tensor = _Gather.apply(anchor, self, positions, keys.shape)  # type: ignore[no-untyped-call]
        return found.to(keys.device)


def foreign_keys(table: str) -> str:
    return (
        f"the layer {table!r} was given keys that it has not fetched. If they are a feature's, name "
        "it in the layer's features=[...]. Keys cannot be computed: combine ids with a cross "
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
        found = torch.empty(*shape, rows.values.shape[1], dtype=torch.float32, device="cpu")
        native.gather(rows.values, positions, found.numpy())
        return found

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, ...]:
        native.add(gradient.contiguous().numpy(), ctx.positions, ctx.rows.gradient)
        return None, None, None, None
