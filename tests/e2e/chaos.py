"""Seeded random faults for a running job, and the settings of jobs that are to get them."""

import contextlib
import random
import time
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from tests.e2e.helpers import merged, small_deepfm, trained_past
from tools.job import JobEndedError, pids

FAULTS = 10
LEASE = 0.8
FRAGILE = {"leaseSeconds": LEASE, "checkpoint": {"everySeconds": 0.3}, "ps": {"replicas": 2}}


def torment(job, seed, copies=(1, 2)):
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
                    job.scale(
                        workers=rng.randint(1, 4), ps=rng.randint(1, 3), copies=rng.choice(copies)
                    )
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


def sync_spec(clicks, **changes):
    # Without l2, three epochs overfit so far that the job fails.
    training = {"mode": "sync", "epochs": 3, "batchSize": 16, "optimizer": {"l2": 0.01}}
    return merged(small_deepfm(clicks, training=training), changes)
