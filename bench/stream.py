"""A stream's rate beside files, how soon its records reach a server, and whether anything grows."""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import re
import statistics
import subprocess
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from bench import workloads
from bench.measure import MIB, ROLES, children_cpu_seconds, print_head, print_row, scratch_folder
from bench.serve import SECONDS, at_rate, bodies_from
from tools.job import SHOAL, Job, Json, click_spec, write_manifest
from tools.kafka import Broker

ROUNDS = 3
COPIES = 3  # Of the reference clicks.
TABLE_ROWS = 10_000_000
FILES_A_SECOND = 10
REQUESTS_A_SECOND = 500
LINE_BYTES = 14 * 2 + 26 * 9  # In workloads.spread().


def streamed(spec: Json, **stream: object) -> Json:
    data = {name: value for name, value in spec["data"].items() if name != "train"}
    # The same records come several times, so the loss jumps about. The gate still does its sums.
    return spec | {"data": data | {"stream": stream}, "publish": {"gate": False}}


def start(spec: Json, folder: Path) -> Job:
    manifest = write_manifest(folder / "job.json", spec)
    return Job(manifest, folder / "out", stderr=subprocess.DEVNULL)


def rates_of(spec: Json) -> tuple[float, float, float]:
    """Records a second: while it trains, from start to end, and of CPU."""
    with scratch_folder() as folder:
        cpu, began = children_cpu_seconds(), time.monotonic()
        with start(spec, folder) as job:
            records = job.finish()["records"]
        seconds, cpu = time.monotonic() - began, children_cpu_seconds() - cpu
    return records["perSecond"], records["trained"] / seconds, records["trained"] / cpu


def compare(label: str, files: Json, stream: Json) -> None:
    runs = [(rates_of(files), rates_of(stream)) for _ in range(ROUNDS)]
    of_files, of_stream = np.median(runs, axis=0)
    print_row(
        label, f"{of_stream[1]:,.0f}", *(f"{of_stream[i] / of_files[i]:.2f}" for i in (1, 0, 2))
    )


def rate() -> None:
    reference = workloads.reference()
    print_head(
        "stream", "records a second", "of files' rate", "while training", "for each CPU-second"
    )
    with scratch_folder() as folder:
        (data := folder / "data").mkdir()
        for path in sorted(reference.glob("train-*.tsv")):
            for copy in range(COPIES):
                (data / f"train-{copy}-{path.name}").hardlink_to(path)
        specs = {model: click_spec(data, model) for model in ("deepfm", "fm")}
        for model, spec in specs.items():
            compare(f"folder, {model}", spec, streamed(spec, folder=str(data), until="caughtUp"))

        with Broker(folder / "kafka") as broker:
            broker.create_topic("clicks", 8)
            producer = broker.producer()
            for path in sorted(data.iterdir()):
                for line in path.read_bytes().splitlines():
                    while len(producer) > 50_000:
                        producer.poll(0.01)
                    producer.produce("clicks", line)
            producer.flush()
            kafka = {"brokers": [broker.address], "topics": ["clicks"]}
            spec = streamed(specs["deepfm"], kafka=kafka, until="caughtUp")
            spec["data"]["format"] = "tsv"
            compare("Kafka, deepfm", specs["deepfm"], spec)


