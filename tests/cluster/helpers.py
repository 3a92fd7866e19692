import json
from pathlib import Path

from tests.e2e.helpers import Workspace, digest, merged
from tools.cluster import until
from tools.job import click_spec, shoal

ROWS = 40_000

# So that a job lasts through a test and leaves the CPUs to the cluster.
SLOW_WORKERS = {"worker": {"resources": {"limits": {"cpu": "100m"}}}}


def clicks(data=Path("/data/clicks"), **changes):
    return merged(click_spec(data, "deepfm"), changes)


def quick(**changes):
    return merged(clicks(model={"type": "linear"}, worker={"replicas": 1}), changes)


def endless(**changes):
    return merged(clicks(training={"epochs": 100_000}, **SLOW_WORKERS), changes)


def slow_and_sync(**changes):
    """No crash is allowed, and `assert_same_bits` ends it."""
    settings = {
        "training": {"mode": "sync", "epochs": 8},
        "checkpoint": {"everySeconds": 2},
        "ps": {"replicas": 2},
        "backoffLimit": 0,
    }
    return merged(clicks(**settings, **SLOW_WORKERS), changes)


def names(objects):
    return sorted(one["metadata"]["name"] for one in objects)


def uids(objects):
    return sorted(one["metadata"]["uid"] for one in objects)


def conditions(status):
    """Those that hold."""
    return {one["type"] for one in status.get("conditions", []) if one["status"] == "True"}


def rest_shows(job, wanted):
    return until(lambda: (status := job.rest()) and wanted(status) and status)


def trains(job):
    """Waits until the version rises."""
    before = rest_shows(job, lambda status: status["activity"] == "training")
    return rest_shows(job, lambda status: status["modelVersion"] > before["modelVersion"])


def settles(job, workers, ps):
    """Waits until the job has just these pods, and all of them are at work."""

    def settled(status):
        members = status["workers"]["members"] + status["ps"]["members"]
        pods = job.pods("worker") + job.pods("ps")
        return (
            (status["workers"]["replicas"], status["ps"]["replicas"]) == (workers, ps)
            and sorted(member["uid"] for member in members) == uids(pods)
            and all(member["partitions"] > 0 for member in status["ps"]["members"])
            and not any("deletionTimestamp" in pod["metadata"] for pod in pods)
        )

    return rest_shows(job, settled)


def event_types(job):
    return [event["type"] for event in until(lambda: job.rest("/v1/job/events"))["events"]]


def keep_going(job):
    """Raises the epochs, so that a job of slow workers outlasts the next step on any machine."""
    status = rest_shows(job, lambda status: status["records"]["total"])
    job.patch(training={"epochs": max(status["epochs"], status["epoch"] + 8)})


def hurry(job):
    """Replaces slow workers with ones that have no limit."""
    job.patch(worker={"resources": None})
    generation = job.space.get(job.ref)["metadata"]["generation"]
    until(lambda: job.status()["observedGeneration"] >= generation)
    job.space.kubectl(
        "delete", "pods", *names(job.pods("worker")), "--ignore-not-found", "--wait=false"
    )


def is_described(job, *phrases):
    until(lambda: all(phrase in job.describe() for phrase in phrases))


def assert_same_bits(job, folder):
    """Lets the job finish, and compares it with an undisturbed local run. Returns its status."""
    hurry(job)
    final = job.wait_for("Finished")
    assert final["phase"] == "Succeeded"
    shoal("generate", folder / "clicks", "--rows", ROWS)
    same = job.space.get(job.ref)["spec"]
    same["data"]["train"] = [str(folder / "clicks/train-*.tsv")]
    with Workspace(folder) as work:
        work.train(same)
        inspected = json.loads(job.space.shoal("inspect", f"/data/runs/{job.name}", "--json"))
        assert inspected["digest"] == digest(work.output)
    return final
