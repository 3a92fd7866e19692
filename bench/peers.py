"""Runs the programs that Shoal is compared with.

TensorFlow's and PyTorch's scripts are in ../shared/peers. The environments are taken from
SHOAL_PEERS (default ~/.cache/shoal/peers), and made there with micromamba if that is installed.
"""

from __future__ import annotations

import dataclasses
import json
import math
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from bench.measure import MIB, children_cpu_seconds
from bench.workloads import PEER_SCRIPTS

ENVIRONMENTS = Path(os.environ.get("SHOAL_PEERS", Path.home() / ".cache/shoal/peers"))
PACKAGES = {
    "tf": ["tensorflow-cpu=2.19.1"],  # Its NumPy has OpenBLAS.
    "torch": ["pytorch-cpu=2.13", "pyarrow", "numpy"],  # And this one MKL.
    "torchrec": ["pytorch-cpu=2.13", "pyarrow", "numpy", "pip"],
    "vw": ["vowpalwabbit=9.10", "setuptools<80"],
    "onednn": ["onednn", "numpy"],
}
# TorchRec asks for FBGEMM's build for GPUs, so it is installed without what it asks for.
FROM_PIP = {
    "torchrec": [
        [
            "fbgemm-gpu-cpu==1.8.0",
            "iopath",
            "pyre-extensions",
            "tensordict",
            "torchmetrics",
            "tqdm",
        ],
        ["--no-deps", "torchrec==1.8.0"],
    ]
}
# Each one's environment and script.
TRAINERS = {
    "TensorFlow": ("tf", PEER_SCRIPTS / "tf_ps.py"),
    "PyTorch": ("torch", PEER_SCRIPTS / "torch_single.py"),
    "TorchRec": ("torchrec", Path(__file__).with_name("torchrec_peer.py")),
}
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


@dataclass(frozen=True)
class Result:
    cpu_seconds: float
    wall_seconds: float | None = None
    peak_bytes: float | None = None
    auc: float | None = None


def is_here(name: str) -> bool:
    if not (ENVIRONMENTS / name).exists() and shutil.which("micromamba"):
        create = ["micromamba", "create", "-q", "-y", "-p", str(ENVIRONMENTS / name)]
        subprocess.run([*create, "-c", "conda-forge", *PACKAGES[name]], check=True)
        for packages in FROM_PIP.get(name, []):
            pip = [str(ENVIRONMENTS / name / "bin/python"), "-m", "pip", "install", "--quiet"]
            subprocess.run([*pip, *packages], check=True)
    return (ENVIRONMENTS / name / "bin/python").exists()


def python(name: str, *arguments: object, **variables: str) -> str:
    inherited = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    tuned = {"GLIBC_TUNABLES": TUNED_MALLOC, "PYTHONDONTWRITEBYTECODE": "1"}
    command = [*ISOLATED, str(ENVIRONMENTS / name / "bin/python"), *map(str, arguments)]
    done = subprocess.run(
        command, env=inherited | tuned | variables, capture_output=True, text=True
    )
    if done.returncode != 0:
        sys.exit(f"{arguments} failed:\n{done.stderr}")
    return done.stdout


def run_trainer(peer: str, model: str, data: Path, millions: float = 1) -> Result:
    """Trains on a folder that holds so many millions of records."""
    name, script = TRAINERS[peer]
    printed = python(name, script, data, "--model", model, PYTHONPATH=str(PEER_SCRIPTS))
    result = result_of(printed)
    return dataclasses.replace(result, cpu_seconds=result.cpu_seconds * millions)


def result_of(printed: str) -> Result:
    """Of a peer's script. Its CPU time is that of the steady state, without start-up."""
    report = json.loads(printed.splitlines()[-1])
    cpu, peak = report["steady_cpu_s_per_million"], report["peak_rss_mib"] * MIB
    return Result(cpu, report["wall_s"], peak, report["eval_auc"])


def run_products(name: str) -> Result:
    library = [ENVIRONMENTS / name / "lib/libdnnl.so"] if name == "onednn" else []
    script = Path(__file__).with_name("products.py")
    return Result(float(python(name, script, *library, OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")))


def in_vowpal_wabbits_format(data: Path) -> Path:
    """The same features: each number's log1p, and each column's id, which may be empty."""
    converted = data / "train.vw"
    if converted.exists():
        return converted
    with (draft := data / "draft.vw").open("w") as out:
        for part in sorted(data.glob("train-*.tsv")):
            for line in part.read_text().splitlines():
                label, *cells = line.split("\t")
                numbers = [(i, float(cell)) for i, cell in enumerate(cells[:13]) if cell]
                logs = (f"{i}:{math.copysign(math.log1p(abs(x)), x):.5g}" for i, x in numbers if x)
                ids = (chr(ord("a") + i) + cell for i, cell in enumerate(cells[13:]))
                print("1" if label == "1" else "-1", "|n", *logs, "|c", *ids, file=out)
    return draft.rename(converted)


def run_vowpal_wabbit(data: Path) -> Result:
    """One pass with no cache, less what it takes to start and read nothing."""
    options = ["-m", "vowpalwabbit", "--quiet", "--loss_function=logistic", "-b", "22", "-d"]
    costs = []
    for source in (os.devnull, in_vowpal_wabbits_format(data)):
        cpu, began = children_cpu_seconds(), time.monotonic()
        python("vw", *options, source)
        costs.append(children_cpu_seconds() - cpu)
    return Result(costs[1] - costs[0], time.monotonic() - began)
