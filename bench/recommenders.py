"""The models for recommenders: their quality, their CPU beside PyTorch's, and 16 workers' toll."""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench import workloads
from bench.measure import WORK, children_cpu_seconds, measure, print_head, print_row, scratch_folder
from bench.quality import SEED, workers
from tools.job import ROOT, SHARED, Job, Json, shoal, write_manifest

PEER = workloads.PEER_SCRIPTS / "torch_recommenders.py"


def clicks(model: str) -> Json:
    data = workloads.reference(seed=SEED)
    return workloads.spec_for(data, model, data={"eval": [str(data / "eval.tsv")]})


def census() -> Json:
    """As in the MMoE paper, education and the two labels' columns are no features."""
    numeric, unused = [0, 5, 16, 17, 18, 30, 39], [4, 7, 24, 41]
    ids = [f"x{i}" for i in range(42) if i not in numeric + unused]
    heads = [
        {"name": "income", "label": "x41", "positive": ["50000+."]},
        {"name": "never_married", "label": "x7", "positive": ["Never married"]},
    ]
    return {
        "data": {
            "train": [str(SHARED / "data/census/train.csv.gz")],
            "eval": [str(SHARED / "data/census/test.csv.gz")],
            "columns": ["x0..x41"],
            "features": [
                {"type": "numeric", "columns": [f"x{i}" for i in numeric]},
                {"type": "categorical", "columns": ids},
            ],
        },
        "model": {"type": "mmoe", "embeddingDim": 8, "heads": heads},
        "training": {"epochs": 4},
    }


def games(width: int = 256) -> Json:
    folder = WORK / "games"
    if not (folder / "test.jsonl").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, "-B", PEER, "split", folder], check=True)
    return {
        "data": {
            "train": [str(folder / "train.jsonl")],
            "eval": [str(folder / "test.jsonl")],
            "features": [
                {"type": "categorical", "columns": ["history", "last"], "table": "seen"},
                {"type": "categorical", "columns": ["item"]},
            ],
        },
        "model": {"type": "twoTower", "candidate": ["item"], "embeddingDim": width},
        "training": {"epochs": 4},
    }


def shop() -> Json:
    folder = WORK / "shop"
    shoal("generate", folder, "--kind=shop")
    history = {"type": "sequence", "columns": ["history"], "separator": "|", "maxLength": 12}
    return {
        "data": {
            "train": [str(folder / "train-*.tsv")],
            "eval": [str(folder / "eval.tsv")],
            "label": {"columns": ["clicked"]},
            "features": [
                history | {"table": "item"},
                {"type": "categorical", "columns": ["item", "user", "category", "country"]},
                {"type": "numeric", "columns": ["price"]},
            ],
        },
        "model": {"type": "din", "hidden": [64, 32]},
        "training": {"epochs": 4},
    }


def jobs() -> dict[str, Json]:
    made_up = {f"{model}, clicks": clicks(model) for model in ("deepfm", "dcnV2", "dlrm")}
    real = {"mmoe, census": census(), "twoTower, games": games()} if PEER.exists() else {}
    return made_up | {"din, shop": shop()} | real


