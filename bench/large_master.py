"""One real master, with 1,000 stand-in workers and 64 stand-in ps."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
import statistics
import subprocess
import time

import psutil

from bench.measure import MIB, print_head, print_row, scratch_folder
from bench.workloads import spec_for
from tools.job import ROOT, SHOAL, shoal, write_manifest

WORKERS, PS = 1000, 64


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def large_master(seconds: int = 60) -> None:
    with scratch_folder() as folder, contextlib.ExitStack() as processes:

        def start(*command: object) -> subprocess.Popen[str]:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env={**os.environ, "SHOAL_TOKEN": token},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        token, rpc = secrets.token_hex(), free_address()
        # The stand-ins make these out to be 32 million records each.
        shoal("generate", folder, "--rows", 8000)
        spec = spec_for(
            folder,
            "deepfm",
            worker={"replicas": WORKERS},
            ps={"replicas": PS},
            checkpoint={"everySeconds": 86_400},
        )
        manifest = write_manifest(folder / "job.json", spec)
        master = psutil.Process(
            start(SHOAL, "master", manifest, "--listen", free_address(), "--rpc", rpc).pid
        )
        cast = start(
            ROOT / "build/release/shoal_stand_ins",
            f"--master={rpc}",
            f"--workers={WORKERS}",
            f"--ps={PS}",
            f"--watch={seconds}s",
        )
        if cast.stdout is None or cast.stdout.readline() != "at work\n":
            raise RuntimeError("the stand-ins failed")
        cpu, began = sum(master.cpu_times()[:2]), time.monotonic()
        waits = list(map(float, cast.stdout.readline().split()))
        cores = (sum(master.cpu_times()[:2]) - cpu) / (time.monotonic() - began)
        resident = master.memory_info().rss

    percentiles = statistics.quantiles(waits, n=100)
    print_head(f"a master with {WORKERS:,} workers and {PS} ps", "measured", "target")
    print_row("tasks handed out a second", f"{len(waits) / seconds:.0f}", WORKERS // 5)
    print_row("cores", f"{cores:.2f}", "under 0.5")
    print_row("ms to a task, at the median", f"{percentiles[49]:.1f}", "")
    print_row("ms to a task, at the 99th percentile", f"{percentiles[98]:.1f}", "at most 50")
    print_row("MiB", f"{resident / MIB:.0f}", "")
