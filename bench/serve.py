"""How many one-record requests `shoal serve` answers on one core, and how soon."""

from __future__ import annotations

import contextlib
import gc
import itertools
import json
import os
import re
import select
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from bench import workloads
from bench.measure import measure, print_head, print_row, scratch_folder
from tools.job import SHOAL, click_spec

SECONDS = 10
ROUNDS = 3
RATES = (2500, 5000)
CONNECTIONS = 32
RECORDS = 50_000

# wrk sends these in turn, each as soon as a connection is free.
WRK_SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", "/v1/predict", nil, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""


def bodies_from(clicks: Path) -> list[str]:
    def record(line: str) -> str:
        cells = line.rstrip("\n").split("\t")[1:]
        numbers = {f"I{i}": int(cell) if cell else None for i, cell in enumerate(cells[:13], 1)}
        return json.dumps(numbers | {f"C{i}": cell for i, cell in enumerate(cells[13:], 1)})

    with clicks.open() as lines:
        return [record(line) for line in itertools.islice(lines, RECORDS)]


@contextlib.contextmanager
def serving(output: Path, core: int) -> Iterator[tuple[int, psutil.Process]]:
    """Yields its port and its process."""
    command = ["taskset", "-c", str(core), str(SHOAL), "serve", str(output), "--listen=127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            log = process.stderr.readline() + process.stderr.readline()
            if not (found := re.search(r":(\d+)\n.*serving", log)):
                raise RuntimeError(log)
            yield int(found[1]), psutil.Process(process.pid)
        finally:
            process.terminate()


def flat_out(port: int, bodies: list[str], folder: Path) -> float:
    """Requests a second."""
    (folder / "script.lua").write_text(WRK_SCRIPT)
    (folder / "bodies").write_text("\n".join(bodies))
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", "script.lua"]
    report = subprocess.check_output(
        ["wrk", *options, f"http://127.0.0.1:{port}", "--", "bodies"], cwd=folder, text=True
    )
    if "Non-2xx" in report or "errors" in report:
        raise RuntimeError(report)
    return float(report.split("Requests/sec:")[1].split()[0])


def at_rate(port: int, bodies: list[str], rate: int) -> list[float]:
    """Each request's seconds since it was due, so a stall counts against all that it held up."""
    head = "POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n"
    requests = [(head.format(len(body)) + body).encode() for body in bodies]
    total, sent = rate * SECONDS, 0
    latencies: list[float] = []
    waiting: dict[socket.socket, float] = {}
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", port)
        idle = [stack.enter_context(socket.create_connection(address)) for _ in range(CONNECTIONS)]
        began = time.perf_counter()
        while len(latencies) < total:
            due = began + sent / rate
            early = due - time.perf_counter() if idle and sent < total else 1
            if early <= 0:
                waiting[connection := idle.pop()] = due
                connection.sendall(requests[sent % len(requests)])
                sent += 1
            for connection in select.select(list(waiting), [], [], max(early, 0))[0]:
                answer = connection.recv(4096)
                if not (answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"]}\n")):
                    raise RuntimeError(answer)
                latencies.append(time.perf_counter() - waiting.pop(connection))
                idle.append(connection)
    return latencies


def main() -> None:
    server_core, *other_cores = sorted(os.sched_getaffinity(0))
    data = workloads.reference()
    bodies = bodies_from(data / "eval.tsv")
    with scratch_folder() as folder:
        measure(click_spec(data, "deepfm"), folder / "out")
        os.sched_setaffinity(0, other_cores or [server_core])
        gc.disable()
        print_head("load", "requests a second", "of one core", "median", "99th percentile")
        with serving(folder / "out", server_core) as (port, server):
            for _, rate in itertools.product(range(ROUNDS), (*RATES, None)):
                server.cpu_percent()
                if rate:
                    millis = np.percentile(at_rate(port, bodies, rate), [50, 99]) * 1000
                    row = ["fixed", f"{rate:,}", *(f"{one:.2f} ms" for one in millis)]
                else:
                    row = ["flat out", f"{flat_out(port, bodies, folder):,.0f}", "", ""]
                print_row(*row[:2], f"{server.cpu_percent():.0f}%", *row[2:])


if __name__ == "__main__":
    main()
