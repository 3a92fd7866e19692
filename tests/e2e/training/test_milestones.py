"""maxSteps, evalEverySteps and early stopping."""

import json
from collections import Counter

import pytest

from tests.e2e.chaos import FAULTS, FRAGILE, torment
from tests.e2e.helpers import (
    assert_fails,
    digest,
    merged,
    predictions,
    small_deepfm,
)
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
