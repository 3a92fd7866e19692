"""What a stream publishes: servers that follow it in place, the gate, and rolling back."""

import random
import threading
import time
from datetime import UTC, datetime
from signal import SIGCONT, SIGINT, SIGSTOP

import pytest

from tests.e2e.helpers import assert_fails, attempt, digest, eventually, merged, predictions
from tests.e2e.serving import Server
from tests.e2e.streams.streaming import (
    deliver,
    has_published,
    has_trained,
    nightly,
    proof_counts,
    proof_file,
    streamed,
)
from tools.job import shoal

QUICK = {"publish": {"everySeconds": 0.05}}


def served_version(server):
    return server.get("/v1/model")["modelVersion"]


def test_a_server_never_answers_from_half_a_publication(work):
    """Each file is one batch with all 400 ids, so in any one version all weigh the same."""
    training = {"mode": "sync", "batchSize": 400, "optimizer": {"learningRate": 2**-6}}
    job = work.start(streamed(work.proof(0, training=training, ps={"replicas": 2}, **QUICK)))
    for i in range(3):
        deliver(work, f"first-{i}.csv", proof_file(0, 400))
    server = work.enter_context(Server(work.output, "--follow")).ready()
    seen = {}
    is_over = threading.Event()

    def ask():
        while not is_over.is_set():
            answer = server.predict([{"id": f"r{i}"} for i in range(400)])
            values = {one["prediction"] for one in answer["predictions"]}
            seen.setdefault((answer["job"], answer["modelVersion"]), set()).update(values)

    asking = threading.Thread(target=ask)
    asking.start()
    try:
        for i in range(16):
            deliver(work, f"{i}.csv", proof_file(0, 400))
            version = job.wait_for(has_published(400 * (i + 4)))["modelVersion"]
            eventually(lambda version=version: ("job", version) in seen)
    finally:
        is_over.set()
        asking.join()
    assert len(seen) >= 16
    assert all(len(values) == 1 for values in seen.values())
    assert len(set.union(*seen.values())) == len(seen)


def test_a_server_follows_deletions_and_catches_up_after_merges_and_a_missing_file(work):
    spec = work.proof(3000, model={"eviction": {"maxRows": 800}}, **QUICK)
    job = work.start(streamed(spec))
    server = work.enter_context(Server(work.output, "--follow"))
    sent = 0

    def publish(records):
        nonlocal sent
        deliver(work, f"{sent}.csv", proof_file(sent, sent + records))
        sent += records
        return job.wait_for(has_published(sent))["modelVersion"]

    def assert_serves(version):
        eventually(lambda: served_version(server) == version)
        answer = server.predict([{"id": f"r{i}"} for i in range(3000)])
        wanted = [
            float(row["prediction"]) for row in predictions(work.output, work.folder / "proof.csv")
        ]
        assert [one["prediction"] for one in answer["predictions"]] == wanted
        assert 600 < sum(map(bool, wanted)) <= 800

    version = publish(1000)
    server.ready()
    assert_serves(version)

    server.process.send_signal(SIGSTOP)
    for _ in range(100):
        version = publish(10)
        if any(work.output.glob("checkpoints/merged-*")) and sent > 1150:
            break
    assert any(work.output.glob("checkpoints/merged-*"))
    server.process.send_signal(SIGCONT)
    assert_serves(version)

    server.process.send_signal(SIGSTOP)
    newer = publish(100)
    hidden = max(work.output.glob("checkpoints/snapshot-*"), key=lambda path: path.name[-9:])
    hidden.rename(work.folder / "hidden")
    server.process.send_signal(SIGCONT)
    server.says(f"{hidden.name}.*the model that is served stays")
    assert served_version(server) == version
    (work.folder / "hidden").rename(hidden)
    assert_serves(newer)


def clicks_of(seed, count, *, is_corrupt=False):
    """Half of the items are liked. Corrupt labels are as often 1, but say nothing."""
    rng = random.Random(seed)
    items = [rng.randrange(20) for _ in range(count)]
    truths = [rng.randrange(20) for _ in items] if is_corrupt else items
    labels = [int(rng.random() < (0.7 if truth % 2 else 0.05)) for truth in truths]
    return "id,label\n" + "".join(f"{i},{label}\n" for i, label in zip(items, labels, strict=True))


def click_stream(work):
    spec = streamed(work.proof(0, model={"task": "binary", "bias": True}))
    return spec | {"training": {"batchSize": 256}}


