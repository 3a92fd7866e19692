"""Small jobs on what `shoal generate --kind shop` writes."""

import io
import json

import pandas as pd

from tests.e2e.helpers import merged
from tools.job import shoal

HEADS = [
    {"name": "click", "label": "clicked"},
    {"name": "buy", "label": "bought", "given": "click", "weight": 0.5},
    {"name": "spend", "label": "spend", "task": "regression"},
    {"name": "where", "label": "country", "task": "multiclass"},
]
HISTORY = {"type": "categorical", "columns": ["history"], "separator": "|", "table": "item"}
OTHERS = [
    {"type": "categorical", "columns": ["item", "user", "category"]},
    {"type": "numeric", "columns": ["price"]},
]


def shop_spec(shop, kind="mlp", *, heads=None, **changes):
    history = HISTORY | ({"type": "sequence", "maxLength": 8} if kind == "din" else {})
    spec = {
        "data": {
            "train": [str(shop / "train-*.tsv")],
            "eval": [str(shop / "eval.tsv")],
            "features": [history, *OTHERS],
        },
        "model": {"type": kind, "embeddingDim": 6, "hidden": [12]},
        "training": {"batchSize": 128},
        "ps": {"partitions": 4},
    }
    if kind == "twoTower":
        spec["model"]["candidate"] = ["item", "category", "price"]
    elif heads:
        spec["model"]["heads"] = heads
    else:
        spec["data"]["label"] = {"columns": ["clicked"]}
    return merged(spec, changes)


def read(*paths):
    table = pd.concat([pd.read_csv(path, sep="\t") for path in paths], ignore_index=True)
    return table.fillna({"history": ""})


def write(table, path):
    table.to_csv(path, sep="\t", index=False)
    return str(path)


def predicted(output, path):
    return pd.read_csv(io.StringIO(shoal("predict", output, path)))


def evaluated(output, *arguments, command="evaluate"):
    return json.loads(shoal(command, output, *arguments, "--json"))
