"""Who may ask `shoal serve`."""

import http.client
import os
import ssl

import pytest

from tests.e2e import certificates
from tests.e2e.helpers import assert_fails, attempt
from tests.e2e.serving import Server
from tests.e2e.trained import trained

PROBES = ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready")
OTHERS = ("/v1/model", "/metrics", "/openapi.json", "/v2", "/v2/models/a", "/v2/models/a/ready")
POSTS = ("/v1/predict", "/v1/rank", "/v1/retrieve", "/v2/models/a/infer")


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return trained("mf-regression-plain", tmp_path_factory).output


def statuses(server, **headers):
    calls = [("GET", path) for path in OTHERS] + [("POST", path) for path in POSTS]
    return {server.call(method, path, "{}", headers)[0] for method, path in calls}


def test_only_the_probes_answer_without_the_token(output):
    environment = os.environ | {"SHOAL_TOKEN": "sesame\n"}
    with Server(output, "--require-token", "--name=a", env=environment) as server:
        assert {server.ready().call("GET", path)[0] for path in PROBES} == {200}
        assert statuses(server) == statuses(server, Authorization="Bearer sesam") == {401}
        assert statuses(server, Authorization="Bearer sesame") == {200, 400}
        assert "sesame" not in server.log()
    done = attempt("serve", output, "--require-token", env={"SHOAL_TOKEN": ""})
    assert_fails(done, 2, "SHOAL_TOKEN")


def test_on_loopback_a_web_page_cannot_reach_it_by_a_name_of_its_own(output):
    with Server(output, "--name=a") as server:
        assert statuses(server.ready(), Host="pages.example:8080") == {403}
        assert statuses(server, Host="localhost:8080") == {200, 400}


def test_it_speaks_tls_with_the_users_certificate(output, tmp_path):
    folder = certificates.issue(tmp_path / "tls", name="localhost", uses="serverAuth")
    context = ssl.create_default_context(cafile=(folder / "ca.crt").rename(tmp_path / "ca.crt"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with Server(output, "--tls", folder) as server:
        connection = http.client.HTTPSConnection("localhost", server.ready().port, context=context)
        connection.request("POST", "/v1/predict", "{}")
        assert b"predictions" in connection.getresponse().read()
        connection.close()

    (folder / "ca.key").replace(folder / "tls.key")
    assert_fails(attempt("serve", output, "--tls", folder), 1, "--tls", "private key of tls.crt")
    assert_fails(attempt("serve", output, "--tls", tmp_path), 1, "--tls", "tls.crt")
