"""Warm starts of a PyTorch model, whose weights Shoal cannot tell apart by feature."""

import json
import random

import pytest

from tests.e2e.helpers import assert_fails, merged, predictions
from tools.job import shoal

BY_POSITION = """
import torch
from shoal.torch import Embedding


class Net(torch.nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.ids = Embedding(2)
        self.head = torch.nn.Linear(len(inputs.ids) * 2 + len(inputs.numerics) + 1, inputs.outputs)

    def forward(self, batch):
        columns = [self.ids(batch.ids).flatten(1), batch.numerics, batch.numeric("p")[:, None] ** 2]
        return self.head(torch.cat(columns, 1))


def build(inputs):
    return Net(inputs), torch.nn.MSELoss()
"""


def job(numbers, ids, labels="yz", source=None):
    features = [
        {"type": "numeric", "columns": list(numbers)},
        {"type": "categorical", "columns": list(ids)},
    ]
    spec = {
        "data": {"train": ["data.csv"], "label": {"columns": list(labels)}, "features": features},
        "model": {"type": "torch", "task": "regression", "torch": {"entrypoint": "net.py:build"}},
        "training": {"batchSize": 16},
        "worker": {"replicas": 1},
    }
    frozen = {"warmStart": {"from": source}, "optimizer": {"type": "sgd", "learningRate": 1e-30}}
    return merged(spec, {"training": frozen}) if source else spec


@pytest.fixture
def source(work):
    chance = random.Random(3)
    lines = ["p,q,r,s,t,y,z\n"]
    for _ in range(320):
        p, q, r = (chance.gauss(mean, 1) for mean in range(3))
        s, t = chance.randrange(3), chance.randrange(4)
        lines.append(f"{p},{q},{r},{s},{t},{p + s},{q - t}\n")
    work.write("data.csv", "".join(lines))
    work.write("net.py", BY_POSITION)
    work.train(job("pq", "st"), work.folder / "source")
    return work.folder / "source"


def test_a_module_gets_its_inputs_in_the_order_of_its_first_job(work, source):
    data, second = work.folder / "data.csv", work.folder / "second"
    work.train(job("qp", "ts", source="source"), second)
    assert predictions(second, data) == predictions(source, data)
    done = work.attempt(job("qp", "st", source="second"))
    assert_fails(done, 0, "the model gets its inputs in that job's order")
    assert predictions(work.output, data) == predictions(source, data)

    shoal("export", second, "--to", work.folder / "export")
    exported = json.loads((work.folder / "export/model.json").read_text())
    assert exported["numberOrder"] == exported["featureOrder"] == [1, 0]


def test_what_cannot_follow_its_name_is_said(work, source):
    done = work.attempt(job("pq", "st", labels="zy", source="source"))
    assert_fails(done, 1, "BadWarmStart", "make spec.data.label.columns [y, z]")
    done = work.attempt(job("rp", "st", source="source"))
    assert_fails(done, 0, '"r" may start with weights that were trained for "q"')
