"""One step of each built-in model, against PyTorch's gradient of the same model."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import shoal
from bench.torch_networks import LookedUp, Network, in_batch_loss
from tests.e2e.helpers import merged

RECORDS, RATE = 48, 0.5
TABLE_OF = {"seen": "item", "item": "item", "user": "user", "tags": "tags"}
HEADS = [
    {"name": "click", "label": "click"},
    {"name": "buy", "label": "buy", "given": "click", "weight": 0.5},
    {"name": "kind", "label": "kind", "task": "multiclass", "weight": 2},
]
WIDER = {"tables": [{"name": "user", "width": 7}]}
LAYERS = {"hidden": [9, 5]}
MODELS = {
    "linear": {"heads": HEADS},
    "fm": {},
    "wideDeep": LAYERS | WIDER,
    "deepfm": LAYERS | WIDER | {"heads": HEADS},
    "mlp": LAYERS | {"layerNorm": True},
    "dcn": LAYERS,
    "dcnV2": LAYERS | {"crossRank": 3},
    "dlrm": LAYERS | WIDER,
    "din": LAYERS | {"layerNorm": True, "candidate": ["user"]} | WIDER,
    "mmoe": LAYERS | {"heads": HEADS, "experts": 3},
    "twoTower": LAYERS | WIDER | {"candidate": ["item", "tags", "z"], "dropout": 0},
}


def records():
    random = np.random.default_rng(0)

    def lists(longest, ids):
        return [random.integers(ids, size=random.integers(longest + 1)) for _ in range(RECORDS)]

    click = random.integers(2, size=RECORDS)
    return pd.DataFrame(
        {
            "seen": lists(4, 9),
            "item": random.integers(9, size=RECORDS),
            "user": random.integers(5, size=RECORDS),
            "tags": lists(3, 4),
            "x": random.normal(size=RECORDS).astype("f"),
            "z": random.normal(size=RECORDS).astype("f"),
            "click": click,
            "buy": np.where(
                random.random(RECORDS) < 0.8, click * random.integers(2, size=RECORDS), np.nan
            ),
            "kind": np.where(
                random.random(RECORDS) < 0.8, random.integers(3, size=RECORDS), np.nan
            ),
        }
    )


def looked_up(model, w, table):
    def rows(variable, feature):
        """For each record, those of its ids."""
        own = f"table/{TABLE_OF[feature]}/{variable}"
        name = own if own in w else f"ids/{variable}"
        keys = (shoal.keys(TABLE_OF[feature], np.atleast_1d(ids)) for ids in table[feature])
        return [w[name][np.searchsorted(model.keys(name), some)] for some in keys]

    def pooled(variable, feature):
        return torch.stack([some.sum(0) / max(1, len(some)) for some in rows(variable, feature)])

    kind = model.spec["model"]["type"]
    plain = [name for name in TABLE_OF if kind != "linear" and (kind, name) != ("din", "seen")]
    each = {name: pooled("embeddings", name) for name in plain}
    x = LookedUp(
        torch.cat([torch.empty(RECORDS, 0), *each.values()], 1),
        {name: one.shape[1] for name, one in each.items()},
        torch.tensor(table[["x", "z"]].to_numpy("d")),
        ["x", "z"],
        sum(pooled("weights", name) for name in TABLE_OF) if "ids/weights" in w else None,
    )
    if kind == "din":
        items = torch.nn.utils.rnn.pad_sequence(rows("embeddings", "seen"), batch_first=True)
        lengths = torch.tensor(table.seen.map(len).to_numpy())
        x.sequences = {"seen": (items, torch.arange(items.shape[1]) < lengths[:, None])}
    return x


def loss_of(model, w, table):
    network, x = Network(model.spec["model"], w), looked_up(model, w, table)
    click, buy, kind = torch.tensor(table[["click", "buy", "kind"]].to_numpy("d")).T
    if model.spec["model"]["type"] == "twoTower":
        ids = torch.tensor(table.item.to_numpy())
        return in_batch_loss(*network.vectors(x), ids, torch.bincount(ids)[ids] / RECORDS)
    scores, binary = network.scores(x), functional.binary_cross_entropy_with_logits
    loss = binary(scores[:, 0], click, reduction="sum")
    if model.spec["model"]["heads"]:
        buys, kinds = (click == 1) & ~buy.isnan(), ~kind.isnan()
        loss += 0.5 * binary(scores[buys, 1], buy[buys], reduction="sum")
        loss += 2 * functional.cross_entropy(scores[kinds, 2:], kind[kinds].long(), reduction="sum")
    return loss


@pytest.mark.parametrize("kind", MODELS)
def test_a_step_follows_pytorch_s_gradient(work, kind):
    table = records()
    table.to_parquet(work.folder / "records.parquet")
    seen = {"type": "sequence", "maxLength": 4} if kind == "din" else {"type": "categorical"}
    features = [
        seen | {"columns": ["seen"], "table": "item"},
        {"type": "categorical", "columns": ["item", "user", "tags"]},
        {"type": "numeric", "columns": ["x", "z"], "transform": "none"},
    ]
    spec = {
        "data": {"train": ["records.parquet"], "features": features},
        "model": {"type": kind, "embeddingDim": 4, **MODELS[kind]},
        # A few steps first, so that no weight is still 0.
        "training": {"batchSize": 16},
        "worker": {"replicas": 1},
        "ps": {"partitions": 2},
    }
    if kind != "twoTower" and "heads" not in MODELS[kind]:
        spec["data"]["label"] = {"columns": ["click"]}
    work.train(spec)
    step = {
        "batchSize": RECORDS,
        "optimizer": {"type": "sgd", "learningRate": RATE},
        "warmStart": {"from": str(work.output)},
    }
    work.train(merged(spec, {"training": step}), work.folder / "stepped")

    before, after = shoal.load(work.output), shoal.load(work.folder / "stepped")
    w = {n: torch.tensor(before.weights(n).astype("d"), requires_grad=True) for n in before.shapes}
    loss_of(before, w, table).backward()
    for name, weights in w.items():
        found = (before.weights(name) - after.weights(name)) / RATE
        assert np.abs(found).max() > 0, name
        np.testing.assert_allclose(
            found, weights.grad, 1e-3, 1e-4 * np.abs(found).max() + 1e-6, err_msg=name
        )
