"""What is wrong with a job or its surroundings is said, and harms no other job."""

import json

import pytest

from tests.cluster.helpers import endless, is_described, names, quick, settles, trains
from tests.e2e.helpers import attempt
from tools.cluster import MOUNTS, CommandError, manifest, until

REFUSED = [
    ("1job", {}, "metadata.name"),
    ("a.b", {}, "metadata.name"),
    ("a" * 63, {}, "metadata.name"),
    ("job", {"training": {"batchSize": 0}}, "spec.training.batchSize"),
    ("job", {"training": {"batchsize": 1}}, "spec.training.batchsize"),
    ("job", {"training": {"epochs": 1.5}}, "spec.training.epochs"),
    ("job", {"training": {"optimizer": {"learningRate": 0}}}, "optimizer.learningRate"),
    ("job", {"model": {"type": "deepFM"}}, "spec.model.type"),
    ("job", {"model": {"hidden": [8, 0]}}, "spec.model.hidden[1]"),
    ("job", {"data": {"train": []}}, "spec.data.train"),
    ("job", {"data": {"stream": {"folder": "/data/clicks"}}}, "spec.data.train"),
    ("job", {"data": {"label": {"columns": [True]}}}, "spec.data.label.columns[0]"),
    ("job", {"ps": {"replicas": 3, "partitions": 2}}, "spec.ps.replicas"),
    ("job", {"worker": {"template": "big"}}, "spec.worker.template"),
]


@pytest.mark.parametrize(("name", "changes", "field"), REFUSED)
def test_the_schema_and_the_parser_refuse_alike(shared_space, tmp_path, name, changes, field):
    bad = manifest(name, quick(**changes))
    with pytest.raises(CommandError) as refusal:
        shared_space.apply(bad)
    assert field in str(refusal.value)
    (tmp_path / "job.json").write_text(json.dumps(bad))
    assert field in attempt("validate", "--no-data", tmp_path / "job.json").stderr


def test_only_some_fields_can_be_edited(space):
    job = space.start("edited", quick(suspend=True, training={"epochs": 2}))
    for field, edit in {
        "spec.data": {"data": {"shuffle": False}},
        "spec.model": {"model": {"hidden": [4]}},
        "spec.training.epochs": {"training": {"epochs": 1}},
        "spec.training.maxStaleness": {"training": {"maxStaleness": 1}},
        "spec.training.optimizer": {"training": {"optimizer": {"learningRate": 1}}},
        "spec.output": {"output": None},
        "spec.ps.partitions": {"ps": {"partitions": 8}},
    }.items():
        with pytest.raises(CommandError, match=field):
            job.patch(**edit)
    job.patch(
        training={"epochs": 3},
        checkpoint={"keep": 1},
        ps={"replicas": 2, "resources": {"limits": {"memory": "1Gi"}}},
        env=[{"name": "A", "value": "b"}],
        image="other:1",
        activeDeadlineSeconds=60,
        ttlSecondsAfterFinished=60,
    )
    until(lambda: job.status().get("observedGeneration") == 2)


def test_what_the_schema_cannot_tell_fails_that_job_alone(cluster, space):
    def template(**parts):
        return {"worker": {"template": parts}}

    scratch = [{"name": "data", "emptyDir": {}}]
    read_only = [{**MOUNTS["volumeMounts"][0], "readOnly": True}]
    many = [{"type": "numeric", "columns": [f"f{i}_1..f{i}_99999"]} for i in range(2000)]
    cases = [
        ({"output": "/tmp/out"}, "spec.output", "own disk"),
        ({"output": "/data/../out"}, "spec.output", "own disk"),
        ({"output": "/database"}, "spec.output", "own disk"),
        ({"output": None}, "spec.output", "absolute path"),
        ({"volumes": scratch}, "spec.output", "emptyDir"),
        ({"volumeMounts": read_only}, "spec.output", "read-only"),
        ({"data": {"label": {"columns": ["clicked"]}}}, "spec.data.label.columns", "clicked"),
        ({"data": {"columns": None, "features": many}}, "spec.data.features[1]", "100,000"),
        ({"env": [{"name": "N", "value": 1}]}, "spec.master", "env.value"),
        (
            template(metadata={"namespace": "default"}),
            "spec.worker.template.metadata.namespace",
            "",
        ),
        (template(metadata={"ownerReferences": []}), "template.metadata.ownerReferences", ""),
        (template(spec={"containers": 7}), "spec.worker.template.spec.containers", "name"),
        (template(spec={"nodeSelecter": {}}), "spec.worker", "nodeSelecter"),
        (template(spec={"containers": [{"name": "shoal", "resources": 7}]}), "spec.worker", ""),
    ]
    restarts = [
        pod["status"]["containerStatuses"][0]["restartCount"] for pod in cluster.operators()
    ]
    jobs = [space.start(f"bad{i}", quick(**case[0])) for i, case in enumerate(cases)]
    good = space.start("a" * 50, quick())
    assert good.wait_for("Finished")["phase"] == "Succeeded"
    for job, (_, field, cause) in zip(jobs, cases, strict=True):
        final = job.wait_for("Failed")
        assert final["reason"] == "InvalidSpec"
        assert field in final["message"] and cause in final["message"]
        assert job.pods() == []
    assert restarts == [
        pod["status"]["containerStatuses"][0]["restartCount"] for pod in cluster.operators()
    ]
    elsewhere = ("pods", "-n", "default", "-l", "shoal.dev/job", "-o", "name")
    assert cluster.kubectl("get", *elsewhere) == ""


