"""The benchmarks' data. It is made once, and kept in build/bench."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.measure import WORK
from tools.job import SHARED, Json, click_spec, shoal

PEER_SCRIPTS = SHARED / "peers"
RARE_COLUMNS = 8  # Of the 26, in `spread`.
COMMON_IDS = 4


def reference(rows: int = 1_000_000, seed: int = 1) -> Path:
    """The peers' clicks, or else Shoal's own."""
    if not PEER_SCRIPTS.exists():
        return generated(rows)
    folder = WORK / f"reference-{rows}-{seed}"
    if not (folder / "eval.tsv").exists():
        script, settings = PEER_SCRIPTS / "make_clicks.py", [f"--rows={rows}", f"--seed={seed}"]
        subprocess.run([sys.executable, "-B", script, folder, *settings], check=True)
    return folder


def generated(rows: int) -> Path:
    folder = WORK / f"generated-{rows}"
    if not (folder / "eval.tsv").exists():
        shoal("generate", folder, "--rows", rows)
    return folder


def spread(table_rows: int, samples: int) -> Path:
    """Clicks whose rare ids are used in turn, so that tables of any size see alike batches."""
    folder = WORK / f"spread-{table_rows}-{samples}"
    if (folder / "done").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(1)
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    for first in range(0, samples, 250_000):
        count = min(250_000, samples - first)
        ids = random.integers(COMMON_IDS, size=(count, 26), dtype=np.uint32)
        ids[:, :RARE_COLUMNS] = np.arange(first, first + count)[:, None] % (
            table_rows // RARE_COLUMNS
        )
        cells = np.full((count, 26, 9), ord("\t"), np.uint8)
        for place in range(8):
            cells[:, :, place] = digits[(ids >> 4 * place) & 15]
        cells[:, -1, -1] = ord("\n")
        numbers = np.full((count, 14, 2), ord("\t"), np.uint8)
        numbers[:, :, 0] = digits[random.integers(2, size=(count, 14))]
        text = np.hstack([numbers.reshape(count, -1), cells.reshape(count, -1)])
        text.tofile(folder / f"train-{first:09}.tsv")
    (folder / "done").touch()
    return folder


def spec_for(data: Path, model: str, /, **sections: Json) -> Json:
    """The reference job, with more settings by section."""
    spec = click_spec(data, model)
    return spec | {name: spec.get(name, {}) | more for name, more in sections.items()}
