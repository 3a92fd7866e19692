"""Stands before the S3 server, to watch its requests, fail them, or add TLS and a region."""

import contextlib
import http.client
import socket
import ssl
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class S3Proxy(ThreadingHTTPServer):
    """`fault` takes a request's method and path, and returns "503", "reset", "hang" or nothing."""

    request_queue_size = 256

    def __init__(self, port, certificates=None, region=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.region = port, region
        self.fault = lambda method, path: None
        self.requests = []
        self.failed = 0
        self.closing = threading.Event()
        self.url = f"{'https' if certificates else 'http'}://localhost:{self.server_port}"
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "tls.crt", certificates / "tls.key")
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed, and give up."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        region = self.server.region
        if fault := self.server.fault(self.command, self.path):
            self.server.failed += 1
            self.fail(fault)
        elif region and f"/{region}/" not in self.headers.get("Authorization", ""):
            self.answer(301, {"x-amz-bucket-region": region}, b"")
        else:
            with contextlib.closing(
                http.client.HTTPConnection("127.0.0.1", self.server.port)
            ) as s3:
                s3.request(self.command, self.path, body, dict(self.headers))
                response = s3.getresponse()
                self.answer(response.status, dict(response.getheaders()), response.read())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def fail(self, how):
        if how == "503":
            slow_down = b"<Error><Code>SlowDown</Code></Error>"
            return self.answer(503, {}, b"" if self.command == "HEAD" else slow_down)
        if how == "hang":
            self.server.closing.wait(40)  # The clients give up after 30 s.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def answer(self, status, headers, body):
        headers.pop("Transfer-Encoding", None)
        headers.setdefault("Content-Length", len(body))
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
