"""What DeepFM costs as a torch model, beside the tuned one-process PyTorch peer.

Both run in this Python, so on one build of PyTorch, and both are counted in their steady state.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bench import workloads
from bench.measure import measure, print_head, print_row
from bench.peers import TUNED_MALLOC, Result, result_of
from bench.throughput import best_of
from tools.job import ROOT, Json

TARGET = 1.1
WARM_UP = 0.3  # Of the records. By then the second worker has imported PyTorch too.
TORCH: Json = {
    "entrypoint": f"{ROOT}/examples/torch/deepfm.py:build",
    "args": {"dim": 16, "hidden": [256, 128]},
}
AUTOCAST = TORCH | {"entrypoint": f"{ROOT}/bench/autocast_deepfm.py:build"}


def run_shoal(data: Path, model: str, /, **more: Json) -> Result:
    spec = workloads.spec_for(data, model, **more)
    run = measure(spec, evaluate_on=data / "eval.tsv", watch_every=0.2)
    return Result(
        run.steady(from_share=WARM_UP)["all"], run.wall_seconds, run.peak_bytes(), run.auc
    )


def run_peer(data: Path) -> Result:
    script = workloads.PEER_SCRIPTS / "torch_single.py"
    printed = subprocess.check_output(
        [sys.executable, "-B", script, data, "--model", "deepfm"],
        env=os.environ | {"GLIBC_TUNABLES": TUNED_MALLOC},
        text=True,
    )
    return result_of(printed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    os.environ |= {"SHOAL_PYTHON": sys.executable, "PYTHONPATH": f"{ROOT}/python:{ROOT}"}
    data = workloads.reference()
    programs = {
        "built in": lambda: run_shoal(data, "deepfm"),
        "torch model": lambda: run_shoal(data, "torch", model={"torch": TORCH}),
        "with autocast": lambda: run_shoal(data, "torch", model={"torch": AUTOCAST}),
    }
    if workloads.PEER_SCRIPTS.exists():
        programs["PyTorch alone"] = lambda: run_peer(data)
    best = best_of(rounds, programs)

    print_head("DeepFM", "CPU-seconds for a million samples", "AUC")
    for name, result in best.items():
        print_row(name, f"{result.cpu_seconds:.1f}", f"{result.auc:.4f}")
    if peer := best.get("PyTorch alone"):
        ratio = best["torch model"].cpu_seconds / peer.cpu_seconds
        verdict = "met" if ratio <= TARGET else "MISSED"
        print(f"\ntorch model over PyTorch alone: {ratio:.2f}; at most {TARGET} is {verdict}")


if __name__ == "__main__":
    main()
