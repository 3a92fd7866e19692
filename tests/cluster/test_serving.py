"""`shoal serve` as the chart runs it."""

import csv
import io
import json

import pytest
import yaml

from tests.cluster.helpers import names, quick
from tools.cluster import CHART, CommandError, until

COLUMNS = [f"I{i}" for i in range(1, 14)] + [f"C{i}" for i in range(1, 27)]


def test_a_server_waits_for_its_job_and_then_predicts_as_the_command_does(cluster, space):
    run = "/data/runs/predicted"
    settings = {
        "run": run,
        "follow": "true",
        "namespace": space.name,
        "volumes[0].name": "data",
        "volumes[0].persistentVolumeClaim.claimName": "shoal-data",
        "volumeMounts[0].name": "data",
        "volumeMounts[0].mountPath": "/data",
        "volumeMounts[0].readOnly": "true",
    }
    values = [f"--set=servers.clicks.{name}={value}" for name, value in settings.items()]
    repository, _, tag = cluster.image.rpartition(":")
    image = f"--set=image.repository={repository},image.tag={tag}"
    # Helm would wait for it to be ready, which it must not be yet.
    rendered = cluster.helm("template", CHART, "--show-only=templates/servers.yaml", image, *values)
    service = f"/api/v1/namespaces/{space.name}/services/clicks-serve:8080/proxy"

    def pods():
        return space.list("pods", "-l", "app.kubernetes.io/instance=clicks-serve")

    def container():
        return next(
            (one for pod in pods() for one in pod["status"].get("containerStatuses", [])), {}
        )

    def served_version():
        try:
            return json.loads(space.kubectl("get", "--raw", f"{service}/v1/model"))["modelVersion"]
        except CommandError:
            return None

    space.kubectl("apply", "-f", "-", text=rendered)
    try:
        until(lambda: container().get("started"))
        until(lambda: "waiting for a model" in space.kubectl("logs", *names(pods())))
        assert not container()["ready"]
        final = space.start("predicted", quick()).wait_for("Finished")
        assert final["phase"] == "Succeeded"
        until(lambda: served_version() == final["modelVersion"])

        kept = (f"--keep={column}" for column in COLUMNS)
        printed = space.shoal("predict", run, "/data/clicks/eval.tsv", *kept)
        records = list(csv.DictReader(io.StringIO(printed)))[:20]
        expected = [float(record.pop("prediction")) for record in records]
        answer = space.kubectl(
            "create", "--raw", f"{service}/v1/predict", "-f", "-", text=json.dumps(records)
        )
        served = [one["prediction"] for one in json.loads(answer)["predictions"]]
        assert served == pytest.approx(expected, abs=1e-5)
        assert container()["restartCount"] == 0
    finally:
        space.kubectl("delete", "-f", "-", "--wait=false", text=rendered)


def test_a_server_gets_its_token_and_its_certificate_from_secrets(cluster):
    values = "--set=servers.a.run=/out,servers.a.tokenSecret=callers,servers.a.tlsSecret=cert"
    rendered = cluster.helm("template", CHART, "--show-only=templates/servers.yaml", values)
    [pod] = (
        one["spec"]["template"]["spec"]
        for one in yaml.safe_load_all(rendered)
        if one["kind"] == "Deployment"
    )
    [container] = pod["containers"]
    [volume] = (
        one["name"] for one in pod["volumes"] if one.get("secret") == {"secretName": "cert"}
    )
    [folder] = (one["mountPath"] for one in container["volumeMounts"] if one["name"] == volume)
    assert {"--require-token", f"--tls={folder}"} <= set(container["args"])
    token = {"secretKeyRef": {"name": "callers", "key": "token"}}
    assert {"name": "SHOAL_TOKEN", "valueFrom": token} in container["env"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("servers.a.follow=true", "run"),
        ("servers.a.run=/out,servers.a.folow=true", "folow"),
        ("servers.a.run=/out,servers.a.follow=true,servers.a.checkpoint=3", "not both"),
    ],
)
def test_a_bad_server_is_refused(cluster, values, complaint):
    with pytest.raises(CommandError) as refusal:
        cluster.helm("template", CHART, f"--set={values}")
    assert complaint in str(refusal.value).partition("Error:")[2]
