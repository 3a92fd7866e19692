"""As much of a schema registry as a consumer sees, on loopback."""

import base64
import contextlib
import http.server
import io
import json
import threading

import fastavro


class Registry(http.server.ThreadingHTTPServer):
    def __init__(self, login):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.authorization = "Basic " + base64.b64encode(login.encode()).decode()
        self.schemas = {}
        self.outages = 0  # So many more requests are answered with 503.

    def encoder(self, schema):
        """Registers a schema, and returns what makes a message of a record."""
        number = 300 + len(self.schemas)  # It takes two bytes, so their order matters.
        self.schemas[f"/schemas/ids/{number}"] = json.dumps(schema)
        parsed = fastavro.parse_schema(schema)

        def encode(record):
            body = io.BytesIO()
            fastavro.schemaless_writer(body, parsed, record)
            return b"\0" + number.to_bytes(4, "big") + body.getvalue()

        return encode

    def answer(self, path, authorization):
        if self.outages > 0:
            self.outages -= 1
            return 503, {"error_code": 50003, "message": "Error while forwarding the request"}
        if authorization != self.authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if path not in self.schemas:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        return 200, {"schema": self.schemas[path]}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, answer = self.server.answer(self.path, self.headers["Authorization"])
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(login):
    with Registry(login) as registry:
        threading.Thread(target=registry.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield registry
        finally:
            registry.shutdown()
