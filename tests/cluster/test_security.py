"""Mutual TLS and network policies. The cluster may accept the policies without enforcing them."""

import pytest

from tests.cluster.helpers import is_described, names, quick
from tests.e2e.certificates import FILES, issue
from tools.cluster import CHART, CommandError, until


def test_the_operator_makes_a_job_its_certificates(space):
    security = {"mutualTls": True, "tokenForReading": True}
    job = space.start("encrypted", quick(security=security, ps={"replicas": 2}))
    [pod] = until(lambda: job.pods("master"))
    assert {"name": "SHOAL_TLS", "value": "/etc/shoal-tls"} in pod["spec"]["containers"][0]["env"]
    assert job.wait_for("Finished")["phase"] == "Succeeded"
    secret = space.get("secret/encrypted-tls")
    assert set(secret["data"]) == set(FILES)
    assert secret["metadata"]["ownerReferences"][0]["name"] == "encrypted"


def test_a_job_waits_for_a_secret_that_it_can_use(space, tmp_path):
    def create_secret(folder):
        files = (f"--from-file={folder / name}" for name in FILES)
        space.kubectl("create", "secret", "generic", "issued", *files)

    job = space.start("own-tls", quick(security={"mutualTls": True, "tlsSecret": "issued"}))
    is_described(job, "spec.security.tlsSecret: the Secret issued: it does not exist")
    create_secret(issue(tmp_path / "bad", name="other"))
    is_described(job, "hostname mismatch")
    assert job.pods() == []
    space.kubectl("delete", "secret", "issued")
    create_secret(issue(tmp_path / "good"))
    assert job.wait_for("Finished")["phase"] == "Succeeded"
    assert "own-tls-tls" not in names(space.list("secrets"))


def test_the_policies_are_accepted_and_a_job_gets_its_own(cluster, space):
    with pytest.raises(CommandError, match="list the namespaces"):
        cluster.helm("template", CHART, "--set", "networkPolicy.enabled=true")
    assert space.list("networkpolicies") == []
    cluster.install(
        "networkPolicy.enabled=true",
        f"networkPolicy.namespaces={{{space.name}}}",
        "networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus",
    )
    try:
        job = space.start("fenced", quick())
        assert job.wait_for("Finished")["phase"] == "Succeeded"
        rules = space.get("networkpolicy/shoal-jobs")["spec"]["ingress"]
        assert [[one["port"] for one in rule["ports"]] for rule in rules] == [[8080], [8080, 8082]]
        assert all(rule["from"] for rule in rules)
        own = {"matchLabels": {"shoal.dev/job-uid": space.get(job.ref)["metadata"]["uid"]}}
        assert space.get("networkpolicy/fenced-pods")["spec"] == {
            "podSelector": own,
            "policyTypes": ["Ingress"],
            "ingress": [{"from": [{"podSelector": own}]}],
        }
    finally:
        cluster.install()
