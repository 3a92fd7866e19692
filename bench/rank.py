"""Many candidates at once in `shoal serve`, beside ONNX Runtime, and exports with fewer bits."""

from __future__ import annotations

import http.client
import json
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pyarrow as pa
from sklearn.metrics import roc_auc_score

import shoal.onnx
from bench import workloads
from bench.measure import MIB, measure, print_head, print_row, scratch_folder
from bench.serve import bodies_from, serving
from tools import job

CANDIDATES = 500
REQUESTS = 100
ROUNDS = 5
OF_CANDIDATE = ["I1", "I2", "C3", "C4", "C12", "C16"]  # Of the 39 columns.


def post(connection: http.client.HTTPConnection, path: str, body: bytes) -> bytes:
    connection.request("POST", path, body)
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise RuntimeError(answer)
    return answer


def scores_in(answer: bytes) -> list[float]:
    return [one["prediction"] for one in json.loads(answer)["predictions"]]


def millis_each(call: Callable[[Any], object], requests: Sequence[Any]) -> float:
    began = time.perf_counter()
    for request in requests:
        call(request)
    return (time.perf_counter() - began) / len(requests) * 1000


def rank(folder: Path, records: list[job.Json], core: int) -> None:
    ranks, joined = [], []
    for i in range(REQUESTS):
        context = {k: v for k, v in records[i].items() if k not in OF_CANDIDATE}
        some = records[i * CANDIDATES : (i + 1) * CANDIDATES]
        candidates = [{name: record[name] for name in OF_CANDIDATE} for record in some]
        ranks.append(json.dumps({"context": context, "candidates": candidates}).encode())
        joined.append([context | candidate for candidate in candidates])
    predicts = [json.dumps(one).encode() for one in joined]

    job.shoal("export", folder / "out", "--to", graph := folder / "onnx", "--format=onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph / "model.onnx", options)
    hashed = [shoal.onnx.inputs(graph, pa.Table.from_pylist(one)) for one in joined]

    with serving(folder / "out", core) as (port, _):
        client = http.client.HTTPConnection("127.0.0.1", port)
        answer = post(client, "/v1/rank", ranks[0])
        assert np.allclose(
            scores_in(answer), scores_in(post(client, "/v1/predict", predicts[0])), atol=1e-6
        )
        assert np.allclose(session.run(None, hashed[0])[0][:, 0], scores_in(answer), atol=1e-5)
        ways: dict[str, tuple[Callable[[Any], object], Sequence[Any]]] = {
            "/v1/rank": (lambda body: post(client, "/v1/rank", body), ranks),
            "/v1/predict": (lambda body: post(client, "/v1/predict", body), predicts),
            "ONNX Runtime, given keys": (lambda inputs: session.run(None, inputs), hashed),
        }
        rounds = [[millis_each(*way) for way in ways.values()] for _ in range(ROUNDS)]
    print_head(f"{CANDIDATES} candidates", "a request", "over /v1/rank")
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, millis in zip(ways, medians, strict=True):
        print_row(name, f"{millis:.2f} ms", f"{millis / medians[0]:.2f}")


def fewer_bits(folder: Path, records: list[job.Json], labels: list[str], core: int) -> None:
    bodies = [json.dumps(records[i : i + 1000]).encode() for i in range(0, len(records), 1000)]
    print_head("served from", "weights", "ready in", "AUC", "1,000 records")
    for bits in None, 32, 16, 8:
        source = folder / (str(bits) if bits else "out")
        if bits:
            job.shoal("export", folder / "out", "--to", source, f"--bits={bits}")
        size = f"{(source / 'model.safetensors').stat().st_size / MIB:.0f} MiB" if bits else ""
        began = time.monotonic()
        with serving(source, core) as (port, _):
            ready = time.monotonic() - began
            client = http.client.HTTPConnection("127.0.0.1", port)
            scores = [s for body in bodies for s in scores_in(post(client, "/v1/predict", body))]
            millis = millis_each(lambda body, c=client: post(c, "/v1/predict", body), bodies)  # type: ignore[misc]
        name = f"an export of {bits} bits" if bits else "the run"
        auc = roc_auc_score(labels, scores)
        print_row(name, size, f"{ready:.2f} s", f"{auc:.5f}", f"{millis:.1f} ms")


def main() -> None:
    server_core, *other_cores = sorted(os.sched_getaffinity(0))
    data = workloads.reference()
    records = [json.loads(body) for body in bodies_from(data / "eval.tsv")]
    with (data / "eval.tsv").open() as lines:
        labels = [line[0] for line in lines][: len(records)]
    with scratch_folder() as folder:
        measure(job.click_spec(data, "deepfm"), folder / "out")
        os.sched_setaffinity(0, other_cores or [server_core])
        rank(folder, records, server_core)
        fewer_bits(folder, records, labels, server_core)


if __name__ == "__main__":
    main()
