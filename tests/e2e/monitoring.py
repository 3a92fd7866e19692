"""Scrapes Shoal's processes, directly and with a real Prometheus."""

import contextlib
import http.client
import json
import socket
import subprocess
import urllib.parse

import psutil
import yaml

from tests.e2e.helpers import eventually
from tools.job import SHOAL


def get(address, path, token=None, **headers):
    """The status and the body. `address` may be a URL."""
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)
    with contextlib.closing(connection):
        connection.request("GET", path, None, headers | bearer(token))
        response = connection.getresponse()
        return response.status, response.read().decode()


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def scrape(address, token=None):
    """The samples, once there are any, and only if promtool finds no fault."""
    eventually(lambda: get(address, "/metrics", token)[0] != 503)
    status, text = get(address, "/metrics", token)
    assert status == 200, text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in samples}


@contextlib.contextmanager
def running(*command, **popen):
    with subprocess.Popen(list(map(str, command)), **popen) as process:
        try:
            yield process
        finally:
            process.kill()


def listening_at(process):
    """The HOST:PORT of a process that listens in one place, once it does."""

    def found():
        assert process.poll() is None
        sockets = psutil.Process(process.pid).net_connections()
        return [f"127.0.0.1:{s.laddr.port}" for s in sockets if s.status == "LISTEN"]

    return eventually(found)[0]


@contextlib.contextmanager
def reserved_address():
    """Nothing listens there, unless it is told to."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@contextlib.contextmanager
def lone_master(manifest, env):
    """A master that no reconciler serves, so that scaling it starts nothing. Gives its ports."""
    with reserved_address() as rest, reserved_address() as rpc:
        command = (SHOAL, "master", manifest, f"--listen={rest}", f"--rpc={rpc}")
        with running(*command, cwd=manifest.parent, env=env) as master:
            eventually(lambda: listening_at(master) and get(rest, "/readyz")[0] == 200)
            yield rest, rpc


class Prometheus(contextlib.ExitStack):
    def __init__(self, folder, config):
        super().__init__()
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        options = ("--storage.tsdb.path=series", "--web.listen-address=127.0.0.1:0")
        command = running("prometheus", "--config.file=prometheus.yaml", *options, cwd=folder)
        self.process = self.enter_context(command)

    def query(self, expression):
        """The series. It must be a valid query."""
        address = listening_at(self.process)
        eventually(lambda: get(address, "/-/ready")[0] == 200)
        status, text = get(address, "/api/v1/query?query=" + urllib.parse.quote(expression))
        assert status == 200, text
        return json.loads(text)["data"]["result"]
