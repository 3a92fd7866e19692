"""Mutual TLS and network policies. The cluster may accept the policies without enforcing them."""

import base64
import subprocess
import sys

import pytest

from tests.cluster.helpers import endless, is_described, names, quick, rest_shows
from tests.e2e.certificates import FILES, issue
from tools.cluster import CHART, OWN_KUBECONFIG, CommandError, until


def test_the_operator_makes_a_job_its_certificates(space):
    security = {"mutualTls": True, "tokenForReading": True}
    job = space.start("encrypted", quick(security=security, ps={"replicas": 2}))
    [pod] = until(lambda: job.pods("master"))
    assert {"name": "SHOAL_TLS", "value": "/etc/shoal-tls"} in pod["spec"]["containers"][0]["env"]
    assert job.wait_for("Finished")["phase"] == "Succeeded"
    secret = space.get("secret/encrypted-tls")
    assert set(secret["data"]) == set(FILES)
    assert secret["metadata"]["ownerReferences"][0]["name"] == "encrypted"


# It writes every packet of the cluster's own network to its output.
SNIFFER = """
import socket, sys
every_protocol = socket.htons(3)
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, every_protocol)
while True:
    sys.stdout.buffer.write(wire.recv(1 << 16))
    sys.stdout.flush()
"""


@pytest.mark.skipif(bool(OWN_KUBECONFIG), reason="it listens on the network of ../shared")
def test_under_mutual_tls_the_token_never_crosses_the_network_in_the_clear(space, tmp_path):
    def scale(scheme):
        host = space.get("service/secretive-master")["spec"]["clusterIP"]
        url = f"{scheme}://{host}:8080"
        return space.kubectl("exec", "secretive-ps-0", "--", "shoal", "scale", url, "--ps=2")

    with (
        (tmp_path / "packets").open("wb") as packets,
        subprocess.Popen(
            [*space.cluster.prefix, sys.executable, "-c", SNIFFER], stdout=packets
        ) as tap,
    ):
        try:
            until(lambda: (tmp_path / "packets").stat().st_size)
            job = space.start(
                "secretive", endless(security={"mutualTls": True}, worker={"replicas": 0})
            )
            rest_shows(job, lambda status: status["ps"]["replicas"] == 1)
            with pytest.raises(CommandError, match="may not cross the network in the clear"):
                scale("http")
            scale("https")
            rest_shows(job, lambda status: status["ps"]["replicas"] == 2)
        finally:
            tap.kill()
    heard = (tmp_path / "packets").read_bytes()
    token = base64.b64decode(space.get("secret/secretive-token")["data"]["token"])
    assert b"PUT /v1/job/scale" in heard
    assert b"Bearer " + token not in heard and b"/v1/job/supervision" not in heard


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
