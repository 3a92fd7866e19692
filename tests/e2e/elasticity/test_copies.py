"""With two copies of each partition, a lost ps costs no checkpoint and no replay."""

import contextlib
import json
import re
from collections import Counter
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from tests.e2e.chaos import sync_spec
from tests.e2e.helpers import (
    assert_fails,
    attempt,
    digest,
    eventually,
    merged,
    printed_by,
    trained_past,
)
from tools.job import DIRECT, pids, shoal

TWICE = {"ps": {"replicas": 3, "copies": 2}, "checkpoint": {"everySeconds": 3600}}


def is_protected(status):
    ps = status["ps"]
    return (
        status.get("copies", {}).get("single") == 0
        and [member["state"] for member in ps["members"]] == ["Running"] * ps["desired"]
        and all(member["partitions"] > 0 for member in ps["members"])
    )


def messages(job, kind):
    return [event["message"] for event in job.events() if event["type"] == kind]


def lose_a_ps(job, number=SIGKILL, with_master=False):
    """Returns once the job has two copies again, having read nothing."""
    status = job.wait_for(lambda now: is_protected(now) and now["modelVersion"] > 0)
    victim = pids(status, "ps")[0]
    job.signal(victim, number)
    if with_master:
        job.signal(status["master"]["pid"], SIGKILL)
    job.wait_for(lambda now: victim not in pids(now, "ps") and is_protected(now))
    job.signal(victim, SIGCONT)
    assert messages(job, "Restored") + messages(job, "RolledBack") == []
    assert bool(messages(job, "TookOver")) == (number != SIGTERM)


@pytest.mark.parametrize(
    ("number", "with_master", "transport"),
    [(SIGKILL, False, ""), (SIGKILL, True, "tcp"), (SIGSTOP, False, "tcp"), (SIGTERM, False, "")],
)
def test_async_redoes_no_more_than_was_in_flight(work, monkeypatch, number, with_master, transport):
    monkeypatch.setenv("SHOAL_TRANSPORT", transport)
    one_at_a_time = {"worker": {"replicas": 2, "threads": 1}, "training": {"batchesPerCall": 1}}
    # Under a short lease, a stall of the master would look like a death where the ps only leaves.
    lease = 2 if number == SIGSTOP else 10
    job = work.start(
        work.proof(30_000 if transport else 80_000, leaseSeconds=lease, **TWICE, **one_at_a_time)
    )
    job.wait_for(trained_past(0.02))
    lose_a_ps(job, number, with_master)
    for message in messages(job, "Replaying"):
        assert int(re.search(r"\d+", message)[0]) <= 2
    work.assert_exactly_once(job.finish())


def test_sync_does_not_roll_back_and_has_the_bits_of_one_copy(work, clicks):
    work.train(sync_spec(clicks), work.folder / "calm")
    job = work.start(sync_spec(clicks, **TWICE))
    for with_master in (False, True):
        lose_a_ps(job, with_master=with_master)
    job.finish()
    assert digest(work.output) == digest(work.folder / "calm")


def test_a_stream_goes_on_and_is_published_from_the_second_copies(work):
    spec = work.proof(100_000, **TWICE, publish={"everySeconds": 0.2, "gate": False})
    del spec["data"]["train"]
    spec["data"]["stream"] = {"folder": "in", "until": "caughtUp"}
    (work.folder / "in").mkdir()
    work.write("in/proof.csv", (work.folder / "proof.csv").read_text())
    job = work.start(spec)
    lose_a_ps(job)
    work.assert_exactly_once(job.finish())


def test_a_program_outlives_a_ps_and_the_master_at_once(work, examples):
    program = examples / "build/dot_product"
    custom = {"model": {"type": "custom"}, "worker": {"command": [str(program)]}}
    job = work.start(merged(work.proof(80_000, **TWICE), custom))
    lose_a_ps(job, with_master=True)
    job.finish()
    predicted = printed_by(program, work.output, work.folder / "proof.csv")
    assert Counter(predicted.split()) == {"0.25": 80_000}


def test_the_loss_of_both_copies_goes_back_to_the_checkpoint(work):
    job = work.start(work.proof(80_000, ps={"replicas": 2, "copies": 2}))
    both = pids(job.wait_for(lambda now: is_protected(now) and now["modelVersion"] > 0), "ps")
    for number in (SIGSTOP, SIGKILL):
        for pid in both:
            job.signal(pid, number)
    eventually(lambda: messages(job, "Restored"))
    work.assert_exactly_once(job.finish())


def test_copies_change_while_a_job_runs_and_it_says_when_it_has_too_few_ps(work):
    job = work.start(work.proof(200_000))
    assert "copies" not in job.wait_for(trained_past(0))
    assert "with two copies" in shoal("scale", work.output, "--copies", 2)
    status = job.wait_for(lambda now: now["message"])
    assert status["message"].startswith(
        "8 partitions have only one copy, since two copies need two"
    )
    assert status["copies"] == {"desired": 2, "single": 8, "coming": 0}
    with DIRECT.open(job.url + "/metrics") as metrics:
        assert "shoal_job_single_copy_partitions 8" in metrics.read().decode()

    job.scale(ps=2)
    status = job.wait_for(lambda now: is_protected(now) and not now["message"])
    assert sum(member["secondCopies"] for member in status["ps"]["members"]) == 8
    assert "2 of each partition" in shoal("status", work.output)
    job.signal(status["master"]["pid"], SIGKILL)
    job.wait_for(lambda now: now["master"]["restarts"] == 1 and is_protected(now))

    job.scale(copies=1)
    eventually(lambda: not any(h["following"] for h in job.get("/v1/job/partitions")["holdings"]))
    assert_fails(attempt("scale", work.output, "--copies", 3), 2, "--copies", "2")
    work.assert_exactly_once(job.finish())


def test_second_copies_are_in_another_zone(work):
    spec = work.proof(300_000, output=str(work.output), ps={"replicas": 4, "copies": 2})
    rest, rpc = work.reserve_address(), work.reserve_address()
    work.start_by_hand("master", work.manifest(spec), "--listen", rest, "--rpc", rpc)
    for name in ("a1", "a2", "b1", "b2"):
        work.start_by_hand("ps", "--name", name, "--master", rpc, SHOAL_ZONE=name[0])
    work.start_by_hand("worker", "--name", "worker", "--master", rpc)

    def places():
        with contextlib.suppress(OSError), DIRECT.open(f"http://{rest}/v1/job/partitions") as body:
            holdings = json.load(body)["holdings"]
            return {(h["ps"][0], id) for h in holdings for id in h["serving"] + h["following"]}
        return set()

    eventually(lambda: len(places()) == 2 * 8)
