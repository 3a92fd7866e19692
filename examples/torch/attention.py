"""Scores an item by attending to the user's earlier clicks.

Run it to write made-up data: python attention.py FOLDER
"""

from __future__ import annotations

import json
import random
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from shoal.torch import PAD, Batch, Embedding, Inputs


class Attention(nn.Module):
    def __init__(self, inputs: Inputs, dim: int) -> None:
        super().__init__()
        self.items = Embedding(dim, radius=0.1)
        self.ages = nn.Embedding(inputs.sequences["history"], dim)  # Few, so they are dense.
        nn.init.ones_(self.ages.weight)
        self.head = nn.Sequential(nn.Linear(dim, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 1))

    def forward(self, batch: Batch) -> Tensor:
        history = batch.sequence("history")  # [records, maxLength]
        is_click = history != PAD
        age = is_click.flip(1).cumsum(1).flip(1).sub(1).clamp(min=0)
        item, clicks = self.items(batch.id("item")), self.items(history) * self.ages(age)
        affinity = torch.einsum("rd,rcd->rc", item, clicks)
        # Not -inf, which would leave an empty history with no number at all.
        attention = affinity.masked_fill(~is_click, -1e9).softmax(1)
        match = item * torch.einsum("rc,rcd->rd", attention, clicks)
        scores: Tensor = match.sum(1) + self.head(match)[:, 0]
        return scores


def build(inputs: Inputs, dim: int = 16) -> tuple[nn.Module, nn.Module]:
    return Attention(inputs, dim), nn.BCEWithLogitsLoss()


def write_clicks(path: Path, records: int, items: int = 200, topics: int = 10) -> None:
    """People mostly click on an item whose topic they have clicked on before."""
    chance = random.Random(0)
    with path.open("w") as file:
        for _ in range(records):
            item, *history = chance.choices(range(items), k=chance.randint(1, 12))
            is_known = any(item % topics == click % topics for click in history)
            clicked = chance.random() < (0.9 if is_known else 0.1)
            print(json.dumps({"item": item, "history": history, "clicked": clicked}), file=file)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    write_clicks(Path(sys.argv[1]) / "histories.jsonl", 50_000)
