"""A value means the same whatever stores it."""

import csv
import datetime as dt
import io
import json
import random
import uuid
from decimal import Decimal

import onnxruntime
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import shoal as package
from shoal import onnx
from tests.e2e import formats
from tests.e2e.helpers import assert_fails, attempt, digest, merged, predictions
from tools.job import shoal

RECORDS = 120
ZONES = [None, "UTC", "Asia/Kolkata", "America/New_York"]


def a_day(rng):
    return dt.date(1960, 1, 1) + dt.timedelta(rng.randrange(30_000))


def a_time(rng):
    start = dt.datetime(1971, 1, 1, tzinfo=dt.UTC)
    return start + dt.timedelta(milliseconds=250 * rng.randrange(2**33))


def an_id_list(rng):
    return [rng.randrange(9) for _ in range(rng.randrange(4))]


LISTS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]

# For each column: how to draw a value, and the types that can hold it. ORC takes the first.
COLUMNS = {
    "day": (a_day, [pa.date32(), pa.date64()]),
    "time": (a_time, [pa.timestamp(unit, zone) for unit in ("ns", "us", "ms") for zone in ZONES]),
    "decimal": (
        lambda rng: Decimal(rng.choice([0, 10, 150, -25, 1, 123_456])).scaleb(-rng.randrange(8)),
        [pa.decimal128(20, 8), pa.decimal128(38, 18), pa.decimal256(50, 10), pa.decimal64(15, 7)],
    ),
    "whole": (lambda rng: rng.randrange(-9, 100), [pa.int64(), pa.int8(), pa.float32()]),
    "uuid": (lambda rng: str(uuid.UUID(int=rng.getrandbits(128))), [pa.string(), pa.uuid()]),
    "truth": (lambda rng: rng.random() < 0.5, [pa.bool_()]),
    "text": (
        lambda rng: rng.choice(["a", "Zoë", "b, c", 'd "e"', "007"]),
        [
            pa.string(),
            pa.binary(),
            pa.large_binary(),
            pa.string_view(),
            pa.dictionary(pa.int8(), pa.string()),
        ],
    ),
    "ids": (an_id_list, [kind(item) for kind in LISTS for item in (pa.int64(), pa.int16())]),
    "vector": (
        lambda rng: [rng.randrange(-40, 40) / 8 for _ in range(3)],
        [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_view(pa.float64())],
    ),
    "map": (
        lambda rng: {key: rng.randrange(1, 9) / 4 for key in rng.sample("abcd", rng.randrange(4))},
        [pa.map_(pa.string(), pa.float64()), pa.struct(dict.fromkeys("dcba", pa.float32()))],
    ),
}
SPEC = {
    "data": {
        "label": {"columns": ["label"]},
        "features": [
            {"type": "categorical", "columns": list(COLUMNS)[:-2]},
            {"type": "numeric", "columns": ["day", "time", "decimal", "whole", "truth"]},
            {"type": "time", "columns": ["time"], "parts": ["hour", "age"], "asOf": "day"},
            {"type": "cross", "columns": ["truth", "ids"]},
            {"type": "vector", "columns": ["vector"], "size": 3},
            {"type": "map", "columns": ["map"]},
        ],
    },
    "model": {"type": "fm"},
    "training": {"mode": "sync", "batchSize": 16},
    "ps": {"partitions": 2},
}


def draw_records(rng):
    return [
        {"label": i % 2}
        | {name: None if rng.random() < 0.1 else draw(rng) for name, (draw, _) in COLUMNS.items()}
        for i in range(RECORDS)
    ]


def as_table(records, choose):
    arrays = {"label": pa.array([record["label"] for record in records])}
    for name, (_, types) in COLUMNS.items():
        kind, values = choose(types), [record[name] for record in records]
        if kind == pa.uuid():
            values = [value and uuid.UUID(value).bytes for value in values]
        arrays[name] = pa.array(values, kind)
    return pa.table(arrays)


def as_text(value, rng):
    if isinstance(value, dt.datetime):
        zone = dt.timezone(dt.timedelta(minutes=30 * rng.randrange(-20, 20)))
        return value.astimezone(zone).isoformat(rng.choice("T "))
    if isinstance(value, dt.date):
        return value.isoformat() + rng.choice(["", " 00:00:00", "T00:00:00.000Z"])
    return str(value.quantize(Decimal(1).scaleb(-rng.randrange(7, 19))))


