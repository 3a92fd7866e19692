"""maxSteps, evalEverySteps, early stopping and warm starts."""

import json
import shutil
from collections import Counter

import pytest

from tests.e2e.helpers import (
    assert_fails,
    attempt,
    digest,
    merged,
    predictions,
    small_deepfm,
)
from tests.e2e.test_chaos import FAULTS, FRAGILE, torment
from tools.job import shoal


def counted(work):
    return Counter(row["prediction"] for row in predictions(work.output, work.folder / "proof.csv"))


@pytest.mark.parametrize(("mode", "each"), [("async", 4), ("sync", 16)])
def test_max_steps_stops_there_and_can_be_raised(work, mode, each):
    def spec(steps):
        training = {"mode": mode, "maxSteps": steps, "evalEverySteps": 10}
        return work.proof(1000, data={"eval": ["proof.csv"]}, training=training)

    final = work.train(spec(23))
    assert [e["modelVersion"] for e in final["evaluations"]] == [10, 20, 23]
    assert final["records"]["trained"] == final["records"]["total"] == 23 * each
    assert counted(work) == {"0.25": 23 * each, "0": 1000 - 23 * each}
    assert_fails(work.attempt(spec(22)), 1, "OutputConflict", "maxSteps was 23 and is now 22")
    work.assert_exactly_once(work.train(spec(10_000)))


def test_max_steps_trains_each_of_its_batches_once_whatever_dies(work, rarer_seed):
    job = work.start(work.proof(80_000, training={"maxSteps": 15_001}, **FRAGILE))
    assert torment(job, rarer_seed) >= FAULTS / 2
    assert job.finish()["modelVersion"] == 15_001
    assert counted(work) == {"0.25": 60_004, "0": 19_996}


def test_early_stopping_keeps_the_best_model(work, clicks):
    training = {"mode": "sync", "epochs": 50, "evalEverySteps": 100}
    spec = small_deepfm(clicks, training=training, checkpoint={"keep": 1})
    stopping = merged(spec, {"training": {"earlyStopping": {"metric": "auc", "patience": 2}}})
    final = work.train(stopping)
    best = max(final["evaluations"], key=lambda evaluation: evaluation["metrics"]["auc"])
    assert best == final["evaluations"][-3]
    assert final["bestModelVersion"] == best["modelVersion"] < final["modelVersion"]
    assert "stopped early, since auc did not improve in 2 evaluations" in final["message"]
    evaluated = json.loads(shoal("evaluate", work.output, clicks / "eval.tsv", "--json"))
    assert evaluated["metrics"]["auc"] == best["metrics"]["auc"]

    cut_short = merged(spec, {"training": {"maxSteps": best["modelVersion"]}})
    work.train(cut_short, work.folder / "cut-short")
    assert digest(work.output) == digest(work.folder / "cut-short")
    assert work.train(stopping)["modelVersion"] == final["modelVersion"]


@pytest.fixture
def in_order(clicks):
    """A job whose every epoch is the same, so two jobs of one are like one job of two."""
    return small_deepfm(
        clicks,
        data={"shuffle": False},
        model={"admission": {"minCount": 2}, "eviction": {"idleVersions": 7}},
        training={
            "mode": "sync",
            "batchSize": 256,
            "optimizer": {"type": "adam", "overrides": {"wide": {"type": "ftrl"}}},
        },
    )


def warm(spec, source, **more):
    return merged(spec, {"training": {"warmStart": {"from": str(source), **more}}})


def test_a_warm_start_carries_weights_slots_steps_counts_and_ages(work, in_order):
    source, twice = work.folder / "source", work.folder / "twice"
    work.train(in_order, source)
    work.train(merged(in_order, {"training": {"epochs": 2}}), twice)
    work.train(warm(in_order, source, optimizerState=False), work.folder / "cold")
    assert digest(work.folder / "cold") != digest(twice)
    spec = merged(warm(in_order, source), {"ps": {"partitions": 5, "replicas": 2}})
    work.train(spec)
    assert digest(work.output) == digest(twice)
    shutil.rmtree(source)
    assert work.train(merged(spec, {"training": {"epochs": 2}}))["epoch"] == 2


def test_a_warm_start_reads_new_data_as_the_source_did(work):
    def data(name, shift, kinds):
        rows = (f"{shift + i % 30},{kinds[i % 30 * len(kinds) // 30]}\n" for i in range(300))
        return {"train": [work.write(name, "x,kind\n" + "".join(rows)).name]}

    features = [
        {"type": "numeric", "columns": ["x"]},
        {"type": "numeric", "columns": ["x"], "transform": "bucketize", "buckets": 4},
    ]
    spec = {
        "data": {**data("old.csv", 0, "abc"), "label": {"columns": ["kind"]}, "features": features},
        "model": {"task": "multiclass", "hidden": [4]},
        "training": {"batchSize": 16},
    }
    work.train(spec, work.folder / "source")
    frozen = {"optimizer": {"type": "sgd", "learningRate": 1e-30}}
    spec = merged(warm(spec, "source"), {"training": frozen})
    done = work.attempt(merged(spec, {"data": data("new.csv", 0, "ad")}))
    assert_fails(done, 1, "BadWarmStart", 'that model lacks the class "d"')
    work.train(merged(spec, {"data": data("new.csv", 500, "cb")}))
    old = work.folder / "old.csv"
    assert predictions(work.output, old) == predictions(work.folder / "source", old)


def test_a_warm_start_that_cannot_work_says_why(work, in_order):
    spec = warm(in_order, "source")
    assert_fails(work.attempt(spec), 1, "warmStart.from: source holds no model")
    assert_fails(attempt("validate", work.manifest(spec)), 1, "source holds no model")
    work.train(in_order, work.folder / "source")
    done = work.attempt(merged(spec, {"model": {"embeddingDim": 6}}))
    assert_fails(done, 1, "ids/embeddings has the shape [4] in source, and [6] here")
    done = work.attempt(merged(spec, {"model": {"hidden": [16, 4]}}))
    assert_fails(done, 0, "deep/1/bias starts afresh, since it has the shape [8] in source")
