"""How fast the operator acts and what it costs, on the cluster that the tests use."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from tools.cluster import OWN_KUBECONFIG, Cluster, ClusterJob, Namespace, connect, manifest, until
from tools.job import Json, click_spec
from tools.node_faults import (
    await_training,
    lose_master,
    lose_ps,
    lose_worker,
    spread_out,
    status_when,
)

SPEC = click_spec(Path("/data/clicks"), "deepfm") | {"training": {"epochs": 100_000}}
ROUNDS = 3


def seconds_until(since: float, wanted: Callable[[], object]) -> float:
    until(wanted, pause=0.1)
    return time.monotonic() - since


def clear(space: Namespace) -> None:
    space.kubectl("delete", "--raw", f"/apis/shoal.dev/v1/namespaces/{space.name}/shoaljobs")
    until(lambda: not space.list("pods"), timeout=300)


def first_batch(space: Namespace, name: str) -> float:
    began = time.monotonic()
    job = space.start(name, SPEC)
    took = seconds_until(began, lambda: (job.rest() or {}).get("modelVersion"))
    clear(space)
    return took


def replacement(space: Namespace, workers: int) -> list[float]:
    """From the command that deletes them, until the API has as many new ones."""
    small = {"replicas": workers, "resources": {"limits": {"cpu": "30m"}}}
    job = space.start("many", SPEC | {"worker": small})

    def uids() -> set[str]:
        pods: list[Json] = job.pods("worker")
        return {pod["metadata"]["uid"] for pod in pods}

    def once() -> float:
        until(lambda: (job.rest() or {}).get("workers", {}).get("replicas") == workers, timeout=300)
        until(lambda: len(uids()) == workers)
        old = uids()
        began = time.monotonic()
        # One request, since kubectl itself would spread twenty over seconds.
        route = f"/api/v1/namespaces/{space.name}/pods?labelSelector=shoal.dev/role=worker"
        space.kubectl("delete", "--raw", route)
        return seconds_until(began, lambda: len(uids() - old) >= workers)

    times = [once() for _ in range(ROUNDS)]
    clear(space)
    return times


def peak_memory(cluster: Cluster) -> float:
    return cluster.metrics()["shoal_operator_peak_memory_bytes"] / 2**20


def idle(space: Namespace, jobs: int, seconds: int) -> tuple[float, float]:
    """The operator's peak memory, and its writes once the jobs have their status."""
    cluster = space.cluster
    space.apply(*(manifest(f"idle{i}", SPEC | {"suspend": True}) for i in range(jobs)))
    until(lambda: len(space.list("events", "--field-selector=reason=Suspended")) >= jobs)
    before = cluster.writes()
    time.sleep(seconds)
    return peak_memory(cluster), cluster.writes() - before


def stall(fault: Callable[[ClusterJob], float], *, ipv6: bool = False, copies: int = 1) -> float:
    """Each fault has a new cluster of three nodes, so that none is known to be lost."""
    with connect(nodes=3, ipv6=ipv6) as cluster, cluster.namespace() as space:
        space.shoal("generate", "/data/clicks", "--rows", 1_000_000)
        settings = spread_out("stalled")
        # The nodes share this machine's CPUs, which real ones do not.
        settings["worker"] = settings["worker"] | {"resources": {"limits": {"cpu": "250m"}}}
        settings["ps"]["copies"] = copies
        job = space.start("stalled", SPEC | settings)
        status_when(job, lambda now: now["workers"]["replicas"] == now["ps"]["replicas"] == 2)
        await_training(job, restarts=0)
        return fault(job)


def stalls() -> list[tuple[str, float, int]]:
    def power_off(job: ClusterJob) -> float:
        return lose_master(job, "stop")

    return [
        ("no training, master's node off, s", stall(power_off), 15),
        ("the same over IPv6, s", stall(power_off, ipv6=True), 15),
        ("no training, master's node cut off, s", stall(lambda job: lose_master(job, "cut")), 15),
        ("worker's node off, to its replacement, s", stall(lose_worker), 20),
        ("a ps's node off, to new progress, s", stall(lose_ps), 20),
        ("the same with two copies, s", stall(lose_ps, copies=2), 6),
    ]


def main() -> None:
    with connect() as cluster, cluster.namespace() as space:
        space.shoal("generate", "/data/clicks", "--rows", 1_000_000)
        starts = [first_batch(space, f"start{i}") for i in range(ROUNDS)]
        replaced = replacement(space, workers=20)
        memory, writes = idle(space, jobs=100, seconds=150)
    print(f"{'':48}{'measured':>10}{'target':>8}{'ratio':>7}")
    for what, measured, target in [
        (f"apply to first trained batch, worst of {ROUNDS}, s", max(starts), 10),
        (f"20 deleted workers created again, worst of {ROUNDS}, s", max(replaced), 5),
        ("operator's peak memory, 100 suspended jobs, MiB", memory, 100),
        *([] if OWN_KUBECONFIG else stalls()),
    ]:
        print(f"{what:48}{measured:10.1f}{target:8}{measured / target:7.2f}")
    print(f"{'its writes in 150 s, but for its Lease':48}{writes:10.0f}{0:8}")


if __name__ == "__main__":
    main()
