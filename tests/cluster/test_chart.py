"""The chart, and the operator as it installs it."""

import base64
import contextlib
import subprocess

import pytest
import yaml

from tests.cluster.helpers import quick
from tools.cluster import CHART, OWN_KUBECONFIG, CommandError, call, manifest, until
from tools.job import ROOT, SHOAL


def test_the_plain_manifests_are_the_chart(cluster):
    rendered = call(*cluster.prefix, ROOT / "deploy/render.sh")
    stored = (ROOT / "deploy/shoal.yaml").read_text()
    assert list(yaml.safe_load_all(stored)) == list(yaml.safe_load_all(rendered)), "make manifests"
    cluster.kubectl("apply", "--dry-run=client", "-f", ROOT / "deploy/shoal.yaml")


def test_a_misspelt_value_is_refused(cluster):
    cluster.helm("lint", "--strict", CHART)
    with pytest.raises(CommandError, match="replicaCount"):
        cluster.helm("template", CHART, "--set", "replicaCount=2")


def can(space, who, *action):
    try:
        return space.kubectl("auth", "can-i", f"--as={who}", *action) == "yes\n"
    except CommandError:
        return False


def test_who_may_do_what(cluster, space):
    for role in ("view", "edit"):
        space.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}er")
    until(lambda: can(space, "editer", "patch", "shoaljobs", "--subresource=scale"))
    assert can(space, "editer", "create", "shoaljobs")
    assert not can(space, "editer", "patch", "shoaljobs", "--subresource=status")
    assert can(space, "viewer", "list", "shoaljobs")
    assert not can(space, "viewer", "delete", "shoaljobs")

    operator = f"system:serviceaccount:{cluster.home}:shoal-operator"
    assert can(space, operator, "create", "pods")
    for action in (["list", "secrets"], ["create", "shoaljobs"], ["patch", "pods"]):
        assert not can(space, operator, *action)


def test_with_a_list_of_namespaces_it_has_rights_in_those_alone(cluster, space):
    with cluster.namespace() as second, cluster.namespace() as unlisted:
        cluster.install(f"namespaces={{{space.name},{second.name}}}")
        try:
            ignored = unlisted.start("ignored", quick(suspend=True))
            second.start("listed", quick(suspend=True)).wait_for("Suspended")
            assert space.start("listed", quick()).wait_for("Finished")["phase"] == "Succeeded"
            assert ignored.status() == {}
            operator = f"system:serviceaccount:{cluster.home}:shoal-operator"
            assert not can(unlisted, operator, "get", "secrets")
        finally:
            cluster.install()
        ignored.wait_for("Suspended")


def test_a_new_operator_pages_through_idle_jobs_and_writes_nothing(cluster, space):
    jobs = 110
    space.apply(*(manifest(f"idle{i}", quick(suspend=True)) for i in range(jobs)))
    until(lambda: cluster.metrics()['shoal_operator_jobs{phase="Suspended"}'] == jobs)
    until(lambda: len(space.list("events", "--field-selector=reason=Suspended")) >= jobs)
    cluster.install("podLabels.generation=next")
    try:
        until(lambda: cluster.metrics().get("shoal_operator_pass_seconds_count", 0) >= jobs)
        until(lambda: cluster.metrics()['shoal_operator_jobs{phase="Suspended"}'] == jobs)
        assert cluster.metrics()["shoal_operator_leader"] == 1
        assert cluster.writes() == 0
    finally:
        space.kubectl("delete", "--raw", f"/apis/shoal.dev/v1/namespaces/{space.name}/shoaljobs")
        cluster.install()


@contextlib.contextmanager
def operator_outside(cluster, credentials):
    """In place of the chart's. Yields a function that returns what it has logged so far."""
    cluster.install("replicas=0")
    server = cluster.kubectl("config", "view", "--minify", "-o=jsonpath={..server}")
    log = credentials / "log"
    options = [f"--api-server={server}", f"--credentials={credentials}", "--listen=127.0.0.1:0"]
    command = [*cluster.prefix, SHOAL, "operator", f"--image={cluster.image}", *options]
    with log.open("w") as written, subprocess.Popen(command, stderr=written) as process:
        try:
            yield log.read_text
        finally:
            process.terminate()
            exit_status = process.wait(timeout=30)
            cluster.install()
    assert exit_status == 0


def good_credentials(cluster):
    authority = "-o=jsonpath={..certificate-authority-data}"
    encoded = cluster.kubectl("config", "view", "--flatten", "--minify", authority)
    return {
        "ca.crt": base64.b64decode(encoded).decode(),
        "token": cluster.kubectl("create", "token", "-n", cluster.home, "shoal-operator").strip(),
        "namespace": cluster.home,
    }


def test_it_takes_up_a_new_token_and_trusts_the_clusters_authority_alone(cluster, tmp_path):
    good = good_credentials(cluster)
    key = ["-newkey", "ed25519", "-noenc", "-keyout", tmp_path / "key"]
    call("openssl", "req", "-x509", *key, "-subj", "/CN=other", "-out", tmp_path / "ca.crt")
    (tmp_path / "namespace").write_text(cluster.home)
    (tmp_path / "token").write_text("expired")
    with operator_outside(cluster, tmp_path) as log:
        until(lambda: "peer certificate" in log())
        (tmp_path / "ca.crt").write_text(good["ca.crt"])
        until(lambda: "Unauthorized" in log())
        (tmp_path / "token").write_text(good["token"])
        until(lambda: "is the leader" in log(), timeout=45)
        assert good["token"] not in log()


@pytest.mark.skipif(bool(OWN_KUBECONFIG), reason="this machine may have no route to its pods")
def test_an_operator_outside_the_cluster_runs_several_jobs(cluster, space, tmp_path):
    for name, text in good_credentials(cluster).items():
        (tmp_path / name).write_text(text)
    with operator_outside(cluster, tmp_path):
        jobs = [space.start(f"outside{i}", quick()) for i in range(3)]
        bad = space.start("outside-bad", quick(output="/tmp/out"))
        assert [job.wait_for("Finished")["phase"] for job in jobs] == ["Succeeded"] * 3
        assert bad.wait_for("Failed")["reason"] == "InvalidSpec"
