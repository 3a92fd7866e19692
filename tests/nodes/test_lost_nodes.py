"""Nodes lose power or are cut off. `make bench-kubernetes` times the same faults."""

import pytest

from tests.cluster.helpers import (
    assert_same_bits,
    endless,
    event_types,
    is_described,
    keep_going,
    rest_shows,
    settles,
    slow_and_sync,
    trains,
)
from tests.e2e.helpers import merged
from tools.cluster import until
from tools.node_faults import (
    lose_master,
    lose_ps,
    lose_worker,
    masters_node,
    node_of,
    other_node,
    spread_out,
)


def start(space, name, **changes):
    spec = slow_and_sync(training={"epochs": 20}, **changes)
    job = space.start(name, merged(spec, spread_out(name)))
    settles(job, workers=2, ps=2)
    keep_going(job)
    trains(job)
    return job


def is_ready(space, node):
    conditions = space.get("node", node)["status"]["conditions"]
    return any(one["type"] == "Ready" and one["status"] == "True" for one in conditions)


def pods_ready(job):
    [condition] = (one for one in job.status()["conditions"] if one["type"] == "PodsReady")
    return condition


@pytest.mark.parametrize(
    ("space", "how"),
    [
        ("IPv6", "stop"),
        pytest.param("IPv4", "stop", marks=pytest.mark.soak),
        pytest.param("IPv4", "cut", marks=pytest.mark.soak),
    ],
    indirect=["space"],
)
def test_the_masters_node_is_lost(space, how, tmp_path):
    job = start(space, "headless")
    node, was_ready = masters_node(job), job.wait_for("PodsReady") and pods_ready(job)
    lose_master(job, how)
    keep_going(job)
    assert is_ready(space, node), "the job should not have had to wait for Kubernetes to notice"
    is_described(job, f"the node {node} seems to be lost")
    job.wait_for("PodsReady")
    assert pods_ready(job)["lastTransitionTime"] > was_ready["lastTransitionTime"]
    if how == "cut":  # The old master and its ps have lived on.
        space.cluster.operate("node", node, "mend")
    assert_same_bits(job, tmp_path)


@pytest.mark.soak
def test_a_workers_node_loses_power(space, tmp_path):
    job = start(space, "shorthanded")
    node = other_node(job)
    lose_worker(job)
    assert is_ready(space, node)
    is_described(job, f"the node {node} seems to be lost")
    assert_same_bits(job, tmp_path)


@pytest.mark.soak
def test_with_two_copies_a_ps_node_loses_power_and_nothing_rolls_back(space, tmp_path):
    job = start(space, "twofold", ps={"copies": 2})
    lose_ps(job)
    assert {"TookOver", "RolledBack"} & set(event_types(job)) == {"TookOver"}
    assert_same_bits(job, tmp_path)


@pytest.mark.soak
def test_second_copies_are_on_another_node(space):
    job = space.start("apart", merged(endless(), spread_out("apart")))
    job.patch(ps={"replicas": 4, "copies": 2})
    settles(job, workers=2, ps=4)
    rest_shows(job, lambda status: status.get("copies", {}).get("single") == 0)
    nodes = {pod["metadata"]["labels"]["shoal.dev/member"]: node_of(pod) for pod in job.pods("ps")}

    def count_places():
        holdings = job.rest("/v1/job/partitions")["holdings"]
        return len({(nodes[h["ps"]], id) for h in holdings for id in h["serving"] + h["following"]})

    until(lambda: count_places() == 2 * 64)


@pytest.mark.soak
def test_a_pod_that_no_kubelet_takes_up_is_replaced(space):
    space.cluster.operate("node", "node-3", "stop")
    job = space.start("unlucky", merged(endless(), spread_out("unlucky")))
    settles(job, workers=2, ps=2)
    assert is_ready(space, "node-3")
    is_described(job, "the node node-3 seems to be lost: its kubelet has not taken up")


@pytest.mark.soak
def test_ps_are_spread_over_the_nodes_by_default(space):
    job = space.start("spread", endless(ps={"replicas": 3}))
    until(lambda: [pod["status"]["phase"] for pod in job.pods("ps")] == ["Running"] * 3)
    assert len({node_of(pod) for pod in job.pods("ps")}) == 3
