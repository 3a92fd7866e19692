"""How fast TSV becomes batches, and what a job costs on each kind of file as its data grows."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from bench.measure import MIB, measure, scratch_folder
from bench.slow_store import slow_store
from tools.job import ROOT, SHOAL, click_spec, shoal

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


def run(data: Path) -> tuple[float, float, float]:
    """Wall seconds, and the peak MiB of a worker and of the master."""
    spec = click_spec(data.parent, "linear")
    spec["data"]["train"] = [str(data)]
    cost = measure(spec)
    worker = max(p.peak_bytes for p in cost.processes.values() if p.role == "worker")
    return cost.wall_seconds, worker / MIB, cost.peak_bytes("master") / MIB


def print_cpu_of_fm(files: dict[str, Path]) -> None:
    """The kinds take turns, and the cheapest of five runs counts."""
    seconds: dict[str, list[float]] = {kind: [] for kind in files}
    for kind in [*files] * 5:
        spec = click_spec(files[kind].parent, "fm")
        spec["data"]["train"] = [str(files[kind])]
        seconds[kind].append(measure(spec).cpu_seconds)
    print("CPU-seconds of an FM job, and the ratio to plain (targets 1.5 and, for Parquet, 1.1)")
    for kind, runs in seconds.items():
        print(f"{kind:8}{min(runs):8.2f}{min(runs) / min(seconds['plain']):6.2f}")


def print_rates_on_a_slow_store(tsv: Path) -> None:
    """They take turns, and the best of three runs counts."""

    def rate(model: str, path: str) -> float:
        spec = click_spec(tsv.parent, model)
        spec["data"]["train"] = [path]
        spec["worker"] = {"replicas": 1, "threads": 1}
        first, *_, last = measure(spec, watch_every=0.1).during("training")
        trained: int = last.status["records"]["trained"] - first.status["records"]["trained"]
        return trained / (last.seconds - first.seconds)

    print("Records a second of one thread, locally and on a store that answers after 30 ms, and")
    print("the ratio (target 0.8)")
    with slow_store(tsv.parent, 0.03) as environment, mock.patch.dict(os.environ, environment):
        for model in ("fm", "deepfm"):
            turns = [
                (rate(model, str(tsv)), rate(model, f"s3://bucket/{tsv.name}")) for _ in range(3)
            ]
            local, remote = map(max, zip(*turns, strict=True))
            print(f"{model:8}{local:10,.0f}{remote:10,.0f}{remote / local:6.2f}")


def print_gains_of_all_cores(files: dict[str, Path]) -> None:
    def seconds_to_index(data: Path, workers: int) -> float:
        spec = click_spec(data.parent, "linear")
        spec["data"]["train"] = [str(data)]
        spec["training"] = {"maxSteps": 1}
        spec["worker"] = {"replicas": workers, "threads": 1}
        return min(measure(spec).wall_seconds for _ in range(2))

    def seconds_to_run(command: list[str | Path], cores: set[int]) -> float:
        began = time.monotonic()
        pinned = ["taskset", "-c", ",".join(map(str, cores)), SHOAL, *command]
        subprocess.run(pinned, check=True, capture_output=True)
        return time.monotonic() - began

    cores = os.sched_getaffinity(0)
    pairs = {
        f"indexing {kind}": [seconds_to_index(files[kind], count) for count in (1, len(cores))]
        for kind in ("plain", "parquet")
    }
    with scratch_folder() as folder:
        shoal("generate", folder, "--rows", SMALL)
        measure(click_spec(folder, "deepfm"), folder / "out")
        for name in ("predict", "evaluate"):
            command: list[str | Path] = [name, folder / "out", folder / "train-*.tsv"]
            pairs[name] = [seconds_to_run(command, some) for some in ({min(cores)}, cores)]
    print(f"Seconds with one worker or core, with {len(cores)}, and the gain")
    for name, (one, every) in pairs.items():
        print(f"{name:18}{one:7.1f}{every:7.1f}{one / every:6.2f}")


def print_memory_by_row_group(parquet: Path) -> None:
    whole = parquet.with_name("one-group.parquet")
    pyarrow.parquet.write_table(
        pyarrow.parquet.read_table(parquet), whole, row_group_size=10 * SMALL
    )
    ten, one = run(parquet)[1], run(whole)[1]
    print(f"A worker's MiB with ten row groups and with one: {ten:.0f}, {one:.0f}")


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
    with scratch_folder() as folder:
        small = write_files(folder / "small", SMALL)
        large = write_files(folder / "large", 10 * SMALL)
        print(f"TSV into batches: {parse_rate(small['plain']):.0f} MB per CPU-second (target 300)")
        print_cpu_of_fm(small)
        print_rates_on_a_slow_store(small["plain"])
        print_gains_of_all_cores(large)
        print_memory_by_row_group(large["parquet"])
        print(f"{SMALL:,} rows, ten times as many, and the ratio (targets 11, 1.2 and 1.2)")
        print(f"{'':8}{'seconds':>21}{'worker, MiB':>21}{'master, MiB':>21}")
        for kind in small:
            pairs = zip(run(small[kind]), run(large[kind]), strict=True)
            print(f"{kind:8}" + "".join(f"{a:8.1f}{b:7.1f}{b / a:6.2f}" for a, b in pairs))


if __name__ == "__main__":
    main()
