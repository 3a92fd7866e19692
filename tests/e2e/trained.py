"""Small trained models of every kind, with records for them and what `shoal predict` says."""

import functools
import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.e2e.helpers import Workspace, predictions

CLASSES = ['say "hi"', "10", "Zoë\\"]
LABELS = {"binary": ["clicked"], "multiclass": ["kind"], "regression": ["spent", "kept"]}

NUMBERS = [
    {"type": "numeric", "columns": ["age"]},
    {"type": "numeric", "columns": ["debt"], "transform": "log1p"},
    {"type": "numeric", "columns": ["share"], "transform": "none"},
]
BUCKETS = [
    {"type": "numeric", "columns": ["age"], "transform": "bucketize", "buckets": 5},
    {"type": "numeric", "columns": ["share"], "transform": "bucketize", "boundaries": [0.1, 0.7]},
]
PLAIN = [{"type": "categorical", "columns": ["città", "user.id"]}]
LISTS = [
    {"type": "categorical", "columns": ["tags"]},
    {"type": "categorical", "columns": ["item"], "table": "items"},
    {
        "type": "categorical",
        "columns": ["seen"],
        "table": "items",
        "separator": "|",
        "combiner": "sqrtn",
        "weightColumn": "seconds",
    },
    {"type": "cross", "columns": ["tags", "città", "langs"], "combiner": "sum"},
]
FEATURES = {
    "all": NUMBERS[:1] + BUCKETS + PLAIN + NUMBERS[1:] + LISTS,
    "plain": PLAIN,
    "numbers": NUMBERS,
    "buckets": BUCKETS,
}

# The type, the task, and the features or the format.
MODELS = [
    "linear-regression-all",
    "fm-binary-all",
    "mf-regression-plain",
    "mlp-multiclass-numbers",
    "wideDeep-binary-buckets",
    "deepfm-multiclass-all",
    "dcn-binary-all",
    "fm-binary-libsvm",
    "deepfm-multiclass-libffm",
]


def record_with_columns(rng, ids):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    seen = [rng.randrange(ids) for _ in range(rng.randrange(4))]
    kind = rng.randrange(3)
    return {
        "clicked": int(kind > 0),
        "kind": CLASSES[kind],
        "spent": kind + rng.random(),
        "kept": -kind,
        "age": maybe(rng.randrange(20, 30) + 3 * kind),
        "debt": maybe(rng.choice([-1, 1]) * rng.random() * 10 ** rng.randrange(-3, 4)),
        "share": maybe(rng.choice([0.1, 0.7, rng.random()])),
        "città": maybe(rng.choice(["Oslo", "Zürich", 'a,"b"\n{[\\', f"town {rng.randrange(ids)}"])),
        "user": {"id": 2**60 + 3 * rng.randrange(ids) + kind},
        "tags": maybe([f"t{rng.randrange(ids)}" for _ in range(rng.randrange(4))]),
        "langs": rng.sample(["en", "no", "de"], rng.randrange(3)),
        "item": rng.randrange(ids),
        "seen": "|".join(map(str, seen)),
        "seconds": "|".join(f"{rng.random():.2f}" for _ in seen),
    }


def sparse_record(rng, ids, fields):
    """Beside values near 1 it has ones, a rare index, and common ones in a larger unit."""
    items = [
        (rng.randrange(fields), rng.randrange(ids), round(rng.uniform(-1, 2), 2))
        for _ in range(rng.randrange(1, 7))
    ]
    items += [(0, 100 + rng.randrange(3), 1), (0, 200, rng.randrange(5000, 9000))]
    if rng.random() < 0.8:
        items.append((min(fields - 1, 1), 201, rng.choice([0, 30, 40, 50, 60, 70])))
    items += [(0, 300 + rng.randrange(200), rng.choice([1, 0.25, 0.5]))]
    field, index, value = map(list, zip(*items, strict=True))
    return {"field": field, "index": index, "value": value}


def add_outliers(records):
    for record, wild in zip(records[3:], [-7e5, 7e5, 7e5], strict=False):
        if "age" in record:
            record["age"] = wild
        else:
            record["value"][-2 if wild > 0 else -1] = wild


def sparse_line(record, form, classes):
    items = zip(record["field"], record["index"], record["value"], strict=True)
    words = (":".join(map(str, item if form == "libffm" else item[1:])) for item in items)
    return f"{record['index'][0] % classes} {' '.join(words)}"


@dataclass
class Trained:
    output: Path
    records: list  # With ids and fields that training never met.
    rows: list  # Of `shoal predict`.

    @property
    def expected(self):
        columns = [name for name in self.rows[0] if name != "prediction"] or ["prediction"]
        return np.array([[row[name] for name in columns] for row in self.rows], float)

    def assert_predicts(self, predicted):
        assert self.expected.std(axis=0).min() > 0.003, "it tells no records apart"
        np.testing.assert_allclose(predicted, self.expected, rtol=0, atol=1e-5)


def trained(name, tmp_path_factory):
    return _trained_once(name, tmp_path_factory.getbasetemp() / name)


@functools.cache
def _trained_once(name, folder):
    folder.mkdir(exist_ok=True)
    kind, task, form = name.split("-")
    rng = random.Random(1)
    with Workspace(folder) as work:
        if form in FEATURES:
            old = [record_with_columns(rng, 30) for _ in range(600)]
            new = [record_with_columns(rng, 40) for _ in range(200)]
            data = {"label": {"columns": LABELS[task]}, "features": FEATURES[form]}
            line = json.dumps
        else:
            old = [sparse_record(rng, 30, 3 if form == "libffm" else 1) for _ in range(600)]
            new = [sparse_record(rng, 40, 4 if form == "libffm" else 1) for _ in range(200)]
            data = {"format": form}
            line = functools.partial(sparse_line, form=form, classes=2 if task == "binary" else 3)
        for file, records in (("old", old), ("new", new)):
            add_outliers(records)
            work.write(file, "".join(line(record) + "\n" for record in records))
        model = {"type": kind, "task": task, "bias": kind != "mlp"}
        model |= {"embeddingDim": 5} if kind != "linear" else {}
        model |= {"hidden": [12, 6]} if kind in ("mlp", "wideDeep", "deepfm", "dcn") else {}
        work.train(
            {
                "data": {"train": ["old"], **data},
                "model": model,
                "training": {"mode": "sync", "batchesPerStep": 1, "batchSize": 20},
                "worker": {"replicas": 1},
                "ps": {"partitions": 3},
            }
        )
        return Trained(work.output, new, predictions(work.output, work.folder / "new"))
