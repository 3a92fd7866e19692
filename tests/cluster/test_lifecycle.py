"""A job's life, from `kubectl apply` to `kubectl delete`."""

import json

import pytest

from tests.cluster.helpers import (
    ROWS,
    SLOW_WORKERS,
    clicks,
    conditions,
    endless,
    event_types,
    hurry,
    keep_going,
    names,
    quick,
    rest_shows,
    settles,
    trains,
    uids,
)
from tools.cluster import ClusterJob, CommandError, until
from tools.job import ROOT

PARTS = "pods,services,secrets,poddisruptionbudgets,endpointslices"


def test_the_quick_start(space):
    example = (ROOT / "examples/kubernetes/clicks.yaml").read_text()
    fewer_rows = example.replace("2000000", "50000").replace("/data/clicks", "/data/example")
    space.kubectl("apply", "-f", "-", text=fewer_rows)
    final = ClusterJob(space, "clicks").wait_for("Finished")
    assert final["phase"] == "Succeeded"
    assert final["evaluations"][0]["metrics"]["auc"] > 0.65

    header, row = (line.split() for line in space.kubectl("get", "shoaljobs").splitlines())
    assert header == ["NAME", "PHASE", "WORKERS", "PS", "PROGRESS", "VERSION", "LOSS", "AGE"]
    assert row[:6] == ["clicks", "Succeeded", "0", "0", "100%", str(final["modelVersion"])]


def test_a_job_is_scaled_finishes_and_leaves_nothing_behind(space):
    job = space.start("scaled", clicks(training={"epochs": 8}, **SLOW_WORKERS))
    settles(job, workers=2, ps=1)
    for workers in (4, 1):
        keep_going(job)
        space.kubectl("scale", job.ref, f"--replicas={workers}")
        settles(job, workers, ps=1)
    for ps in (3, 2):
        keep_going(job)
        job.patch(ps={"replicas": ps})
        settles(job, workers=1, ps=ps)
        assert space.get("pdb", "scaled-ps")["spec"]["minAvailable"] == ps - 1
    until(lambda: "Moved" in event_types(job))
    assert not {"Lost", "Restored", "Replaying"} & set(event_types(job))
    scale = space.get(job.ref, "--subresource=scale")["status"]
    assert names(space.list("pods", "-l", scale["selector"])) == names(job.pods("worker"))

    keep_going(job)
    secret = {"secretKeyRef": {"name": "scaled-token", "key": "token"}}
    token = {"name": "SHOAL_TOKEN", "valueFrom": secret}
    space.shoal("scale", "http://scaled-master:8080", "--workers=3", "--ps=1", env=(token,))
    settles(job, workers=3, ps=1)
    spec = space.get(job.ref)["spec"]
    assert (spec["worker"]["replicas"], spec["ps"]["replicas"]) == (3, 1)
    keep_going(job)
    space.kubectl("scale", job.ref, "--replicas=2")  # The request is not written a second time.
    settles(job, workers=2, ps=1)

    hurry(job)
    final = job.wait_for("Complete")
    epochs = space.get(job.ref)["spec"]["training"]["epochs"]
    assert final["records"]["trained"] == final["records"]["total"] == ROWS * epochs
    assert conditions(final) == {"SuccessCriteriaMet", "Complete", "Finished"}
    assert "pid" not in final["master"] and "members" not in final["ps"]
    assert job.pods() == []
    with pytest.raises(CommandError, match="the job has finished"):
        job.patch(training={"epochs": epochs + 1})

    job.delete()
    until(lambda: not [name for name in names(space.list(PARTS)) if name.startswith("scaled")])


def test_pods_follow_the_spec(space):
    extra = {"name": "shoal", "env": [{"name": "ONLY_WORKERS", "value": "1"}]}
    template = {"metadata": {"labels": {"team": "ads"}}, "spec": {"containers": [extra]}}
    spec = endless(
        data={"label": {"positive": ["1", "$(SHOAL_TOKEN)"]}},
        env=[{"name": "PASSWORD", "value": "hunter2"}],
        worker={"replicas": 1, "template": template},
    )
    job = space.start("shaped", spec, labels={"kueue.x-k8s.io/queue-name": "night"})
    trains(job)
    assert names(job.pods()) == ["shaped-master", "shaped-ps-0", "shaped-worker-0"]
    for pod in job.pods():
        labels, (container,) = pod["metadata"]["labels"], pod["spec"]["containers"]
        variables = {variable["name"] for variable in container["env"]}
        is_worker = labels["shoal.dev/role"] == "worker"
        assert labels["kueue.x-k8s.io/queue-name"] == "night"
        assert ("team" in labels) == ("ONLY_WORKERS" in variables) == is_worker
        assert "PASSWORD" in variables
        assert container["image"] == job.status()["image"] == space.cluster.image
        assert set(container["resources"]["requests"]) == {"cpu", "memory"}
        assert not any("projected" in volume for volume in pod["spec"]["volumes"])
    given = job.pods("master")[0]["metadata"]["annotations"]["shoal.dev/manifest"]
    assert "$(SHOAL_TOKEN)" in given and "hunter2" not in given


