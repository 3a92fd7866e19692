"""The servers do as their /openapi.json says, in schemathesis' judgement."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import threading

import pytest
import schemathesis
from schemathesis.specs.openapi import checks

from tests.e2e.helpers import eventually
from tests.e2e.monitoring import bearer, get, listening_at, lone_master, running
from tests.e2e.observability.streams import start_stream
from tests.e2e.ports import token_of
from tests.e2e.serving import Server
from tools.job import SHOAL

TOKEN = "secret"
ENVIRONMENT = {**os.environ, "SHOAL_TOKEN": TOKEN}
ANSWER_CHECKS = [checks.status_code_conformance, checks.response_schema_conformance]

# A server reads records as leniently as files, and refuses some for reasons that no schema can say.
ANSWERS_ONLY = "--exclude-checks=negative_data_rejection,positive_data_acceptance"


@pytest.fixture(autouse=True)
def without_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def assert_conforms(work, address, *options):
    url = f"http://{address.removeprefix('http://')}/openapi.json"
    command = [sys.executable, "-m", "schemathesis.cli", "run", url, "--checks=all"]
    settings = ["--generation-deterministic", "--max-examples=10", "--suppress-health-check=all"]
    subprocess.run(
        [*command, *settings, "--phases=coverage,fuzzing", "--request-timeout=60", *options],
        cwd=work.folder,
        check=True,
    )


def put(address, path, body):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("PUT", path, json.dumps(body), bearer(TOKEN))
        return json.load(connection.getresponse())


@contextlib.contextmanager
def acknowledging(address):
    """A scale request waits for the reconciler. This one takes note, and starts nothing."""
    done = threading.Event()

    def acknowledge():
        seen = 0
        while not done.wait(0.02):
            supervision = {"replicas": {"workers": 0, "ps": 1}, "scaleRequest": seen}
            seen = put(address, "/v1/job/supervision", supervision).get("scaleRequest", 0)

    thread = threading.Thread(target=acknowledge)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def described(address):
    return schemathesis.openapi.from_dict(json.loads(get(address, "/openapi.json")[1]))


def test_what_a_job_and_its_server_answer(work):
    job = work.start(work.proof(2000, data={"evalFraction": 0.1}, training={"epochs": 10_000}))
    job.wait_for(lambda status: status["evaluations"] and "checkpoint" in status)
    with_workers = described(job.url)["/v1/job"]["GET"].Case()
    with_workers.call_and_validate(base_url=job.url, checks=ANSWER_CHECKS)
    job.scale(workers=0)
    assert_conforms(work, job.url, "--include-method=GET")

    server = work.enter_context(Server(work.output, "--checkpoint=latest")).ready()
    assert_conforms(work, listening_at(server.process), ANSWERS_ONLY)


def test_what_a_master_takes(work):
    manifest = work.manifest(work.proof(10, ps={"partitions": 4096}))
    rest, _ = work.enter_context(lone_master(manifest, ENVIRONMENT))
    shown = f"--header=Authorization: Bearer {TOKEN}"
    with acknowledging(rest):
        assert_conforms(work, rest, shown, "--include-path=/v1/job/scale")


def test_what_a_stream_answers_and_takes(work):
    job = start_stream(work)
    api = described(job.url)
    for path in ("/v1/job", "/v1/job/history"):
        api[path]["GET"].Case().call_and_validate(base_url=job.url, checks=ANSWER_CHECKS)

    def roll_back(body, token):
        case = api["/v1/job/rollback"]["POST"].Case(body=body, headers=bearer(token))
        return case.call_and_validate(base_url=job.url, checks=ANSWER_CHECKS)

    token, before = token_of(job), job.wait_for(bool)["stream"]["published"]
    assert roll_back({}, "wrong").status_code == 401
    for bad in ({"to": "0"}, {"skipUntil": "soon"}):
        assert roll_back(bad, token).status_code == 400
    after = roll_back({"to": None, "skip": True}, token).json()["stream"]["published"]
    assert after["modelVersion"] == before["modelVersion"]
    assert after["number"] == before["number"] + 1
    api["/v1/job/events"]["GET"].Case().call_and_validate(base_url=job.url, checks=ANSWER_CHECKS)


def test_the_answers_that_random_requests_do_not_reach(work):
    manifest = work.manifest(work.proof(10))
    work.write("proof.csv", "lacks,both\n1,1\n")
    rest, rpc = work.enter_context(lone_master(manifest, ENVIRONMENT))
    api = described(rest)

    def answer(path, body, **headers):
        case = api[path]["PUT"].Case(body=body, headers=bearer(TOKEN) | headers)
        response = case.call(base_url=f"http://{rest}")
        case.validate_response(response, checks=ANSWER_CHECKS)
        return response.status_code

    assert answer("/v1/job/supervision", {"replicas": {"workers": 1, "ps": 1}}) == 200
    assert answer("/v1/job/supervision", {}) == 400
    assert answer("/v1/job/scale", {"ps": 1}, Host="example.com") == 403
    worker = running(
        SHOAL, "worker", "--name=w", f"--master={rpc}", cwd=work.folder, env=ENVIRONMENT
    )
    work.enter_context(worker)
    eventually(lambda: json.loads(get(rest, "/v1/job")[1])["phase"] == "Failed")
    assert answer("/v1/job/scale", {"ps": 1}) == 409
