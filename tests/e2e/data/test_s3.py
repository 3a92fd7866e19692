"""Data and outputs on a real S3 server."""

import gzip
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from signal import SIGCONT, SIGSTOP

import pyarrow.fs

from tests.e2e import formats
from tests.e2e.chaos import FAULTS, FRAGILE, sync_spec, torment
from tests.e2e.data.s3_server import SECRET_KEY
from tests.e2e.event_files import assert_tells_the_whole_job, reader_of, scalars
from tests.e2e.helpers import assert_fails, attempt, digest, merged, trained_past
from tests.e2e.serving import Server, values_of
from tests.e2e.streams.streaming import (
    has_published,
    has_trained,
    proof_counts,
    proof_file,
    streamed,
)
from tools.job import SHOAL, shoal


def test_data_and_output_of_every_kind(work, s3):
    records = [{"id": f"r{i}", "label": 1} for i in range(900)]
    s3.put("bucket/kinds/a.csv", formats.delimited(records[:300]))
    s3.put("bucket/kinds/b b.jsonl.gz", gzip.compress(formats.json_lines(records[300:600])))
    s3.put("bucket/kinds/day=1/c.parquet", formats.parquet(records[600:]))
    s3.put("bucket/kinds/_SUCCESS", b"")
    spec = work.proof(900, data={"train": ["s3://bucket/kinds/"]})
    work.assert_exactly_once(work.train(spec))
    assert json.loads(shoal("status", work.output, "--json"))["phase"] == "Succeeded"
    assert len(shoal("predict", work.output, "s3://bucket/kinds/*.csv").split()) == 301
    work.assert_exactly_once(work.train(merged(spec, {"training": {"epochs": 2}})), "0.4375")
    assert_fails(work.attempt(merged(spec, {"training": {"seed": 1}})), 1, "OutputConflict")


def test_an_empty_object_does_not_hide_the_folder_of_its_name(work, s3):
    records = [{"id": f"r{i}", "label": 1} for i in range(8)]
    work.train(work.proof(8))
    s3.put("bucket/marked/day", b"")
    s3.put("bucket/marked/day/a.csv", formats.delimited(records))
    for entry in ("s3://bucket/marked", "s3://bucket/marked/day", "s3://bucket/marked/*/a.csv"):
        assert len(shoal("predict", work.output, entry).split()) == 9, entry


def test_a_listing_of_several_pages(work, s3):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: s3.put(f"bucket/many/{i}.csv", b"id,label\na,1\n"), range(1100)))
    spec = work.proof(0, data={"train": ["s3://bucket/many/*.csv"]})
    assert "1,100 in 1,100 files" in shoal("validate", work.manifest(spec))


def test_a_stream_from_a_bucket_is_published_to_one(work, s3):
    job = work.start(streamed(work.proof(1200), folder="s3://bucket/arriving"))
    s3.put("bucket/arriving/z.csv", proof_file(0, 1000).encode())
    job.wait_for(has_trained(1000))
    s3.client().delete_file("bucket/arriving/z.csv")
    s3.put("bucket/arriving/day=2/a.csv", proof_file(1000, 1200).encode())
    job.wait_for(has_published(1200))
    assert proof_counts(work) == {"0.25": 1200}


def test_an_export_is_served_from_a_bucket(work, s3):
    work.train(work.proof(8))
    shoal("export", work.output, "--to", folder := "s3://bucket/exported")
    with Server(folder) as server:
        assert values_of(server.ready().predict([{"id": "r7"}, {"id": "r8"}])) == [[0.25], [0]]


def test_async_is_exactly_once(work, s3):
    job = work.start(work.proof(100_000, **FRAGILE))
    assert torment(job, seed=1) >= FAULTS / 2
    work.assert_exactly_once(job.finish())


def test_sync_gives_the_same_bits(work, s3, clicks):
    job = work.start(sync_spec(clicks, **FRAGILE))
    assert torment(job, seed=1) >= FAULTS / 2
    job.finish()
    work.train(sync_spec(clicks, worker={"replicas": 1}), work.folder / "local")
    assert digest(work.output) == digest(work.folder / "local")


