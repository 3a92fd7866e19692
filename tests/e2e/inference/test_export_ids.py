"""The ids that `shoal export` gives beside the keys."""

import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.helpers import assert_fails, attempt, merged
from tests.e2e.trained import trained
from tests.e2e.without_shoal import Export, key_of
from tools.job import shoal


def tables_of(run, folder, *arguments):
    """By table, and what it logs."""
    done = attempt("export", run, "--to", folder, "--format=parquet", *arguments)
    assert done.returncode == 0, done.stderr
    about = json.loads((folder / "model.json").read_text())
    return {
        one["table"]: pq.read_table(folder / one["file"]) for one in about["tables"]
    }, done.stderr


@pytest.mark.parametrize("name", ["fm-binary-all", "deepfm-multiclass-libffm"])
def test_each_row_has_the_id_that_its_key_was_made_from(name, tmp_path, tmp_path_factory):
    output = trained(name, tmp_path_factory).output
    tables, log = tables_of(output, tmp_path / "parquet")
    assert "not found" not in log
    shoal("export", output, "--to", tmp_path / "text", "--format=text")
    text = Export(tmp_path / "text")
    embeddings = dict(zip(text.keys["ids/embeddings"], text.values["ids/embeddings"], strict=True))

    in_parquet = []
    for table, rows in tables.items():
        assert rows.schema.field("embeddings").type == pa.list_(pa.float32(), 5)
        for row in rows.to_pylist():
            assert key_of(table, *row["id"].split(" x ")) == row["key"]
            assert row["embeddings"] == embeddings[row["key"]].tolist()
            in_parquet.append([str(row["key"]), table, row["id"]])
    [file] = {one["ids"] for one in text.about["variables"] if "ids" in one}
    with (tmp_path / "text" / file).open(newline="") as lines:
        in_text = list(csv.reader(lines))
    assert [int(key) for key, *_ in in_text] == list(embeddings)
    assert sorted(in_text) == sorted(in_parquet)


@pytest.fixture
def visits(work):
    table = pd.DataFrame(
        {
            "user": ["ann", "=1+1", "Zoë", "007"] * 5,
            "item": range(2**60, 2**60 + 20),
            "at": "2024-03-01T09:30:00Z",
            "scores": [{"a": 1.0, "b": 0.5}] * 20,
            "label": [0, 1] * 10,
        }
    )
    table.to_parquet(work.folder / "visits.parquet")
    features = [
        {"type": "categorical", "columns": ["user", "item"]},
        {"type": "time", "columns": ["at"], "parts": ["hour"]},
        {"type": "map", "columns": ["scores"]},
    ]
    data = {"train": ["visits.parquet"], "label": {"columns": ["label"]}, "features": features}
    work.train({"data": data, "model": {"type": "fm"}})
    return table


def ids_in(tables):
    return {name: set(rows["id"].to_pylist()) for name, rows in tables.items()}


def test_ids_are_as_the_data_had_them_and_no_checkpoint_holds_them(work, visits):
    assert ids_in(tables_of(work.output, work.folder / "parquet")[0]) == {
        "user": set(visits.user),
        "item": set(map(str, visits.item)),
        "at hour": {"9"},
        "scores": {"a", "b"},
    }
    shoal("export", work.output, "--to", work.folder / "text", "--format=text")
    assert ",user,'=1+1\n" in (work.folder / "text/ids.ids.csv").read_text()
    for path in (work.output / "checkpoints").iterdir():
        assert "Zoë".encode() not in path.read_bytes()


def test_without_the_data_the_ids_come_from_files_that_have_any_of_the_columns(work, visits):
    (work.folder / "visits.parquet").unlink()
    tables, log = tables_of(work.output, work.folder / "none")
    assert ids_in(tables) == {None: {None}}
    assert "visits.parquet" in log and "the ids of 27 of the 27 rows were not found" in log

    items = work.write("items.csv", "name,item\n" + "".join(f"x,{i}\n" for i in [*visits.item, 5]))
    visits[["user"]].to_parquet(users := work.folder / "users.parquet")
    tables, log = tables_of(work.output, work.folder / "some", "--ids", items, users)
    assert {name: len(rows) for name, rows in tables.items()} == {"item": 20, "user": 4, None: 3}

    def refused(*arguments):
        return attempt("export", work.output, "--to", work.folder / "refused", *arguments)

    other = work.write("other.csv", "a,b\n1,2\n")
    assert_fails(refused("--format=parquet", "--ids", other), 1, "other.csv", "user")
    assert_fails(refused("--format=text", "--ids=absent.csv"), 1, "absent.csv")
    assert_fails(refused("--ids", items), 2, "--ids: only text and parquet")
    assert not (work.folder / "refused").exists()


def test_a_table_of_several_row_groups_is_whole(work):
    changes = {"model": {"type": "fm", "embeddingDim": 512}, "training": {"batchSize": 512}}
    work.train(merged(work.proof(20_000), changes))
    rows = tables_of(work.output, work.folder / "parquet")[0]["id"]
    assert pq.ParquetFile(work.folder / "parquet/id.parquet").num_row_groups == 2
    assert sorted(rows["id"].to_pylist()) == sorted(f"r{i}" for i in range(20_000))
    assert (np.stack(rows["weights"].to_numpy()) == 0.25).all()