def hit_rate_among_sampled(output: Path, test: str, candidates: int) -> float:
    """How often the right item is in the first 10 beside 100 that are drawn from all candidates.

    That follows from the item's rank among all, whose distribution recall at many k gives.
    """
    cutoffs = np.arange(0, candidates // 3, 20)
    flags = [f"--k={k}" for k in cutoffs[1:]]
    metrics = json.loads(shoal("evaluate", output, test, "--json", *flags))["metrics"]
    shares = np.diff([0, *(metrics[f"recallAt{k}"] for k in cutoffs[1:])])
    beaten = (cutoffs[1:] + cutoffs[:-1]) / 2 / candidates
    hits = sum(math.comb(100, n) * beaten**n * (1 - beaten) ** (100 - n) for n in range(10))
    return float((shares * hits).sum())


def scores_of(spec: Json, count: int) -> dict[str, float]:
    with scratch_folder() as folder:
        manifest = write_manifest(folder / "job.json", spec | {"worker": workers(count)})
        with Job(manifest, folder / "out", stderr=subprocess.DEVNULL) as job:
            evaluation = job.finish()["evaluations"][-1]
        if spec["model"]["type"] != "twoTower":
            heads = evaluation.get("heads", {"": evaluation["metrics"]})
            return {f"{name} AUC".strip(): metrics["auc"] for name, metrics in heads.items()}
        lines = Path(spec["data"]["train"][0]).read_text().splitlines()
        items = len({json.loads(line)["item"] for line in lines})
        return {
            "recall@10": evaluation["metrics"]["recallAt10"],
            "hit@10": hit_rate_among_sampled(folder / "out", spec["data"]["eval"][0], items),
        }


def quality() -> None:
    print_head("model and data", "metric", "1 worker", "16 workers")
    narrow = {"twoTower, games, 64 wide": games(64)} if PEER.exists() else {}
    older = {f"{model}, clicks": clicks(model) for model in ("wideDeep", "dcn")}
    for name, spec in (older | jobs() | narrow).items():
        one, many = scores_of(spec, 1), scores_of(spec, 16)
        for metric, value in one.items():
            print_row(name, metric, f"{value:.4f}", f"{many[metric] - value:+.4f}")
    for task in ("census", "games") if PEER.exists() else ():
        print(f"\nThe PyTorch peer on {task}: ", end="", flush=True)
        subprocess.run([sys.executable, "-B", PEER, task], check=True)


def cpu_in_pytorch(output: Path) -> float:
    describe = "import json, shoal, sys; m = shoal.load(sys.argv[1]); "
    describe += "print(json.dumps({'spec': m.spec, 'shapes': m.shapes}))"
    described = output / "job.json"
    described.write_bytes(
        subprocess.check_output([sys.executable, "-c", describe, output], cwd=ROOT / "python")
    )
    before = children_cpu_seconds()
    subprocess.check_output([sys.executable, "-m", "bench.torch_trainer", described], cwd=ROOT)
    return children_cpu_seconds() - before


def cost() -> None:
    """Whole processes, without evaluation. Each figure is the better of two runs, in turn."""
    print_head("model and data", "Shoal, CPU-s", "PyTorch, CPU-s", "ratio")
    for name, spec in jobs().items():
        spec["data"].pop("eval")
        own, theirs = math.inf, math.inf
        for _ in range(2):
            with scratch_folder() as folder:
                own = min(own, measure(spec, folder / "out").cpu_seconds)
                theirs = min(theirs, cpu_in_pytorch(folder / "out"))
        print_row(name, f"{own:.1f}", f"{theirs:.1f}", f"{own / theirs:.2f}")


def groups() -> None:
    """Each group has a positive and a negative, which are half the data apart."""
    print_head("groups", "wall seconds", "a worker's MiB", "the master's MiB")
    for count in 1_000_000, 10_000_000:
        with scratch_folder() as folder:
            for name, size in ("train.csv", 1000), ("eval.csv", count):
                with (folder / name).open("w") as file:
                    file.write("y,x,group\n")
                    file.writelines(f"{y},{g % 7 + y},{g}\n" for y in (0, 1) for g in range(size))
            data = {
                "train": [str(folder / "train.csv")],
                "eval": [str(folder / "eval.csv")],
                "label": {"columns": ["y"]},
                "features": [{"type": "numeric", "columns": ["x"]}],
            }
            spec = {"data": data, "model": {"type": "linear"}, "worker": workers(1)}
            run = measure(spec | {"evaluation": {"groupBy": "group"}})
        peaks = (run.peak_bytes(role) >> 20 for role in ("worker", "master"))
        print_row(f"{count:,}", f"{run.wall_seconds:.0f}", *peaks)


PARTS: dict[str, Callable[[], None]] = {"quality": quality, "cost": cost, "groups": groups}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    for part in parser.parse_args().only or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
