"""Pods, the operator and the API server go away."""

import json
import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.helpers import (
    SLOW_WORKERS,
    assert_same_bits,
    endless,
    event_types,
    keep_going,
    names,
    quick,
    rest_shows,
    settles,
    slow_and_sync,
    trains,
    uids,
)
from tools.cluster import CHART, OWN_KUBECONFIG, Namespace, until


def delete(space, pod):
    space.kubectl("delete", "pod", pod)


def force_delete(space, pod):
    space.kubectl("delete", "pod", pod, "--force", "--grace-period=0")


def evict(space, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    route = f"/api/v1/namespaces/{space.name}/pods/{pod}/eviction"
    until(lambda: space.get("pdb", "same-bits-ps")["status"]["disruptionsAllowed"])
    space.kubectl("create", "--raw", route, "-f", "-", text=json.dumps(eviction))


def test_a_sync_job_has_the_digest_of_a_local_run_whatever_happens_to_its_pods(space, tmp_path):
    job = space.start("same-bits", slow_and_sync())
    settles(job, workers=2, ps=2)
    for strike in (delete, force_delete, evict):
        for role in ("worker", "ps", "master"):
            keep_going(job)
            victim = job.pods(role)[0]
            strike(space, victim["metadata"]["name"])
            until(lambda gone=victim: gone["metadata"]["uid"] not in uids(job.pods()))
            settles(job, workers=2, ps=2)
            trains(job)
    assert assert_same_bits(job, tmp_path)["master"]["restarts"] == 3


def test_copies_are_added_by_an_edit_and_ride_out_a_pod_that_is_deleted_by_force(space):
    job = space.start("twofold", endless(ps={"replicas": 2}))
    settles(job, workers=2, ps=2)
    job.patch(ps={"copies": 2})
    until(lambda: job.status().get("copies") == {"desired": 2, "single": 0, "coming": 0})
    victim = job.pods("ps")[0]
    force_delete(space, victim["metadata"]["name"])
    until(lambda: victim["metadata"]["uid"] not in uids(job.pods()))
    settles(job, workers=2, ps=2)
    rest_shows(job, lambda status: status["copies"]["single"] == 0)
    trains(job)
    assert "Restored" not in event_types(job)
    until(lambda: space.get("pdb", "twofold-ps")["spec"]["minAvailable"] == 1)


@pytest.fixture
def steady(space, request):
    """A job that must be training all through the test, in the pods that it began with."""
    name = request.node.name.removeprefix("test_").replace("_", "-")[:30].rstrip("-")
    job = space.start(name, endless(checkpoint={"everySeconds": 2}))
    settles(job, workers=2, ps=1)
    trains(job)
    before = uids(job.pods())
    yield job
    space.kubectl("scale", job.ref, "--replicas=3")  # An operator is in charge again.
    settles(job, workers=3, ps=1)
    after = uids(job.pods())
    assert set(before) < set(after) and len(after) == len(before) + 1
    assert not {"Lost", "Left", "Restored"} & set(event_types(job))
    assert trains(job)["master"]["restarts"] == 0


def test_training_goes_on_when_the_operator_is_killed(cluster, steady):
    cluster.install("replicas=2")
    leader = until(cluster.leader)
    home = Namespace(cluster, cluster.home)
    force_delete(home, leader)
    trains(steady)
    until(lambda: cluster.leader() not in ("", leader))

    cluster.install("replicas=0")
    until(lambda: not cluster.operators())
    trains(steady)
    cluster.install()


def test_an_upgrade_changes_the_crd_and_leaves_the_job_alone(cluster, steady, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    crd = chart / "files/crd.yaml"
    crd.write_text(crd.read_text().replace("Passes over the data.", "Sweeps."))
    before = uids(cluster.operators())
    # The same image under another name.
    other_name = cluster.image.rpartition(":")[0]
    other_name = other_name if "/" in other_name else f"docker.io/library/{other_name}"
    cluster.install(f"image.repository={other_name}", "podLabels.release=next", chart=chart)
    assert not set(before) & set(uids(cluster.operators()))
    until(lambda: "Sweeps." in cluster.kubectl("explain", "shoaljob.spec.training.epochs"))
    steady.patch(checkpoint={"keep": 3})
    until(lambda: steady.status()["observedGeneration"] == 2)
    assert steady.status()["image"] == cluster.image

    cluster.helm("uninstall", "shoal", "--wait")
    trains(steady)
    assert steady.status()["phase"] == "Running"
    cluster.install()


def test_a_job_that_ends_while_there_is_no_operator_is_found_complete_past_its_deadline(
    cluster, space
):
    job = space.start("unwatched", quick(**SLOW_WORKERS, training={"epochs": 10}))
    trains(job)
    cluster.kubectl("scale", "-n", cluster.home, "deployment/shoal-operator", "--replicas=0")
    try:
        until(lambda: {pod["status"]["phase"] for pod in job.pods()} == {"Succeeded"})
        job.patch(activeDeadlineSeconds=1)
    finally:
        cluster.kubectl("scale", "-n", cluster.home, "deployment/shoal-operator", "--replicas=1")
    assert job.wait_for("Finished")["phase"] == "Succeeded"
    until(lambda: names(job.pods()) == [])


@pytest.mark.skipif(
    OWN_KUBECONFIG and "SHOAL_TEST_API_OUTAGE" not in os.environ,
    reason="SHOAL_TEST_API_OUTAGE does not say how to stop this cluster's API server",
)
def test_training_goes_on_without_the_api_server(cluster, steady):
    began = datetime.now(UTC)
    cluster.stop_api_server(30)
    events = until(lambda: steady.rest("/v1/job/events"))["events"]
    # A checkpoint is saved only if there has been progress since the last.
    saved = [datetime.fromisoformat(e["time"]) for e in events if e["type"] == "Checkpointed"]
    for third in range(3):
        start = began + timedelta(seconds=10 * third)
        assert any(start <= time <= start + timedelta(seconds=10) for time in saved)
