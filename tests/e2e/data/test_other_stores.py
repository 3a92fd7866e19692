"""Data on Google Cloud Storage and on Azure."""

import gzip
import http.server
import os
import shutil
import threading

import pytest

from tests.e2e import formats
from tests.e2e.data import emulators
from tests.e2e.helpers import assert_fails, attempt, merged
from tools.job import shoal

RECORDS = [{"id": f"r{i}", "label": 1} for i in range(900)]
FILES = {
    "kinds/a.csv": formats.delimited(RECORDS[:300]),
    "kinds/b b.jsonl.gz": gzip.compress(formats.json_lines(RECORDS[300:600])),
    "kinds/day=1/c.parquet": formats.parquet(RECORDS[600:]),
    "kinds/_SUCCESS": b"",
    "lake/_delta_log/0.json": b"{}",
    "lake/a.csv": b"id,label\na,1\n",
}
STORES = {"gs": ("go", emulators.google), "az": ("npm", emulators.azure)}
only_azure = pytest.mark.parametrize("bucket", ["az"], indirect=True)


@pytest.fixture(scope="module", params=STORES)
def bucket(request, tmp_path_factory):
    installer, start = STORES[request.param]
    if not shutil.which(installer):
        pytest.skip(f"there is no {installer} to install the emulator")
    with (
        start(tmp_path_factory.mktemp(request.param)) as (client, environment),
        pytest.MonkeyPatch.context() as patch,
    ):
        client.create_dir("bucket")
        for name, content in FILES.items():
            with client.open_output_stream(f"bucket/{name}", compression=None) as out:
                out.write(content)
        for name, value in environment.items():
            patch.setenv(name, value)
        yield f"{request.param}://bucket"


def test_every_command_reads_it(work, bucket):
    spec = work.proof(900, data={"train": [f"{bucket}/kinds/"]})
    work.assert_exactly_once(work.train(spec))
    work.assert_exactly_once(work.train(merged(spec, {"training": {"epochs": 2}})), "0.4375")
    assert len(shoal("predict", work.output, f"{bucket}/kinds/*.csv").split()) == 301
    assert "on 900 records" in shoal("evaluate", work.output, f"{bucket}/kinds")


def test_what_is_missing_or_refused_is_named(work, bucket):
    for entry, cause in [
        ("/none.csv", "no file matches"),
        ("-none/*", "no file matches"),
        ("/lake/a.csv", "Delta"),
    ]:
        manifest = work.manifest(work.proof(1, data={"train": [bucket + entry]}))
        assert_fails(attempt("validate", manifest), 1, bucket, cause)


def test_nothing_is_written_there(work, bucket):
    spec = work.proof(4)
    assert_fails(attempt("run", work.manifest(spec | {"output": f"{bucket}/out"})), 2, "s3://")
    work.train(spec)
    done = attempt("predict", work.output, work.folder / "proof.csv", "--to", f"{bucket}/a.csv")
    assert_fails(done, 1, "can only be read")


def test_a_server_that_is_no_such_store_is_an_error(work):
    class Agreeable(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()

    with http.server.HTTPServer(("127.0.0.1", 0), Agreeable) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = (
            f"AccountKey={emulators.KEY};BlobEndpoint=http://127.0.0.1:{server.server_port}/a"
        )
        manifest = work.manifest(work.proof(1, data={"train": ["az://bucket/a.csv"]}))
        done = attempt("validate", manifest, env={"AZURE_STORAGE_CONNECTION_STRING": settings})
        server.shutdown()
    assert_fails(done, 1, "az://bucket/a.csv", "not that of such a store")


@only_azure
def test_a_url_may_name_its_account(work, bucket):
    def validate(account):
        url = f"abfss://bucket@{account}.dfs.core.windows.net/kinds/a.csv"
        return attempt("validate", work.manifest(work.proof(1, data={"train": [url]})))

    assert "300 in 1 file" in validate(emulators.ACCOUNT).stdout
    assert_fails(validate("other"), 1, f"for another account, {emulators.ACCOUNT}")


@only_azure
@pytest.mark.parametrize(
    "wrong", ["AccountKey=c2VjcmV0", "SharedAccessSignature=sv=2022-11-02&sp=r&sig=c2VjcmV0"]
)
def test_wrong_credentials_are_named_and_never_shown(work, bucket, wrong):
    name = "AZURE_STORAGE_CONNECTION_STRING"
    settings = os.environ[name].replace(f"AccountKey={emulators.KEY}", wrong)
    manifest = work.manifest(work.proof(1, data={"train": [f"{bucket}/kinds/a.csv"]}))
    done = attempt("validate", manifest, env={name: settings})
    assert_fails(done, 1, "Azure refuses the credentials")
    assert "c2VjcmV0" not in done.stdout + done.stderr
