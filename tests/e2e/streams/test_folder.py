"""A stream of files: each record is trained once, however and whenever its file comes."""

import gzip
import os
import shutil
import threading
import time
from datetime import UTC, datetime
from signal import SIGINT

import pytest

from tests.e2e import formats
from tests.e2e.chaos import FAULTS, FRAGILE, torment
from tests.e2e.helpers import assert_fails, digest, merged, small_deepfm
from tests.e2e.recommenders.shop import HEADS, shop_spec
from tests.e2e.streams.streaming import (
    deliver,
    has_published,
    has_trained,
    nightly,
    proof_counts,
    proof_file,
    proof_lines,
    streamed,
)
from tools.job import ROOT, shoal


def records(first, end):
    return [{"id": f"r{i}", "label": 1} for i in range(first, end)]


def test_files_are_trained_once_as_they_come_grow_move_and_go(work):
    job = work.start(streamed(work.proof(2600)))
    assert "does not exist yet" in job.wait_for(lambda status: status["message"])["message"]
    first = deliver(work, "m.csv", proof_file(0, 1000))
    job.wait_for(has_trained(1000))

    deliver(work, "a/b.jsonl.gz", gzip.compress(formats.json_lines(records(1000, 1200))))
    deliver(work, "z.parquet", formats.parquet(records(1200, 1400)))
    deliver(work, "draft.csv.tmp", proof_file(0, 10))
    job.wait_for(has_trained(1400))

    with first.open("a") as grown:
        grown.write(proof_lines(1400, 1600))
    os.utime(work.folder / "in/z.parquet")
    (work.folder / "in/a/b.jsonl.gz").rename(work.folder / "in/b.jsonl.gz")
    job.wait_for(has_trained(1600))

    with (work.folder / "in/slow.csv").open("w") as slow:
        slow.write(proof_file(1600, 1800))
        slow.flush()
        first.unlink()
        deliver(work, "m.csv", proof_file(2000, 2600))
        job.wait_for(has_published(2200))
        slow.write(proof_lines(1800, 2000))
    status = job.wait_for(has_published(2600))
    assert (status["activity"], status["stream"]["lagRecords"]) == ("waiting", 0)
    assert status["stream"]["metrics"]["rmse"] == 1  # Each record is scored before it is learnt.
    assert proof_counts(work) == {"0.25": 2600}


def test_each_night_trains_only_what_is_new(work):
    spec = nightly(streamed(work.proof(300)))
    assert_fails(work.attempt(spec), 1, "no records to begin with")
    old = deliver(work, "2.csv", proof_file(0, 100))
    assert "100 in in/2.csv" in shoal("validate", work.manifest(spec))
    assert work.train(spec)["records"]["trained"] == 100
    assert work.train(spec)["records"]["trained"] == 100

    old.unlink()
    deliver(work, "1.csv", proof_file(100, 200))
    with (work.folder / "in/3.csv").open("w") as unfinished:
        unfinished.write(proof_file(200, 250))
        unfinished.flush()
        done = work.attempt(spec)
        assert "3.csv is still being written" in done.stderr
        unfinished.write(proof_lines(250, 300))
    assert proof_counts(work) == {"0.25": 200, "0": 100}
    shutil.copytree(work.folder / "in", work.folder / "moved", copy_function=shutil.copy)
    work.assert_exactly_once(work.train(merged(spec, {"data": {"stream": {"folder": "moved"}}})))
    assert_fails(work.attempt(work.proof(300)), 1, "OutputConflict", "it trained on a stream")


def test_a_large_file_is_shared_out_and_resumed_in_its_middle(work):
    # The line breaks within quotes make some guesses of where a part begins wrong.
    note = '"' + "x,1\n" * 100 + '"'
    deliver(work, "a.csv", "id,label,note\n" + "".join(f"r{i},1,{note}\n" for i in range(100_000)))
    spec = nightly(streamed(work.proof(100_000, training={"batchSize": 16})))
    job = work.start(merged(spec, {"worker": {"replicas": 1}}))
    job.wait_for(lambda status: status["records"]["trained"])
    job.process.send_signal(SIGINT)
    job.process.wait()
    work.assert_exactly_once(work.train(spec))


