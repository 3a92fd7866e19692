import contextlib
import copy
import csv
import io
import json
import os
import socket
import subprocess
import time
from collections import Counter

import pytest

from tools.job import ROOT, SHARED, SHOAL, Job, click_spec, progress, shoal, write_manifest

needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the real data is in ../shared")


def merged(spec, changes):
    result = copy.deepcopy(spec)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if nested else value
    return result


def attempt(*arguments, env=None, **options):
    """Runs a command that may fail."""
    return subprocess.run(
        [SHOAL, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, **(env or {})},
        **options,
    )


def printed_by(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_fails(done, exit_status, *phrases):
    assert done.returncode == exit_status, done.stderr
    for phrase in phrases:
        assert phrase in done.stderr


def eventually(condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def predictions(output, *arguments):
    return list(csv.DictReader(io.StringIO(shoal("predict", output, *arguments), newline="")))


def digest(output, *arguments):
    return json.loads(shoal("inspect", output, "--json", *arguments))["digest"]


def contents(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def trained_past(share):
    return lambda status: progress(status) > share


def has_replicas(role, count):
    return lambda status: [m["state"] for m in status[role]["members"]] == ["Running"] * count


def small_deepfm(clicks, **changes):
    small = {
        "data": {"eval": [str(clicks / "eval.tsv")]},
        "model": {"embeddingDim": 4, "hidden": [16, 8]},
        "training": {"batchSize": 32},
        "ps": {"partitions": 8},
    }
    return merged(merged(click_spec(clicks, "deepfm"), small), changes)


class Workspace(contextlib.ExitStack):
    """A test's folder, and the jobs that it starts there."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.output = folder / "out"

    def write(self, name, text):
        path = self.folder / name
        path.write_bytes(text.encode())
        return path

    def manifest(self, spec):
        return write_manifest(self.folder / "job.json", spec)

    def start(self, spec, output=None, **popen):
        return self.enter_context(Job(self.manifest(spec), output or self.output, **popen))

    def reserve_address(self):
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def start_by_hand(self, *arguments, **variables):
        """One of a job's processes, which no reconciler looks after."""
        environment = {**os.environ, "SHOAL_TOKEN": "secret", **variables}
        process = self.enter_context(
            subprocess.Popen([SHOAL, *arguments], cwd=self.folder, env=environment)
        )
        self.callback(process.kill)
        return process

    def train(self, spec, output=None):
        return self.start(spec, output).finish()

    def attempt(self, spec, *arguments, **options):
        return attempt("run", self.manifest(spec), "--output", self.output, *arguments, **options)

    def example(self, name):
        return self.write(name, (ROOT / "examples" / name).read_text())

    def proof(self, records, **changes):
        """A job whose every prediction is 0.25 only if every record is trained exactly once.

        Each record has an id of its own, whose weight starts at 0. One step of SGD at rate 0.25
        towards the label 1 makes it 0.25, and a second would make it 0.4375 or 0.5.
        """
        self.write("proof.csv", "id,label\n" + "".join(f"r{i},1\n" for i in range(records)))
        spec = {
            "data": {
                "train": ["proof.csv"],
                "label": {"columns": ["label"]},
                "features": [{"type": "categorical", "columns": ["id"]}],
            },
            "model": {"type": "linear", "task": "regression", "bias": False},
            "training": {"batchSize": 4, "optimizer": {"type": "sgd", "learningRate": 0.25}},
            "ps": {"partitions": 8},
        }
        return merged(spec, changes)

    def assert_exactly_once(self, final, expected="0.25"):
        rows = predictions(self.output, self.folder / "proof.csv")
        assert Counter(row["prediction"] for row in rows) == {expected: len(rows)}
        assert final["phase"] == "Succeeded"
        assert (
            final["records"]["trained"] == final["records"]["total"] == len(rows) * final["epochs"]
        )
