"""Clients that send too much or too little, while a master with little memory runs a job."""

import contextlib
import itertools
import os
import resource

import hpack
import psutil
import pytest

from tests.e2e.helpers import Workspace, eventually, trained_past
from tests.e2e.ports import (
    call,
    channel_to,
    connect,
    grpc_headers,
    grpc_port,
    outcome,
    rest_of,
    token_of,
)
from tools.job import pids

MIB = 1 << 20
SPARE_MEMORY = 400 * MIB
PUT = b"PUT /v1/job/scale HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = PUT + b"Transfer-Encoding: chunked\r\n\r\n"
HTTP2 = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"  # With empty settings.
DATA, HEADERS, CONTINUATION = 0, 1, 9
END_HEADERS = 4


def frame(kind, payload, stream=1, flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def calls(count):
    """Calls without the token, from a client that never acknowledges the server's limits."""
    encoder, headers = hpack.Encoder(), grpc_headers("Master/Attend")
    return b"".join(
        frame(HEADERS, encoder.encode(headers), stream=2 * i + 1, flags=END_HEADERS)
        for i in range(count)
    )


def start(work, **security):
    spec = work.proof(1000, training={"epochs": 100_000}, worker={"replicas": 1}, security=security)
    job = work.start(spec, env={**os.environ, "TMPDIR": str(work.folder)})
    master = psutil.Process(job.wait_for(trained_past(0))["master"]["pid"])
    cap = master.memory_info().data + SPARE_MEMORY
    master.rlimit(resource.RLIMIT_DATA, (cap, cap))
    return job


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    with Workspace(tmp_path_factory.mktemp("limits")) as work:
        yield start(work)


def rest_port(job):
    return int(job.url.rpartition(":")[2])


def assert_goes_on(job):
    before = job.wait_for(bool)["modelVersion"]
    status = job.wait_for(lambda status: status["modelVersion"] > before)
    assert status["master"]["restarts"] == 0


def answer_to_a_gigabyte(port, opening, piece, most=128 * MIB):
    """It must be cut off long before its end."""
    with connect(port) as connection:
        connection.sendall(opening)
        with pytest.raises(ConnectionError):
            for _ in range(most // len(piece)):
                connection.sendall(piece)
        return rest_of(connection)


@contextlib.contextmanager
def crowd(port, opening, size=1000):
    with contextlib.ExitStack() as stack:
        connections = []
        for _ in range(size):
            connections.append(stack.enter_context(connect(port)))
            with contextlib.suppress(ConnectionError):
                connections[-1].sendall(opening)
        yield connections


@pytest.mark.parametrize(
    ("opening", "piece", "code"),
    [
        (PUT + b"Content-Length: 1000000000\r\n\r\n", b" " * MIB, b"413"),
        (CHUNKED, b"10000\r\n" + b" " * 0x10000 + b"\r\n", b"413"),
        (CHUNKED + b"1;", b"x" * MIB, b"413"),
        (CHUNKED + b"0\r\nTrailer: ", b"x" * MIB, b"413"),
        (PUT + b"Long: ", b"x" * MIB, b"431"),
        (PUT, b"Many: x\r\n" * 1000, b"431"),
    ],
    ids=["body", "chunks", "chunk header", "trailer", "header", "headers"],
)
def test_an_endless_request_is_refused(job, opening, piece, code):
    assert answer_to_a_gigabyte(rest_port(job), opening, piece).startswith(b"HTTP/1.1 " + code)
    assert_goes_on(job)


@pytest.mark.parametrize(
    "opening",
    [b"", PUT + b"Slow: ", PUT + b"Content-Length: 1048576\r\n\r\n" + b" " * (MIB - 1)],
    ids=["idle", "slow header", "slow body"],
)
def test_a_crowd_makes_way_for_a_request(job, opening):
    with crowd(rest_port(job), opening) as connections:
        assert call(job, "PUT", "/v1/job/scale", '{"workers": 1}', token_of(job))[0] == 200
        assert rest_of(connections[0]) == b""
        assert_goes_on(job)


@pytest.mark.parametrize("role", ["master", "ps"])
def test_an_endless_grpc_header_is_refused(job, role):
    value_of_a_gigabyte = b"\x00\x01x\x7f\x80\x80\x80\x80\x04"
    opening = HTTP2 + frame(HEADERS, value_of_a_gigabyte)
    port, piece = grpc_port(job.wait_for(bool), role), frame(CONTINUATION, b"x" * 16_000)
    for _ in range(4):  # Which of the server's threads reads it is a matter of chance.
        answer_to_a_gigabyte(port, opening, piece, most=24 * MIB)
    assert_goes_on(job)


def test_a_grpc_call_without_the_token_is_refused_before_its_messages(job):
    with channel_to(grpc_port(job.wait_for(bool), "master")) as channel:
        messages = itertools.repeat(bytes(100 * MIB), 10)
        # The connection may be cut off for its bytes before the client has read the refusal.
        assert outcome(channel, "Master/Attend", None, *messages) in {
            "UNAUTHENTICATED",
            "UNAVAILABLE",
        }
    assert_goes_on(job)


MANY_CALLS = calls(20_000)


@pytest.mark.parametrize(
    "flood",
    [
        pytest.param(MANY_CALLS, marks=pytest.mark.unsanitized),
        calls(500),
        calls(1) + frame(DATA, bytes(16_000)) * 64,
        frame(0x77, b"") * 50_000,
    ],
    ids=["many calls", "some calls", "messages", "unknown frames"],
)
def test_a_flood_without_the_token_does_not_stop_training(job, flood):
    status = job.wait_for(bool)
    port, master = grpc_port(status, "master"), psutil.Process(status["master"]["pid"])
    before = master.cpu_times().user
    with crowd(port, HTTP2 + flood, size=100) as connections:
        for connection in connections:
            rest_of(connection)
    assert_goes_on(job)
    if flood == MANY_CALLS:  # To open every one of them would take a minute.
        assert master.cpu_times().user - before < 10


def test_a_grpc_port_outlasts_a_lack_of_descriptors(job):
    status = job.wait_for(bool)
    port, ps = grpc_port(status, "ps"), psutil.Process(pids(status, "ps")[0])
    limits = ps.rlimit(resource.RLIMIT_NOFILE)
    few = ps.num_fds() + 20
    ps.rlimit(resource.RLIMIT_NOFILE, (few, limits[1]))
    with crowd(port, b"", size=100):
        eventually(lambda: ps.num_fds() >= few - 1)
    ps.rlimit(resource.RLIMIT_NOFILE, limits)
    with channel_to(port) as channel:
        assert outcome(channel, "Ps/Exchange", token_of(job)) == "OK"
    assert_goes_on(job)


@pytest.mark.parametrize(("tls", "opening"), [(False, b""), (True, b"\x16")], ids=["idle", "tls"])
def test_a_crowd_makes_way_for_a_member(job, work, tls, opening):
    job = start(work, mutualTls=True) if tls else job
    status = job.wait_for(bool)
    with crowd(grpc_port(status, "master"), opening):
        job.scale(workers=2)
        job.wait_for(lambda status: status["workers"]["replicas"] == 2)
        held = psutil.Process(status["master"]["pid"]).net_connections()
        assert len({connection.raddr for connection in held}) < 200
        assert_goes_on(job)