def test_a_master_that_wakes_after_another_has_taken_over_writes_nothing(work, s3):
    spec = work.proof(100_000, checkpoint={"everySeconds": 0.1}, leaseSeconds=60)
    job = work.start(merged(spec, {"training": {"epochs": 1000}}))
    master = job.wait_for(lambda status: "checkpoint" in status)["master"]["pid"]
    job.signal(master, SIGSTOP)
    elsewhere = work.manifest(merged(spec, {"output": work.output, "training": {"epochs": 1000}}))
    command = [SHOAL, "master", elsewhere, "--listen=127.0.0.1:0", "--rpc=127.0.0.1:0"]
    options = {"cwd": work.folder, "env": {**os.environ, "SHOAL_TOKEN": "x"}}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as other:
        try:
            # Its manifest has the very number that the sleeper will try next.
            assert "resuming" in other.stderr.readline()
            job.signal(master, SIGCONT)
            assert job.finish(exit_status=1)["reason"] == "OutputInUse"
        finally:
            other.kill()


def test_what_is_refused_or_missing_is_named(work, s3):
    s3.put("bucket/one.csv", b"id,label\na,1\n")
    on_s3 = work.proof(1, data={"train": ["s3://bucket/one.csv"]})
    wrong = {"AWS_SECRET_ACCESS_KEY": "wrong"}
    refused = "S3 refuses the credentials"
    assert_fails(work.attempt(work.proof(1), env=wrong), 1, work.output, refused)
    assert_fails(attempt("validate", work.manifest(on_s3), env=wrong), 1, "one.csv", refused)
    for missing, cause in [("bucket/none.csv", "no file matches"), ("none/*", "does not exist")]:
        manifest = work.manifest(work.proof(1, data={"train": [f"s3://{missing}"]}))
        assert_fails(attempt("validate", manifest), 1, f"s3://{missing.rstrip('*')}", cause)


def test_credentials_that_are_withdrawn_save_and_fail_and_the_job_resumes(work, s3):
    work.output = work.folder / "out"
    spec = work.proof(100_000, data={"train": ["s3://bucket/proof.csv"]}, worker={"replicas": 1})
    data = (work.folder / "proof.csv").read_bytes()

    def restart(secret):
        s3.stop()
        s3.start(secret)
        s3.put("bucket/proof.csv", data, secret)

    s3.put("bucket/proof.csv", data)
    job = work.start(spec)
    seen = job.wait_for(trained_past(0))
    job.scale(workers=0)
    job.wait_for(lambda status: status["activity"] == "paused")
    try:
        restart("another")
        job.scale(workers=1)
        failed = job.finish(exit_status=1)
    finally:
        restart(SECRET_KEY)
    assert "s3://bucket/proof.csv: S3 refuses the credentials" in failed["message"]
    assert failed["checkpoint"]["modelVersion"] >= seen["modelVersion"]
    work.assert_exactly_once(work.train(spec))


def test_a_warm_start_from_s3(work, s3):
    work.train(work.proof(300))
    source, work.output = work.output, work.folder / "out"
    final = work.train(work.proof(300, training={"warmStart": {"from": source}}))
    work.assert_exactly_once(final, expected="0.4375")


def test_the_event_files_and_the_report(work, s3):
    for epochs in (1, 2):
        spec = work.proof(100, data={"eval": ["proof.csv"]}, ps={"partitions": 1})
        final = work.train(merged(spec, {"training": {"epochs": epochs}}))
    source, copy = work.output.removeprefix("s3://"), work.folder / "tensorboard"
    copy.mkdir()
    pyarrow.fs.copy_files(f"{source}/tensorboard", str(copy), source_filesystem=s3.client())
    assert_tells_the_whole_job(scalars(reader_of(work.folder)), final)
    with s3.client().open_input_stream(f"{source}/report.html") as report:
        assert b'"epochs":2' in report.read()
