"""How long training stalls when processes die, when ps are added, and during checkpoints.

A stall is the longest time in which the job's model version does not change. It is seen from
outside, through the status, so each figure includes up to 20 ms of waiting for a ps to report.
"""

from __future__ import annotations

import itertools
import random
import signal
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tools.job import ROOT, Job, Json, click_spec, pids, shoal, write_manifest

GIGABYTE = 1 << 30


def report(what: str, figure: str, target: str) -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)


def start(folder: Path, spec: Json) -> Job:
    output = Path(tempfile.mkdtemp(dir=folder))
    with (folder / "log").open("a") as log:
        return Job(write_manifest(folder / "job.json", spec), output, stderr=log)


def is_training(status: Json) -> bool:
    return bool(status["activity"] == "training" and status["modelVersion"] > 20)


def longest_stall(job: Job, until: Callable[[Json], object]) -> float:
    changes: list[tuple[float, int]] = []
    met = False

    def watch(status: Json) -> bool:
        nonlocal met
        met = met or bool(until(status))
        changed = not changes or status["modelVersion"] != changes[-1][1]
        if changed:
            changes.append((time.monotonic(), status["modelVersion"]))
        return met and changed and len(changes) > 2

    job.wait_for(watch, timeout=600, pause=0.005)
    return max(later[0] - earlier[0] for earlier, later in itertools.pairwise(changes))


def time_to_recover(job: Job, role: str) -> float:
    """From the kill until the victim has been replaced and the version has risen."""
    victim = pids(job.wait_for(is_training), role)[0]
    began = time.monotonic()
    job.signal(victim, signal.SIGKILL)
    gone = job.wait_for(
        lambda status: victim not in pids(status, role) and status["activity"] == "training"
    )
    job.wait_for(lambda status: status["modelVersion"] > gone["modelVersion"])
    return time.monotonic() - began


def rate(job: Job, seconds: int, disturb: bool) -> float:
    before, began = job.wait_for(is_training), time.monotonic()
    for _ in range(seconds // 5):
        if disturb:
            job.signal(random.choice(pids(job.wait_for(bool), "workers")), signal.SIGKILL)
        time.sleep(5)
    trained: int = job.wait_for(bool)["records"]["trained"] - before["records"]["trained"]
    return trained / (time.monotonic() - began)


def measure_deaths(folder: Path, data: Path) -> None:
    spec = {**click_spec(data, "deepfm"), "training": {"epochs": 100}}
    with start(folder, {**spec, "ps": {"replicas": 2}}) as job:
        job.wait_for(lambda status: "checkpoint" in status, pause=0.1)
        calm, stormy = (
            sum(rates)
            for rates in zip(
                *[(rate(job, 15, False), rate(job, 15, True)) for _ in range(2)], strict=True
            )
        )
        report("rate with one of two workers killed every 5 s", f"{stormy / calm:.0%}", "90%")
        for role, name, target in (
            ("workers", "a worker", 1),
            ("master", "the master", 3),
            ("ps", "a ps", 5),
        ):
            times = []
            for _ in range(3):
                job.wait_for(lambda status: status["records"]["perSecond"] > 0)
                times.append(time_to_recover(job, role))
                time.sleep(1)
            report(f"training again after {name} is killed", f"{max(times):.2f} s", f"{target} s")


def saves_again(after: int, status: Json) -> bool:
    return bool(status.get("checkpoint", {}).get("number", 0) > after)


def measure_stalls(folder: Path, data: Path, mode: str) -> None:
    spec = {
        **click_spec(data, "fm"),
        "model": {"type": "fm", "embeddingDim": 176},
        "training": {"mode": mode, "batchSize": 64, "epochs": 100},
        "checkpoint": {"everySeconds": 3},
        "ps": {"replicas": 2},
    }
    with start(folder, spec) as job:
        status = job.wait_for(
            lambda s: sum(ps["memoryBytes"] for ps in s["ps"]["members"]) > GIGABYTE,
            timeout=600,
            pause=0.1,
        )
        stall = longest_stall(job, partial(saves_again, status["checkpoint"]["number"] + 1))
        report(
            f"longest stall during checkpoints of 1 GB, {mode}", f"{stall * 1000:.0f} ms", "100 ms"
        )
        job.scale(ps=4)
        stall = longest_stall(
            job, lambda s: [ps["partitions"] for ps in s["ps"]["members"]] == [16] * 4
        )
        report(f"longest stall going from 2 to 4 ps with 1 GB, {mode}", f"{stall:.2f} s", "1 s")

        job.scale(ps=2)
        halves = job.wait_for(lambda s: [ps["partitions"] for ps in s["ps"]["members"]] == [32] * 2)
        leaving, began = pids(halves, "ps")[0], time.monotonic()
        job.signal(leaving, signal.SIGTERM)
        job.wait_for(lambda s: leaving not in pids(s, "ps"))
        took = time.monotonic() - began
        report(f"a ps hands half of that over after SIGTERM, {mode}", f"{took:.2f} s", "15 s")


def main() -> None:
    data = ROOT / "build/bench/generated"
    shoal("generate", data)
    print("| what | measured | target |\n| --- | --- | --- |")
    for measure in (
        measure_deaths,
        partial(measure_stalls, mode="async"),
        partial(measure_stalls, mode="sync"),
    ):
        with tempfile.TemporaryDirectory(dir=data.parent) as folder:
            measure(Path(folder), data)


if __name__ == "__main__":
    main()
