"""PyTorch models with heads, and for retrieval."""

import json

import pytest
import torch
from torch import nn

import shoal
from bench.torch_networks import in_batch_loss
from shoal.torch.losses import BatchLoss
from tests.e2e.recommenders.shop import HEADS, evaluated, predicted, read, shop_spec
from tests.e2e.serving import Server, values_of
from tests.python.pytorch.helpers import model
from tools import job

CPU = torch.device("cpu")
NAN = float("nan")


def test_the_loss_of_heads_is_that_of_a_built_in_model():
    heads = (shoal.Head("a"), shoal.Head("b", given=0, weight=3), shoal.Head("c", "multiclass", 2))
    objective = shoal.Objective("binary", 4, heads)
    labels = [[1, 1, NAN], [0, 0, 1], [1, NAN, 0], [NAN, 1, 1], [1, 0, 0]]
    batch = shoal.Batch(labels=labels, weights=[1, 2, 1, 0.5, 4])
    losses = {"a": nn.BCEWithLogitsLoss(), "b": nn.BCEWithLogitsLoss(), "c": nn.CrossEntropyLoss()}
    scores = torch.linspace(-2, 2, 20).view(5, 4).requires_grad_()
    loss = BatchLoss(objective, losses, CPU)(scores, batch)
    loss.backward()
    wanted, slopes = objective.differentiate(batch, scores.detach())
    assert loss.item() == pytest.approx(wanted)
    torch.testing.assert_close(scores.grad, torch.tensor(slopes))
    with pytest.raises(shoal.InvalidError, match="a dict with a loss for each"):
        BatchLoss(objective, nn.BCEWithLogitsLoss(), CPU)


def test_the_loss_of_retrieval_is_that_of_a_built_in_model():
    ids, shares = torch.tensor([0, 1, 0, 3]), torch.tensor([0.5, 0.1, 0.5, 0.01])
    batch = shoal.Batch(labels=torch.stack([ids, shares.log()], 1))
    vectors = torch.linspace(-1, 1, 24).view(4, 6)
    loss = BatchLoss(shoal.Objective("retrieval"), nn.CrossEntropyLoss(), CPU)
    torch.testing.assert_close(
        loss(vectors, batch), in_batch_loss(*vectors.chunk(2, 1), ids, shares)
    )


def torch_spec(work, kind, own, **changes):
    job.shoal("generate", work.folder, f"--kind={kind}", "--rows=40000")
    spec = shop_spec(work.folder, **changes)
    spec["data"].pop("label", None)
    return spec | {"model": model("shop") | own, "worker": {"replicas": 1}}


def test_a_module_with_heads_is_calibrated_on_sampled_negatives(work):
    spec = torch_spec(
        work, "shop", {"heads": HEADS}, data={"negativeSampling": 0.5}, training={"epochs": 3}
    )
    heads = work.train(spec)["evaluations"][-1]["heads"]
    assert heads["buy"]["auc"] > 0.53
    assert heads["click"]["calibration"] == pytest.approx(1, abs=0.15)
    table = predicted(work.output, work.folder / "eval.tsv")
    assert (table.prediction_buy < table.prediction_click).all()


def test_a_module_retrieves(work):
    own = {"task": "retrieval", "candidate": ["item"]}
    spec = torch_spec(work, "pairs", own, evaluation={"k": [100]}, training={"epochs": 2})
    metrics = work.train(spec)["evaluations"][-1]["metrics"]
    assert metrics["recallAt100"] > 0.17
    assert evaluated(work.output, work.folder / "eval.tsv")["metrics"] == pytest.approx(metrics)
    query = json.loads(read(work.folder / "eval.tsv")[["history", "user"]].iloc[0].to_json())
    with Server(work.output) as server:
        found = server.ready().post("/v1/retrieve", {"query": query})["candidates"]
        items = [{"item": one["id"]} for one in found]
        ranked = values_of(server.post("/v1/rank", {"context": query, "candidates": items}))
    assert len(found) == 10
    assert [one["score"] for one in found] == pytest.approx([s for [s] in ranked], abs=1e-4)
