"""Drives `shoal run` from outside, as a user would. The demo, benchmarks and tests share it."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import signal
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parent.parent
SHOAL = Path(os.environ.get("SHOAL_BINARY", ROOT / "build/release/shoal"))
SHARED = ROOT.parent / "shared"

Json = dict[str, Any]

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class JobEndedError(Exception):
    """The job ended before what was being waited for."""


def shoal(*arguments: object, env: Mapping[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns its standard output."""
    command = [str(SHOAL), *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **(env or {})}
    )
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def write_manifest(path: Path, spec: Json) -> Path:
    header = {"apiVersion": "shoal.dev/v1", "kind": "ShoalJob", "metadata": {"name": "job"}}
    path.write_text(json.dumps({**header, "spec": spec}))
    return path


def click_spec(data: Path, model: str) -> Json:
    """The reference workload, without evaluation."""
    return {
        "data": {
            "train": [str(data / "train-*.tsv")],
            "columns": ["label", "I1..I13", "C1..C26"],
            "label": {"columns": ["label"]},
            "features": [
                {"type": "numeric", "columns": ["I1..I13"], "transform": "log1p"},
                {"type": "categorical", "columns": ["C1..C26"]},
            ],
        },
        "model": {"type": model},
    }


def pids(status: Json, role: str) -> list[int]:
    """The live processes of "master", "workers" or "ps"."""
    members = [status["master"]] if role == "master" else status[role]["members"]
    return [member["pid"] for member in members]


def progress(status: Json) -> float:
    share: float = status["records"]["trained"] / max(1, status["records"]["total"])
    return share


class Job:
    """A running job. Leaving its `with` block kills whatever is left of it."""

    def __init__(self, manifest: Path, output: Path | str, *arguments: str, **popen: Any) -> None:
        self.output = output
        command = [str(SHOAL), "run", str(manifest), "--output", str(output), "--json", *arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    @property
    def url(self) -> str:
        if isinstance(self.output, Path):
            return (self.output / "endpoint").read_text()
        running = Path(os.environ["XDG_CACHE_HOME"]) / "shoal/running"  # For an output on S3.
        return "".join(path.read_text() for path in running.glob("*/endpoint")) or "http://"

    def get(self, route: str = "/v1/job") -> Json | None:
        """None while there is no master to answer."""
        try:
            with DIRECT.open(self.url + route, timeout=1) as response:
                body: Json = json.load(response)
                return body
        except (OSError, http.client.HTTPException):
            return None

    def wait_for(
        self, wanted: Callable[[Json], object], timeout: float = 300, pause: float = 0.01
    ) -> Json:
        """Returns the first status that is wanted."""
        deadline = time.monotonic() + timeout
        status = None
        while time.monotonic() < deadline:
            if self.process.poll() is not None:
                raise JobEndedError(f"the last status was {status}")
            if fresh := self.get():
                status = fresh
                if wanted(status):
                    return status
            time.sleep(pause)
        raise TimeoutError(f"the last status was {status}")

    def events(self) -> list[Json]:
        while (body := self.get("/v1/job/events")) is None:
            self.wait_for(bool)
        events: list[Json] = body["events"]
        return events

    def scale(self, **replicas: int) -> None:
        shoal("scale", self.output, *(f"--{role}={count}" for role, count in replicas.items()))

    def signal(self, pid: int, number: signal.Signals) -> bool:
        """Signals one of this job's processes, unless it is gone and its pid free for another."""
        with contextlib.suppress(OSError):
            parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
            if int(parent) == self.process.pid:
                os.kill(pid, number)
                return True
        return False

    def finish(self, exit_status: int = 0, timeout: float = 480) -> Json:
        """Waits for the job to end in the way expected, and returns its final status."""
        printed, _ = self.process.communicate(timeout=timeout)
        if self.process.returncode != exit_status:
            raise RuntimeError(f"shoal run exited with {self.process.returncode}:\n{printed}")
        status: Json = json.loads(printed)
        return status
