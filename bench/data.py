"""How fast TSV becomes batches, and how a job's cost grows with its data in each kind of file."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tools.job import ROOT, Job, Json, click_spec, pids, shoal, write_manifest

SMALL = 1_000_000
NAMES = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]


def write_files(folder: Path, rows: int) -> dict[str, Path]:
    """One file of each kind. Parquet has a million rows in each row group."""
    shoal("generate", folder, "--rows", rows)
    plain, packed, table = folder / "all.tsv", folder / "all.tsv.gz", folder / "all.parquet"
    with plain.open("wb") as whole:
        for part in sorted(folder.glob("train-*.tsv")):
            with part.open("rb") as source:
                shutil.copyfileobj(source, whole)
            part.unlink()
    subprocess.run(["gzip", "-1", "--keep", plain], check=True)
    records = pyarrow.csv.read_csv(
        plain,
        pyarrow.csv.ReadOptions(column_names=NAMES),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(NAMES[14:], pa.string())),
    )
    pyarrow.parquet.write_table(records, table, row_group_size=SMALL)
    return {"plain": plain, "gzip": packed, "parquet": table}


def peak_mib(pid: int) -> float:
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return 0


def run(data: Path) -> tuple[float, float, float]:
    """Wall seconds, and the peak memory of a worker and of the master."""
    spec: Json = click_spec(data.parent, "linear")
    spec["data"]["train"] = [str(data)]
    output = data.parent / "out"
    shutil.rmtree(output, ignore_errors=True)
    peaks = {"workers": 0.0, "master": 0.0}
    began = time.monotonic()
    with Job(
        write_manifest(data.parent / "job.json", spec), output, stderr=subprocess.DEVNULL
    ) as job:
        while job.process.poll() is None:
            if status := job.get():
                for role in peaks:
                    peaks[role] = max([peaks[role], *map(peak_mib, pids(status, role))])
            time.sleep(0.02)
        job.finish()
    return time.monotonic() - began, peaks["workers"], peaks["master"]


def parse_rate(tsv: Path) -> float:
    command = [ROOT / "build/release/shoal_bench", "--benchmark_filter=ReadEpoch"]
    options = ["--benchmark_format=json", "--benchmark_repetitions=5"]
    printed = subprocess.check_output(
        [*map(str, command), *options], env={**os.environ, "SHOAL_BENCH_TSV": str(tsv)}
    )
    runs = json.loads(printed)["benchmarks"]
    rate: float = next(run for run in runs if run["name"].endswith("median"))["bytes_per_second"]
    return rate / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        small = write_files(Path(temporary) / "small", SMALL)
        large = write_files(Path(temporary) / "large", 10 * SMALL)
        print(f"TSV into batches: {parse_rate(small['plain']):.0f} MB per CPU-second (target 300)")
        print(f"{SMALL:,} rows, ten times as many, and the ratio (targets 11, 1.2 and 1.2)")
        print(f"{'':8}{'seconds':>21}{'worker, MiB':>21}{'master, MiB':>21}")
        for kind in small:
            pairs = zip(run(small[kind]), run(large[kind]), strict=True)
            print(f"{kind:8}" + "".join(f"{a:8.1f}{b:7.1f}{b / a:6.2f}" for a, b in pairs))


if __name__ == "__main__":
    main()