@contextlib.contextmanager
def server_of(output: Path, *arguments: str) -> Iterator[tuple[int, psutil.Process]]:
    """Yields its port and its process, once it has a model."""
    command = [str(SHOAL), "serve", str(output), "--listen=127.0.0.1:0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            log = ""
            while not (found := re.search(r"(?s):(\d+)\n.*serving", log)):
                if not (line := process.stderr.readline()):
                    raise RuntimeError(log)
                log += line
            yield int(found[1]), psutil.Process(process.pid)
        finally:
            process.terminate()


def peak_of(process: psutil.Process) -> int:
    return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


def deliver(folder: Path, number: int, content: bytes) -> Path:
    (folder / ".draft").write_bytes(content)
    return (folder / ".draft").rename(folder / f"new-{number}.tsv")


def is_published(status: Json, records: int) -> bool:
    version = status["stream"].get("published", {}).get("modelVersion")
    return bool(status["records"]["trained"] == records and version == status["modelVersion"])


class Probes:
    """Each file has a new id, which a server shows once it moves a prediction."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)
        self.waiting: dict[str, float] = {}
        self.seconds: list[float] = []

    def mark(self, lines: bytes, number: int) -> bytes:
        name = f"p{number:07}"
        self.waiting[name] = time.monotonic()
        return lines[:-9] + name.encode() + b"\n"

    def look(self) -> None:
        records = [{"C26": name} for name in ["never", *self.waiting]]
        self._connection.request("POST", "/v1/predict", json.dumps(records))
        unseen, *others = json.load(self._connection.getresponse())["predictions"]
        for name, answer in zip(list(self.waiting), others, strict=True):
            if answer != unseen:
                self.seconds.append(time.monotonic() - self.waiting.pop(name))


def percentile_99(latencies: list[Future[list[float]]]) -> float:
    return float(np.percentile(np.concatenate([one.result() for one in latencies]), 99)) * 1000


def freshness() -> None:
    records = TABLE_ROWS // workloads.RARE_COLUMNS
    data = workloads.spread(TABLE_ROWS, records)
    paths = sorted(data.glob("train-*.tsv"))
    lines, bodies = b"".join(path.read_bytes() for path in paths), bodies_from(paths[0])
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        (arriving := folder / "in").mkdir()
        job = stack.enter_context(start(streamed(click_spec(data, "deepfm"), folder="in"), folder))
        # The first pass makes the rows, and the next two show the top rate.
        for passes in (1, 3):
            began = time.monotonic()
            for path in paths:
                for copy in range(passes - passes // 3):
                    (arriving / f"{passes}-{copy}-{path.name}").hardlink_to(path)
            job.wait_for(lambda s, n=passes * records: s["records"]["trained"] == n, pause=0.1)  # type: ignore[misc]
        top = 2 * records / (time.monotonic() - began)
        status = job.wait_for(lambda status: is_published(status, 3 * records))
        rows = sum(ps["rows"] for ps in status["ps"]["members"])
        port, server = stack.enter_context(server_of(folder / "out", "--follow"))
        still_port, _ = stack.enter_context(server_of(folder / "out"))
        pool = stack.enter_context(ProcessPoolExecutor(1))

        def load(port: int) -> Future[list[float]]:
            return pool.submit(at_rate, port, bodies, REQUESTS_A_SECOND)

        time.sleep(SECONDS)  # For any merge to end.
        quiet = percentile_99([load(port), load(port)])
        quiet_bytes = server.memory_info().rss

        loads = [load(one) for _ in range(ROUNDS) for one in (port, still_port)]
        probes, each = Probes(port), int(top / 2 / FILES_A_SECOND) * LINE_BYTES
        began, number = time.monotonic(), 0
        while not loads[-1].done() or probes.waiting:
            if not loads[-1].done() and time.monotonic() >= began + number / FILES_A_SECOND:
                first = number % (len(lines) // each) * each
                deliver(arriving, number, probes.mark(lines[first : first + each], number))
                number += 1
            probes.look()
            time.sleep(0.02)
        busy, still = percentile_99(loads[::2]), percentile_99(loads[1::2])
        peak = peak_of(server)

    print_head("with a model of", f"{rows:,} rows, at {top / 2:,.0f} records a second")
    median, high = np.percentile(probes.seconds, [50, 99])
    print_row(
        "from arrival to a prediction", f"median {median:.2f} s, 99th percentile {high:.2f} s"
    )
    print_row("a request's 99th percentile, quiet", f"{quiet:.2f} ms")
    print_row("the same while it follows", f"{busy:.2f} ms, {busy / quiet:.1f} times")
    print_row("the same for a server beside it that does not", f"{still:.2f} ms")
    print_row(
        "the server's peak memory",
        f"{peak // MIB} MiB, {peak / quiet_bytes:.2f} times its quiet one",
    )
    ps_bytes = sum(ps["memoryBytes"] for ps in status["ps"]["members"])
    print_row("the same over the model's on the ps", f"{peak / ps_bytes:.2f}")


def bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            total += path.stat().st_size
    return total


def endurance(minutes: float) -> None:
    records_each, files_kept = 1000, 100
    spec = {
        "data": {
            "stream": {"folder": "in"},
            "columns": ["label", "user", "item"],
            "label": {"columns": ["label"]},
            "features": [{"type": "categorical", "columns": ["user", "item"]}],
        },
        "model": {"type": "fm", "eviction": {"maxRows": 200_000}},
    }
    # By what is measured: its size each second.
    sizes: dict[str, list[int]] = defaultdict(list)
    with scratch_folder() as folder, start(spec, folder) as job, contextlib.ExitStack() as stack:
        (arriving := folder / "in").mkdir()
        delivered: deque[Path] = deque()
        server = None
        began = time.monotonic()
        for number in range(int(minutes * 60 * FILES_A_SECOND)):
            time.sleep(max(0, began + number / FILES_A_SECOND - time.monotonic()))
            ids = range(number * records_each, (number + 1) * records_each)
            text = "".join(f"{int(i % 4 == 0)}\t{i}\t{i % 1000}\n" for i in ids)
            delivered.append(deliver(arriving, number, text.encode()))
            if number % FILES_A_SECOND != FILES_A_SECOND - 1:
                continue
            trained = job.wait_for(bool)["records"]["trained"] // records_each
            while len(delivered) > files_kept + number - trained:
                delivered.popleft().unlink()
            server = server or stack.enter_context(server_of(folder / "out", "--follow"))[1]
            now = {"output": bytes_in(folder / "out"), "serve": server.memory_info().rss}
            root = psutil.Process(job.process.pid)
            for process in [root, *root.children()]:
                role = next(word for word in process.cmdline() if word in ROLES)
                now[role] = now.get(role, 0) + process.memory_info().rss
            for name, size in now.items():
                sizes[name].append(size)

    print_head(
        f"MiB, over {minutes:g} minutes", "first third", "second", "last", "last over second"
    )
    for name, all_sizes in sizes.items():
        means = [statistics.mean(third.tolist()) / MIB for third in np.array_split(all_sizes, 3)]
        print_row(name, *(f"{mean:.1f}" for mean in means), f"{means[2] / means[1]:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["rate", "freshness", "endurance"])
    parser.add_argument("--minutes", type=float, default=30, help="of the endurance run")
    options = parser.parse_args()
    if options.only in (None, "rate"):
        rate()
    if options.only in (None, "freshness"):
        freshness()
    if options.only in (None, "endurance"):
        endurance(options.minutes)


if __name__ == "__main__":
    main()
