"""Workers come and go, and every record still counts exactly once."""

import json
from signal import SIGCONT, SIGKILL, SIGSEGV, SIGSTOP, SIGTERM

import psutil
import pytest

from tests.e2e.helpers import eventually, has_replicas, small_deepfm, trained_past
from tools.job import JobEndedError, pids, shoal


def happened(job, kind, phrase):
    return any(e["type"] == kind and phrase in e["message"] for e in job.events())


def test_killed_frozen_and_scaled(work):
    job = work.start(work.proof(300_000, leaseSeconds=1, ps={"replicas": 2}))
    status = job.wait_for(lambda s: trained_past(0)(s) and has_replicas("workers", 2)(s))

    job.signal(pids(status, "workers")[0], SIGKILL)
    eventually(lambda: happened(job, "Lost", "connection dropped"))
    frozen = pids(job.wait_for(has_replicas("workers", 2)), "workers")
    for pid in frozen:
        job.signal(pid, SIGSTOP)
    job.wait_for(lambda s: not set(frozen) & set(pids(s, "workers")))
    assert happened(job, "Lost", "lease ran out")
    assert all(job.signal(pid, SIGCONT) for pid in frozen)

    for count in (5, 0):
        job.scale(workers=count)
        status = job.wait_for(has_replicas("workers", count))
    assert status["activity"] == "paused"
    assert status["ps"]["replicas"] == 2
    assert status["records"]["trained"] < status["records"]["total"]
    job.scale(workers=3)
    job.wait_for(has_replicas("workers", 3))

    final = job.finish()
    work.assert_exactly_once(final)
    assert final["tasks"]["requeued"] >= 2
    assert final["tasks"]["done"] == final["tasks"]["total"]


@pytest.mark.parametrize(("number", "lease"), [(SIGKILL, 3600), (SIGSTOP, 1)])
def test_losing_the_holder_of_the_last_task(work, number, lease):
    spec = work.proof(64_000, leaseSeconds=lease, worker={"replicas": 1}, training={"batchSize": 1})
    job = work.start(spec)
    status = job.wait_for(
        lambda s: s["tasks"]["total"] and s["tasks"]["done"] >= s["tasks"]["total"] - 1
    )
    job.signal(pids(status, "workers")[0], number)
    final = job.finish()
    work.assert_exactly_once(final)
    assert final["tasks"]["requeued"] >= 1


def test_a_frozen_holder_is_doubled_up_long_before_its_lease_ends(work):
    job = work.start(work.proof(60_000, leaseSeconds=3600))
    status = job.wait_for(lambda s: trained_past(0)(s) and s["tasks"]["running"] == 2)
    job.signal(pids(status, "workers")[0], SIGSTOP)
    work.assert_exactly_once(job.finish(timeout=120))


def test_a_worker_leaves_cleanly_on_sigterm(work):
    job = work.start(work.proof(100_000, worker={"replicas": 1, "threads": 3}))
    status = job.wait_for(lambda s: trained_past(0)(s) and s["tasks"]["running"] == 3)
    job.signal(pids(status, "workers")[0], SIGTERM)
    eventually(lambda: happened(job, "Left", "worker-0"))
    assert not happened(job, "Lost", "")
    work.assert_exactly_once(job.finish())


def test_stale_gradients_are_rejected_and_counted(work):
    spec = work.proof(
        20_000, training={"maxStaleness": 0}, worker={"replicas": 3}, ps={"replicas": 2}
    )
    final = work.train(spec)
    work.assert_exactly_once(final)
    assert final["gradients"]["stale"] > 0
    assert final["gradients"]["accepted"] == final["modelVersion"] == 5000


def test_a_worker_killed_during_evaluation(work, clicks):
    held = work.write("eval.tsv", (clicks / "eval.tsv").read_text() * 100)
    job = work.start(small_deepfm(clicks, data={"eval": [str(held)]}, model={"hidden": [128, 64]}))
    status = job.wait_for(lambda s: s["activity"] == "evaluating" and s["tasks"]["running"] == 2)
    job.signal(pids(status, "workers")[0], SIGKILL)
    final = job.finish()

    assert final["tasks"]["requeued"] == 1
    [during] = final["evaluations"]
    after = json.loads(shoal("evaluate", work.output, held, "--json"))
    assert during["records"] == after["records"] == 400_000
    assert during["metrics"]["auc"] == after["metrics"]["auc"]


def test_no_process_outlives_a_killed_run(work):
    job = work.start(work.proof(200_000, ps={"replicas": 2}))
    status = job.wait_for(trained_past(0))
    job.signal(pids(status, "workers")[0], SIGSTOP)
    children = psutil.Process(job.process.pid).children(recursive=True)
    assert len(children) == 5
    job.process.kill()

    def is_gone(child):
        try:
            return not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(is_gone, children)), timeout=10)
    assert json.loads(shoal("status", work.output, "--json"))["phase"] == "Suspended"


def test_a_task_that_keeps_killing_workers_is_named(work):
    spec = work.proof(
        200_000, worker={"replicas": 1}, training={"batchSize": 1}, data={"shuffle": False}
    )
    job = work.start(spec)
    crashed = set()
    with pytest.raises(JobEndedError):
        while True:
            status = job.wait_for(
                lambda s: (
                    s["activity"] == "training"
                    and s["tasks"]["running"]
                    and set(pids(s, "workers")) - crashed
                )
            )
            crashed.update(pids(status, "workers"))
            job.signal(pids(status, "workers")[0], SIGSEGV)
    final = job.finish(exit_status=1)
    assert final["reason"] == "TaskKillsWorkers"
    assert "proof.csv lines " in final["message"]
