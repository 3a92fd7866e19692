"""`shoal serve`."""

import itertools
import json
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.e2e.helpers import assert_fails, attempt, eventually, merged, predictions
from tests.e2e.serving import Server, values_of
from tests.e2e.trained import CLASSES, MODELS, trained
from tools.job import ROOT, shoal

OF_OTHER_JOBS = ("clicked", "spent", "kept")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained("deepfm-multiclass-all", tmp_path_factory)


@pytest.fixture(scope="module")
def server(model):
    with Server(model.output) as started:
        yield started.ready()


def assert_refuses(server, body, status, *phrases):
    answered, answer = server.call("POST", "/v1/predict", body)
    code = {400: "BadRequest", 413: "TooLarge", 503: "Unavailable"}[status]
    assert (answered, answer["error"]["code"]) == (status, code)
    for phrase in phrases:
        assert phrase in answer["error"]["message"]


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_as_the_command_does(name, tmp_path_factory):
    model = trained(name, tmp_path_factory)
    with Server(model.output) as server:
        model.assert_predicts(values_of(server.ready().predict(model.records)))
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(server.predict, model.records)
            model.assert_predicts([values_of(answer)[0] for answer in answers])


def test_a_class_keeps_its_text_in_a_request_of_several_batches(model, server):
    answer = server.predict(model.records * 11)
    assert [p["prediction"] for p in answer["predictions"]] == [
        row["prediction"] for row in model.rows * 11
    ]
    assert set(answer["predictions"][0]["outputs"]) == set(CLASSES)


def test_records_may_be_written_in_any_usual_way(model, server):
    records = [{k: v for k, v in r.items() if k not in OF_OTHER_JOBS} for r in model.records[:20]]
    expected = server.predict(records)
    plain = json.dumps(records, ensure_ascii=False)
    for body in (
        json.dumps(records, indent=2).encode(),
        "".join(json.dumps(record) + "\r\n" for record in records).encode(),
        plain.replace('"age": null', '"age": NaN').replace('"debt"', '"DEBT"').encode(),
        re.sub(r'("id": \d+)', r"\1.0", plain).encode(),
        json.dumps([{k: v for k, v in r.items() if v is not None} for r in records]).encode(),
        *(plain.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
    ):
        assert server.predict(body)["predictions"] == expected["predictions"]
    assert server.predict([])["predictions"] == []


def test_a_record_may_lack_a_column_or_have_an_unknown_field_but_not_both(model, server):
    whole = model.records[0] | {"item": None}
    without = {name: value for name, value in whole.items() if name not in ("item", *OF_OTHER_JOBS)}
    assert "kind" in without, "the label is no unknown field"
    assert server.predict(without) == server.predict(whole | {"item_id": 3})
    message = server.refusal("/v1/predict", [whole, without | {"item_id": 3}])
    assert 'record 2: has the unknown field "item_id"' in message and '"item"' in message
    assert server.predict(without | {"user": None}) == server.predict(without | {"user": {}})


def test_a_list_is_only_for_a_column_that_held_lists(server):
    assert server.predict({"item": [3]}) == server.predict({"item": 3})
    assert server.predict({"tags": ["t1", "t2"]}) != server.predict({"tags": "t1"})
    for column in "item", "città":
        assert f'"{column}" is a list' in server.refusal("/v1/predict", {column: [1, 2, 3]})


@pytest.mark.parametrize("printed", ['"[{}, 7]"', "[{}]", "\"['t{}' 'x']\""])
def test_lists_that_were_printed_in_a_csv_file_count_as_lists(work, printed):
    rows = (f"{i % 2},u{i % 3},{printed.format(i % 2)}\n" for i in range(100))
    data = {
        "train": [str(work.write("train.csv", "y,user,tags\n" + "".join(rows)))],
        "label": {"columns": ["y"]},
        "features": [{"type": "categorical", "columns": ["user", "tags"]}],
    }
    work.train({"data": data, "model": {"type": "linear"}})
    with Server(work.output) as server:
        assert len(values_of(server.ready().predict({"tags": [1, 7]}))) == 1
        assert '"user" is a list' in server.refusal("/v1/predict", {"user": ["u1", "u2"]})


def test_ranking_gives_the_predictions_of_the_joined_records(model, server):
    context = model.records[0]
    own = ("item", "age", "tags", "user")
    candidates = [
        {name: record[name] for name in own[: i % 5]} for i, record in enumerate(model.records * 6)
    ]
    ranked = server.post("/v1/rank", {"candidates": candidates, "context": context})
    joined = server.predict([context | candidate for candidate in candidates])
    np.testing.assert_allclose(values_of(ranked), values_of(joined), rtol=1e-5, atol=1e-6)
    assert len({str(one) for one in ranked["predictions"]}) > 100
    assert server.post("/v1/rank", {"candidates": [{}]}) == server.predict({})
    assert server.post("/v1/rank", {"context": context, "candidates": []})["predictions"] == []


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ('[{"item": 1}]', "one JSON object with the fields context, candidates"),
        ('{"context": {}}', 'needs "candidates"'),
        ('{"candidates": {"item": 1}}', 'needs "candidates"'),
        ('{"candidate": []}', 'did you mean "candidates"?'),
        ('{"candidates": [], "candidates": []}', "twice"),
        ('{"candidates": [] "context": {}}', "but has"),
        ('{"candidates": []} {}', "but has"),
        ('{"context": {}, "candidates": [], "candidates": []}', "goes on after its list"),
        ('{"candidates": []', "ends too soon"),
        ('{"context": 3, "candidates": []}', "context: is not a JSON object"),
        ('{"context": {"age": "old"}, "candidates": [{}]}', 'column "age": "old"'),
        ('{"context": {"item": [1, 2]}, "candidates": [{}]}', '"item" is a list'),
        ('{"context": {"ages": 3}, "candidates": [{"item": 1}]}', 'did you mean "age"?'),
        (
            '{"context": {"age": 3}, "candidates": [{}, {"item_id": 1}]}',
            "record 2: has the unknown",
        ),
    ],
)
def test_a_request_to_rank_that_cannot_be_meant_is_refused(server, body, phrase):
    assert phrase in server.refusal("/v1/rank", body)


