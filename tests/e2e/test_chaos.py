"""Both promises, under seeded random faults on real processes."""

import contextlib
import random
import time
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from tests.e2e.helpers import Workspace, digest, merged, small_deepfm, trained_past
from tools.job import JobEndedError, pids, shoal

FAULTS = 10
LEASE = 0.8
FRAGILE = {"leaseSeconds": LEASE, "checkpoint": {"everySeconds": 0.3}, "ps": {"replicas": 2}}


def torment(job, seed):
    """Deals faults, sometimes before the last is mended, and returns how many hit a live job."""
    rng = random.Random(seed)
    wake_at = {}
    dealt = 0
    job.wait_for(trained_past(0))
    with contextlib.suppress(JobEndedError):
        while dealt < FAULTS:
            time.sleep(rng.choice([0, 0.02, 0.1, 0.3]))
            for pid in [pid for pid, when in wake_at.items() if when < time.monotonic()]:
                job.signal(pid, SIGCONT)
                del wake_at[pid]
            status = job.wait_for(bool)
            if status["phase"] == "Succeeded":
                break
            if rng.random() < 0.25:
                print(f"scaling at version {status['modelVersion']}")
                with contextlib.suppress(RuntimeError):  # The job may have just ended.
                    job.scale(workers=rng.randint(1, 4), ps=rng.randint(1, 3))
                    dealt += 1
                continue
            number = rng.choice([SIGKILL, SIGKILL, SIGSTOP, SIGSTOP, SIGTERM])
            roles = rng.sample(["master", "ps", "workers"], rng.choice([1, 1, 1, 2, 3]))
            print(f"{number.name} for {roles} at version {status['modelVersion']}")
            victims = [rng.choice(pids(status, role)) for role in roles if pids(status, role)]
            dealt += any([job.signal(pid, number) for pid in victims])
            if number == SIGSTOP:
                wake_at |= dict.fromkeys(victims, time.monotonic() + LEASE * rng.uniform(0.2, 2))
    for pid, when in sorted(wake_at.items(), key=lambda entry: entry[1]):
        time.sleep(max(0, when - time.monotonic()))
        job.signal(pid, SIGCONT)
    return dealt


def test_async_is_exactly_once(work, chaos_seed):
    job = work.start(work.proof(100_000, **FRAGILE))
    assert torment(job, chaos_seed) >= FAULTS / 2
    work.assert_exactly_once(job.finish())


def sync_spec(clicks, **changes):
    # Without l2, three epochs overfit so far that the job fails.
    training = {"mode": "sync", "epochs": 3, "batchSize": 16, "optimizer": {"l2": 0.01}}
    return merged(small_deepfm(clicks, training=training), changes)


def outcome(work, final, clicks):
    predicted = shoal("predict", work.output, clicks / "eval.tsv")
    return digest(work.output), final["evaluations"], final["records"]["trained"], predicted


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, clicks):
    with Workspace(tmp_path_factory.mktemp("undisturbed")) as work:
        final = work.train(sync_spec(clicks, worker={"replicas": 1}, ps={"replicas": 1}))
        assert final["evaluations"][-1]["metrics"]["auc"] > 0.6
        return outcome(work, final, clicks)


def test_sync_gives_the_same_bits(work, clicks, undisturbed, chaos_seed):
    job = work.start(sync_spec(clicks, **FRAGILE))
    assert torment(job, chaos_seed) >= FAULTS / 2
    assert outcome(work, job.finish(), clicks) == undisturbed


@pytest.mark.parametrize(("workers", "threads", "ps"), [(3, 1, 3), (1, 4, 2), (5, 2, 1)])
def test_sync_is_the_same_for_any_counts(work, clicks, undisturbed, workers, threads, ps):
    final = work.train(
        sync_spec(clicks, worker={"replicas": workers, "threads": threads}, ps={"replicas": ps})
    )
    assert outcome(work, final, clicks) == undisturbed


def test_sync_is_the_same_when_interrupted_resumed_and_extended(work, clicks, undisturbed):
    job = work.start(sync_spec(clicks, training={"epochs": 2}))
    job.wait_for(trained_past(0.1))
    job.process.send_signal(SIGINT)
    job.finish(exit_status=130)
    work.train(sync_spec(clicks, training={"epochs": 2}, ps={"replicas": 3}))
    final = work.train(sync_spec(clicks, worker={"replicas": 1}))
    assert outcome(work, final, clicks) == undisturbed


def test_another_seed_gives_other_bits(work, clicks, undisturbed):
    work.train(sync_spec(clicks, training={"seed": 1}))
    assert digest(work.output) != undisturbed[0]
