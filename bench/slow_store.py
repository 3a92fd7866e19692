"""Serves a folder as S3 does for reading, and answers each request after a delay."""

from __future__ import annotations

import contextlib
import multiprocessing
import re
import socket
import socketserver
import time
from collections.abc import Iterator
from pathlib import Path


def answer(request: str, folder: Path, connection: socket.socket) -> None:
    method, target, _ = request.split(" ", 2)
    path = folder / target.rpartition("/")[2]
    if not path.is_file():
        return connection.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
    asked = re.search(r"bytes=(\d+)-(\d+)", request)
    begin, end = (int(asked[1]), int(asked[2]) + 1) if asked else (0, path.stat().st_size)
    connection.sendall(
        b"HTTP/1.1 200 OK\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
        b"Content-Length: %d\r\n\r\n" % (end - begin)
    )
    if method == "GET":
        with path.open("rb") as file:
            connection.sendfile(file, begin, end - begin)
    return None


@contextlib.contextmanager
def slow_store(folder: Path, delay_seconds: float) -> Iterator[dict[str, str]]:
    """Gives the environment in which s3://bucket/NAME is that file of the folder."""

    # It shares the cores with the job, and http.server would take several times the CPU.
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request := self.request.recv(1 << 16).decode():
                time.sleep(delay_seconds)
                answer(request, folder, self.request)

    class Server(socketserver.ThreadingTCPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_address[1]}",
                "AWS_ACCESS_KEY_ID": "any",
                "AWS_SECRET_ACCESS_KEY": "any",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            process.kill()
            process.join()
