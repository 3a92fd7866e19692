"""Each model for recommenders can be exported, served and warm-started, and keeps its bits."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

import shoal
import shoal.onnx
from tests.e2e.chaos import FRAGILE, torment
from tests.e2e.helpers import digest, merged
from tests.e2e.recommenders.shop import (
    HEADS,
    OTHERS,
    evaluated,
    predicted,
    read,
    shop_spec,
    write,
)
from tests.e2e.serving import Server, values_of
from tools import job

OWN_TABLE = {"tables": [{"name": "user", "width": 3}]}
MODELS = {
    "dcnV2": {"model": {"crossRank": 3, "dropout": 0.1}},
    "dlrm": {"model": {"layerNorm": True, **OWN_TABLE}},
    "din": {"heads": HEADS[:2]},
    "mmoe": {"heads": HEADS},
    "twoTower": {"model": OWN_TABLE},
    "deepfm": {"heads": HEADS, "model": OWN_TABLE},
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_is_exported_served_and_started_from(work, shop, kind):
    spec = shop_spec(shop, kind, **MODELS[kind])
    work.train(spec)
    table = read(shop / "eval.tsv")[:300]
    model = shoal.load(work.output)
    wanted = model.predict(table).reshape(300, -1)

    job.shoal("export", work.output, "--format=onnx", "--to", folder := work.folder / "onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for rows in 300, 0:
        found = session.run(["predictions"], shoal.onnx.inputs(folder, table[:rows]))[0]
        np.testing.assert_allclose(found, wanted[:rows], rtol=1e-4, atol=1e-5)
    job.shoal("export", work.output, "--to", work.folder / "tensors")
    about = json.loads((work.folder / "tensors/model.json").read_text())
    named = [one["name"] for one in about["variables"] if not one["name"].startswith("bias/")]
    assert [name for name in named if name not in str(about["scoreIsTheLastOf"])] == []

    with Server(work.output) as server:
        status, answer = server.ready().call("POST", "/v1/predict", table.to_json(orient="records"))
        records = json.loads(table[:50].to_json(orient="records"))
        items = [{name: one[name] for name in ("item", "price")} for one in records]
        ranked = server.post("/v1/rank", {"context": records[0], "candidates": items})
        joined = server.predict([records[0] | one for one in items])
        np.testing.assert_allclose(values_of(ranked), values_of(joined), rtol=1e-5, atol=1e-6)
    assert status == 200
    served = [list(p.get("outputs", p).values()) for p in answer["predictions"]]
    np.testing.assert_allclose(served, wanted, rtol=1e-6)

    # The features come in another order, and with a new one that has no say yet.
    still = {"optimizer": {"type": "sgd", "learningRate": 1e-20}, "maxSteps": 1}
    later = merged(spec, {"training": still | {"warmStart": {"from": str(work.output)}}})
    later["data"]["features"] = [*reversed(OTHERS), spec["data"]["features"][0]]
    if kind != "deepfm":
        later["data"]["features"].insert(0, {"type": "numeric", "columns": ["day2"]})
    table = table.assign(day2=range(300))
    later["data"] |= {
        "train": [write(read(*shop.glob("train-*")).assign(day2=3), work.folder / "t.tsv")]
    }
    later["data"]["eval"] = []
    work.train(later, work.folder / "later")
    carried = shoal.load(work.folder / "later").predict(table).reshape(300, -1)
    np.testing.assert_allclose(carried, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", ["dcnV2", "dlrm", "din", "mmoe", "twoTower"])
def test_a_stored_model_trains_on_to_the_same_bits(work, kind):
    stored = job.ROOT / "tests/fixtures/format-3/recommenders"
    shutil.copytree(stored, work.folder, dirs_exist_ok=True)
    job.shoal("run", work.folder / f"{kind}.yaml", "--set", "spec.training.epochs=2")
    wanted = (stored / "digests-after-2-epochs.txt").read_text().splitlines()
    assert f"{kind} {digest(work.folder / kind)}" in wanted


def test_a_warm_start_may_add_a_head(work, shop):
    training = {"maxSteps": 1, "optimizer": {"type": "sgd", "learningRate": 1e-20}}
    work.train(shop_spec(shop), first := work.folder / "first")
    training["warmStart"] = {"from": str(first)}
    work.train(shop_spec(shop, heads=[HEADS[2], HEADS[0]], training=training), work.folder / "more")
    before, after = (predicted(run, shop / "eval.tsv") for run in (first, work.folder / "more"))
    np.testing.assert_allclose(after.prediction_click, before.prediction, rtol=1e-5)


def test_a_head_that_is_now_given_another_starts_afresh(work, shop):
    work.train(shop_spec(shop, heads=[HEADS[0], {"name": "buy", "label": "bought"}]))
    training = {"maxSteps": 1, "optimizer": {"type": "sgd", "learningRate": 1e-20}}
    training["warmStart"] = {"from": str(work.output)}
    work.train(shop_spec(shop, heads=HEADS[:2], training=training), work.folder / "given")
    table = predicted(work.folder / "given", shop / "eval.tsv")
    bought = read(*shop.glob("train-*")).bought.mean()
    np.testing.assert_allclose(table.prediction_buy / table.prediction_click, bought, rtol=1e-3)


def test_retrieval_ranks_among_all_candidates_that_were_trained_on(work, shop):
    spec = shop_spec(shop, "twoTower", evaluation={"k": [1, 200], "segments": ["country"]})
    evaluation = work.train(spec)["evaluations"][0]
    job.shoal("export", work.output, "--format=onnx", "--to", folder := work.folder / "onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    catalog = read(*sorted(shop.glob("train-*"))).drop_duplicates("item")
    test = read(shop / "eval.tsv")
    queries, own = session.run(["query", "candidate"], shoal.onnx.inputs(folder, test))
    (candidates,) = session.run(["candidate"], shoal.onnx.inputs(folder, catalog))
    is_other = test.item.to_numpy()[:, None] != catalog.item.to_numpy()
    beaten = (queries @ candidates.T >= (queries * own).sum(1, keepdims=True)) & is_other
    ranks = np.where(is_other.all(1), np.inf, beaten.sum(1))
    assert np.isinf(ranks).any()
    expected = {}
    for k in 1, 200:
        expected[f"recallAt{k}"] = (ranks < k).mean()
        expected[f"ndcgAt{k}"] = ((ranks < k) / np.log2(ranks + 2)).mean()
    assert evaluation["metrics"] == pytest.approx(expected, abs=1e-3)
    assert evaluated(work.output, shop / "eval.tsv")["segments"] == evaluation["segments"]


def test_a_candidate_s_features_in_a_record_cannot_give_the_answer_away(work, shop):
    table = read(*sorted(shop.glob("train-*")))
    table["item"] = np.random.default_rng(0).integers(500, size=len(table))
    table["of_user"] = table.category
    data = {
        "train": [write(table[:20_000], work.folder / "train.tsv")],
        "eval": [write(table[20_000:], work.folder / "eval.tsv")],
        "features": [{"type": "categorical", "columns": ["item", "category", "of_user"]}],
    }
    model = {"type": "twoTower", "candidate": ["item", "category"]}
    final = work.train({"data": data, "model": model})
    for found in final["evaluations"][0], evaluated(work.output, work.folder / "eval.tsv"):
        assert found["metrics"]["recallAt10"] == pytest.approx(10 / 500, abs=0.01)


def test_a_lost_catalog_is_made_again(work, shop):
    spec = shop_spec(shop, "twoTower", training={"mode": "sync"})
    work.train(spec)
    next((work.output / "checkpoints").glob("catalog-*")).unlink()
    spec["training"]["epochs"] = 2
    work.train(spec)
    work.train(spec, work.folder / "whole")
    assert digest(work.output) == digest(work.folder / "whole")


@pytest.mark.parametrize("kind", ["din", "twoTower"])
def test_sync_gives_the_same_bits_with_dropout_whatever_dies(work, shop, kind, rarer_seed):
    training = {"mode": "sync", "epochs": 3, "batchSize": 16, "reduceOnPlateau": {}}
    spec = merged(
        shop_spec(shop, kind, **MODELS[kind]), {"model": {"dropout": 0.3}, "training": training}
    )
    if kind == "din":
        spec["training"]["optimizer"] = {"l2": 0.03}
        spec = merged(spec, {"evaluation": {"groupBy": "user"}, "data": {"negativeSampling": 0.7}})
    calm = work.train(merged(spec, {"worker": {"replicas": 1}}), work.folder / "calm")
    running = work.start(merged(spec, FRAGILE))
    assert torment(running, rarer_seed) > 0
    assert running.finish()["evaluations"] == calm["evaluations"]
    assert digest(work.output) == digest(work.folder / "calm")


@pytest.mark.parametrize(
    ("name", "kind", "metric", "least"),
    [
        ("dcn-v2", "clicks", "auc", 0.65),
        ("dlrm", "clicks", "auc", 0.65),
        ("din", "shop", "auc", 0.55),
        ("mmoe", "shop", "auc", 0.55),
        ("two-tower", "pairs", "recallAt100", 0.25),
    ],
)
def test_an_example_learns(work, name, kind, metric, least):
    job.shoal(
        "generate", work.folder / kind.replace("clicks", "data"), "--kind", kind, "--rows=60000"
    )
    final = json.loads(job.shoal("run", work.example(f"{name}.yaml"), "--json"))
    assert max(one["metrics"][metric] for one in final["evaluations"]) > least