def test_suspending_saves_first_and_resuming_goes_on(space):
    job = space.start("napping", endless(suspend=True, training={"batchSize": 16}))
    assert job.wait_for("Suspended")["phase"] == "Suspended"
    assert space.list(PARTS, "-l", "shoal.dev/job=napping") == []

    job.patch(suspend=False)
    reached = trains(job)["modelVersion"]
    job.patch(suspend=True)
    asleep = job.wait_for("Suspended")
    assert asleep["checkpoint"]["modelVersion"] == asleep["modelVersion"] >= reached
    assert job.pods() == [] and "startTime" not in asleep

    job.patch(suspend=False, checkpoint={"everySeconds": 3600})
    assert (
        rest_shows(job, lambda s: s["records"]["total"])["modelVersion"] >= asleep["modelVersion"]
    )
    assert "Suspended" not in conditions(job.status())
    saved = trains(job)["checkpoint"]["number"]
    job.patch(checkpoint={"everySeconds": 0.2})
    rest_shows(job, lambda status: status["checkpoint"]["number"] > saved + 10)
    assert job.rest()["epoch"] < 10


def test_a_deadline_fails_the_job_and_a_ttl_then_deletes_it(space):
    job = space.start("late", endless(training={"batchSize": 16}))
    reached = trains(job)["modelVersion"]
    job.patch(activeDeadlineSeconds=1)
    final = job.wait_for("Failed")
    assert (final["phase"], final["reason"]) == ("Failed", "DeadlineExceeded")
    assert final["checkpoint"]["modelVersion"] >= reached
    until(lambda: all(pod["status"]["phase"] != "Running" for pod in job.pods()))

    job.patch(ttlSecondsAfterFinished=2)
    space.kubectl("wait", job.ref, "--for=delete", "--timeout=60s")
    assert json.loads(space.shoal("inspect", "/data/runs/late", "--checkpoint=latest", "--json"))


def test_crashes_use_up_the_backoff_limit_and_their_pods_stay(space):
    crashing = {"spec": {"containers": [{"name": "shoal", "args": ["worker", "--nonsense"]}]}}
    job = space.start("crashing", quick(backoffLimit=4, worker={"template": crashing}))
    final = job.wait_for("Failed")
    assert final["reason"] == "BackoffLimitExceeded"
    assert [crash["number"] for crash in final["crashes"]] == [1, 2, 3, 4, 5]
    kept = job.pods()
    assert uids(kept) == sorted(crash["uid"] for crash in final["crashes"][-3:])
    assert "--name is required" in space.kubectl("logs", names(kept)[0])


def test_a_job_that_is_applied_again_resumes_and_ignores_the_old_pods(space):
    spec = endless(checkpoint={"everySeconds": 0.5}, training={"batchSize": 16})
    job = space.start("twice", spec)
    saved = rest_shows(job, lambda status: status.get("checkpoint"))["checkpoint"]["modelVersion"]
    old = job.pods()
    hold, release = ({"metadata": {"finalizers": f}} for f in (["example.com/hold"], None))
    space.kubectl("patch", "pods", *names(old), "--type=merge", "-p", json.dumps(hold))
    try:
        job.delete()
        space.start("twice", spec)
        until(lambda: job.status().get("phase") == "Running")
        status = rest_shows(job, lambda s: s["workers"]["replicas"] == 2 and s["records"]["total"])
        assert status["modelVersion"] >= saved
        assert "resuming" in json.dumps(job.rest("/v1/job/events"))
        assert not {member["uid"] for member in status["workers"]["members"]} & set(uids(old))
        assert len(job.pods()) == 2 * len(old)
        trains(job)
    finally:
        space.kubectl("patch", "pods", *names(old), "--type=merge", "-p", json.dumps(release))


def test_an_output_has_one_writer(space):
    first = space.start("first", endless())
    trains(first)
    second = space.start("second", endless(output="/data/runs/../runs/first/"))
    final = second.wait_for("Failed")
    assert final["reason"] == "OutputInUse" and "the job first" in final["message"]
    assert trains(first)["master"]["restarts"] == 0
