"""The example's DeepFM, with its products in bfloat16."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from examples.torch.deepfm import DeepFM
from shoal.torch import Batch, Inputs


class AutocastDeepFM(DeepFM):
    def forward(self, batch: Batch) -> Tensor:
        with torch.autocast(batch.numerics.device.type, torch.bfloat16):
            return super().forward(batch)


def build(inputs: Inputs, dim: int, hidden: Sequence[int]) -> tuple[nn.Module, nn.Module]:
    return AutocastDeepFM(inputs, dim, hidden), nn.BCEWithLogitsLoss()
