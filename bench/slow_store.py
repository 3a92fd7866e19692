"""Serves a folder as S3 does for reading, and answers each request after a delay."""

from __future__ import annotations

import contextlib
import multiprocessing
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@contextlib.contextmanager
def slow_store(folder: Path, delay_seconds: float) -> Iterator[dict[str, str]]:
    """Gives the environment in which s3://bucket/NAME is that file of the folder."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            time.sleep(delay_seconds)
            path = folder / self.path.rpartition("/")[2]
            size = path.stat().st_size if path.is_file() else 0
            asked = self.headers.get("Range", f"bytes=0-{size - 1}")
            first, last = map(int, asked.removeprefix("bytes=").split("-", 1))
            self.send_response_only(200 if size else 404)
            self.send_header("Content-Length", str(last + 1 - first if size else 0))
            self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
            self.end_headers()
            if size and self.command == "GET":
                with path.open("rb") as file:
                    self.connection.sendfile(file, first, last + 1 - first)

        def do_HEAD(self) -> None:
            self.do_GET()

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
                "AWS_ACCESS_KEY_ID": "any",
                "AWS_SECRET_ACCESS_KEY": "any",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            process.kill()
            process.join()
