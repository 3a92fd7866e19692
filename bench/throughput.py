"""CPU-seconds for a million samples of DeepFM and FM, beside TensorFlow and PyTorch.

The peers' scripts and their data generator are in ../shared/peers. Their environments are taken
from SHOAL_PEERS (default ~/.cache/shoal/peers), and made there with micromamba if that is
installed. Without them, Shoal runs alone on `shoal generate`'s data.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tools.job import ROOT, SHARED, click_spec, shoal, write_manifest

SCRIPTS = SHARED / "peers"
ENVIRONMENTS = Path(os.environ.get("SHOAL_PEERS", Path.home() / ".cache/shoal/peers"))
PACKAGES = {"tf": ["tensorflow-cpu=2.19.1"], "torch": ["pytorch-cpu", "pyarrow", "numpy"]}
TUNED_MALLOC = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "mmap_threshold=33554432", "trim_threshold=268435456")
)

# TensorFlow listens on every interface, so it gets a network that has only loopback.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


@dataclass(frozen=True, order=True)
class Result:
    cpu_seconds: float
    wall_seconds: float
    auc: float


def make_data() -> Path:
    folder = ROOT / "build/bench" / ("reference" if SCRIPTS.exists() else "generated")
    if not SCRIPTS.exists():
        shoal("generate", folder)
    elif not (folder / "eval.tsv").exists():
        subprocess.run([sys.executable, "-B", SCRIPTS / "make_clicks.py", folder], check=True)
    return folder


def find_python(name: str) -> Path | None:
    python = ENVIRONMENTS / name / "bin/python"
    if not python.exists() and shutil.which("micromamba"):
        create = ["micromamba", "create", "-q", "-y", "-p", str(ENVIRONMENTS / name)]
        subprocess.run([*create, "-c", "conda-forge", *PACKAGES[name]], check=True)
    return python if python.exists() else None


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_shoal(data: Path, model: str) -> Result:
    """Counts all of `shoal run`, with 1 ps and 2 workers: start-up, indexing and saving too."""
    with tempfile.TemporaryDirectory(dir=data.parent) as folder:
        manifest = write_manifest(Path(folder) / "job.json", click_spec(data, model))
        cpu, wall = children_cpu_seconds(), time.monotonic()
        shoal("run", manifest)
        cpu, wall = children_cpu_seconds() - cpu, time.monotonic() - wall
        scores = json.loads(shoal("evaluate", f"{folder}/runs/job", data / "eval.tsv", "--json"))
    return Result(cpu, wall, scores["metrics"]["auc"])


def run_peer(python: Path, script: str, data: Path, model: str) -> Result:
    """Counts only the steady state, without start-up."""
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    done = subprocess.run(
        [*ISOLATED, str(python), "-B", str(SCRIPTS / script), str(data), "--model", model],
        env={**environment, "GLIBC_TUNABLES": TUNED_MALLOC, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        sys.exit(f"{script} failed:\n{done.stderr}")
    report = json.loads(done.stdout.splitlines()[-1])
    return Result(report["steady_cpu_s_per_million"], report["wall_s"], report["eval_auc"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the best of this many counts")
    rounds = parser.parse_args().rounds
    data = make_data()
    programs: dict[str, Callable[[Path, str], Result]] = {"Shoal": run_shoal}
    for name, environment, script in (
        ("TensorFlow", "tf", "tf_ps.py"),
        ("PyTorch", "torch", "torch_single.py"),
    ):
        if python := SCRIPTS.exists() and find_python(environment):
            programs[name] = partial(run_peer, python, script)
        else:
            print(f"{name} is not here, and is left out.", file=sys.stderr)

    print("| model | program | CPU-s per million | times Shoal's | wall s | AUC |")
    print("| --- | --- | --- | --- | --- | --- |")
    for model in ("deepfm", "fm"):
        results = [
            {name: run(data, model) for name, run in programs.items()} for _ in range(rounds)
        ]
        best = {name: min(result[name] for result in results) for name in programs}
        for name, result in best.items():
            ratio = result.cpu_seconds / best["Shoal"].cpu_seconds
            figures = f"{result.cpu_seconds:.1f} | {ratio:.2f} | {result.wall_seconds:.1f}"
            print(f"| {model} | {name} | {figures} | {result.auc:.4f} |", flush=True)


if __name__ == "__main__":
    main()
