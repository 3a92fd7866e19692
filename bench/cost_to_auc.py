"""The CPU-seconds that each program needs to reach one AUC, which is what its user pays for."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable
from pathlib import Path

from bench.measure import scratch_folder
from bench.peers import Result

AUC = 0.745  # Every program passes it within the epoch.

# Trains on a folder, of which it is told the millions of records.
Program = Callable[[Path, float], Result]


def cost_to_auc(program: Program, data: Path) -> float | None:
    """It trains on ever fewer of the files, and interpolates where the AUC is passed."""
    files = sorted(data.glob("train-*.tsv"))

    @functools.cache
    def on_first(count: int) -> tuple[float, float]:
        with scratch_folder() as folder:
            for path in [*files[:count], data / "eval.tsv"]:
                (folder / path.name).symlink_to(path)
            result = program(folder, count / len(files))
        return result.cpu_seconds, result.auc or 0

    counts = range(1, len(files) + 1)
    too_few = bisect.bisect_left(counts, AUC, key=lambda count: on_first(count)[1])
    if too_few == len(files):
        return None
    cost, auc = on_first(too_few + 1)
    lower_cost, lower_auc = on_first(too_few) if too_few > 0 else (cost, 0)
    return lower_cost + (cost - lower_cost) * (AUC - lower_auc) / (auc - lower_auc)