WIDE_CROSS = {"tags": list(range(300)), "langs": list(range(300))}
BAD_REQUESTS = {
    "empty": ("", 400, "is empty"),
    "a form": ("age=3", 400, "must be a JSON object", "age=3"),
    "binary": (b"\x1f\x8b\x00\xff", 400, "is not valid UTF-8"),
    "windows-1252": (b'[\n{"id": "caf\xe9"}]', 400, "the request, line 2: is not valid UTF-8"),
    "cut short": ('{"age": 3', 400, "record 1", "from character 10"),
    "an open list": ('[{"age": 3}', 400, "ends before its list"),
    "no comma": ('[{"age": 3} {"age": 4}]', 400, "record 1", "comma"),
    "a last comma": ('[{"age": 3},]', 400, "record 2", "must be a JSON object"),
    "more after it": ('[{"age": 3}] x', 400, "after its list"),
    "no record": ('[{"age": 3}, 4]', 400, "record 2", "must be a JSON object"),
    "a wrapper": ('{"instances": [{"age": 3}]}', 400, 'the unknown field "instances"'),
    "no number": ('[{}, {"age": "old"}]', 400, 'record 2, column "age": "old"'),
    "too large a number": ('{"age": 1e99}', 400, 'column "age"', "finite"),
    "a column twice": ('{"age": 1, "age": 2}', 400, "twice"),
    "a weight too few": ('{"seen": "1|2", "seconds": "1"}', 400, "give one for each"),
    "deep lists": ("[" * 100_000, 400, "nested more than 64 deep"),
    "deep objects": ('{"a":' * 100 + "1" + "}" * 100, 400, "nested more than 64 deep"),
    "a large body": (json.dumps({"item": "x" * 3_000_000}), 413, "1 MiB"),
    "many records": (json.dumps([{}] * 10_001), 413, "10,000 records"),
    "many ids": (json.dumps([WIDE_CROSS] * 12), 413, "1,000,000 ids"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_is_told_why_and_harms_no_other(model, server, name):
    assert_refuses(server, *BAD_REQUESTS[name])
    model.assert_predicts(values_of(server.predict(model.records)))


def test_wrong_routes_methods_and_headers(server):
    assert server.call("POST", "/predict", "{}")[0] == 404
    assert server.call("GET", "/v1/predict")[1]["error"]["message"] == "/v1/predict takes POST"
    assert server.call("GET", "/healthz", headers={"Cookie": "x" * 20_000})[0] == 431


def test_libsvm_needs_only_indices_and_libffm_their_fields_too(tmp_path_factory):
    with Server(trained("fm-binary-libsvm", tmp_path_factory).output) as server:
        whole = {"field": [0, 0], "index": [3, 4], "value": [1, 1]}
        assert server.ready().predict({"index": [3, 4]}) == server.predict(whole)
        assert_refuses(server, '{"3": 1}', 400, 'record 1: needs the list "index"')
        assert_refuses(server, '{"index": [3, 4], "value": [1]}', 400, '"value"', "2 items")
        assert_refuses(server, '{"index": [3], "value": 2}', 400, '"value" must be a list')
        assert_refuses(server, '{"index": [-3]}', 400, "not a whole number")
    with Server(trained("deepfm-multiclass-libffm", tmp_path_factory).output) as server:
        assert_refuses(server.ready(), '{"index": [3]}', 400, '"field" must be a list')
        huge = {"field": [0, 1], "index": [3, 4], "value": [1e30, 1e30]}
        assert server.predict(huge) == server.predict(huge | {"value": [1e9, 1e9]})


def test_a_record_that_overflows_the_model_is_refused(tmp_path_factory):
    with Server(trained("dcn-binary-all", tmp_path_factory).output) as server:
        assert_refuses(server.ready(), '{"share": 3e38}', 400, "record 1: has no finite prediction")


def test_it_describes_itself_and_counts(model, server):
    facts, served = json.loads(shoal("inspect", model.output, "--json")), server.get("/v1/model")
    assert all(served[name] == facts[name] for name in ("type", "checkpoint", "modelVersion"))
    assert {"città", "user.id", "seconds"} < set(served["columns"])

    api = server.get("/openapi.json")
    schemas = api["components"]["schemas"]
    assert list(schemas["Record"]["properties"]) == served["columns"]
    assert list(schemas["Model"]["properties"]) == list(served)
    assert list(server.predict({})) == schemas["Predictions"]["required"]
    assert len(api["paths"]) == 8
    for path, methods in api["paths"].items():
        status = 400 if path in ("/v1/rank", "/v1/retrieve") else 200
        assert [server.call(method.upper(), path, "{}")[0] for method in methods] == [status]

    before = server.metrics()
    server.predict(model.records[:7])
    assert_refuses(server, "", 400)
    gained = {name: value - before.get(name, 0) for name, value in server.metrics().items()}
    assert gained['requests_total{code="200"}'] == gained['requests_total{code="400"}'] == 1
    assert (gained["records_total"], gained["request_seconds_count"]) == (7, 2)
    assert before["model_version"] == facts["modelVersion"]
    ids = {name: count for name, count in gained.items() if name.startswith("ids_total")}
    assert any(ids.values()) and all(gained[f"unseen_{name}"] <= ids[name] for name in ids)


def test_sigterm_lets_a_request_that_has_begun_finish(model):
    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    body = json.dumps(model.records).encode()
    with Server(model.output) as server, server.ready().connect() as busy, server.connect() as idle:
        address = (busy.host, busy.port)
        idle.connect()
        busy.request(
            "POST", "/v1/predict", None, {"Content-Length": len(body), "Expect": "100-continue"}
        )
        assert busy.sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        server.process.terminate()
        eventually(refuses_connections)
        idle.request("GET", "/readyz")
        assert idle.getresponse().status == 503
        busy.send(body)
        response = busy.getresponse()
        assert response.headers["Connection"] == "close"
        model.assert_predicts(values_of(json.load(response)))
        assert server.process.wait(timeout=15) == 0


def test_following_a_job_drops_no_request_and_ends_on_its_final_model(work):
    spec = work.proof(2000, worker={"replicas": 1})
    with Server(work.output, "--follow") as server, ThreadPoolExecutor(2) as pool:
        server.says("waiting for a model")
        assert server.get("/healthz") == "ok\n"
        assert server.call("GET", "/readyz")[0] == 503
        assert_refuses(server, "{}", 503, "no model")
        work.train(spec)
        assert server.ready().get("/readyz") == "ok\n"
        done = threading.Event()

        def keep_asking(seen):
            with server.connect() as connection:
                while not done.is_set():
                    connection.request("POST", "/v1/predict", '[{"id": "r0"}, {"id": "r1999"}]')
                    answer = json.load(connection.getresponse())
                    seen.append((answer["modelVersion"], *(p for [p] in values_of(answer))))

        expected = [(500 * epoch, 1 - 0.75**epoch, 1 - 0.75**epoch) for epoch in (1, 2, 3)]
        answers = [[], []]
        clients = [pool.submit(keep_asking, seen) for seen in answers]
        try:
            for epochs, newest in enumerate(expected, 1):
                work.train(merged(spec, {"training": {"epochs": epochs}}))
                eventually(lambda last=newest: all(seen[-1:] == [last] for seen in answers))
        finally:
            done.set()
            for client in clients:
                client.result()
        assert [[one for one, _ in itertools.groupby(seen)] for seen in answers] == [expected] * 2


def test_a_damaged_checkpoint_leaves_the_old_model_until_it_is_mended(work):
    spec = work.proof(100, worker={"replicas": 1})
    work.train(spec)
    copy = shutil.copytree(work.output, work.folder / "copy")
    spec["training"]["epochs"] = 2
    work.train(spec)
    new = [
        p for p in work.output.glob("checkpoints/*") if not (copy / "checkpoints" / p.name).exists()
    ]
    new.sort(key=lambda path: path.name, reverse=True)

    def deliver(path, size=None):
        work.write("part", "").write_bytes(path.read_bytes()[:size])
        (work.folder / "part").rename(copy / "checkpoints" / path.name)

    with Server(copy, "--follow") as server:
        server.ready()
        for path in new:
            deliver(path, 30 if path == new[0] else None)
        server.says(f"{new[0].name}.*the model that is served stays")
        assert values_of(server.predict({"id": "r0"})) == [[0.25]]
        assert server.metrics()["load_failures_total"] >= 1
        with Server(copy, "--follow") as late:
            assert values_of(late.ready().predict({"id": "r0"})) == [[0.25]]
        deliver(new[0])
        eventually(lambda: values_of(server.predict({"id": "r0"})) == [[0.4375]])


def test_after_early_stopping_the_best_model_is_served(work):
    work.write("worse.csv", "id,label\nr0,0\n")
    training = {"epochs": 9, "earlyStopping": {"patience": 1}}
    final = work.train(work.proof(8, data={"eval": ["worse.csv"]}, training=training))
    assert final["bestModelVersion"] < final["modelVersion"]
    for follow, checkpoint in ((["--follow"], []), ([], ["--checkpoint=latest"])):
        [row] = predictions(work.output, work.folder / "worse.csv", *checkpoint)
        with Server(work.output, *follow, *checkpoint) as server:
            assert values_of(server.ready().predict({"id": "r0"})) == [[float(row["prediction"])]]


def test_what_cannot_be_served_is_refused_at_the_start(model, server, tmp_path):
    free = "--listen=127.0.0.1:0"
    program = ROOT / "tests/fixtures/format-2/program"
    assert_fails(attempt("serve", tmp_path, free), 1, "holds no model")
    assert_fails(attempt("serve", program, free, "--follow"), 1, "custom model")
    assert_fails(attempt("serve", model.output, free, "--checkpoint=best"), 2, "latest or a number")
    assert_fails(attempt("serve", model.output, "--follow", "--checkpoint=1"), 2, "--follow")
    assert_fails(attempt("serve", model.output, "--listen=8080"), 2, "--listen")
    with server.connect() as taken:
        done = attempt("serve", model.output, f"--listen=127.0.0.1:{taken.port}")
    assert_fails(done, 1, "cannot listen")
