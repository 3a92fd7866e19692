"""Specs and data for the entry points of models.py, and a batch to try modules on."""

import json
import random
from pathlib import Path

import shoal
from tests.e2e.helpers import merged

MODELS = Path(__file__).with_name("models.py")
FEATURES = [shoal.IdFeature("user"), shoal.IdFeature("seen", 3), shoal.IdFeature("tags")]
BATCH = shoal.Batch(
    labels=[1, 0],
    numerics=[[1, 2], [3, 4]],
    keys=[11, 21, 22, 31, 32, 12, 31],
    ends=[1, 3, 5, 6, 6, 7],
    key_weights=[1, 1, 1, 0.5, 0.5, 1, 1],
)


def model(function, **args):
    return {"type": "torch", "torch": {"entrypoint": f"{MODELS}:{function}", "args": args}}


def write_records(work, count):
    chance = random.Random(1)
    records = []
    for _ in range(count):
        item, x = chance.randint(1, 30), chance.gauss(3, 2)
        history = [chance.randint(1, 30) for _ in range(chance.randint(0, 5))]
        tags = [chance.randint(1, 9) for _ in range(chance.randint(0, 3))]
        label = int(item % 2 + sum(tags) % 2 + x / 3 + chance.gauss(0, 0.5) > 2)
        records.append({"label": label, "x": x, "item": item, "history": history, "tags": tags})
    work.write("records.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    return records


def spec_of_everything(**changes):
    features = [
        {"type": "numeric", "columns": ["x"], "transform": "none"},
        {"type": "categorical", "columns": ["item"], "table": "item"},
        {"type": "sequence", "columns": ["history"], "table": "item", "maxLength": 3},
        {"type": "categorical", "columns": ["tags"]},
    ]
    spec = {
        "data": {"train": ["records.jsonl"], "label": {"columns": ["label"]}, "features": features},
        "model": model("everything"),
        "training": {"mode": "sync", "batchSize": 16, "lossReduction": "mean", "seed": 7},
        "worker": {"replicas": 1},
        "ps": {"partitions": 8},
    }
    return merged(spec, changes)
