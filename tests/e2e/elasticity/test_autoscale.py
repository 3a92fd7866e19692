import os
import signal
import sys
from datetime import datetime

import pytest

from tests.e2e.elasticity import paced_worker
from tests.e2e.helpers import assert_fails, attempt, digest, eventually, merged, trained_past
from tools.job import pids


def paced(work, **worker):
    return work.proof(
        100_000,
        model={"type": "custom"},
        training={"batchSize": 1},
        worker={"command": [sys.executable, paced_worker.__file__], **worker},
        leaseSeconds=5,
    )


def decisions(job):
    return [event["message"] for event in job.events() if event["type"] == "Autoscaled"]


def decides(job, phrase):
    job.wait_for(lambda _: any(phrase in one for one in decisions(job)), timeout=240, pause=0.5)


def rate_over(job, records):
    def newest():
        point = eventually(lambda: job.get("/v1/job/history"))["points"][-1]
        return point["records"], datetime.fromisoformat(point["time"]).timestamp()

    first, began = newest()
    job.wait_for(lambda status: status["records"]["trained"] > first + records, pause=0.2)
    last, ended = newest()
    return (last - first) / (ended - began)


@pytest.mark.parametrize("start", [1, 16])
def test_it_finds_the_best_count_of_workers(work, start):
    job = work.start(paced(work, replicas=start, autoscale={"maxReplicas": 16}))
    decides(job, "the search ends")
    count = job.wait_for(lambda s: s["workers"]["replicas"] == s["workers"]["desired"])
    assert abs(count["workers"]["replicas"] - paced_worker.BEST_COUNT) <= 2
    decided = decisions(job)
    assert rate_over(job, 1000) > 0.85 / paced_worker.SHARED_SECONDS
    assert decisions(job) == decided


def test_a_straggler_is_replaced(work):
    work.write("straggler", "")
    job = work.start(paced(work, replicas=3, autoscale={"minReplicas": 3, "maxReplicas": 3}))
    before = job.wait_for(lambda status: status["workers"]["replicas"] == 3)["workers"]["members"]
    (slow,) = (member for member in before if (work.folder / member["id"]).exists())
    decides(job, f"replacing {slow['id']}")
    after = job.wait_for(
        lambda s: s["workers"]["replicas"] == 3 and slow["pid"] not in pids(s, "workers")
    )
    assert len({member["pid"] for member in before} & set(pids(after, "workers"))) == 2


def test_an_autoscaled_role_cannot_be_scaled_by_hand(work):
    spec = work.proof(1000, worker={"replicas": 0}, ps={"autoscale": {"maxReplicas": 2}})
    job = work.start(spec)
    status = job.wait_for(lambda status: status["activity"] == "paused")
    assert status["ps"]["autoscale"] == {"minReplicas": 1, "maxReplicas": 2}
    assert_fails(attempt("scale", work.output, "--ps=2", "--workers=1"), 1, "spec.ps.autoscale")
    assert job.wait_for(bool)["workers"]["desired"] == 0
    job.scale(workers=1)
    work.assert_exactly_once(job.finish())


@pytest.mark.unsanitized
def test_ps_are_added_for_memory_without_changing_a_bit_and_kept_on_resuming(work):
    limit = 72 << 20
    limited = {**os.environ, "SHOAL_MEMORY_LIMIT": str(limit)}
    plain = work.proof(
        20_000,  # Of 4 KiB each.
        model={"type": "fm", "embeddingDim": 512},
        training={"mode": "sync", "batchSize": 8, "optimizer": {"type": "adagrad"}},
        ps={"partitions": 32},
    )
    spec = merged(plain, {"ps": {"autoscale": {"maxReplicas": 8}}})

    def fits_until(wanted):
        def check(status):
            assert all(ps["memoryBytes"] < limit for ps in status["ps"]["members"])
            return wanted(status)

        return check

    job = work.start(spec, env=limited)
    grown = job.wait_for(fits_until(trained_past(0.7)))["ps"]["desired"]
    assert grown > 1
    assert "of the memory that its limit leaves" in decisions(job)[0]
    job.process.send_signal(signal.SIGINT)
    job.finish(exit_status=130)

    job = work.start(spec, env=limited)
    job.wait_for(fits_until(lambda status: status["activity"] == "training"))
    assert job.finish()["ps"]["desired"] >= grown
    work.train(plain, work.folder / "plain")
    assert digest(work.output) == digest(work.folder / "plain")


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"worker": {"autoscale": {"minReplicas": 2}}}, "spec.worker.autoscale.maxReplicas"),
        ({"worker": {"autoscale": {"minReplicas": 3, "maxReplicas": 2}}}, "above maxReplicas"),
        ({"ps": {"autoscale": {"maxReplicas": 9}}}, "raise spec.ps.partitions"),
    ],
)
def test_bad_bounds_are_refused(work, changes, complaint):
    assert_fails(work.attempt(work.proof(10, **changes)), 2, complaint)
