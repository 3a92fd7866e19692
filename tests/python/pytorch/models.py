"""Small entry points for the tests."""

import random

import numpy as np
import torch
from torch import nn

from shoal.torch import PAD, Embedding, EmbeddingBag


class Everything(nn.Module):
    """One table called twice, a bag, running statistics, a mask of -inf, and a frozen weight."""

    def __init__(self, items, tags, dropout=0.0):
        super().__init__()
        self.items, self.tags = items, tags
        self.frozen = nn.Parameter(torch.rand(3), requires_grad=False)
        self.register_buffer("mask", torch.tensor([0.0, -torch.inf, 0.0]))
        self.norm = nn.BatchNorm1d(1)
        self.head = nn.Sequential(nn.Linear(12, 8), nn.Tanh(), nn.Dropout(dropout), nn.Linear(8, 1))
        self.is_noisy = dropout > 0
        self.jitter = hash("text") % 100 / 100  # Unless it is pinned, each process has its own.

    def forward(self, batch):
        return self.score(
            batch.numerics, batch.id("item"), batch.sequence("history"), batch.bag("tags")
        )

    def score(self, numerics, item, history, tags):
        by_place = (self.frozen + self.mask).softmax(0)[:, None]
        seen = (self.items(history) * by_place).sum(1) * (history != PAD).sum(1, keepdim=True)
        if self.is_noisy and self.training:
            numerics = numerics + self.jitter * random.random() + 0.1 * np.random.random()
        return self.head(
            torch.cat([self.norm(numerics), self.items(item), seen, self.tags(*tags)], 1)
        )


def everything(inputs, dropout=0.0, radius=0.0):
    tables = Embedding(4, radius=radius), EmbeddingBag(3, radius=radius)
    return Everything(*tables, dropout), nn.BCEWithLogitsLoss()


class Lookup(nn.Module):
    def __init__(self, outputs, fails_on=None):
        super().__init__()
        self.rows = Embedding(outputs, radius=0)
        self.fails_on = fails_on

    def forward(self, batch):
        print("a model may print")
        if len(batch) == self.fails_on:
            raise ZeroDivisionError("<b>no\x1b such luck</b>")
        return self.rows(batch.ids).sum(1)


def lookup(inputs, fails_on=None):
    def half_squared_error(scores, labels):
        return (scores - labels) ** 2 / 2

    loss = nn.CrossEntropyLoss() if inputs.task == "multiclass" else half_squared_error
    return Lookup(inputs.outputs, fails_on), loss


class ShopNet(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.heads = inputs.heads
        self.history = EmbeddingBag(8)
        self.item = Embedding(8)
        self.out = nn.Linear(9, inputs.outputs)

    def forward(self, batch):
        history, item = self.history(*batch.bag("history")), self.item(batch.id("item"))
        if not self.heads:
            return nn.functional.normalize(history) * 5, nn.functional.normalize(item)
        scores = self.out(torch.cat([history + item, batch.numerics], 1))
        parts = scores.split([head.outputs for head in self.heads], 1)
        return {head.name: part for head, part in zip(self.heads, parts, strict=True)}


def shop(inputs):
    losses = {
        "binary": nn.BCEWithLogitsLoss(),
        "regression": nn.HuberLoss(),
        "multiclass": nn.CrossEntropyLoss(),
    }
    by_head = {head.name: losses[head.task] for head in inputs.heads}
    return ShopNet(inputs), by_head or nn.CrossEntropyLoss()