def test_the_allowance_for_bad_records_is_a_rate_and_what_came_before_is_kept(work):
    spec = nightly(streamed(work.proof(200, data={"maxBadRecords": 2})))
    deliver(work, "1.csv", proof_file(0, 100) + "a,x\nb,y\n")
    assert work.train(spec)["records"]["skipped"] == 2
    deliver(work, "2.csv", proof_file(100, 200) + "c,z\n")
    assert_fails(work.attempt(spec), 1, "BadData", "in/2.csv, line 102", "2 in a million")
    assert proof_counts(work) == {"0.25": 100, "0": 100}
    assert work.train(merged(spec, {"data": {"maxBadRecords": 3}}))["records"]["skipped"] == 3
    assert proof_counts(work) == {"0.25": 200}


def test_old_bad_records_of_a_file_that_grows_are_not_charged_again(work):
    spec = nightly(streamed(work.proof(200, data={"maxBadRecords": 3})))
    path = deliver(work, "1.csv", proof_file(0, 100) + "a,x\nb,y\n")
    work.train(spec)
    with path.open("a") as grown:
        grown.write(proof_lines(100, 200) + "c,z\n")
    assert work.train(spec)["records"]["skipped"] == 3
    assert proof_counts(work) == {"0.25": 200}


def test_a_damaged_file_fails_the_job_after_what_came_before_and_can_be_mended(work):
    spec = nightly(streamed(work.proof(60_000)))
    deliver(work, "0.csv", proof_file(0, 1000))
    work.train(spec)
    lines = [f"r{i},1,{'x' * 400}\n" for i in range(1000, 60_000)]
    deliver(work, "1.csv", "".join(["id,label,note\n", *lines[:-9], "a,x,y\n", *lines[-9:]]))
    deliver(work, "2.parquet", "PAR1 is all that it has of PAR1")
    assert_fails(work.attempt(spec), 1, "BadData", "in/1.csv, line 58993")
    assert 20_000 < proof_counts(work)["0.25"] < 60_000
    deliver(work, "1.csv", "".join(["id,label,note\n", *lines]))
    assert_fails(work.attempt(spec), 1, "BadData", "in/2.parquet")
    assert proof_counts(work) == {"0.25": 60_000}


def test_a_log_may_be_rotated_or_skipped_and_a_copy_or_link_is_a_new_file(work):
    spec = nightly(streamed(work.proof(500)))
    log = deliver(work, "log.csv", proof_file(0, 100))
    work.train(spec)
    with log.open("a") as grown:
        grown.write(proof_lines(100, 200))
    log.rename(old := log.with_name("old.csv"))
    deliver(work, "log.csv", proof_file(200, 300))
    assert work.train(spec)["records"]["trained"] == 300

    skipped = deliver(work, "skipped.csv", proof_file(300, 400))
    time.sleep(0.05)
    shoal("rollback", work.output, "--skip-until", datetime.now(UTC).isoformat())
    assert work.train(spec)["records"]["trained"] == 300
    with skipped.open("a") as grown:
        grown.write(proof_lines(400, 500))
    work.train(spec)
    assert proof_counts(work) == {"0.25": 400, "0": 100}

    old.with_name("link.csv").hardlink_to(old)
    log.unlink()
    deliver(work, "copy.csv", proof_file(200, 300))
    assert work.train(spec)["records"]["trained"] == 700


def test_a_class_that_comes_after_the_first_records_is_a_bad_record(work):
    spec = nightly(streamed(work.proof(0, model={"task": "multiclass"})))
    deliver(work, "1.csv", "id,label\na,x\nb,y\n")
    work.train(spec)
    deliver(work, "2.csv", "id,label\na,x\nc,z\n")
    assert_fails(work.attempt(spec), 1, "in/2.csv, line 3", '"z"')


def test_a_stream_waits_until_it_has_seen_both_classes(work):
    job = work.start(streamed(work.proof(0, model={"task": "binary"})))
    deliver(work, "1.csv", proof_file(0, 1000))
    job.wait_for(lambda status: "one class only" in status["message"])
    deliver(work, "2.csv", "id,label\na,0\n")
    job.wait_for(has_trained(1001))


def test_async_is_exactly_once(work, rarer_seed):
    spec = streamed(work.proof(60_000, **FRAGILE))
    names = [f"{i * 37 % 60}.csv" for i in range(60)]

    def feed():
        for i, name in enumerate(names):
            deliver(work, name, proof_file(1000 * i, 1000 * i + 1000))
            time.sleep(0.05)

    feeder = threading.Thread(target=feed)
    feeder.start()
    job = work.start(spec)
    assert torment(job, rarer_seed) == FAULTS
    feeder.join()
    job.process.kill()
    job.process.wait()
    work.assert_exactly_once(work.train(nightly(spec)))


