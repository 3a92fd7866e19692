"""A table of 50 million rows against one of a million, and its checkpoint against the disk."""

from __future__ import annotations

import os
import time
from pathlib import Path

from bench.measure import MIB, Run, measure, print_head, print_row, scratch_folder
from bench.workloads import RARE_COLUMNS, spec_for, spread

SMALL, LARGE = 1_000_000, 50_000_000
SAMPLES = LARGE // RARE_COLUMNS


def uncache(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk_seconds(folder: Path, size: int) -> tuple[float, float]:
    """To write and sync one plain file, and to read it back from the disk."""
    path, block = folder / "plain", bytearray(os.urandom(MIB))
    began = time.monotonic()
    with path.open("wb", buffering=0) as out:
        for _ in range(size // MIB):
            out.write(block)
        os.fsync(out.fileno())
    writing = time.monotonic() - began
    uncache(path)
    began = time.monotonic()
    with path.open("rb", buffering=0) as source:
        while source.readinto(block):
            pass
    reading = time.monotonic() - began
    path.unlink()
    return writing, reading


def seconds_of(activity: str, run: Run) -> float:
    moments = run.during(activity)
    return moments[-1].seconds - moments[0].seconds


def large_table() -> Run:
    """The first epoch makes the rows. A second job restores them, and trains another epoch."""
    first: dict[int, Run] = {}
    second: dict[int, Run] = {}
    for rows in (SMALL, LARGE):
        with scratch_folder() as folder:
            spec = spec_for(spread(rows, SAMPLES), "fm", checkpoint={"everySeconds": 86_400})
            first[rows] = measure(spec, folder / "out", watch_every=0.1, over_tcp=True)
            files = [path for path in folder.rglob("*") if path.is_file()]
            size = sum(path.stat().st_size for path in files)
            writing, reading = disk_seconds(folder, size)
            for path in files:
                uncache(path)
            second[rows] = measure(
                spec | {"training": {"epochs": 2}}, folder / "out", watch_every=0.1, over_tcp=True
            )

    print_head("FM, CPU-seconds per million", f"{SMALL:,} rows", f"{LARGE:,} rows", "ratio (1.5)")
    for name, (small, large) in {
        "training on a full table": [run.steady()["all"] for run in second.values()],
        "a whole job that fills and saves it": [
            run.cpu_seconds / SAMPLES * 1e6 for run in first.values()
        ],
    }.items():
        print_row(name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}")
    print_head(f"{size / 1e9:.1f} GB", "Shoal, MB/s", "one plain file, MB/s", "ratio")
    for name, own, plain in (
        ("checkpoint", seconds_of("saving", first[LARGE]), writing),
        ("restore", seconds_of("restoring", second[LARGE]), reading),
    ):
        print_row(
            name, f"{size / own / 1e6:.0f}", f"{size / plain / 1e6:.0f}", f"{plain / own:.2f}"
        )
    return second[LARGE]
