"""The ids and the candidates that a job keeps, since a stream's records do not stay."""

import itertools
import json
import pickle
import shutil
from signal import SIGINT

import pytest

import shoal
from tests.e2e.helpers import attempt, digest, eventually, merged
from tests.e2e.serving import Server, values_of
from tests.e2e.streams.streaming import deliver, has_published, nightly, proof_file, streamed
from tools import job

QUICK = {"publish": {"everySeconds": 0.05, "gate": False}}
KEPT = {"data": {"features": [{"type": "categorical", "columns": ["id"], "keepIds": True}]}}
TOWERS = {
    "data": {
        "train": ["history.csv"],
        "features": [
            {"type": "categorical", "columns": ["user", "item"]},
            {"type": "categorical", "columns": ["tags"], "separator": "|"},
            {"type": "numeric", "columns": ["price"]},
        ],
    },
    "model": {"type": "twoTower", "candidate": ["item", "tags", "price"], "embeddingDim": 4},
    "training": {"batchSize": 64},
}


def item(number, price=None):
    tags = "|".join("abc"[: 1 + number % 3])
    return {"item": f"i{number}", "tags": tags, "price": price or number % 7}


def pairs(items, records=1200):
    lines = (
        f"u{i % 11},{one['item']},{one['tags']},{one['price']}\n"
        for i, one in zip(range(records), itertools.cycle(items))
    )
    return "user,item,tags,price\n" + "".join(lines)


def retrieved(server):
    answer = server.post("/v1/retrieve", {"query": {"user": "u1"}, "k": 10_000})
    return {one["id"]: one["score"] for one in answer["candidates"]}


def ranked(server, items):
    scores = values_of(server.post("/v1/rank", {"context": {"user": "u1"}, "candidates": items}))
    return pytest.approx({one["item"]: s for one, [s] in zip(items, scores, strict=True)}, abs=1e-5)


def candidates_of(run, *arguments):
    with Server(run, *arguments) as server:
        return retrieved(server.ready())


def ids_of(model, table="id"):
    return set(model.embeddings(table).index)


def id_files(work):
    return sorted(work.output.glob("checkpoints/*ids-*"))


class Feed:
    """A running job, and files that it has published before the next comes."""

    def __init__(self, work, spec):
        self.work, self.job, self.records = work, work.start(streamed(merged(spec, QUICK))), 0

    def publish(self, text):
        deliver(self.work, f"{self.records}.csv", text)
        self.records += text.count("\n") - 1
        return self.job.wait_for(has_published(self.records))["stream"]["published"]["number"]


def test_a_server_follows_new_candidates_new_features_and_a_rollback(work):
    feed = Feed(work, merged(TOWERS, {"checkpoint": {"keep": 100}}))
    server = work.enter_context(Server(work.output, "--follow"))
    old = [item(i) for i in range(40)]
    first = feed.publish(pairs(old))
    eventually(lambda: retrieved(server.ready()) == ranked(server, old))

    # A candidate's last record counts, within a file too.
    new = [item(3, price=500), *(item(i) for i in range(40, 50))]
    feed.publish(pairs([item(3, price=90)], 300) + pairs(new).partition("\n")[2])
    now = [*old[:3], *old[4:], *new]
    eventually(lambda: retrieved(server) == ranked(server, now))
    assert retrieved(server) != ranked(server, [*old, *new[1:]])
    assert candidates_of(work.output) == ranked(server, now)

    job.shoal("rollback", work.output, "--to", first, "--skip")
    eventually(lambda: retrieved(server) == ranked(server, old))


def test_evicted_candidates_leave_the_server_and_the_files(work):
    feed = Feed(work, merged(TOWERS, {"model": {"eviction": {"idleVersions": 30}}}))
    server = work.enter_context(Server(work.output, "--follow"))
    for day in range(36):
        items = [item(i) for i in range(200 * day, 200 * day + 200)]
        feed.publish(pairs(items))
        if day == 0:
            [of_one_day] = {path.stat().st_size for path in id_files(work)}
    newest = {f"i{i}" for i in range(200 * 34, 200 * 36)}
    assert {one["item"] for one in items} <= candidates_of(work.output).keys() <= newest
    eventually(lambda: retrieved(server) == pytest.approx(candidates_of(work.output), abs=1e-5))
    assert len(id_files(work)) < 24
    assert sum(path.stat().st_size for path in id_files(work)) < 30 * of_one_day


@pytest.mark.parametrize("has_same_features", [True, False])
def test_a_stream_begins_with_the_candidates_of_its_warm_start(work, has_same_features):
    work.write("history.csv", pairs(old := [item(i) for i in range(40)]))
    work.train(TOWERS, work.folder / "history")
    spec = merged(TOWERS, {"training": {"warmStart": {"from": "history"}}})
    if not has_same_features:
        spec["data"] = {"features": spec["data"]["features"][:2]}
        spec = merged(spec, {"model": {"candidate": ["item", "tags"]}})
    deliver(work, "new.csv", pairs(new := [item(i) for i in range(40, 50)]))
    work.train(nightly(streamed(spec)))
    shutil.rmtree(work.folder / "history")
    with Server(work.output) as server:
        assert retrieved(server.ready()) == ranked(server, old + new if has_same_features else new)


