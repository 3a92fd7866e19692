"""Layers whose rows are on the ps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from shoal._arguments import checked
from shoal._errors import InvalidError
from shoal.torch.batch import PAD


class RowLayer(nn.Module):
    """A row of `dim` values for every key there is.

    Rows start at seeded draws from [-radius, radius). `part` chooses among the optimizer's
    `overrides`. `features` names those whose ids are looked up here, which are fetched before each
    step; unset, they are found by a trial run of the module.
    """

    @checked
    def __init__(
        self,
        dim: int,
        *sizes: int,
        radius: float = 0.01,
        part: Literal["wide", "embeddings", "dense"] = "embeddings",
        features: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        if sizes:
            raise InvalidError(f"{type(self).__name__} has a row for every key; give only its dim")
        if dim < 1:
            raise InvalidError(f"dim must be above 0, but is {dim!r}")
        self.dim = dim
        self.radius = radius
        self.part = part
        self.features = features
        # It stands for the rows: autograd follows it, and freezing it freezes them.
        self.anchor = nn.Parameter(torch.empty(0))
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


class Embedding(RowLayer):
    """Like `nn.Embedding`, with no size to choose. It may be called many times in a step."""

    def forward(self, keys: Tensor) -> Tensor:
        """[...] keys give [..., dim] values."""
        return self._rows_of(keys)


class EmbeddingBag(RowLayer):
    """Like `nn.EmbeddingBag`. `bag(*batch.bag(name))` pools as the manifest says."""

    def __init__(self, dim: int, mode: Literal["sum", "mean", "max"] = "sum", **layer: Any) -> None:
        super().__init__(dim, **layer)
        if mode not in ("sum", "mean", "max"):
            raise InvalidError(f"after dim comes the mode, 'sum', 'mean' or 'max', not {mode!r}")
        self.mode = mode

    def forward(
        self, keys: Tensor, offsets: Tensor | None = None, weights: Tensor | None = None
    ) -> Tensor:
        """Takes lists end to end with their `offsets`, or else [lists, length] with `PAD`."""
        if weights is not None and self.mode != "sum":
            raise ValueError("weights need the mode 'sum'; a bag's already hold its combiner")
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
