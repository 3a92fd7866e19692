"""Each row of the table in docs/guarantees.md that concerns a ps or the master."""

import json
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from tests.e2e.helpers import attempt, eventually, trained_past
from tools.job import pids


def kinds(job):
    return [event["type"] for event in job.events()]


def spread(*counts):
    return lambda s: sorted(m["partitions"] for m in s["ps"]["members"]) == list(counts)


def has_checkpoint(status):
    return "checkpoint" in status


def test_ps_scale_up_and_down_with_no_rollback(work):
    job = work.start(work.proof(250_000))
    [first] = pids(job.wait_for(trained_past(0)), "ps")
    job.scale(ps=4)
    job.wait_for(spread(2, 2, 2, 2))
    eventually(lambda: "Moved" in kinds(job))
    job.scale(ps=2)
    status = job.wait_for(spread(4, 4))

    assert first in pids(status, "ps")
    assert not {"Lost", "Restored", "Replaying"} & set(kinds(job))
    moves = [e["message"] for e in job.events() if e["type"] == "Moved"]
    assert moves[0].startswith("moved 6 partitions")
    work.assert_exactly_once(job.finish())


def test_the_only_ps_hands_over_on_sigterm(work):
    job = work.start(work.proof(200_000))
    [old] = pids(job.wait_for(trained_past(0)), "ps")
    job.signal(old, SIGTERM)
    job.wait_for(lambda s: spread(8)(s) and old not in pids(s, "ps"))
    assert not {"Lost", "Restored", "Replaying"} & set(kinds(job))
    work.assert_exactly_once(job.finish())


@pytest.mark.parametrize("number", [SIGKILL, SIGSTOP])
@pytest.mark.parametrize("every_seconds", [0.2, 3600])
def test_a_lost_ps_is_restored_and_replayed(work, number, every_seconds):
    spec = work.proof(
        120_000, leaseSeconds=1, ps={"replicas": 2}, checkpoint={"everySeconds": every_seconds}
    )
    job = work.start(spec)
    status = job.wait_for(
        lambda s: trained_past(0.1)(s) and (every_seconds > 1 or has_checkpoint(s))
    )
    victim = pids(status, "ps")[0]
    job.signal(victim, number)
    [restored] = eventually(lambda: [e["message"] for e in job.events() if e["type"] == "Restored"])
    source = "the initial state" if every_seconds > 1 else "checkpoint"
    assert restored.startswith(f"restoring 4 partitions from {source}")
    if every_seconds > 1:
        eventually(lambda: "Replaying" in kinds(job))
    job.signal(victim, SIGCONT)
    work.assert_exactly_once(job.finish())


@pytest.mark.parametrize("number", [SIGKILL, SIGSTOP, SIGTERM])
def test_a_new_master_carries_on_from_the_ps(work, number):
    job = work.start(work.proof(150_000, leaseSeconds=1, ps={"replicas": 2}))
    job.wait_for(trained_past(0))
    job.scale(workers=3)
    before = job.wait_for(lambda s: s["workers"]["replicas"] == 3)
    url = job.url
    job.signal(before["master"]["pid"], number)
    after = job.wait_for(lambda s: s["master"]["restarts"] == 1 and s["activity"] == "training")

    assert job.url == url
    assert pids(after, "ps") == pids(before, "ps")
    assert after["workers"]["desired"] == 3
    assert after["modelVersion"] >= before["modelVersion"]
    assert "Restored" not in kinds(job)
    work.assert_exactly_once(job.finish())


@pytest.mark.parametrize("number", [SIGKILL, SIGTERM])
def test_every_process_at_once(work, number):
    job = work.start(work.proof(120_000, ps={"replicas": 2}, checkpoint={"everySeconds": 0.2}))
    status = job.wait_for(has_checkpoint)
    for role in ("master", "ps", "workers"):
        for pid in pids(status, role):
            job.signal(pid, number)
    final = job.finish()
    work.assert_exactly_once(final)
    assert final["master"]["restarts"] == 1


def test_a_ps_with_nowhere_to_go_is_checkpointed_and_the_master_exits_last(work):
    spec = work.proof(100_000, output=str(work.output))

    def version():
        done = attempt("status", f"http://{rest}", "--json")
        return done.returncode == 0 and json.loads(done.stdout)["modelVersion"]

    # With no reconciler, nothing replaces the ps.
    rest, rpc = work.reserve_address(), work.reserve_address()
    master = work.start_by_hand("master", work.manifest(spec), "--listen", rest, "--rpc", rpc)
    ps, worker = (
        work.start_by_hand(role, "--name", role, "--master", rpc) for role in ("ps", "worker")
    )
    seen = eventually(version)
    for process in (ps, worker, master):
        process.terminate()
    assert [process.wait(timeout=60) for process in (master, ps, worker)] == [0, 0, 0]

    saved = json.loads((work.output / "status.json").read_text())["checkpoint"]
    assert saved["modelVersion"] >= seen
    work.assert_exactly_once(work.train(spec))
