"""A job under the real Kueue, which `make kueue` builds from its Go module."""

import json
import os
from pathlib import Path

import pytest

from tests.cluster.helpers import (
    assert_same_bits,
    endless,
    is_described,
    keep_going,
    rest_shows,
    slow_and_sync,
    trains,
)
from tools.cluster import CommandError, call, until

MODULE, VERSION = "sigs.k8s.io/kueue", "v0.17.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
GROUP = "kueue.x-k8s.io"


def install_kueue(cluster):
    folder = CACHE / f"shoal/kueue-{VERSION}"
    if not (folder / "kueue").exists():
        quickly = ["-gcflags=all=-N -l", "-ldflags=-s -w"]
        call("go", "install", *quickly, f"{MODULE}/cmd/kueue@{VERSION}", env={"GOBIN": str(folder)})
    source = json.loads(call("go", "mod", "download", "-json", f"{MODULE}@{VERSION}"))["Dir"]
    cluster.operate("image-from", "kueue:test", folder / "kueue")
    settings = [
        *("image.repository=kueue", "image.tag=test", "image.pullPolicy=Never"),
        "resources.requests.cpu=50m",
    ]
    objects = call(
        *(*cluster.prefix, "helm", "template", "kueue", f"{source}/charts/kueue"),
        *("--namespace=kueue-system", *(f"--set=controllerManager.manager.{s}" for s in settings)),
    )
    cluster.kubectl("create", "namespace", "kueue-system")
    cluster.kubectl("create", "-f", "-", text=objects.replace("- /manager", "- kueue"))


def of_kueue(kind, name, **fields):
    return {"apiVersion": f"{GROUP}/v1beta2", "kind": kind, "metadata": {"name": name}, **fields}


def set_quota(space, pods):
    quotas = {"pods": pods, "cpu": 100, "memory": "100Gi"}
    resources = [{"name": name, "nominalQuota": quota} for name, quota in quotas.items()]
    group = {"coveredResources": list(quotas), "flavors": [{"name": "any", "resources": resources}]}
    queue = {
        "namespaceSelector": {},
        "resourceGroups": [group],
        "preemption": {"withinClusterQueue": "LowerPriority"},
    }
    try:
        space.apply(
            of_kueue("ResourceFlavor", "any"),
            of_kueue("ClusterQueue", "all", spec=queue),
            of_kueue("LocalQueue", "team", spec={"clusterQueue": "all"}),
            of_kueue("WorkloadPriorityClass", "urgent", value=1000),
        )
    except CommandError:  # Its webhook is not up yet.
        return False
    return True


def trains_with(job, workers):
    rest_shows(job, lambda status: status["workers"]["replicas"] == workers)
    keep_going(job)
    assert trains(job)["workers"]["replicas"] == workers


@pytest.mark.soak
def test_a_job_waits_for_quota_makes_do_gives_way_and_ends_with_the_same_bits(space, tmp_path):
    install_kueue(space.cluster)
    until(lambda: set_quota(space, pods=0), timeout=300)
    queued = {f"{GROUP}/queue-name": "team"}
    job = space.start(
        "queued", slow_and_sync(ps={"replicas": 1}, worker={"replicas": 6}), labels=queued
    )
    is_described(job, "SchedulingGated")
    assert job.status()["phase"] == "Pending"

    assert set_quota(space, pods=6)
    trains_with(job, workers=4)

    urgently = queued | {f"{GROUP}/priority-class": "urgent"}
    urgent = space.start("urgent", endless(worker={"replicas": 1}), labels=urgently)
    trains(urgent)
    trains_with(job, workers=1)

    urgent.delete()
    trains_with(job, workers=4)
    final = assert_same_bits(job, tmp_path)
    assert final["crashes"] == []
