"""How the cost grows with the data, the table, the number of processes and time.

Its jobs use TCP, as they would between pods. It needs 12 GB of memory and 30 GB of disk.
"""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path

from bench.large_master import large_master
from bench.large_table import LARGE, SAMPLES, large_table
from bench.measure import MIB, Run, measure, print_head, print_row
from bench.workloads import generated, spec_for, spread
from tools import sizing

MILLION = 1_000_000
PARTS = ("data", "table", "master", "model", "eviction")


def more_data_and_ps(rounds: int) -> None:
    """Whole jobs, which take turns. Each one's cheapest round counts."""
    cases = [(rows, ps) for rows in (MILLION, 10 * MILLION) for ps in (1, 16)]
    runs: dict[tuple[int, int], list[Run]] = {case: [] for case in cases}
    for rows, ps in cases * rounds:
        data = generated(rows)
        spec = spec_for(data, "fm", ps={"replicas": ps})
        runs[rows, ps].append(
            measure(spec, evaluate_on=generated(MILLION) / "eval.tsv", over_tcp=True)
        )
    cost = {case: min(r.cpu_seconds for r in runs[case]) / case[0] * MILLION for case in cases}
    print_head(
        "FM, samples",
        "ps",
        "CPU-s per million",
        "over a million's (1.15)",
        "over 1 ps's (1.4)",
        "AUC",
    )
    for rows, ps in cases:
        own, aucs = cost[rows, ps], [run.auc or 0 for run in runs[rows, ps]]
        ratios = (own / cost[MILLION, ps], own / cost[rows, 1])
        print_row(
            f"{rows:,}",
            ps,
            *(f"{x:.2f}" for x in (own, *ratios)),
            f"{min(aucs):.4f} to {max(aucs):.4f}",
        )


def distinct_share(data: Path, batch_size: int) -> float:
    with min(data.glob("train-*.tsv")).open() as file:
        rows = [file.readline().split("\t")[14:] for _ in range(batch_size)]
    return len({pair for row in rows for pair in enumerate(row)}) / (26 * batch_size)


def print_against_model(name: str, run: Run, load: sizing.Workload, ps: int) -> None:
    batches, steady = MILLION / load.batch_size, run.steady()
    pairs = (
        (steady["worker"], sizing.worker_seconds(load, ps) * batches, 2),
        (steady["ps"], sizing.ps_seconds(load, ps) * batches, 2),
        (steady["bytes"] / MILLION, load.bytes_per_batch / load.batch_size, 0),
        (run.peak_bytes("worker") / 2 / MIB, sizing.worker_bytes(load, ps, 1) / MIB, 0),
        (run.peak_bytes("ps") / ps / MIB, sizing.ps_bytes(load, ps, 2) / MIB, 0),
    )
    print_row(name, *(f"{real:.{digits}f} ({model:.{digits}f})" for real, model, digits in pairs))


def check_model(on_large_table: Run | None) -> None:
    data = generated(MILLION)
    fm = sizing.Workload(hidden=())
    print_head(
        "measured (model)",
        "workers, CPU-s per million",
        "ps, CPU-s per million",
        "bytes per sample",
        "a worker's MiB",
        "a ps's MiB",
    )
    for name, model, ps, load in (
        ("linear", "linear", 1, dataclasses.replace(fm, dim=0)),
        ("FM", "fm", 1, fm),
        ("FM, 16 ps", "fm", 16, fm),
        ("DeepFM", "deepfm", 1, sizing.Workload()),
        ("FM, 16 ps, 8 batches a call", "fm", 16, dataclasses.replace(fm, batches_per_call=8)),
        ("FM, embeddings of 64, 4 ps", "fm", 4, dataclasses.replace(fm, dim=64)),
        ("DeepFM, batches of 2,048, 4 ps", "deepfm", 4, sizing.Workload(batch_size=2048)),
        # The constants were not fitted to these.
        (
            "FM of 32, batches of 256, 2 ps",
            "fm",
            2,
            dataclasses.replace(fm, dim=32, batch_size=256),
        ),
        ("DeepFM of 8, 8 ps", "deepfm", 8, sizing.Workload(dim=8)),
    ):
        training = {"batchSize": load.batch_size, "batchesPerCall": load.batches_per_call}
        spec = spec_for(data, model, ps={"replicas": ps}, training=training)
        spec["model"]["embeddingDim"] = load.dim or 1
        run = measure(spec, watch_every=0.1, over_tcp=True)
        rows = max(sum(m["rows"] for m in at.status["ps"]["members"]) for at in run.moments)
        load = dataclasses.replace(
            load, rows=rows, distinct=distinct_share(data, load.batch_size), rewritten=0
        )
        print_against_model(name, run, load, ps)
    if on_large_table:
        share = distinct_share(spread(LARGE, SAMPLES), fm.batch_size)
        load = dataclasses.replace(fm, rows=LARGE, distinct=share, rewritten=0)
        print_against_model("FM, 50 million rows", on_large_table, load, 1)


def eviction(minutes: float) -> None:
    """Nearly every rare id has been evicted by the time that it comes round again."""
    spec = spec_for(
        spread(10 * MILLION, 1_250_000),
        "fm",
        model={"eviction": {"maxRows": MILLION}},
        training={"epochs": MILLION},
        ps={"replicas": 2},
        checkpoint={"everySeconds": 2},
    )
    run = measure(spec, watch_every=0.5, stop_after=60 * minutes)
    trained = run.moments[-1].status["records"]["trained"]
    print_head(
        f"{minutes:g} minutes, {trained:,} samples: most MiB in each quarter",
        *"1234",
        "last over second",
    )
    for process in run.processes.values():
        size = len(process.resident) // 4
        peaks = [max(process.resident[i * size : (i + 1) * size]) / MIB for i in range(4)]
        print_row(process.role, *(f"{peak:.1f}" for peak in peaks), f"{peaks[3] / peaks[1]:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=20, help="of eviction")
    arguments = parser.parse_args()
    if "data" in arguments.only:
        more_data_and_ps(arguments.rounds)
    on_large_table = large_table() if "table" in arguments.only else None
    if "master" in arguments.only:
        large_master()
    if "model" in arguments.only:
        check_model(on_large_table)
    if "eviction" in arguments.only:
        eviction(arguments.minutes)


if __name__ == "__main__":
    main()
