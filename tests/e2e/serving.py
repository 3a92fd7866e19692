"""Runs `shoal serve` and talks to it."""

import contextlib
import http.client
import json
import re
import subprocess
import tempfile
from pathlib import Path

from tests.e2e.helpers import eventually
from tools.job import SHOAL


class Server(contextlib.ExitStack):
    """Leaving its `with` block kills it."""

    def __init__(self, run, *arguments, **popen):
        super().__init__()
        self._log = self.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        command = [SHOAL, "serve", run, "--listen=127.0.0.1:0", "--threads=2", *arguments]
        self.process = self.enter_context(subprocess.Popen(command, stderr=self._log, **popen))
        self.callback(self.process.kill)

    def log(self):
        return Path(self._log.name).read_text()

    def says(self, pattern):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not has_ended, self.log()
            return match

        return eventually(found)

    def ready(self):
        self.says("serving checkpoint")
        return self

    @property
    def port(self):
        # It listens anew if it has to become Python.
        return int(self.says(r"(?s).*listening at https?://127.0.0.1:(\d+)\n")[1])

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def call(self, method, path, body=None, headers=None):
        """The status, and the body as JSON or else as text."""
        with self.connect() as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            text = response.read().decode()
        is_json = response.headers["Content-Type"] == "application/json"
        return response.status, json.loads(text) if is_json else text

    def get(self, path):
        status, body = self.call("GET", path)
        assert status == 200, body
        return body

    def post(self, path, request):
        """`request` may be the bytes of a body."""
        body = request if isinstance(request, bytes) else json.dumps(request)
        status, answer = self.call("POST", path, body)
        assert status == 200, answer
        return answer

    def predict(self, records):
        return self.post("/v1/predict", records)

    def refusal(self, path, request, status=400):
        """The message."""
        body = request if isinstance(request, str) else json.dumps(request)
        answered, answer = self.call("POST", path, body)
        assert answered == status, answer
        return answer["error"]["message"]

    def metrics(self):
        samples = (line.rpartition(" ") for line in self.get("/metrics").splitlines())
        prefix = "shoal_serve_"
        return {n.removeprefix(prefix): float(v) for n, _, v in samples if n.startswith(prefix)}


def values_of(answer):
    return [list(p.get("outputs", p).values()) for p in answer["predictions"]]