def test_a_missing_image_is_named_and_can_be_mended(space):
    never_pull = {"spec": {"containers": [{"name": "shoal", "imagePullPolicy": "Never"}]}}
    job = space.start("imageless", quick(worker={"image": "absent:1", "template": never_pull}))
    is_described(job, "imageless-worker-0 is Pending", "ErrImageNeverPull", "absent:1")
    job.patch(worker={"image": None})
    assert job.wait_for("Finished")["phase"] == "Succeeded"


def test_a_job_trains_with_the_workers_that_it_can_get(space):
    job = space.start("crowded", endless(worker={"replicas": 1}))
    trains(job)
    job.patch(worker={"replicas": 3, "resources": {"limits": {"cpu": "4000"}}})
    is_described(job, "and 1 other pod are Pending", "Unschedulable", "Insufficient cpu")
    assert trains(job)["workers"]["replicas"] == 1

    job.patch(worker={"template": {"spec": {"nodeSelecter": {}}}, "replicas": 4})
    is_described(job, "FailedCreatePod", "nodeSelecter")
    job.patch(worker={"replicas": 1})
    settles(job, workers=1, ps=1)
    assert names(job.pods("worker")) == ["crowded-worker-0"]
    assert job.wait_for("PodsReady")["message"] == ""


def test_an_edit_cannot_move_the_output_of_a_running_job(space):
    job = space.start("moved", endless())
    trains(job)
    job.patch(volumeMounts=[{**MOUNTS["volumeMounts"][0], "subPath": "other"}], ps={"replicas": 2})
    is_described(job, "cannot create a ps pod", "has moved it")
    job.patch(volumeMounts=MOUNTS["volumeMounts"])
    settles(job, workers=2, ps=2)


def test_a_full_quota_is_named_and_the_job_makes_do(space):
    until(lambda: not space.list("pods"))
    quota = {"kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": {"pods": "3"}}}
    space.apply(quota)
    try:
        until(lambda: space.get("quota", "few")["status"])
        job = space.start("rationed", endless())
        is_described(job, "cannot create a worker pod", "exceeded quota: few")
        assert trains(job)["workers"]["replicas"] == 1
        # The waiting worker may well take the place of this ps, and then has to give it back.
        space.kubectl("delete", "pod", "rationed-ps-0")
        settles(job, workers=1, ps=1)
    finally:
        space.kubectl("delete", "quota", "few")
    settles(job, workers=2, ps=1)


def test_an_unwritable_volume_is_named_and_the_master_stays_for_its_log(space):
    stranger = {"spec": {"securityContext": {"runAsUser": 7, "runAsGroup": 7, "fsGroup": None}}}
    job = space.start(
        "locked", quick(output="/data/clicks/out", master={"template": stranger}, leaseSeconds=0.5)
    )
    assert job.wait_for("Failed")["reason"] == "StorageError"
    is_described(job, "/data/clicks/out", "Permission denied")
    assert names(job.pods()) == ["locked-master"]
    assert "Permission denied" in space.kubectl("logs", "locked-master")


def test_a_ps_that_outgrows_its_memory_is_named(space):
    tight = {"resources": {"limits": {"memory": "48Mi"}}}
    wide = {"type": "fm", "embeddingDim": 512}
    job = space.start("hungry", quick(model=wide, ps=tight, backoffLimit=1))
    assert job.wait_for("Failed")["reason"] == "BackoffLimitExceeded"
    is_described(job, "hungry-ps-0 crashed", "OOMKilled at its memory limit of 48Mi")


def test_an_object_that_is_in_the_way_is_left_alone(space):
    space.kubectl("create", "secret", "generic", "blocked-token", "--from-literal=mine=1")
    job = space.start("blocked", quick())
    is_described(job, "secrets/blocked-token exists and is not this job's")
    assert list(space.get("secret", "blocked-token")["data"]) == ["mine"]
    space.kubectl("delete", "secret", "blocked-token")
    assert job.wait_for("Finished")["phase"] == "Succeeded"
