"""Admission and eviction bound a table, and both promises hold with them on."""

import json
from collections import Counter

from tests.e2e.chaos import FAULTS, FRAGILE, sync_spec, torment
from tests.e2e.helpers import digest, merged, predictions
from tools.job import JobEndedError, shoal


def rows_of(output):
    return json.loads(shoal("inspect", output, "--json"))["rows"]


def test_each_id_is_counted_exactly_once(work, rarer_seed):
    """The first epoch only counts, so a batch that was repeated or lost in either would show."""
    limits = {"admission": {"minCount": 2}, "eviction": {"idleVersions": 100_000}}
    job = work.start(work.proof(50_000, model=limits, training={"epochs": 2}, **FRAGILE))
    assert torment(job, rarer_seed) >= FAULTS / 2
    work.assert_exactly_once(job.finish())


def test_the_same_rows_are_admitted_and_evicted_whatever_dies(work, clicks, rarer_seed):
    limits = {"admission": {"probability": 0.3}, "eviction": {"idleVersions": 60, "maxRows": 4000}}
    optimizer = {
        "type": "adam",
        "l2": 1e-4,
        "schedule": {"type": "linear", "warmupSteps": 10, "decaySteps": 3000},
        "overrides": {"wide": {"type": "ftrl", "l1Strength": 0.1}, "dense": {"type": "rmsprop"}},
    }
    training = {"optimizer": optimizer, "clipNorm": 20, "evalEverySteps": 500, "maxSteps": 1700}
    spec = sync_spec(clicks, model=limits, training=training)
    calm = work.train(merged(spec, {"worker": {"replicas": 1}}), work.folder / "calm")
    job = work.start(merged(spec, FRAGILE))
    assert torment(job, rarer_seed) >= FAULTS / 2
    assert job.finish()["evaluations"] == calm["evaluations"]
    assert digest(work.output) == digest(work.folder / "calm")
    assert 3000 < rows_of(work.output) <= 4000


def test_a_table_fed_endless_new_ids_keeps_the_newest(work):
    changes = {
        "data": {"shuffle": False},
        "model": {"eviction": {"maxRows": 1000}},
        "training": {"batchSize": 16},
        "worker": {"replicas": 1},
    }
    job = work.start(work.proof(200_000, **changes))
    seen = []
    try:
        job.wait_for(lambda status: seen.extend(status["ps"]["members"]))
    except JobEndedError:
        assert job.finish()["records"]["trained"] == 200_000
    assert 900 < max(member["rows"] for member in seen) <= 1000
    assert max(member["memoryBytes"] for member in seen) < 50_000
    predicted = [row["prediction"] for row in predictions(work.output, work.folder / "proof.csv")]
    assert Counter(predicted[-600:]) == {"0.25": 600}
    assert Counter(predicted[:-1500]) == {"0": 198_500}
