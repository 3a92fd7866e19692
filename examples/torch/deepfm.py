"""The built-in DeepFM, written in PyTorch."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shoal.torch import Batch, Embedding, Inputs


class DeepFM(nn.Module):
    def __init__(self, inputs: Inputs, dim: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.vectors = Embedding(dim)
        self.first_order = Embedding(1, radius=0, part="wide")
        self.bias = nn.Parameter(torch.tensor(inputs.mean_scores))
        self.numeric_weights = nn.Parameter(torch.zeros(len(inputs.numerics)))
        # The first layer is in two parts, which saves joining their inputs.
        self.from_vectors = nn.Linear(len(inputs.ids) * dim, hidden[0])
        self.from_numerics = nn.Linear(len(inputs.numerics), hidden[0], bias=False)
        self.deep = nn.Sequential()
        for width, next_width in itertools.pairwise([*hidden, 1]):
            self.deep.extend([nn.ReLU(inplace=True), nn.Linear(width, next_width)])

    def forward(self, batch: Batch) -> Tensor:
        vectors = self.vectors(batch.ids)  # [records, features, dim]
        flat, summed = vectors.flatten(1), vectors.sum(1)
        pairs = 0.5 * ((summed * summed).sum(1) - (flat * flat).sum(1))
        wide = self.first_order(batch.ids).sum((1, 2)) + batch.numerics @ self.numeric_weights
        deep = self.deep(self.from_vectors(flat) + self.from_numerics(batch.numerics))[:, 0]
        scores: Tensor = self.bias + wide + pairs + deep
        return scores


def build(inputs: Inputs, dim: int, hidden: Sequence[int]) -> tuple[nn.Module, nn.Module]:
    return DeepFM(inputs, dim, hidden), nn.BCEWithLogitsLoss()
