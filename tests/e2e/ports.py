"""Calls the ports of a job that the test has started."""

import contextlib
import http.client
import socket

import grpc
import psutil

from tools.job import pids

METHODS = {"master": ("Master/Attend", "Programs/Ask"), "ps": ("Ps/Exchange", "Ps/Feed")}


def token_of(job):
    return (job.output / "token").read_text()


def call(job, method, path, body=None, token=None, **headers):
    if token:
        headers["Authorization"] = f"Bearer {token}"
    connection = http.client.HTTPConnection(job.url.removeprefix("http://"), timeout=30)
    connection.request(method, path, body, headers)
    with contextlib.closing(connection), connection.getresponse() as response:
        return response.status, response.read().decode()


def listening(pid):
    return [c.laddr for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"]


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def rest_of(connection):
    """What arrives until the other side hangs up."""
    received = b""
    with contextlib.suppress(ConnectionError):
        while piece := connection.recv(4096):
            received += piece
    return received


def speaks_http(port):
    with connect(port) as connection:
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        return rest_of(connection).startswith(b"HTTP")


def grpc_port(status, role):
    [port] = [a.port for a in listening(pids(status, role)[0]) if not speaks_http(a.port)]
    return port


def channel_to(port, credentials=None):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    if credentials is None:
        return grpc.insecure_channel(f"127.0.0.1:{port}", options)
    options.append(("grpc.ssl_target_name_override", "shoal-job"))
    return grpc.secure_channel(f"127.0.0.1:{port}", credentials, options)


def grpc_headers(method, token=None):
    """What opens a call in HTTP/2."""
    return [
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "localhost"),
        (":path", f"/shoal.pb.{method}"),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
        *([("authorization", f"Bearer {token}")] if token else []),
    ]


def outcome(channel, method, token, *messages):
    """The name of the code that a call ends with."""
    metadata = [("authorization", f"Bearer {token}")] if token else []
    stream = channel.stream_stream(f"/shoal.pb.{method}")
    return stream(iter(messages), metadata=metadata, timeout=60).code().name