def test_sync_gives_the_same_bits(work, clicks, rarer_seed):
    for copy in range(20):  # So many files make three portions.
        for path in clicks.glob("train-*.tsv"):
            deliver(
                work, f"{copy}-{path.name}", "".join(path.read_text().splitlines(True)[copy::10])
            )
    spec = nightly(streamed(small_deepfm(clicks, training={"mode": "sync", "batchSize": 16})))
    spec["publish"] = {"everySeconds": 0.1, "gate": False}
    work.train(merged(spec, {"worker": {"replicas": 1}}), work.folder / "calm")
    job = work.start(merged(spec, FRAGILE))
    assert torment(job, rarer_seed) >= FAULTS / 2
    job.finish()
    assert digest(work.output) == digest(work.folder / "calm")


def test_a_stream_follows_a_warm_start_and_can_be_one(work, clicks):
    history = small_deepfm(clicks)
    before = work.train(history, work.folder / "history")["evaluations"][0]["metrics"]["auc"]
    deliver(work, "new.tsv", (clicks / "eval.tsv").read_text())
    spec = nightly(streamed(history))
    cold = work.train(spec, work.folder / "cold")["stream"]["metrics"]["auc"]
    warm = work.train(merged(spec, {"training": {"warmStart": {"from": "history"}}}))
    assert warm["stream"]["metrics"]["auc"] == pytest.approx(before, abs=0.015)
    assert warm["stream"]["metrics"]["auc"] > cold + 0.02
    again = merged(history, {"training": {"warmStart": {"from": "out"}, "maxSteps": 1}})
    assert work.train(again, work.folder / "again")["evaluations"][0]["metrics"]["auc"] > before


def test_heads_retrieval_and_sampling_have_metrics_of_their_own(work):
    shop = work.folder / "in"
    shoal("generate", shop, "--kind=shop", "--rows", 40_000)
    spec = shop_spec(shop, "mmoe", heads=HEADS, model={"dropout": 0.1})
    heads = work.train(nightly(streamed(spec)), work.folder / "heads")["stream"]["heads"]
    assert heads["buy"]["auc"] > 0.55
    for binary in ("click", "buy"):
        assert heads[binary]["calibration"] == pytest.approx(1, abs=0.15)
    assert heads["spend"]["rmse"] > heads["spend"]["mae"] > 0
    assert heads["where"]["accuracy"] > 0.3

    spec = shop_spec(shop, data={"negativeSampling": 0.25})
    sampled = work.train(nightly(streamed(spec)), work.folder / "sampled")
    assert sampled["records"]["skipped"] > sampled["records"]["trained"] / 2
    assert sampled["stream"]["metrics"]["calibration"] == pytest.approx(1, abs=0.1)

    shutil.rmtree(shop)
    shoal("generate", shop, "--kind=pairs", "--rows", 150_000)
    spec = shop_spec(shop, "twoTower", model={"embeddingDim": 32, "hidden": None})
    assert work.train(nightly(streamed(spec)))["stream"]["metrics"]["auc"] > 0.6


def test_a_pytorch_model_trains_on_a_stream(work, clicks):
    entry = {
        "entrypoint": f"{ROOT}/examples/torch/deepfm.py:build",
        "args": {"dim": 4, "hidden": [8]},
    }
    spec = nightly(streamed(small_deepfm(clicks), folder=str(clicks)))
    spec |= {"model": {"type": "torch", "torch": entry}, "worker": {"replicas": 1}}
    final = work.train(merged(spec, {"training": {"batchSize": 512}}))
    assert final["records"]["trained"] == final["stream"]["windowRecords"] == 44_000
    assert final["stream"]["metrics"]["auc"] > 0.58


def test_a_stored_stream_goes_on_to_the_same_bits(work):
    stored = shutil.copytree(ROOT / "tests/fixtures/format-3/stream", work.folder / "stored")
    assert digest(stored / "out") == (stored / "digests.txt").read_text().split()[0]
    shoal("run", stored / "job.yaml")
    assert digest(stored / "out") == (stored / "digests.txt").read_text().split()[1]
