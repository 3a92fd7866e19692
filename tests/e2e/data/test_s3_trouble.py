"""An S3 server that is away, slow, in another region, or left with unfinished uploads."""

import gzip
import itertools
import time
from signal import SIGKILL

import pytest

from tests.e2e import formats
from tests.e2e.certificates import issue
from tests.e2e.data.s3_proxy import S3Proxy
from tests.e2e.data.s3_server import ACCESS_KEY, SECRET_KEY
from tests.e2e.helpers import assert_fails, digest, eventually, merged, printed_by, trained_past
from tools.job import click_spec, pids


@pytest.fixture
def proxy(s3, monkeypatch):
    with S3Proxy(s3.ports["s3.port"]) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


def proof_on_s3(work, s3, records, **changes):
    """Its data is in three kinds of file, whose readers each pass an error on in their own way."""
    spec = work.proof(records, data={"train": [f"s3://bucket/{work.folder.name}/data/"]}, **changes)
    thirds = [[{"id": f"r{i}", "label": 1} for i in range(at, records, 3)] for at in range(3)]
    folder = f"bucket/{work.folder.name}/data"
    s3.put(f"{folder}/a.csv", formats.delimited(thirds[0]))
    s3.put(f"{folder}/b.jsonl.gz", gzip.compress(formats.json_lines(thirds[1])))
    s3.put(f"{folder}/c.parquet", formats.parquet(thirds[2]))
    return spec


def test_an_outage_pauses_a_job_whatever_dies_in_it(work, s3, proxy, pytestconfig):
    """`make soak` has it last five minutes, with answers that never come among the rest."""
    seconds = pytestconfig.getoption("--outage-seconds")
    faults = itertools.cycle(["503", "reset", *(["hang"] if seconds else [])])

    def begin_outage():
        proxy.fault = lambda *_: next(faults)

    def end_outage_once_it_says(phrase):
        job.wait_for(lambda status: phrase in status["message"], timeout=600)
        time.sleep(seconds / 3)
        proxy.fault = lambda *_: None

    spec = proof_on_s3(work, s3, 60_000, checkpoint={"everySeconds": 0.2}, worker={"replicas": 0})
    job = work.start(spec)
    job.wait_for(lambda status: status["activity"] == "paused")
    begin_outage()
    job.scale(workers=2)
    end_outage_once_it_says("is waiting: cannot")

    status = job.wait_for(lambda status: "checkpoint" in status)
    begin_outage()
    job.signal(*pids(status, "ps"), SIGKILL)
    eventually(lambda: any("waiting" in event["message"] for event in job.events()[-2:]), 600)
    job.signal(*pids(status, "master"), SIGKILL)
    job.wait_for(lambda status: status["master"]["restarts"] == 1)
    end_outage_once_it_says("waiting for storage")

    reached = job.wait_for(lambda status: status["activity"] == "training")["modelVersion"]
    job.wait_for(lambda status: status["modelVersion"] > reached)
    begin_outage()
    job.wait_for(lambda status: "waiting" in status["message"], timeout=600)
    time.sleep(seconds)
    proxy.fault = lambda *_: None
    work.assert_exactly_once(job.finish())


def test_a_bucket_in_another_region_behind_a_private_authority(work, s3, monkeypatch):
    spec = proof_on_s3(work, s3, 300)
    certificates = issue(work.folder / "tls", name="localhost")
    with S3Proxy(s3.ports["s3.port"], certificates, region="eu-west-1") as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        assert_fails(work.attempt(spec), 1, "StorageError", "certificate")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(certificates / "ca.crt"))
        work.assert_exactly_once(work.train(spec))


def test_large_snapshots_go_in_parts_and_a_killed_writers_upload_is_ended(work, s3, proxy, clicks):
    def uploads():
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
        url = f"{s3.environment['AWS_ENDPOINT_URL']}/bucket?uploads="
        return printed_by("curl", "-sSf", "--noproxy", "*", *signed, url).count("<Upload>")

    changes = {"model": {"embeddingDim": 32}, "training": {"mode": "sync", "epochs": 2}}
    spec = merged(click_spec(clicks, "fm"), changes | {"checkpoint": {"keep": 1}})
    proxy.fault = lambda _, path: "hang" if "partNumber=2" in path else None
    job = work.start(spec)
    status = job.wait_for(lambda status: trained_past(0)(status) and proxy.failed)
    assert uploads() == 1
    job.signal(*pids(status, "ps"), SIGKILL)
    proxy.fault = lambda *_: None
    job.finish()

    assert uploads() == 0
    assert any(method == "DELETE" and "/snapshot-" in path for method, path in proxy.requests)
    assert not [path for method, path in proxy.requests if method == "PUT" and path.endswith("/")]
    work.train(spec, work.folder / "local")
    assert digest(work.output) == digest(work.folder / "local")
