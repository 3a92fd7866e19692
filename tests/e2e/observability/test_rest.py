"""The master's REST routes."""

import json

import pytest

from tests.e2e.helpers import Workspace, assert_fails, attempt, has_replicas
from tests.e2e.ports import call, token_of
from tools.job import shoal


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("paused")) as work:
        job = work.start(work.proof(1000, worker={"replicas": 0}))
        job.wait_for(has_replicas("ps", 1))
        yield job


def test_the_status_has_every_documented_field(paused):
    status = paused.wait_for(has_replicas("ps", 1))
    assert status["phase"] == "Pending"
    assert {"name", "activity", "message", "modelVersion", "epoch", "epochs", "evaluations"} <= set(
        status
    )
    assert set(status["records"]) == {"total", "trained", "skipped", "perSecond"}
    assert set(status["tasks"]) == {"total", "done", "running", "requeued"}
    assert set(status["gradients"]) == {"accepted", "stale", "duplicate"}
    assert status["workers"] == {"desired": 0, "replicas": 0, "members": []}
    assert set(status["ps"]["members"][0]) == {
        "id",
        "state",
        "pid",
        "partitions",
        "rows",
        "memoryBytes",
        "metricsAddress",
    }
    for run in (paused.output, paused.url):
        assert json.loads(shoal("status", run, "--json"))["master"] == status["master"]


def test_probes(paused):
    assert call(paused, "GET", "/healthz") == call(paused, "GET", "/readyz?x=1") == (200, "ok\n")


def test_scaling_over_rest_and_by_url(paused):
    code, body = call(paused, "PUT", "/v1/job/scale", '{"ps": 2}', token_of(paused))
    assert (code, json.loads(body)["ps"]["desired"]) == (200, 2)
    paused.wait_for(has_replicas("ps", 2))
    assert_fails(attempt("scale", paused.url, "--ps", 1), 1, "SHOAL_TOKEN")
    shoal("scale", paused.url, "--ps", 1, env={"SHOAL_TOKEN": token_of(paused)})
    assert paused.wait_for(has_replicas("ps", 1))["workers"]["desired"] == 0


@pytest.mark.parametrize(
    ("method", "path", "body", "code", "phrase"),
    [
        ("GET", "/v1/jobs", None, 404, "/v1/job"),
        ("POST", "/v1/job/scale", "{}", 405, "PUT"),
        ("PUT", "/v1/job/scale", "{}", 400, "workers"),
        ("PUT", "/v1/job/scale", "four", 400, "not valid JSON"),
        ("PUT", "/v1/job/scale", "[" * 100_000, 400, "not valid JSON"),
        ("PUT", "/v1/job/scale", '{"worker": 1}', 400, 'did you mean "workers"'),
        ("PUT", "/v1/job/scale", '{"workers": -1}', 400, "at least 0"),
        ("PUT", "/v1/job/scale", '{"workers": 1.5}', 400, "whole number"),
        ("PUT", "/v1/job/scale", '{"workers": 1, "ps": 9}', 400, "at most 8"),
        ("PUT", "/v1/job/rollback", "{}", 405, "POST"),
        ("POST", "/v1/job/rollback", '{"skp": true}', 400, 'did you mean "skip"'),
        ("POST", "/v1/job/rollback", "{}", 400, "only a job with spec.data.stream"),
        ("PUT", "/v1/job/scale", " " * 2_000_000, 413, "1 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_changes_nothing(paused, method, path, body, code, phrase):
    found, text = call(paused, method, path, body, token_of(paused))
    error = json.loads(text)["error"]
    assert found == code
    assert error["code"]
    assert phrase in error["message"]
    assert paused.wait_for(bool)["workers"]["desired"] == 0
