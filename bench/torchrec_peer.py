"""Trains the reference DeepFM or DLRM with TorchRec on FBGEMM's CPU kernels, in one process.

It reads the data and reports its cost as the other peers do, whose folder must be on PYTHONPATH.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import common
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_single import TOKEN_NAMES, DenseNet, read_batches
from torchrec import EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DenseArch, InteractionArch, OverArch
from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection

HASH_BITS = 22
RATE = 0.05
DIM, FEATURES = common.EMBEDDING_DIM, common.NUM_CATEGORICAL
# A row is an embedding and a first-order weight, and FBGEMM wants a multiple of four.
WIDTH = DIM + 4


class Rows(nn.Module):
    """One table for all features. FBGEMM runs Adagrad on it within the backward pass."""

    def __init__(self) -> None:
        super().__init__()
        radius = common.EMBEDDING_INIT_RANGE
        table = EmbeddingBagConfig(
            name="ids",
            num_embeddings=1 << HASH_BITS,
            embedding_dim=WIDTH,
            feature_names=TOKEN_NAMES,
        )
        self.bags = FusedEmbeddingBagCollection([table], torch.optim.Adagrad, {"lr": RATE})
        (kernel,) = self.bags._emb_modules
        (weights,) = kernel.split_embedding_weights()
        weights.uniform_(-radius, radius)[:, DIM:] = 0
        kernel._emb_module.split_optimizer_states()[0][0].fill_(common.INITIAL_ACCUMULATOR)

    def forward(self, ids: Tensor) -> tuple[Tensor, ...]:
        """Returns the embeddings and the first-order weights, as [records, features, size]."""
        values = ids.T.flatten()
        bags = KeyedJaggedTensor(TOKEN_NAMES, values, offsets=torch.arange(len(values) + 1))
        rows: Tensor = self.bags(bags).values().view(len(ids), FEATURES, WIDTH)
        return torch.split(rows, [DIM, 1, WIDTH - DIM - 1], 2)[:2]


class Dlrm(nn.Module):
    """TorchRec's own layers, with the sizes and the first-order term that Shoal's has."""

    def __init__(self) -> None:
        super().__init__()
        self.bottom = DenseArch(common.NUM_NUMERIC, [64, DIM])
        self.interactions = InteractionArch(FEATURES)
        self.top = OverArch(DIM + FEATURES * (FEATURES + 1) // 2, list(common.LAYER_SIZES[1:]))

    def forward(self, vectors: Tensor, first_order: Tensor, numeric: Tensor) -> Tensor:
        deep: Tensor = self.top(self.interactions(self.bottom(numeric), vectors))
        return first_order.sum((1, 2)) + deep[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", choices=("deepfm", "dlrm"), required=True)
    arguments = parser.parse_args()
    torch.manual_seed(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    rows, network = Rows(), Dlrm() if arguments.model == "dlrm" else DenseNet("deepfm")
    optimizer = torch.optim.Adagrad(
        network.parameters(), RATE, initial_accumulator_value=common.INITIAL_ACCUMULATOR, fused=True
    )

    samples, marks = 0, []
    for step, batch in enumerate(read_batches(common.train_files(arguments.data), HASH_BITS), 1):
        scores = network(*rows(batch.ids), batch.numeric)
        optimizer.zero_grad()
        torch.autograd.backward(
            functional.binary_cross_entropy_with_logits(scores, batch.labels, reduction="sum")
        )
        optimizer.step()
        samples += len(batch.labels)
        if step in (1, common.WARMUP_STEPS):
            marks.append(common.Snapshot.take(samples))
    marks.append(common.Snapshot.take(samples))

    with torch.no_grad():
        held_out = list(read_batches([arguments.data / "eval.tsv"], HASH_BITS))
        scores = torch.cat([network(*rows(batch.ids), batch.numeric) for batch in held_out])
    labels = torch.cat([batch.labels for batch in held_out])
    common.report("TorchRec", *marks, common.quality_of(labels.numpy(), scores.numpy()), {})


if __name__ == "__main__":
    main()
