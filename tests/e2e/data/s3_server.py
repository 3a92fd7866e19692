"""A real S3 server on loopback: SeaweedFS."""

import contextlib
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pyarrow.fs

from tests.e2e.helpers import eventually

ACCESS_KEY, SECRET_KEY = "shoal-test", "shoal-test-secret"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))


def find_weed():
    """The one on the PATH, or else conda-forge's. None if there is no way to get it."""
    if found := shutil.which("weed"):
        return found
    prefix = CACHE / "shoal/seaweedfs"
    if not (prefix / "bin/weed").exists():
        if not shutil.which("micromamba"):
            return None
        create = ["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, "seaweedfs=4.18"], check=True)
    return prefix / "bin/weed"


def is_free(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def free_ports(count):
    """Below those that the kernel hands out, so no other test gets one while the server is down."""
    return list(itertools.islice(filter(is_free, random.sample(range(20_000, 30_000), 100)), count))


class S3Server:
    def __init__(self, weed, folder):
        self.weed, self.folder, self.process = weed, folder, None
        names = [f"{p}.port{g}" for p in ("s3", "master", "volume", "filer") for g in ("", ".grpc")]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.environment = {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self, secret=SECRET_KEY):
        return pyarrow.fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=secret,
            region="us-east-1",
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )

    def start(self, secret=SECRET_KEY):
        """It starts empty, since a server with stored files takes no writes for 15 seconds."""
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": secret}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        settings = {
            "dir": tempfile.mkdtemp(dir=self.folder),
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",  # Or else each start waits for an election.
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": "0",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.port.iceberg": 0,
            **self.ports,
        }
        command = [self.weed, "server", *(f"-{name}={value}" for name, value in settings.items())]
        # It would take AWS_ variables for one more identity.
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stderr=log, stdout=log, env={}
            )
        eventually(lambda: self._takes_writes(secret), timeout=120)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _takes_writes(self, secret):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
            self.client(secret).create_dir("bucket")
            self.put("bucket/ready", b"yes", secret)
        except OSError:
            return False
        return True

    def put(self, path, content, secret=SECRET_KEY):
        with self.client(secret).open_output_stream(path, compression=None) as out:
            out.write(content)