def write_every_format(records, folder, rng):
    for name, options in {"a.parquet": {}, "int96.parquet": {"flavor": "spark"}}.items():
        pq.write_table(as_table(records, rng.choice), folder / name, **options)
    pq.write_table(as_table(records, rng.choice), folder / "bare.parquet", store_schema=False)
    pyarrow.feather.write_feather(as_table(records, rng.choice), folder / "a.feather", chunksize=50)
    pyarrow.orc.write_table(as_table(records, lambda types: types[0]), folder / "a.orc")
    lines = [json.dumps(record, default=lambda value: as_text(value, rng)) for record in records]
    (folder / "a.jsonl").write_text("\n".join(lines))
    with (folder / "a.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(map(json.loads, lines))
    return sorted(folder.iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_a_random_table_gives_one_model_from_every_format(work, seed):
    rng = random.Random(seed)
    records = draw_records(rng)
    (work.folder / "data").mkdir()
    files = write_every_format(records, work.folder / "data", rng)
    digests = {}
    for file in files:
        output = work.folder / file.name
        work.train(merged(SPEC, {"data": {"train": [str(file)]}}), output)
        digests[file.name] = digest(output)
    assert len(set(digests.values())) == 1, digests

    expected = [float(row["prediction"]) for row in predictions(output, files[0])]
    table = as_table(records, rng.choice)
    assert package.load(output).predict(table) == pytest.approx(expected, abs=1e-8)
    shoal("export", output, "--format=onnx", "--to", work.folder / "onnx")
    session = onnxruntime.InferenceSession(work.folder / "onnx/model.onnx")
    [scores] = session.run(None, onnx.inputs(work.folder / "onnx", table))
    assert scores[:, 0] == pytest.approx(expected, abs=1e-4)
    known = set(package.load(output).keys("ids/weights"))
    for name in ("day", "time", "decimal", "uuid"):
        assert set(package.keys(name, table[name])) <= known, name


def of_one_feature(file, feature, **changes):
    data = {"train": [file], "label": {"columns": ["label"]}, "features": [feature]}
    return merged({"data": data, "model": {"type": "linear"}, "ps": {"partitions": 2}}, changes)


def test_a_model_keeps_the_ids_that_it_was_trained_with(work):
    days = pa.array([dt.datetime(2024, 3, 1 + i % 2) for i in range(40)], pa.timestamp("us"))
    pq.write_table(pa.table({"day": days, "label": [0, 1] * 20}), work.folder / "a.parquet")
    spec = of_one_feature("a.parquet", {"type": "categorical", "columns": ["day"]})
    printed = ["2024-03-01 00:00:00.000000", "2024-03-02 00:00:00.000000"]
    first_keys = sorted(package.keys("day", printed, value_rules=1))
    assert first_keys != sorted(package.keys("day", printed))

    work.train(merged(spec, {"data": {"valueRules": 1}}))
    work.train(merged(spec, {"training": {"epochs": 2}}))
    warm = merged(spec, {"training": {"warmStart": {"from": str(work.output)}}})
    work.train(warm, work.folder / "warm")
    for output in (work.output, work.folder / "warm"):
        assert package.load(output).keys("ids/weights").tolist() == first_keys
        assert (
            len({row["prediction"] for row in predictions(output, work.folder / "a.parquet")}) == 2
        )
    assert_fails(work.attempt(merged(spec, {"data": {"valueRules": 2}})), 1, "valueRules was 1")


@pytest.mark.parametrize("settings", [{}, {"transform": "bucketize", "buckets": 8}])
def test_onnx_tells_large_whole_numbers_apart(work, settings):
    table = pd.DataFrame({"day": [20240301 + i % 8 for i in range(400)]})
    table.assign(label=table.day > 20240304).to_csv(work.folder / "a.csv", index=False)
    work.train(of_one_feature("a.csv", {"type": "numeric", "columns": ["day"], **settings}))
    shoal("export", work.output, "--format=onnx", "--to", work.folder / "onnx")
    session = onnxruntime.InferenceSession(work.folder / "onnx/model.onnx")
    [scores] = session.run(None, onnx.inputs(work.folder / "onnx", table))
    assert scores[:, 0] == pytest.approx(package.load(work.output).predict(table), abs=1e-6)


def test_chances_train_a_binary_model(work):
    work.write("a.csv", "id,label\n" + "low,0.1\nhigh,0.6\n" * 500)
    training = {"batchSize": 10, "optimizer": {"learningRate": 0.5}}
    work.train(
        of_one_feature("a.csv", {"type": "categorical", "columns": ["id"]}, training=training)
    )
    rows = predictions(work.output, work.folder / "a.csv")
    assert [float(row["prediction"]) for row in rows[:2]] == pytest.approx([0.1, 0.6], abs=0.01)
    metrics = json.loads(shoal("evaluate", work.output, work.folder / "a.csv", "--json"))["metrics"]
    # The AUC of the clicks that such rates would give, with ties as halves.
    assert metrics["auc"] == pytest.approx((0.6 * 0.9 + (0.6 * 0.4 + 0.1 * 0.9) / 2) / (0.7 * 1.3))


def test_the_share_of_unseen_ids_is_reported(work):
    work.train(work.proof(4))
    records = [{"id": ids, "label": 1} for ids in ("r0", ["r1", "new", "r2"])]
    file = work.folder / "new.jsonl"
    file.write_bytes(formats.json_lines(records))
    assert "has not learnt: id 25%" in attempt("predict", work.output, file).stderr
    assert json.loads(shoal("evaluate", work.output, file, "--json"))["unseenIds"] == {"id": 0.25}
    assert not attempt("predict", work.output, work.folder / "proof.csv").stderr


def test_a_spreadsheet_runs_nothing_in_predictions(work):
    work.train(work.proof(4))
    notes = ["=1+1", " =A1", "@SUM(1)", "-2+cmd|x!A0", "-7", "@ann", "+47 555"]
    file = work.folder / "new.jsonl"
    file.write_bytes(formats.json_lines([{"id": "r0", "note": note} for note in notes]))
    kept = [row["note"] for row in predictions(work.output, file, "--keep", "note")]
    assert kept == ["'" + note for note in notes[:4]] + notes[4:]


def test_init_finds_every_kind_of_feature(work):
    rng = random.Random(0)
    records = [
        {
            "label": "NA" if i % 10 == 0 else str(i % 2),
            "seen": str([*an_id_list(rng), 9]),
            "text": [rng.random() for _ in range(4)],
            "tags": {f"t{rng.randrange(40)}": rng.random()},
            "at": a_time(rng).isoformat(),
            "price": rng.choice(["-", "inf"]) if i % 50 == 1 else str(i % 2 + rng.random()),
        }
        for i in range(600)
    ]
    (work.folder / "a.jsonl").write_bytes(formats.json_lines(records))
    manifest = work.write("job.yaml", shoal("init", work.folder / "a.jsonl", "--label", "label"))
    final = json.loads(shoal("run", manifest, "--output", work.output, "--json"))
    assert final["records"]["skipped"] > 0
    spec = package.load(work.output).spec
    found = {feature["columns"][0]: feature for feature in spec["data"]["features"]}
    assert {name: feature["type"] for name, feature in found.items()} == {
        "seen": "categorical",
        "text": "vector",
        "tags": "map",
        "at": "time",
        "price": "numeric",
    }
    assert (found["text"]["size"], found["price"]["missing"]) == (4, ["-", "inf"])
    assert spec["model"]["task"] == "binary"


def test_a_sparse_spark_vector_is_its_dense_one(work):
    dense = {"type": 1, "size": None, "indices": None, "values": [0.5, 0.0, 2.0]}
    sparse = {"type": 0, "size": 3, "indices": [0, 2], "values": [0.5, 2.0]}
    other = dense | {"values": [1.5, 1.0, 0.0]}
    records = [{"v": v, "label": int(v is other)} for v in (dense, sparse, other) * 20]
    (work.folder / "a.parquet").write_bytes(formats.parquet(records))
    manifest = work.write("job.yaml", shoal("init", work.folder / "a.parquet", "--label", "label"))
    shoal("run", manifest, "--output", work.output)
    first, second, third, *_ = predictions(work.output, work.folder / "a.parquet")
    assert first == second != third


@pytest.mark.parametrize("write", [pyarrow.feather.write_feather, pyarrow.orc.write_table])
def test_a_columnar_file_that_is_cut_short_is_refused(work, write):
    work.train(work.proof(4))
    whole = io.BytesIO()
    write(pa.table({"id": ["r0"] * 100}), whole)
    file = work.folder / ("cut.orc" if write is pyarrow.orc.write_table else "cut.feather")
    file.write_bytes(whole.getvalue()[:-20])
    assert_fails(attempt("predict", work.output, file), 1, file.name, "damaged or cut short")
