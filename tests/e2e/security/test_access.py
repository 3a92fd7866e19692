"""Who may talk to a job, and who gets to see its token."""

import json
import stat

import h2.connection
import psutil
import pytest

from tests.e2e.helpers import Workspace, assert_fails, attempt, contents, eventually, has_replicas
from tests.e2e.ports import (
    METHODS,
    call,
    channel_to,
    connect,
    grpc_headers,
    grpc_port,
    listening,
    outcome,
    token_of,
)

READING = ("/v1/job", "/v1/job/events", "/v1/job/history", "/v1/job/partitions")


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("paused")) as work:
        job = work.start(work.proof(1000, worker={"replicas": 0}))
        job.wait_for(has_replicas("ps", 1))
        yield job


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("private")) as work:
        spec = work.proof(1000, worker={"replicas": 0}, security={"tokenForReading": True})
        job = work.start(spec)
        eventually(lambda: (job.output / "status.json").exists())
        yield job


@pytest.fixture
def wrong_tokens(paused, private):
    return (None, token_of(private), token_of(paused)[:-1], token_of(paused) + "0")


def members(job):
    status = job.wait_for(bool)
    return [
        (status[role]["desired"], [member["id"] for member in status[role]["members"]])
        for role in ("workers", "ps")
    ]


@pytest.mark.parametrize(
    ("method", "path"),
    [("PUT", "/v1/job/scale"), ("PUT", "/v1/job/supervision"), ("POST", "/v1/job/rollback")],
)
def test_a_change_needs_the_token(paused, wrong_tokens, method, path):
    for token in wrong_tokens:
        assert call(paused, method, path, '{"workers": 1}', token)[0] == 401
    assert members(paused) == [(0, []), (1, ["ps-0"])]


@pytest.mark.parametrize(
    ("role", "method"), [(role, method) for role in METHODS for method in METHODS[role]]
)
def test_every_grpc_call_needs_the_token(paused, wrong_tokens, role, method):
    port = grpc_port(paused.wait_for(bool), role)
    for token in wrong_tokens:
        with channel_to(port) as channel:
            assert outcome(channel, method, token, bytes(1000)) == "UNAUTHENTICATED"
        with channel_to(port) as channel:
            assert outcome(channel, method, token_of(paused)) == "OK"
            assert outcome(channel, method, token, b"") == "UNAUTHENTICATED"
    assert members(paused) == [(0, []), (1, ["ps-0"])]


@pytest.mark.parametrize("role", METHODS)
def test_the_token_counts_however_its_header_is_encoded(paused, role):
    """A service mesh's proxy writes a header in Huffman code, so its bytes are not the token's."""
    client = h2.connection.H2Connection()
    client.initiate_connection()

    def status_of(token):
        stream = client.get_next_available_stream_id()
        client.send_headers(stream, grpc_headers(METHODS[role][0], token), end_stream=True)
        sent = client.data_to_send()
        assert token.encode() not in sent
        connection.sendall(sent)
        while received := connection.recv(4096):
            for event in client.receive_data(received):
                if status := dict(getattr(event, "headers", [])).get(b"grpc-status"):
                    return int(status)
        return None

    token = token_of(paused)
    with connect(grpc_port(paused.wait_for(bool), role)) as connection:
        assert [status_of(shown) for shown in (token, token, token + "0")] == [0, 0, 16]


@pytest.mark.parametrize("role", ["worker", "ps"])
def test_another_jobs_process_cannot_join(paused, private, role):
    master = f"127.0.0.1:{grpc_port(paused.wait_for(bool), 'master')}"
    env = {"SHOAL_TOKEN": token_of(private)}
    done = attempt(role, "--name", "stranger", "--master", master, env=env)
    assert_fails(done, 1, "needs the job's token")
    assert token_of(private) not in done.stderr
    assert "stranger" not in json.dumps(paused.events())


def test_reading_can_need_the_token(paused, private):
    for path in READING:
        assert call(paused, "GET", path)[0] == 200
        assert call(private, "GET", path)[0] == 401
        assert call(private, "GET", path, token=token_of(paused))[0] == 401
        assert call(private, "GET", path, token=token_of(private))[0] == 200
    for path in ("/", "/healthz", "/readyz"):
        assert call(private, "GET", path)[0] != 401


def test_a_local_master_answers_only_to_local_names(paused):
    for host in ("localhost", "LocalHost:1", "127.0.0.1", "127.0.0.1:8080", "[::1]", "[::1]:80"):
        assert call(paused, "GET", "/v1/job", Host=host)[0] == 200
    for host in ("shoal.test", "127.0.0.1.shoal.test:80", "localhost.test", "192.0.2.1", "[::2]"):
        for path in ("/", "/v1/job"):
            assert call(paused, "GET", path, token=token_of(paused), Host=host)[0] == 403


def test_a_local_job_is_on_loopback(paused):
    processes = psutil.Process(paused.process.pid).children()
    hosts = [address.ip for process in processes for address in listening(process.pid)]
    assert len(hosts) >= 3
    assert set(hosts) == {"127.0.0.1"}


def test_the_token_is_in_its_file_and_nowhere_else(work):
    with (work.folder / "log").open("w") as log:
        job = work.start(work.proof(1000, worker={"replicas": 0}), stderr=log)
    job.wait_for(has_replicas("ps", 1))
    token = token_of(job)
    assert stat.S_IMODE((job.output / "token").stat().st_mode) == 0o600
    run = psutil.Process(job.process.pid)
    shown = [" ".join(process.cmdline()) for process in [run, *run.children()]]
    shown += [call(job, "GET", path, token=token)[1] for path in ("/", "/metrics", *READING)]
    shown.append(call(job, "PUT", "/v1/job/scale", "{}", token + "0")[1])
    job.scale(workers=1)
    shown.append(json.dumps(job.finish()))
    shown += [text.decode("latin-1") for text, _ in contents(work.folder).values()]
    assert not [text for text in shown if token in text]
