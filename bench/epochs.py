"""What the master spends on each epoch of a small job, early and late in its life."""

from __future__ import annotations

import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tools.job import Job, click_spec, shoal, write_manifest

STRETCHES = ((100, 600), (4_000, 4_500))


def seconds_at(epoch: int, master: psutil.Process, output: Path) -> tuple[int, float]:
    """Waits for that epoch, and returns the one that the job has reached and the master's CPU time.

    It goes by the commit records, two for each epoch, since a status costs the master time too.
    """
    while True:
        names = (path.name for path in (output / "checkpoints").glob("manifest-??????????"))
        reached = int(max(names, default="-0").rpartition("-")[2]) // 2
        seconds = sum(master.cpu_times()[:2])
        if reached >= epoch:
            return reached, seconds
        time.sleep(0.1)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shoal("generate", folder / "clicks", "--rows", 200)
        spec = click_spec(folder / "clicks", "linear")
        spec["training"] = {"epochs": 1_000_000}
        spec["data"]["eval"] = [str(folder / "clicks/eval.tsv")]
        manifest = write_manifest(folder / "job.json", spec)
        costs = []
        with Job(manifest, folder / "out", stderr=subprocess.DEVNULL) as job:
            master = psutil.Process(job.wait_for(bool)["master"]["pid"])
            for first, last in STRETCHES:
                begin, before = seconds_at(first, master, folder / "out")
                end, after = seconds_at(last, master, folder / "out")
                costs.append(1000 * (after - before) / (end - begin))
                print(f"epochs {first:,} to {last:,}: {costs[-1]:.2f} ms of the master's CPU each")
    print(f"late against early: {costs[-1] / costs[0]:.2f}")


if __name__ == "__main__":
    main()
