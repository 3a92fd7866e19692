"""The usual emulators of Google Cloud Storage and of Azure's blobs, on loopback."""

import base64
import contextlib
import os
import socket
import subprocess

import pyarrow.fs

from tests.e2e.data.s3_server import CACHE, free_ports
from tests.e2e.helpers import eventually

GCS_VERSION, AZURITE_VERSION = "1.56.1", "3.35.0"
ACCOUNT, KEY = "shoaltest", base64.b64encode(b"the key of the test's own account").decode()


@contextlib.contextmanager
def serving(command, port, folder, environment=None):
    def listens():
        assert process.poll() is None, (folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    options = {"cwd": folder, "env": os.environ | (environment or {}), "stderr": subprocess.STDOUT}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(list(map(str, command)), stdout=log, **options) as process,
    ):
        try:
            eventually(listens)
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def google(folder):
    """Gives a client, and the environment that leads Shoal to the server."""
    program = CACHE / f"shoal/fake-gcs-server-{GCS_VERSION}/fake-gcs-server"
    if not program.exists():
        install = ["go", "install", f"github.com/fsouza/fake-gcs-server@v{GCS_VERSION}"]
        subprocess.run(install, check=True, env=os.environ | {"GOBIN": str(program.parent)})
    [port] = free_ports(1)
    host = f"127.0.0.1:{port}"
    flags = ["-scheme=http", "-backend=memory", "-host=127.0.0.1", f"-port={port}"]
    addresses = [f"-public-host={host}", f"-external-url=http://{host}"]
    with serving([program, *flags, *addresses], port, folder):
        client = pyarrow.fs.GcsFileSystem(
            anonymous=True, scheme="http", endpoint_override=host, project_id="test"
        )
        yield client, {"STORAGE_EMULATOR_HOST": f"http://{host}"}


@contextlib.contextmanager
def azure(folder):
    """Likewise."""
    prefix = CACHE / f"shoal/azurite-{AZURITE_VERSION}"
    program = prefix / "node_modules/.bin/azurite-blob"
    if not program.exists():
        install = ["npm", "install", "--silent", "--prefix", prefix, f"azurite@{AZURITE_VERSION}"]
        subprocess.run(install, check=True)
    [port] = free_ports(1)
    host = f"127.0.0.1:{port}"
    flags = ["--silent", "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence"]
    command = [program, *flags, "--blobHost", "127.0.0.1", "--blobPort", port]
    with serving(command, port, folder, {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}):
        client = pyarrow.fs.AzureFileSystem(
            ACCOUNT,
            account_key=KEY,
            blob_storage_authority=host,
            dfs_storage_authority=host,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )
        settings = f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint=http://{host}/{ACCOUNT};"
        yield client, {"AZURE_STORAGE_CONNECTION_STRING": settings}
