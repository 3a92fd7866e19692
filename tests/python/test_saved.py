"""Saved models on tables, held to what the command line prints, and the keys of ids."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash

import shoal
from tests.e2e.helpers import digest, merged, predictions
from tools.job import ROOT
from tools.job import shoal as command

RECORDS = 1500
BIG = 2**60 + 1  # No float holds it.


def records():
    rng = np.random.default_rng(0)
    for i in range(RECORDS):
        yield {
            "y": int(rng.integers(2)),
            "kind": "abc"[i % 3],
            "price": None if i % 7 == 0 else round(float(rng.normal()), 3),
            "user": None if i % 11 == 0 else BIG + i % 13,
            "city": None if i % 5 == 0 else ["Zürich", "42", "Oslo"][i % 3],
            "tags": None if i % 9 == 0 else [f"t{tag}" for tag in rng.integers(5, size=i % 4)],
            "device": {"new": bool(i % 2)},
        }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    (folder / "all.jsonl").write_text("".join(json.dumps(row) + "\n" for row in records()))
    return folder


def trained(folder, name, **changes):
    features = [
        {"type": "numeric", "columns": ["price"]},
        {"type": "categorical", "columns": ["user", "city", "tags", "device.new"]},
        {"type": "cross", "columns": ["city", "user"]},
    ]
    spec = {
        "data": {
            "train": [folder / "all.jsonl"],
            "label": {"columns": ["y"]},
            "features": features,
        },
        "model": {"type": "deepfm", "embeddingDim": 4, "hidden": [8]},
        "training": {"batchSize": 32},
        "worker": {"replicas": 1},
        "ps": {"partitions": 4},
    }
    return shoal.run(merged(spec, changes), output=folder / name).output


@pytest.fixture(scope="module")
def output(folder):
    return trained(folder, "binary", data={"maxBadRecords": 1})


@pytest.fixture(scope="module")
def model(output):
    return shoal.load(output)


@pytest.fixture(scope="module")
def expected(folder, output):
    found = np.array(
        [float(row["prediction"]) for row in predictions(output, folder / "all.jsonl")]
    )
    assert len(set(found)) > RECORDS / 2
    return found


def arrow():
    return pa.Table.from_pylist(list(records()))


def frame():
    return arrow().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def mixed():
    cities = [42 if row["city"] == "42" else row["city"] for row in records()]
    users = [row["user"] if i % 2 else str(row["user"] or "") for i, row in enumerate(records())]
    return frame().assign(city=pd.Series(cities, dtype=object), user=users, other=object())


TABLES = {
    "arrow": arrow,
    "arrow in batches": lambda: arrow().to_reader(100),
    "pandas": frame,
    "pandas on arrow": lambda: arrow().to_pandas(types_mapper=pd.ArrowDtype),
    "categories": lambda: frame().astype({"city": "category", "user": "category"}),
    "narrow floats": lambda: frame().astype({"price": "float32"}),
    "mixed objects": mixed,
    "no label, other order": lambda: frame().drop(columns="y").iloc[:, ::-1],
    "capitals": lambda: frame().rename(columns=str.upper),
    "an index of its own": lambda: frame().set_index(np.arange(RECORDS)[::-1]),
    "dict": lambda: arrow().to_pydict(),
}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_is_predicted_as_its_file_is(model, expected, table):
    np.testing.assert_allclose(model.predict(TABLES[table]()), expected, rtol=0, atol=1e-6)


def test_files_and_few_rows_are_predicted(model, folder, expected, tmp_path):
    pq.write_table(arrow(), tmp_path / "a.parquet")
    both = model.predict([folder / "all.jsonl", str(tmp_path / "*.parquet")])
    np.testing.assert_allclose(both, np.tile(expected, 2), atol=1e-6)
    np.testing.assert_allclose(model.predict(frame()[3:4]), expected[3:4], atol=1e-6)
    assert model.predict(frame()[:0]).shape == (0,)


def test_threads_share_a_model(model, expected):
    table = arrow()
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda at: model.predict(table[at : at + 50]), range(0, RECORDS, 50)))
    np.testing.assert_allclose(np.concatenate(parts), expected, atol=1e-6)


def test_each_class_has_a_column(folder):
    label = {"columns": ["kind"]}
    output = trained(folder, "classes", data={"label": label}, model={"task": "multiclass"})
    model = shoal.load(output)
    assert sorted(model.classes) == ["a", "b", "c"]
    rows = predictions(output, folder / "all.jsonl")
    expected = [[float(row[f"prediction_{name}"]) for name in model.classes] for row in rows]
    np.testing.assert_allclose(model.predict(frame()), expected, atol=1e-6)


def test_each_call_has_the_whole_allowance_of_bad_records(model):
    table = frame()[:3].assign(price=["1", "dear", "3"])
    for _ in range(2):
        assert np.isnan(model.predict(table)).tolist() == [False, True, False]
    with pytest.raises(shoal.InvalidError, match='the table, row 3, column "price": "cheap"'):
        model.predict(table.assign(price=["1", "dear", "cheap"]))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (lambda: frame().rename(columns={"price": "prise"}), 'no column "price".*"prise"'),
        (lambda: frame().assign(city=object()), "the column 'city' must hold text and numbers"),
        (lambda: frame().assign(tags=[[["a"]]] * RECORDS), '"tags": is a list of lists'),
        (lambda: {"price": [1, 2], "city": ["a"]}, "must have one length"),
        (lambda: {"price": 1}, "'price' must be a list or an array"),
        (lambda: np.zeros((2, 2)), "must be a pandas, Polars or Arrow.*not ndarray"),
        (lambda: frame()["price"], "must be a pandas, Polars or Arrow.*not Series"),
        (pd.DataFrame, "the table has no columns"),
    ],
)
def test_a_bad_table_is_refused(model, table, message):
    with pytest.raises(shoal.InvalidError, match=message):
        model.predict(table())


def test_evaluation_is_the_commands(model, folder, output):
    printed = json.loads(command("evaluate", output, folder / "all.jsonl", "--json"))
    assert model.evaluate(frame()) == printed


def test_the_weights_make_up_the_digest(model, output):
    sha = hashlib.sha256()
    for name in model.shapes:
        sha.update(name.encode() + b"\0")
        if not name.startswith("ids/"):
            sha.update(model.weights(name))
            continue
        keys, rows = model.keys(name), model.weights(name)
        assert (keys[1:] > keys[:-1]).all()
        for row in keys.view(np.uint64).argsort():
            sha.update(keys[row].tobytes() + rows[row].tobytes())
    assert sha.hexdigest() == model.digest == digest(output)
    with pytest.raises(shoal.NotFoundError, match=r"no variable 'absent', only .*ids/embeddings"):
        model.weights("absent")


def test_a_model_is_chosen_by_its_checkpoint(tmp_path):
    stored = ROOT / "tests/fixtures/format-2"
    assert shoal.load(stored / "out", "latest").digest == digest(
        stored / "out", "--checkpoint=latest"
    )
    with pytest.raises(shoal.NotFoundError, match='no checkpoint "99"'):
        shoal.load(stored / "out", 99)
    with pytest.raises(shoal.NotFoundError, match="holds no model"):
        shoal.load(tmp_path)


def test_keys_are_those_that_training_made(model):
    table = frame()
    tags = [
        tag for row in records() for tag in (row["tags"] if row["tags"] is not None else [None])
    ]
    made = [
        shoal.keys("user", table["user"]),
        shoal.keys("city", arrow()["city"]),
        shoal.keys("tags", tags),
        shoal.keys("device.new", np.array([True, False])),
        shoal.keys("city x user", table["city"].astype("category"), arrow()["user"]),
    ]
    assert np.unique(np.concatenate(made)).tolist() == model.keys("ids/embeddings").tolist()


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("42", [42, "42", b"42", " 42 ", 42.0, "42.0", np.int8(42), np.float32(42), np.str_("42")]),
        ("", [None, "", float("nan"), pd.NA]),
        ("true", [True, "TRUE", np.True_]),
        ("é", ["é", "e\u0301"]),
        ("0.1", np.float32([0.1])),
        ("0.1", pa.array([0.1], pa.float32())),
        ("18446744073709551615", np.uint64([2**64 - 1])),
    ],
)
def test_every_spelling_of_an_id_has_the_documented_key(text, ids):
    key = xxhash.xxh3_64_intdigest(text.encode(), xxhash.xxh3_64_intdigest(b"items"))
    assert shoal.keys("items", ids).view(np.uint64).tolist() == [key] * len(ids)


def test_keys_keep_the_shape_of_their_ids():
    crossed = shoal.keys("a x b", [["p"], ["q"]], [1, 2, 3])
    assert crossed.shape == (2, 3)
    assert crossed[1, 2] == shoal.keys("a x b", "q", 3)
    assert shoal.keys("a", []).shape == (0,)
    with pytest.raises(shoal.InvalidError, match="flatten lists"):
        shoal.keys("a", [[1], [2, 3]])
    with pytest.raises(shoal.InvalidError, match=r"\(2,\) and \(3,\)"):
        shoal.keys("a x b", [1, 2], [1, 2, 3])
