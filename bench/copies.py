"""Two copies of each partition beside one: what a ps's death costs, and what a calm job pays."""

from __future__ import annotations

import argparse
import itertools
import signal
import subprocess
import time
from dataclasses import dataclass

from bench.measure import measure, print_head, print_row, scratch_folder
from bench.workloads import reference, spec_for, spread
from tools.job import Job, Json, pids, write_manifest

COPIES = (1, 2)
PS = 4
ROWS = 14_000_000  # Of 144 bytes.
SAMPLES = 12_000_000
REPEATS = 8  # Of the files, so that no epoch ends while it measures.
SECONDS_BETWEEN_KILLS = 10
KILLS = 6


@dataclass(frozen=True)
class Recovery:
    longest_seconds: float
    calm_rate: float
    stormy_rate: float


def is_whole(status: Json) -> bool:
    members = status["ps"]["members"]
    return (
        status["activity"] == "training"
        and [member["partitions"] > 0 for member in members] == [True] * PS
        and status.get("copies", {}).get("single", 0) == 0
    )


def is_full(status: Json) -> bool:
    return is_whole(status) and sum(ps["rows"] for ps in status["ps"]["members"]) > 0.95 * ROWS


def seconds_to_new_progress(job: Job, turn: int) -> float:
    """Kills a ps. The first rise of the version may only tell of work from before, so two count."""
    before = job.wait_for(bool)
    victims = pids(before, "ps")
    victim, began = victims[turn % len(victims)], time.monotonic()
    job.signal(victim, signal.SIGKILL)
    gone = job.wait_for(lambda status: victim not in pids(status, "ps"), pause=0.005)
    version = max(before["modelVersion"], gone["modelVersion"])
    for _ in range(2):
        version = wait_until_past(job, version)
    return time.monotonic() - began


def wait_until_past(job: Job, version: int) -> int:
    status = job.wait_for(lambda now: now["modelVersion"] > version, pause=0.005)
    return int(status["modelVersion"])


def rate(job: Job, kills: list[float] | None) -> float:
    """Records a second. With a list, it kills ps meanwhile, and adds the times to recover."""
    before, began = job.wait_for(is_whole), time.monotonic()
    for turn in range(KILLS):
        due = time.monotonic() + SECONDS_BETWEEN_KILLS
        if kills is not None:
            kills.append(seconds_to_new_progress(job, turn))
        time.sleep(max(0, due - time.monotonic()))
    trained: int = job.wait_for(bool)["records"]["trained"] - before["records"]["trained"]
    return trained / (time.monotonic() - began)


def recovery(mode: str, copies: int) -> Recovery:
    with scratch_folder() as folder:
        for path, repeat in itertools.product(spread(ROWS, SAMPLES).glob("*.tsv"), range(REPEATS)):
            (folder / f"{path.stem}-{repeat}.tsv").symlink_to(path)
        training = {"mode": mode, "epochs": 100}
        spec = spec_for(folder, "deepfm", training=training, ps={"replicas": PS, "copies": copies})
        manifest = write_manifest(folder / "job.json", spec)
        with Job(manifest, folder / "out", stderr=subprocess.DEVNULL) as job:
            job.wait_for(lambda status: is_full(status) and "checkpoint" in status, 900, pause=0.5)
            calm = rate(job, None)
            kills: list[float] = []
            stormy = rate(job, kills)
            if job.wait_for(bool)["records"]["trained"] >= REPEATS * SAMPLES:
                raise RuntimeError("an epoch has ended, which pauses training; raise REPEATS")
            return Recovery(max(kills), calm, stormy)


def print_recoveries(mode: str) -> None:
    print_head(f"DeepFM of 2 GB on {PS} ps, {mode}", "one copy", "two copies", "aim for two")
    both = [recovery(mode, copies) for copies in COPIES]
    print_row(
        f"from a kill to new progress, the worst of {KILLS}",
        *(f"{one.longest_seconds:.2f} s" for one in both),
        "0.3 s",
    )
    print_row("records a second, undisturbed", *(f"{one.calm_rate:,.0f}" for one in both), "")
    print_row(
        f"with a ps killed every {SECONDS_BETWEEN_KILLS} s",
        *(f"{one.stormy_rate / one.calm_rate:.0%}" for one in both),
        "85%",
    )


def print_costs() -> None:
    data = reference()
    print_head(
        f"a calm job on {PS} ps, CPU-seconds", "one copy", "two copies", "ratio", "aim", "AUC"
    )
    for (model, aim), over_tcp in itertools.product(
        (("deepfm", 1.15), ("fm", 1.35)), (False, True)
    ):
        specs = [spec_for(data, model, ps={"replicas": PS, "copies": copies}) for copies in COPIES]
        rounds = [
            [measure(spec, evaluate_on=data / "eval.tsv", over_tcp=over_tcp) for spec in specs]
            for _ in range(3)
        ]
        one, two = (
            min(runs, key=lambda run: run.cpu_seconds) for runs in zip(*rounds, strict=True)
        )
        print_row(
            model + (" over TCP" if over_tcp else ""),
            *(f"{figure:.2f}" for figure in (one.cpu_seconds, two.cpu_seconds)),
            f"{two.cpu_seconds / one.cpu_seconds:.2f}",
            aim,
            f"{one.auc:.3f}, {two.auc:.3f}",
        )


def main() -> None:
    parts = ("cost", "async", "sync")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for part in parser.parse_args().only:
        if part == "cost":
            print_costs()
        else:
            print_recoveries(part)


if __name__ == "__main__":
    main()
