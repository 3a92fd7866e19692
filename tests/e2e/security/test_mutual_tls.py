"""spec.security.mutualTls."""

import os
import socket
import stat
from pathlib import Path
from signal import SIGKILL

import grpc
import psutil
import pytest

from tests.e2e.certificates import FILES, issue
from tests.e2e.helpers import Workspace, attempt, eventually, has_replicas, trained_past
from tests.e2e.ports import METHODS, channel_to, connect, grpc_port, outcome, rest_of, token_of
from tests.e2e.programs import example
from tools.job import pids

MUTUAL_TLS = {"mutualTls": True}


def start_paused(work):
    spec = work.proof(40_000, worker={"replicas": 0}, security=MUTUAL_TLS)
    job = work.start(spec, env={**os.environ, "TMPDIR": str(work.folder)})
    job.wait_for(has_replicas("ps", 1))
    return job


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("paused")) as work:
        yield start_paused(work)


def folder_of(job):
    [master] = pids(job.wait_for(bool), "master")
    return Path(psutil.Process(master).environ()["SHOAL_TLS"])


def pem_in(folder):
    return [(folder / name).read_bytes() for name in FILES]


def test_a_job_outlives_a_move_and_a_master_and_removes_its_certificates(work):
    job = start_paused(work)
    folder = folder_of(job)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    job.scale(workers=1)
    job.wait_for(trained_past(0))
    job.scale(workers=0, ps=2)
    job.wait_for(lambda status: [ps["partitions"] for ps in status["ps"]["members"]] == [4, 4])
    eventually(lambda: "Moved" in {event["type"] for event in job.events()})
    assert job.signal(*pids(job.wait_for(bool), "master"), SIGKILL)
    job.wait_for(lambda status: status["master"]["restarts"] == 1 and status["ps"]["replicas"] == 2)
    job.scale(workers=2)
    work.assert_exactly_once(job.finish())
    assert not folder.exists()


def test_programs_and_model_servers_need_no_change(work, examples):
    spec = example(examples, "model_server", security=MUTUAL_TLS)
    assert work.train(spec)["phase"] == "Succeeded"


@pytest.mark.parametrize("role", METHODS)
def test_a_call_needs_both_the_certificate_and_the_token(paused, work, role):
    port = grpc_port(paused.wait_for(bool), role)
    authority, *own = pem_in(folder_of(paused))
    _, *foreign = pem_in(folder_of(start_paused(work)))

    def calling(credentials, token):
        with channel_to(port, credentials) as channel:
            return {outcome(channel, method, token) for method in METHODS[role]}

    token = token_of(paused)
    assert calling(grpc.ssl_channel_credentials(authority, *own), token) == {"OK"}
    assert calling(grpc.ssl_channel_credentials(authority, *own), None) == {"UNAUTHENTICATED"}
    assert calling(grpc.ssl_channel_credentials(authority, *foreign), token) == {"UNAVAILABLE"}
    assert calling(grpc.ssl_channel_credentials(authority), token) == {"UNAVAILABLE"}
    assert calling(None, token) == {"UNAVAILABLE"}


def test_a_handshake_runs_out_of_time_and_a_member_does_not(paused):
    status = paused.wait_for(bool)
    port = grpc_port(status, "master")
    ps = psutil.Process(pids(status, "ps")[0])

    def links():
        return [c.laddr for c in ps.net_connections() if c.raddr and c.raddr.port == port]

    before = links()
    with connect(port) as stalled:
        stalled.sendall(b"\x16")
        assert rest_of(stalled) == b""
    paused.wait_for(bool)
    assert links() == before != []


def take_from_another(name):
    return lambda folder: (issue(folder / "other") / name).rename(folder / name)


@pytest.mark.parametrize(
    ("issued", "spoil", "phrases"),
    [
        ({}, lambda folder: (folder / "tls.key").unlink(), ["tls.key", "must name a folder"]),
        ({}, lambda folder: (folder / "ca.crt").write_text("?"), ["ca.crt must hold"]),
        ({}, take_from_another("tls.key"), ["tls.key must hold the private key of tls.crt"]),
        ({}, take_from_another("ca.crt"), ["tls.crt cannot be used", "signed by ca.crt"]),
        ({"name": "other"}, bool, ["hostname mismatch", "shoal-job"]),
        ({"uses": "serverAuth"}, bool, ["purpose", "servers and clients"]),
    ],
    ids=["missing", "garbled", "other key", "other authority", "other name", "servers only"],
)
def test_a_process_with_bad_certificates_does_not_start(tmp_path, issued, spoil, phrases):
    folder = issue(tmp_path / "tls", **issued)
    spoil(folder)
    env = {"SHOAL_TOKEN": "secret", "SHOAL_TLS": str(folder)}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        master = f"127.0.0.1:{silent.getsockname()[1]}"
        for role in ("ps", "worker"):
            done = attempt(role, "--name", role, "--master", master, env=env)
            assert done.returncode != 0
            assert all(phrase in done.stderr for phrase in [str(folder), *phrases]), done.stderr


def test_a_master_that_is_to_use_certificates_does_not_start_without(work):
    manifest = work.manifest(work.proof(1, security=MUTUAL_TLS))
    ports = ("--listen", "127.0.0.1:0", "--rpc", "127.0.0.1:0")
    done = attempt("master", manifest, *ports, env={"SHOAL_TOKEN": "secret"})
    assert done.returncode == 2
    assert "spec.security.mutualTls: set SHOAL_TLS" in done.stderr
