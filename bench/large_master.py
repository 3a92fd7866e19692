"""One real master on one core, with 1,000 stand-in workers and 64 stand-in ps."""

from __future__ import annotations

import contextlib
import json
import math
import os
import secrets
import shutil
import socket
import statistics
import subprocess
import time

import psutil

from bench.measure import MIB, print_head, print_row, scratch_folder
from bench.workloads import spec_for
from tools.job import DIRECT, ROOT, SHOAL, shoal, write_manifest

WORKERS, PS = 1000, 64
TARGET = 100e6  # Records a second.
RATE_OF_WORKER = 105_000  # A little over their share, since they also wait for tasks, and some die.
RECORDS_IN_FILE = 32e6  # As the stand-ins make each out to be.
POLL_SECONDS = 0.5


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def poll(url: str, until: float) -> list[tuple[float, int]]:
    """Asks as a dashboard and Prometheus would. Returns each time and the records trained."""
    progress = []
    while time.monotonic() < until:
        with DIRECT.open(f"{url}/v1/job") as status, DIRECT.open(f"{url}/metrics"):
            progress.append((time.monotonic(), json.load(status)["records"]["trained"]))
        time.sleep(POLL_SECONDS)
    return progress


def large_master(seconds: int = 30) -> None:
    own_core, *other_cores = os.sched_getaffinity(0)
    with scratch_folder() as folder, contextlib.ExitStack() as processes:

        def start(cores: list[int], *command: object) -> subprocess.Popen[str]:
            process = subprocess.Popen(
                ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)],
                cwd=folder,
                env={**os.environ, "SHOAL_TOKEN": token},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        token, rest, rpc = secrets.token_hex(), free_address(), free_address()
        shoal("generate", folder, "--rows", 8000)
        sample, *others = folder.glob("train-*.tsv")
        files = math.ceil((seconds + 10) * WORKERS * RATE_OF_WORKER / RECORDS_IN_FILE)
        for number in range(len(others) + 1, files):
            shutil.copy(sample, folder / f"train-copy-{number}.tsv")
        spec = spec_for(
            folder,
            "deepfm",
            worker={"replicas": WORKERS},
            ps={"replicas": PS},
            checkpoint={"everySeconds": 86_400},
        )
        manifest = write_manifest(folder / "job.json", spec)
        master = psutil.Process(
            start([own_core], SHOAL, "master", manifest, "--listen", rest, "--rpc", rpc).pid
        )
        cast = start(
            other_cores,
            ROOT / "build/release/shoal_stand_ins",
            f"--master={rpc}",
            f"--workers={WORKERS}",
            f"--ps={PS}",
            f"--rate={RATE_OF_WORKER}",
            f"--watch={seconds}s",
        )
        if cast.stdout is None or cast.stdout.readline() != "at work\n":
            raise RuntimeError("the stand-ins failed")
        cpu, began = sum(master.cpu_times()[:2]), time.monotonic()
        (first, before), *_, (last, after) = poll(f"http://{rest}", began + seconds)
        cores = (sum(master.cpu_times()[:2]) - cpu) / (time.monotonic() - began)
        waits, orphans = (list(map(float, cast.stdout.readline().split())) for _ in range(2))
        resident = master.memory_info().rss

    percentiles = statistics.quantiles(waits, n=100)
    print_head(f"a master with {WORKERS:,} workers and {PS} ps", "measured", "target")
    rate = (after - before) / (last - first)
    print_row("million records a second", f"{rate / 1e6:.1f}", f"at least {TARGET / 1e6:.0f}")
    print_row("tasks handed out a second", f"{len(waits) / seconds:.0f}", "")
    print_row("cores", f"{cores:.2f}", "under 1")
    print_row("ms to a task, at the median", f"{percentiles[49]:.1f}", "")
    print_row("ms to a task, at the 99th percentile", f"{percentiles[98]:.1f}", "")
    print_row(
        f"most ms until one of {len(orphans)} dead workers' tasks went on",
        f"{max(orphans):.0f}",
        "",
    )
    print_row(
        f"MiB, with an index of {files * RECORDS_IN_FILE:,.0f} records", f"{resident / MIB:.0f}", ""
    )
