"""Runs a job, and notes what each of its processes costs."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tools.job import ROOT, Job, Json, progress, shoal, write_manifest

WORK = ROOT / "build/bench"
MIB = 1 << 20
ROLES = ("run", "master", "ps", "worker")


@dataclass
class Process:
    role: str
    cpu_seconds: float = 0
    peak_bytes: int = 0
    resident: list[int] = field(default_factory=list)  # Each time that it was looked at.


@dataclass(frozen=True)
class Moment:
    seconds: float
    cpu_seconds: dict[str, float]  # By role.
    loopback_bytes: int
    status: Json


@dataclass
class Run:
    cpu_seconds: float = 0
    wall_seconds: float = 0
    auc: float | None = None
    processes: dict[int, Process] = field(default_factory=dict)
    moments: list[Moment] = field(default_factory=list)

    def peak_bytes(self, role: str | None = None) -> int:
        """The sum of the processes' own peaks."""
        return sum(p.peak_bytes for p in self.processes.values() if role in (None, p.role))

    def during(self, activity: str) -> list[Moment]:
        return [moment for moment in self.moments if moment.status.get("activity") == activity]

    def steady(self, from_share: float = 0) -> dict[str, float]:
        """For a million samples while it trains: each role's CPU-seconds, and the bytes sent."""
        first, *_, last = (m for m in self.during("training") if progress(m.status) >= from_share)
        millions = (last.status["records"]["trained"] - first.status["records"]["trained"]) / 1e6
        used = {role: cpu - first.cpu_seconds[role] for role, cpu in last.cpu_seconds.items()}
        used["all"] = sum(used.values())
        used["bytes"] = last.loopback_bytes - first.loopback_bytes
        return {name: amount / millions for name, amount in used.items()}

    def look_at(self, root: int) -> None:
        with contextlib.suppress(OSError, IndexError, StopIteration):  # It may end at any moment.
            for pid in [root, *children_of(root)]:
                proc = Path(f"/proc/{pid}")
                words = (proc / "cmdline").read_text().split("\0")
                role = next(word for word in words if word in ROLES)
                status = (proc / "status").read_text()
                ticks = sum(map(int, (proc / "stat").read_text().rpartition(")")[2].split()[11:13]))
                process = self.processes.setdefault(pid, Process(role))
                process.role = role
                process.cpu_seconds = ticks / os.sysconf("SC_CLK_TCK")
                process.peak_bytes = 1024 * int(status.split("VmHWM:")[1].split()[0])
                process.resident.append(1024 * int(status.split("VmRSS:")[1].split()[0]))

    def note(self, seconds: float, status: Json) -> None:
        cpu = dict.fromkeys(ROLES, 0.0)
        for process in self.processes.values():
            cpu[process.role] += process.cpu_seconds
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        self.moments.append(Moment(seconds, cpu, sent, status))


def children_of(pid: int) -> list[int]:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for thread in threads for child in (thread / "children").read_text().split()]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        yield Path(folder)


def measure(
    spec: Json,
    output: Path | None = None,
    *,
    evaluate_on: Path | None = None,
    watch_every: float | None = None,
    stop_after: float | None = None,
    over_tcp: bool = False,
) -> Run:
    """Counts all of `shoal run`: start-up, indexing and saving too. Watching gives `moments`."""
    run = Run()
    with scratch_folder() as folder:
        output = output or folder / "out"
        manifest = write_manifest(folder / "job.json", spec)
        cpu, began = children_cpu_seconds(), time.monotonic()
        env = os.environ | {"SHOAL_TRANSPORT": "tcp" if over_tcp else ""}
        with Job(manifest, output, stderr=subprocess.DEVNULL, env=env) as job:
            while job.process.poll() is None:
                seconds = time.monotonic() - began
                if stop_after and seconds > stop_after:
                    job.process.send_signal(signal.SIGINT)
                    break
                status = job.get() if watch_every else None
                run.look_at(job.process.pid)
                if status:
                    run.note(seconds, status)
                time.sleep(watch_every or 0.03)
            job.finish(exit_status=130 if stop_after else 0)
        run.cpu_seconds, run.wall_seconds = children_cpu_seconds() - cpu, time.monotonic() - began
        if evaluate_on:
            run.auc = json.loads(shoal("evaluate", output, evaluate_on, "--json"))["metrics"]["auc"]
    return run


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
