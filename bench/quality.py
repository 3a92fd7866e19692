"""What adding workers does to the model, after one epoch of the reference clicks.

A few cores cannot keep every worker's batch in flight, so besides plain workers there are paced
ones, which take a fixed time for each batch and so lag as fully as those of a real cluster.
"""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import workloads
from bench.chart import line_chart
from bench.measure import WORK, print_head, print_row, scratch_folder
from bench.torch_model import TORCH
from tools.job import ROOT, SHOAL, Job, Json, progress, write_manifest

SEED = 41
MODELS = {"FM": "fm", "DeepFM": "deepfm"}
WORKERS = (1, 2, 4, 8, 16, 32)
# A paced batch takes this long for each worker, which leaves two cores about half idle.
PACE_MS = {"fm": 2, "deepfm": 6}


@dataclass(frozen=True)
class Score:
    metrics: dict[str, float]
    lag: float  # The staleness that the job showed, averaged over its steps.
    seconds: float  # Of training.

    def cells(self, baseline: Score) -> list[str]:
        """Each headline metric, and how far it is from the baseline's."""
        names = [name for name in ("auc", "logLoss", "rmse") if name in self.metrics]
        return [
            f"{self.metrics[name]:.4f} ({self.metrics[name] - baseline.metrics[name]:+.4f})"
            for name in names
        ]


def train(
    data: Path, model: str, /, scalings: Sequence[tuple[float, int]] = (), **sections: Json
) -> Score:
    """Each scaling is a share of the records, and the number of workers from then on."""
    spec = workloads.spec_for(data, model, data={"eval": [str(data / "eval.tsv")]}, **sections)
    if model == "custom":
        spec["model"]["hidden"] = [256, 128]  # The default of the built-in models.
    seen: list[Json] = []
    due = list(scalings)
    with scratch_folder() as folder:
        manifest = write_manifest(folder / "job.json", spec)
        with Job(manifest, folder / "out", stderr=subprocess.DEVNULL) as job:
            while job.process.poll() is None:
                status = job.get()
                if status and status.get("activity") == "training":
                    seen.append(status | {"at": time.monotonic()})
                    if due and progress(status) >= due[0][0]:
                        job.scale(workers=due.pop(0)[1])
                time.sleep(0.05)
            final = job.finish()
    lags = [status["gradients"].get("staleness", 0) for status in seen[1:]]
    steps = [b["modelVersion"] - a["modelVersion"] for a, b in itertools.pairwise(seen)]
    return Score(
        final["evaluations"][-1]["metrics"],
        statistics.fmean(lags, steps),
        seen[-1]["at"] - seen[0]["at"],
    )


def workers(count: int) -> Json:
    return {"replicas": count, "threads": 1}


def paced(model: str, count: int, milliseconds: int | None = None) -> Json:
    """Beyond 32 they are threads, whose batches lag just the same."""
    pace = milliseconds or PACE_MS[model] * count
    command = [str(SHOAL.with_name("shoal_paced_worker")), f"--model={model}", f"--pace={pace}ms"]
    return {"replicas": min(count, 32), "threads": max(1, count // 32), "command": command}


def by_workers(data: Path) -> None:
    curves: dict[str, dict[int, float]] = {}
    print_head("model", "workers", "lag", "AUC", "log loss")
    for name, model in MODELS.items():
        one = train(data, model, worker=workers(1))
        curves[name] = {1: one.metrics["auc"]}
        print_row(name, 1, 0, *one.cells(one))
        for count in WORKERS[1:]:
            score = train(data, "custom", worker=paced(model, count))
            curves[name][count] = score.metrics["auc"]
            print_row(name, f"{count}, paced", f"{score.lag:.0f}", *score.cells(one))
        for count in (8, 32):
            score = train(data, model, worker=workers(count))
            print_row(name, count, f"{score.lag:.0f}", *score.cells(one))
        start = paced(model, 1, PACE_MS[model] * 32)
        score = train(data, "custom", [(0.1, 32), (0.7, 2)], worker=start)
        print_row(name, "1, then 32, then 2, paced", "", *score.cells(one))
        for lanes in (4, 32):
            score = train(data, model, training={"mode": "sync", "batchesPerStep": lanes})
            print_row(name, f"sync, {lanes} batches a step", "", *score.cells(one))
    chart = WORK / "quality.svg"
    chart.write_text(line_chart("AUC by number of workers", curves))
    print(f"\nThe chart is {chart.relative_to(ROOT)}.")


def variations(data: Path) -> None:
    settings: dict[str, Json] = {
        name: {"training": {"optimizer": {"type": name}}}
        for name in ("sgd", "momentum", "rmsprop", "adam", "ftrl")
    }
    settings |= {task: {"model": {"task": task}} for task in ("regression", "multiclass")}
    print_head("model", "with", "lag", "16 workers: AUC, and log loss or RMSE")
    for name, model in MODELS.items():
        for change, sections in settings.items():
            one = train(data, model, worker=workers(1), **sections)
            many = train(data, model, worker=workers(16), **sections)
            print_row(name, change, f"{many.lag:.0f}", ", ".join(many.cells(one)))


def in_pytorch(data: Path) -> None:
    os.environ |= {"SHOAL_PYTHON": sys.executable, "PYTHONPATH": str(ROOT / "python")}
    one, many = (train(data, "torch", model={"torch": TORCH}, worker=workers(n)) for n in (1, 16))
    print_head("model", "workers", "lag", "AUC", "log loss")
    print_row("PyTorch DeepFM", 16, f"{many.lag:.0f}", *many.cells(one))


def speed(data: Path) -> None:
    one, many = (train(data, "custom", worker=paced("fm", n, 64)) for n in (1, 32))
    print(f"\n32 paced workers train {one.seconds / many.seconds:.1f} times as fast as one.")


def long_job(_: Path) -> None:
    data = workloads.reference(10_000_000, SEED)
    print_head("10 million rows", "workers", "lag", "AUC", "log loss")
    for name, model in MODELS.items():
        one = train(data, model, worker=workers(1))
        many = train(data, "custom", worker=paced(model, 128))
        print_row(name, "128, paced", f"{many.lag:.0f}", *many.cells(one))


PARTS: dict[str, Callable[[Path], None]] = {
    "workers": by_workers,
    "variations": variations,
    "torch": in_pytorch,
    "speed": speed,
    "long": long_job,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    for part in parser.parse_args().only or PARTS:
        PARTS[part](workloads.reference(seed=SEED))


if __name__ == "__main__":
    main()
