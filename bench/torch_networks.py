"""The built-in models in plain PyTorch, on weights that have Shoal's names and shapes.

The tests check Shoal's gradients against these, and bench/torch_trainer.py trains them as a peer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from tools.job import Json


@dataclass
class LookedUp:
    """A batch, after its look-ups."""

    embeddings: Tensor
    """[records, all widths]: each feature's pooled embedding. Sequences are not among them."""
    widths: Mapping[str, int]
    numbers: Tensor
    number_names: Sequence[str]
    first_order: Tensor | None = None
    sequences: Mapping[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    """Each one's embeddings as [records, length, width], and which of its slots are filled."""

    def embedding(self, name: str) -> Tensor:
        names, widths = list(self.widths), list(self.widths.values())
        return self.embeddings.narrow(1, sum(widths[: names.index(name)]), self.widths[name])


class Network:
    def __init__(self, model: Json, weights: Mapping[str, Tensor]) -> None:
        """`model` is a manifest's `spec.model`, with its defaults."""
        self.model = model
        self.w = weights

    def scores(self, x: LookedUp) -> Tensor:
        """[records, outputs], for any model but twoTower."""
        w, kind = self.w, self.model["type"]
        terms = [] if x.first_order is None else [x.first_order]
        if "numeric/weights" in w:
            terms.append(x.numbers @ w["numeric/weights"])
        if kind in ("fm", "mf", "deepfm"):
            each = self.even_embeddings(x)
            pairs = (each.sum(1).square() - each.square().sum(1)) / 2
            mixed = "pairs/weights" in w
            terms.append(pairs @ w["pairs/weights"] if mixed else pairs.sum(1, keepdim=True))
        if kind not in ("linear", "fm", "mf"):
            own_inputs = {"dlrm": self.interactions, "din": self.interests}.get(kind)
            inputs = own_inputs(x) if own_inputs else torch.cat([x.embeddings, x.numbers], 1)
            terms.append(self.mixtures(inputs) if kind == "mmoe" else self.mlp("deep", inputs))
            if kind in ("dcn", "dcnV2"):
                terms.append(self.crossed(inputs) @ w["cross/output/weights"])
        biases = [w[name] for name in w if name == "bias" or name.startswith("bias/")]
        return sum(terms, torch.cat(biases))

    def vectors(self, x: LookedUp) -> tuple[Tensor, Tensor]:
        """twoTower's queries and candidates."""
        return self.tower("query", x) / self.model["temperature"], self.tower("candidate", x)

    def dense(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self.w[f"{name}/weights"].T, self.w.get(f"{name}/bias"))

    def dropped(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.model.get("dropout", 0), torch.is_grad_enabled())

    def hidden(self, name: str, x: Tensor) -> tuple[Tensor, int]:
        """Also returns how many layers there are."""
        layers = 0
        while f"{(own := f'{name}/{layers}')}/bias" in self.w:
            x = self.dense(own, x)
            if (scale := self.w.get(f"{own}/scale")) is not None:
                x = functional.layer_norm(x, scale.shape, scale, self.w[f"{own}/shift"])
            x, layers = self.dropped(x.relu()), layers + 1
        return x, layers

    def mlp(self, name: str, x: Tensor) -> Tensor:
        x, layers = self.hidden(name, x)
        return self.dense(f"{name}/{layers}", x)

    def embedding(self, name: str, x: LookedUp, width: int) -> Tensor:
        own = x.embedding(name)
        return own if x.widths[name] == width else self.dense(f"projection/{name}", own)

    def even_embeddings(self, x: LookedUp) -> Tensor:
        """[records, features, embeddingDim], with those that are projected first."""
        dim = self.model["embeddingDim"]
        if set(x.widths.values()) == {dim}:
            return x.embeddings.view(len(x.embeddings), -1, dim)
        names = sorted(x.widths, key=lambda name: x.widths[name] == dim)
        return torch.stack([self.embedding(name, x, dim) for name in names], 1)

    def crossed(self, first: Tensor) -> Tensor:
        x = first
        for layer in range(self.model["crossLayers"]):
            name = f"cross/{layer}"
            if self.model["type"] == "dcn":
                x = first * (x @ self.w[f"{name}/weights"])[:, None] + self.w[f"{name}/bias"] + x
            else:
                up = self.dense(f"{name}/up", self.dense(f"{name}/down", x))
                x = torch.addcmul(x, first, up, value=1 / 3)
        return x

    def interactions(self, x: LookedUp) -> Tensor:
        bottom, _ = self.hidden("bottom", x.numbers)
        each = torch.cat([self.even_embeddings(x), bottom[:, None]], 1)
        later, earlier = torch.tril_indices(each.shape[1], each.shape[1], -1)
        dots = (each @ each.mT).flatten(1).index_select(1, later * each.shape[1] + earlier)
        return torch.cat([bottom, dots], 1)

    def interests(self, x: LookedUp) -> Tensor:
        parts = []
        for name, (items, is_filled) in x.sequences.items():
            target = self.embedding(self.model["candidate"][0], x, items.shape[2])
            targets = target[:, None].expand_as(items)
            logits = self.mlp(f"attention/{name}", torch.cat([items, targets, items * targets], 2))
            logits = functional.pad(logits[:, :, 0].masked_fill(~is_filled, -1e30), (0, 1))
            interest = (logits.softmax(1)[:, None, :-1] @ items)[:, 0]
            parts += [interest, interest * target]
        return torch.cat([*parts, x.embeddings, x.numbers], 1)

    def mixtures(self, inputs: Tensor) -> Tensor:
        count = self.model["experts"]
        experts = torch.stack([self.hidden(f"expert/{e}", inputs)[0] for e in range(count)], 1)
        names = [f"head/{head['name']}" for head in self.model["heads"]] or ["head"]
        gates = torch.stack([self.dense(f"{name}/gate", inputs) for name in names], 1)
        mixed = gates.softmax(2) @ experts
        return torch.cat([self.mlp(name, mixed[:, i]) for i, name in enumerate(names)], 1)

    def tower(self, side: str, x: LookedUp) -> Tensor:
        ids = [name for name in x.widths if name in self.model[side]]
        terms = [self.embedding(name, x, self.model["embeddingDim"]) for name in ids]
        if len(terms) > 1:
            terms = [functional.normalize(term) for term in terms]
        if side == "query" or len(terms) > 1:
            terms = [self.dropped(term) for term in terms]
        if f"{side}/output/weights" in self.w:
            numbers = [i for i, name in enumerate(x.number_names) if name in self.model[side]]
            inputs, _ = self.hidden(side, torch.cat([*terms, x.numbers[:, numbers]], 1))
            terms.append(self.dense(f"{side}/output", inputs))
        return functional.normalize(sum(terms[1:], terms[0]))


def in_batch_loss(query: Tensor, candidate: Tensor, ids: Tensor, shares: Tensor) -> Tensor:
    """`shares` are those of the records' candidates in all of the training data."""
    is_hit = (ids[:, None] == ids).fill_diagonal_(False)
    logits = (query @ candidate.T - shares.log()).masked_fill(is_hit, -1e30)
    return functional.cross_entropy(logits, torch.arange(len(ids)), reduction="sum")