def test_a_corrupt_file_is_held_back_and_a_rollback_skips_it(work):
    job = work.start(click_stream(work))
    server = work.enter_context(Server(work.output, "--follow"))
    for i in range(3):
        deliver(work, f"good-{i}.csv", clicks_of(i, 10_000))
        good = job.wait_for(has_published(10_000 * (i + 1)))
    assert good["stream"]["metrics"]["auc"] > 0.8

    deliver(work, "bad.csv", clicks_of(9, 30_000, is_corrupt=True))
    held = job.wait_for(
        lambda status: has_trained(60_000)(status) and "heldBack" in status["stream"]
    )
    assert "normalized entropy has risen" in held["message"]
    published = held["stream"]["published"]
    assert published["modelVersion"] < good["modelVersion"] + 20
    eventually(lambda: served_version(server.ready()) == published["modelVersion"])
    liked, other = server.predict([{"id": 1}, {"id": 2}])["predictions"]
    assert liked["prediction"] > 2 * other["prediction"]
    kept = digest(work.output)

    assert_fails(attempt("rollback", work.output, "--to=999"), 2, f"{published['number']} (20")
    assert "rolled back" in shoal("rollback", work.output, "--skip")
    back = job.wait_for(lambda status: status["activity"] == "waiting")
    assert "heldBack" not in back["stream"]
    assert back["records"]["trained"] < 36_000
    if published["modelVersion"] == good["modelVersion"]:
        assert digest(work.output) == kept
    deliver(work, "next.csv", clicks_of(5, 10_000))
    after = job.wait_for(has_published(back["records"]["trained"] + 10_000))
    eventually(lambda: served_version(server) == after["modelVersion"])


def test_a_night_of_corrupt_labels_fails_until_it_is_mended_or_accepted(work):
    spec = nightly(click_stream(work)) | {"publish": {"everySeconds": 3600}}
    deliver(work, "1.csv", clicks_of(1, 30_000))
    work.train(spec)
    good = digest(work.output)
    deliver(work, "2.csv", clicks_of(2, 30_000, is_corrupt=True))
    for _ in range(2):
        assert_fails(work.attempt(spec), 1, "HeldBack", "shoal rollback")
    assert digest(work.output) == good != digest(work.output, "--checkpoint=latest")

    shoal("rollback", work.output)
    deliver(work, "2.csv", clicks_of(2, 30_000))
    assert work.train(spec)["records"]["trained"] == 60_000

    deliver(work, "3.csv", clicks_of(3, 30_000, is_corrupt=True))
    assert_fails(work.attempt(spec), 1, "HeldBack")
    newest = digest(work.output, "--checkpoint=latest")
    shoal("rollback", work.output, "--to=latest")
    assert digest(work.output) == newest
    assert work.train(spec)["records"]["trained"] == 90_000

    deliver(work, "4.csv", "id,label\n" + "1,0\n" * 30_000)
    assert work.train(merged(spec, {"publish": {"gate": False}}))["records"]["trained"] == 120_000


def test_a_corrupt_first_night_after_a_warm_start_is_held_back(work):
    spec = nightly(click_stream(work))
    deliver(work, "1.csv", clicks_of(1, 30_000))
    work.train(spec, work.folder / "history")
    deliver(work, "1.csv", clicks_of(2, 30_000).translate(str.maketrans("01", "10")))
    warm = merged(spec, {"training": {"warmStart": {"from": "history"}}})
    assert_fails(work.attempt(warm), 1, "HeldBack")


def test_a_rollback_does_not_go_on_with_its_copy_of_a_file_that_is_removed(work):
    spec = merged(streamed(work.proof(60_000, **QUICK)), {"training": {"batchSize": 4}})
    path = deliver(work, "1.csv", proof_file(0, 60_000))
    job = work.start(spec)
    job.wait_for(lambda status: status["records"]["trained"])
    job.process.send_signal(SIGINT)
    trained = job.finish(exit_status=130)["records"]["trained"]
    path.unlink()
    shoal("rollback", work.output)
    assert work.train(nightly(spec))["records"]["trained"] <= trained < 60_000


@pytest.mark.parametrize("is_running", [True, False])
def test_a_rollback_trains_again_on_what_it_does_not_skip(work, is_running):
    spec = streamed(work.proof(4000, checkpoint={"keep": 50}))
    job = work.start(spec)
    deliver(work, "1.csv", proof_file(0, 1000))
    first = job.wait_for(has_published(1000))["checkpoint"]["number"]
    deliver(work, "2.csv", proof_file(1000, 2000))
    job.wait_for(has_published(2000))
    skip_until = datetime.now(UTC).isoformat()
    time.sleep(0.05)  # A file's time is that of the kernel's last tick.
    deliver(work, "3.csv", proof_file(2000, 3000))
    job.wait_for(has_published(3000))
    if not is_running:
        job.process.send_signal(SIGINT)
        job.finish(exit_status=130)

    shoal("rollback", work.output, "--to", first, "--skip-until", skip_until)
    deliver(work, "4.csv", proof_file(3000, 4000))
    (job if is_running else work.start(spec)).wait_for(has_published(3000))
    assert proof_counts(work) == {"0.25": 3000, "0": 1000}
    assert predictions(work.output, work.folder / "in/2.csv")[0]["prediction"] == "0"


def test_only_a_stream_can_be_rolled_back(work):
    work.train(work.proof(8))
    assert_fails(attempt("rollback", work.output), 2, "only a job with spec.data.stream")
