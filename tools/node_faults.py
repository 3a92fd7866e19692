"""Takes nodes away from under a job, for tests and benchmarks. It needs three nodes."""

from __future__ import annotations

import time
from collections.abc import Callable

from tools.cluster import ClusterJob, until
from tools.job import Json

HOSTNAME = "kubernetes.io/hostname"


def spread_out(name: str) -> Json:
    """Settings that spread a job's pods strictly over the two nodes that can be lost.

    To the scheduler a dead node is then the emptiest, and so the only place for a new pod.
    """
    not_first = {"matchExpressions": [{"key": HOSTNAME, "operator": "NotIn", "values": ["node-1"]}]}
    required = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [not_first]}
    }
    spread = {
        "maxSkew": 1,
        "topologyKey": HOSTNAME,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"shoal.dev/job": name}},
        "matchLabelKeys": ["shoal.dev/role"],
    }
    pod = {"affinity": {"nodeAffinity": required}, "topologySpreadConstraints": [spread]}
    role = {"template": {"spec": pod}}
    return {"leaseSeconds": 5, "master": role, "worker": role, "ps": role | {"replicas": 2}}


def node_of(pod: Json) -> str:
    node: str = pod["spec"]["nodeName"]
    return node


def masters_node(job: ClusterJob) -> str:
    return node_of(job.pods("master")[0])


def other_node(job: ClusterJob) -> str:
    """It has a worker and a ps."""
    return "node-2" if masters_node(job) == "node-3" else "node-3"


def status_when(job: ClusterJob, wanted: Callable[[Json], object]) -> Json:
    def look() -> Json | None:
        status = job.rest(timeout=0.5)
        return status if status and wanted(status) else None

    return until(look, timeout=400, pause=0.1)


def await_training(job: ClusterJob, restarts: int) -> None:
    """Until a master that has had so many before it sees the model's version rise."""

    def trains(status: Json) -> bool:
        return bool(status["master"]["restarts"] >= restarts and status["activity"] == "training")

    version = status_when(job, trains)["modelVersion"]
    status_when(job, lambda status: trains(status) and status["modelVersion"] != version)


def lose_master(job: ClusterJob, how: str) -> float:
    """`how` is "stop" or "cut". Returns the seconds without training."""
    node, restarts = masters_node(job), status_when(job, bool)["master"]["restarts"]
    began = time.monotonic()
    job.space.cluster.operate("node", node, how)
    await_training(job, restarts + 1)
    return time.monotonic() - began


def lose_worker(job: ClusterJob) -> float:
    """Powers its node off, and returns the seconds until its replacement has joined."""
    node = other_node(job)
    [lost] = (pod["metadata"]["uid"] for pod in job.pods("worker") if node_of(pod) == node)

    def is_replaced(status: Json) -> bool:
        uids = [member["uid"] for member in status["workers"]["members"]]
        return lost not in uids and len(uids) == status["workers"]["desired"]

    began = time.monotonic()
    job.space.cluster.operate("node", node, "stop")
    status_when(job, is_replaced)
    return time.monotonic() - began


def lose_ps(job: ClusterJob) -> float:
    """Powers its node off, and returns the seconds until the model has got further than it was."""
    node = other_node(job)
    [lost] = (pod["metadata"]["uid"] for pod in job.pods("ps") if node_of(pod) == node)
    before = status_when(job, lambda status: status.get("copies", {}).get("single", 0) == 0)
    began = time.monotonic()
    job.space.cluster.operate("node", node, "stop")
    gone = status_when(job, lambda status: all(m["uid"] != lost for m in status["ps"]["members"]))
    version = max(before["modelVersion"], gone["modelVersion"])
    status_when(job, lambda status: status["modelVersion"] > version)
    return time.monotonic() - began
