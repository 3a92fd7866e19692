"""How well and how soon /v1/retrieve finds the best of a million candidates, on one core."""

from __future__ import annotations

import http.client
import json
import os
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq

import shoal.onnx
from bench.measure import MIB, measure, print_head, print_row, scratch_folder
from bench.rank import post
from bench.serve import serving
from tools import job

ITEMS = 1_000_000
USERS = 100_000
PAIRS_EACH = 6  # Of an item.
TASTES = 1000
QUERIES = 500
WANTED = 10


def write_pairs(path: Path) -> None:
    """Each item is of one taste, and each user has three."""
    random = np.random.default_rng(1)
    tastes = random.integers(TASTES, size=3 * USERS)
    by_taste = np.argsort(tastes, kind="stable")
    fans = np.bincount(tastes, minlength=TASTES)
    items = random.permutation(ITEMS * PAIRS_EACH) % ITEMS
    own = items % TASTES
    users = by_taste[(np.cumsum(fans) - fans)[own] + random.integers(fans[own])] // 3
    pq.write_table(pa.table({"user": users, "item": items}), path)


def exact_best(folder: Path) -> list[set[str]]:
    for form in "parquet", "onnx":
        job.shoal("export", folder / "out", "--to", folder / form, f"--format={form}")
    table = pq.read_table(folder / "parquet/candidates.parquet")
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(ITEMS, -1)
    ids = table["id"].to_numpy()
    inputs = shoal.onnx.inputs(
        folder / "onnx", {"user": list(range(QUERIES)), "item": [0] * QUERIES}
    )
    [queries] = onnxruntime.InferenceSession(folder / "onnx/model.onnx").run(["query"], inputs)
    return [set(ids[np.argpartition(vectors @ -query, WANTED)[:WANTED]]) for query in queries]


def count_unindexed(client: http.client.HTTPConnection) -> float:
    client.request("GET", "/metrics")
    text = client.getresponse().read().decode()
    return float(text.split("\nshoal_serve_unindexed_candidates ")[1].split()[0])


def ask(label: str, client: http.client.HTTPConnection, best: list[set[str]]) -> None:
    found, millis = 0, []
    for user, wanted in enumerate(best):
        body = json.dumps({"query": {"user": user}, "k": WANTED}).encode()
        began = time.perf_counter()
        answer = post(client, "/v1/retrieve", body)
        millis.append((time.perf_counter() - began) * 1000)
        found += len(wanted & {one["id"] for one in json.loads(answer)["candidates"]})
    times = (f"{one:.2f} ms" for one in np.percentile(millis, [50, 99]))
    print_row(label, f"{found / WANTED / len(best):.3f}", *times)


def main() -> None:
    server_core, *other_cores = sorted(os.sched_getaffinity(0))
    with scratch_folder() as folder:
        write_pairs(folder / "pairs.parquet")
        features = [{"type": "categorical", "columns": ["user", "item"]}]
        data = {"train": [str(folder / "pairs.parquet")], "features": features}
        model = {"type": "twoTower", "candidate": ["item"], "embeddingDim": 32}
        measure({"data": data, "model": model, "training": {"epochs": 2}}, folder / "out")
        best = exact_best(folder)
        os.sched_setaffinity(0, other_cores or [server_core])
        print_head(f"{ITEMS:,} candidates", "of the exact top 10", "median", "99th percentile")
        began = time.monotonic()
        with serving(folder / "out", server_core) as (port, server):
            client = http.client.HTTPConnection("127.0.0.1", port)
            ask(f"once it is ready, after {time.monotonic() - began:.1f} s", client, best[:50])
            while count_unindexed(client) > 0:
                time.sleep(1)
            ask(f"once all are indexed, after {time.monotonic() - began:.0f} s", client, best)
            print(f"\nThe server holds {server.memory_info().rss // MIB} MiB.")


if __name__ == "__main__":
    main()