def test_a_streams_candidates_are_evaluated_exported_and_saved(work):
    path = deliver(work, "a.csv", pairs(item(i) for i in range(8)))
    work.train(nightly(streamed(TOWERS)))
    assert (
        json.loads(job.shoal("evaluate", work.output, path, "--json"))["metrics"]["recallAt10"] == 1
    )
    job.shoal("export", work.output, "--to", work.folder / "export")
    shoal.load(work.output).save(work.folder / "saved")
    wanted = candidates_of(work.output)
    assert len(wanted) == 8
    assert candidates_of(work.folder / "export") == candidates_of(work.folder / "saved") == wanted


def test_a_stream_keeps_the_ids_of_its_rows_through_merges_and_eviction(work):
    model = {"type": "fm", "eviction": {"maxRows": 600}}
    feed = Feed(work, merged(work.proof(0, model=model), KEPT))
    for first in range(0, 6000, 200):
        feed.publish(proof_file(first, first + 200))
    feed.job.process.send_signal(SIGINT)
    feed.job.finish(exit_status=130)
    shutil.rmtree(work.folder / "in")
    model = shoal.load(work.output)
    keys = model.keys("ids/embeddings")
    assert sorted(shoal.keys("id", sorted(ids_of(model)))) == sorted(keys)
    assert len(keys) > 400
    assert not any(b"\x04r199" in path.read_bytes() for path in id_files(work))


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_job_on_files_keeps_ids_only_if_asked_and_trains_the_same(work, name):
    ids = {f"secret-{i}" for i in range(300)}
    lines = [json.dumps({"id": one, "label": 1}) for one in sorted(ids)]
    text = "id,label\n" + "".join(f"{one},1\n" for one in sorted(ids))
    path = work.write(name, text if name == "a.csv" else "\n".join(lines))
    plain = work.proof(0, data={"train": [name]}, model={"type": "fm"}, training={"mode": "sync"})
    work.train(plain, work.folder / "plain")
    work.train(merged(plain, KEPT))
    assert digest(work.output) == digest(work.folder / "plain")
    assert not any(b"secret-" in f.read_bytes() for f in work.folder.glob("plain/checkpoints/*"))

    path.unlink()
    assert ids_of(pickle.loads(pickle.dumps(shoal.load(work.output)))) == ids
    work.write("later.csv", "id,label\nnew,1\n")
    later = {"data": {"train": ["later.csv"]}, "training": {"warmStart": {"from": "out"}}}
    work.train(merged(merged(plain, KEPT), later), work.folder / "later")
    assert ids_of(shoal.load(work.folder / "later")) == ids | {"new"}


def test_libsvm_has_no_features_and_so_keeps_no_ids(work):
    work.write("a.svm", "1 7:1 9:2\n0 8:1\n")
    work.train({"data": {"train": ["a.svm"]}, "model": {"type": "fm"}})
    assert id_files(work) == []


def test_the_old_records_of_a_file_that_grows_are_no_news(work):
    spec = nightly(streamed(TOWERS))
    log = deliver(work, "a.csv", pairs([item(1, price=10), item(2)]))
    deliver(work, "b.csv", pairs([item(1, price=20), item(2)]))
    work.train(spec)
    deliver(work, log.name, log.read_text() + pairs([item(3)], 5).partition("\n")[2])
    assert work.train(spec)["records"]["trained"] == 2405
    with Server(work.output) as server:
        assert retrieved(server.ready()) == ranked(server, [item(1, price=20), item(2), item(3)])


def test_stored_ids_and_candidates_open():
    stored = job.ROOT / "tests/fixtures/format-3/kept-ids/out"
    assert ids_of(shoal.load(stored), "user") == {"u0", "u1", "u2"}
    with Server(stored) as server:
        assert retrieved(server.ready()) == ranked(server, [item(i) for i in range(4)])


def test_a_damaged_file_of_ids_is_named_and_costs_only_its_ids(work):
    spec = nightly(streamed(merged(work.proof(0, model={"type": "fm"}), KEPT)))
    for first in 0, 100:
        path = deliver(work, f"{first}.csv", proof_file(first, first + 100))
        work.train(spec)
        path.unlink()
    id_files(work)[0].write_bytes(b"")
    done = attempt("export", work.output, "--to", work.folder / "export", "--format=parquet")
    assert done.returncode == 0
    assert id_files(work)[0].name in done.stderr
    assert ids_of(shoal.load(work.output)) == {f"r{i}" for i in range(100, 200)}
