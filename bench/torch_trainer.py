"""Trains the model of a finished job again, in one PyTorch process, as most code would.

It has sparse embeddings and torch.optim.Adagrad, and reads the data once, with Arrow. It knows only
the features and heads that bench/recommenders.py has.

    python -m bench.torch_trainer JOB.json     # with the job's `spec` and its variables' `shapes`
"""

from __future__ import annotations

import glob
import json
import math
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import torch
from torch import Tensor
from torch.nn import functional

from bench.torch_networks import LookedUp, Network, in_batch_loss
from tools.job import Json


def read(data: Json) -> pa.Table:
    def one(path: str) -> pa.Table:
        if path.endswith(".jsonl"):
            return pa.json.read_json(path)
        return pa.csv.read_csv(
            path,
            pa.csv.ReadOptions(column_names=data["columns"], use_threads=False),
            pa.csv.ParseOptions(delimiter="\t" if path.endswith(".tsv") else ","),
        )

    paths = sorted(path for entry in data["train"] for path in glob.glob(entry))  # noqa: PTH207
    return pa.concat_tables(map(one, paths))


class Data:
    """All records as tensors. An id is its row, and row 0 pads lists."""

    def __init__(self, spec: Json) -> None:
        self.table = table = read(spec["data"])
        self.rows = 1
        self.singles: dict[str, Tensor] = {}
        self.lists: dict[str, Tensor] = {}
        self.sequences: set[str] = set()
        numbers: dict[str, Tensor] = {}
        by_table: dict[str, dict[str, pa.Array]] = {}
        for feature in spec["data"]["features"]:
            for name in feature["columns"]:
                column = table[name].combine_chunks()
                if feature["type"] == "numeric":
                    x = torch.tensor(column.fill_null(0).to_numpy(), dtype=torch.float32)
                    is_logged = feature["transform"] == "log1p"
                    numbers[name] = x.clamp(0).log1p() if is_logged else (x - x.mean()) / x.std()
                    continue
                if "separator" in feature:
                    column = pc.split_pattern(column, feature["separator"])
                if feature["type"] == "sequence":
                    self.sequences.add(name)
                by_table.setdefault(feature.get("table", name), {})[name] = column
        for columns in by_table.values():
            self.number_ids(columns)
        self.number_names = list(numbers)
        self.numbers = torch.stack([*numbers.values(), torch.empty(len(table))], 1)[:, :-1]
        self.single_rows = torch.stack(list(self.singles.values()), 1)

    def number_ids(self, columns: dict[str, pa.Array]) -> None:
        flat = [c.flatten() if pa.types.is_list(c.type) else c for c in columns.values()]
        encoded = pc.dictionary_encode(pa.concat_arrays(flat), null_encoding="encode")
        rows = torch.tensor(encoded.indices.to_numpy(), dtype=torch.int64) + self.rows
        self.rows += len(encoded.dictionary)
        parts = torch.split(rows, [len(values) for values in flat])
        for (name, column), own in zip(columns.items(), parts, strict=True):
            if not pa.types.is_list(column.type):
                self.singles[name] = own
                continue
            lengths = torch.tensor(column.value_lengths().to_numpy())
            is_filled = torch.arange(int(lengths.max())) < lengths[:, None]
            self.lists[name] = is_filled.long().masked_scatter(is_filled, own)

    def labels(self, column: str, positive: list[str]) -> Tensor:
        values = self.table[column]
        if positive:
            values = pc.is_in(pc.utf8_trim_whitespace(values), pa.array(positive))
        return torch.tensor(values.to_numpy().astype(np.float32))

    def look_up(self, batch: Tensor, embeddings: Tensor, first_order: Tensor | None) -> LookedUp:
        pooled, sequences = {}, {}
        for name, all_rows in self.lists.items():
            rows = all_rows[batch]
            if name in self.sequences:
                sequences[name] = functional.embedding(rows, embeddings, 0, sparse=True), rows > 0
            else:
                pooled[name] = functional.embedding_bag(
                    rows, embeddings, sparse=True, padding_idx=0
                )
        rows = self.single_rows[batch]
        singles = functional.embedding(rows, embeddings, sparse=True).flatten(1)
        if first_order is not None:
            first_order = functional.embedding(rows, first_order, sparse=True).sum(1)
        return LookedUp(
            torch.cat([*pooled.values(), singles], 1) if pooled else singles,
            dict.fromkeys([*pooled, *self.singles], embeddings.shape[1]),
            self.numbers[batch],
            self.number_names,
            first_order,
            sequences,
        )


def first_weights(name: str, shape: list[int], rows: int) -> Tensor:
    if name.startswith("ids/"):
        shape, radius = [rows, shape[1]], 0.01
    else:
        radius = math.sqrt(6 / sum(shape)) if len(shape) == 2 and "/up/" not in name else 0
    return torch.empty(shape).uniform_(-radius, radius).requires_grad_()


def train(spec: Json, shapes: dict[str, list[int]]) -> float:
    """Returns the last epoch's mean loss."""
    data, model, training = Data(spec), spec["model"], spec["training"]
    weights = {name: first_weights(name, shape, data.rows) for name, shape in shapes.items()}
    network = Network(model, weights)
    optimizer = torch.optim.Adagrad(weights.values(), 0.05, initial_accumulator_value=0.1)
    if is_retrieval := model["task"] == "retrieval":
        ids = data.singles[model["candidate"][0]]
        shares = torch.bincount(ids)[ids] / len(ids)
    else:
        heads = model["heads"] or [{"label": spec["data"]["label"]["columns"][0], "positive": []}]
        labels = torch.stack([data.labels(head["label"], head["positive"]) for head in heads], 1)
    for _ in range(training["epochs"]):
        total = 0.0
        for batch in torch.split(torch.randperm(len(data.table)), training["batchSize"]):
            x = data.look_up(batch, weights["ids/embeddings"], weights.get("ids/weights"))
            if is_retrieval:
                loss = in_batch_loss(*network.vectors(x), ids[batch], shares[batch])
            else:
                loss = functional.binary_cross_entropy_with_logits(
                    network.scores(x), labels[batch], reduction="sum"
                )
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            total += loss.item()
    return total / len(data.table)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.sparse.check_sparse_tensor_invariants.disable()  # type: ignore[no-untyped-call]
    print(train(**json.loads(Path(sys.argv[1]).read_text())))
