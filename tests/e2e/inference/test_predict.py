"""The files that `shoal predict` writes."""

import datetime as dt
import decimal
import io
import json
import os
import subprocess
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from tests.e2e import formats
from tests.e2e.helpers import Workspace, assert_fails, attempt, predictions, small_deepfm
from tools.job import SHOAL, shoal


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It predicts 0.25 for the ids r0 to r9, and allows one bad record."""
    with Workspace(tmp_path_factory.mktemp("model")) as work:
        work.train(work.proof(10, data={"maxBadRecords": 1}))
    return work.output


def keeping(names):
    return [f"--keep={name}" for name in names]


def json_lines_of(*arguments):
    printed = shoal("predict", *arguments, "--format=jsonl")
    return [json.loads(line, parse_float=decimal.Decimal) for line in printed.splitlines()]


def test_parquet_keeps_the_types_and_values_of_parquet(tmp_path, model):
    columns = {
        "id": pa.array(["r1", " =1+1 "]).dictionary_encode(),
        "big": pa.array([2**64 - 1, None], pa.uint64()),
        "small": pa.array([-3, 4], pa.int8()),
        "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Asia/Tokyo")),
        "day": [dt.date(2024, 3, 1), None],
        "price": [decimal.Decimal("1.10"), decimal.Decimal("-0.05")],
        "bytes": [b"\xff\0", b""],
        "uuid": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
        "deep": [[[1], []], None],
        "pair": [{"a": 1, "b": [2]}, None],
    }
    table = pa.concat_tables([pa.table(columns)] * 1500)
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=700)
    to = tmp_path / "out.parquet"
    assert shoal("predict", model, tmp_path / "in.parquet", *keeping(columns), "--to", to) == ""
    written, source = pq.read_table(to), pq.read_table(tmp_path / "in.parquet")
    assert written["prediction"].to_pylist() == [0.25, 0] * 1500
    assert written["id"].to_pylist() == source["id"].to_pylist()
    assert written.drop(["id", "prediction"]).equals(source.drop(["id"]))


def test_json_lines_keep_the_values_of_json_lines(tmp_path, model):
    lines = [
        '{"id": "r1", "v": 123456789012345678901234567890}',
        '{"id": "=1+1", "v": 0.12345678901234567890123}',
        *(
            json.dumps({"id": "007", "v": value})
            for value in ("", None, True, "true", 1.0, 2**63, ' a"\n', [1, "b", None], {"k": 0.5})
        ),
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    rows = json_lines_of(model, tmp_path / "a.jsonl", *keeping(["id", "v"]))
    assert [row.pop("prediction") for row in rows] == [0.25] + [0] * 10
    assert repr(rows) == repr([json.loads(line, parse_float=decimal.Decimal) for line in lines])


def test_text_stays_text_and_a_bad_record_has_a_null(tmp_path, model):
    (tmp_path / "a.csv").write_text("id,n\nr1,007\n=1+1,1.50\nr2,3,4\n")
    arguments = [model, tmp_path / "a.csv", *keeping(["id", "n"])]
    expected = [
        {"id": "r1", "n": "007", "prediction": 0.25},
        {"id": "=1+1", "n": "1.50", "prediction": 0},
        {"id": "r2", "n": "3", "prediction": None},
    ]
    assert json_lines_of(*arguments) == expected
    printed = subprocess.check_output([SHOAL, "predict", *arguments, "--format=parquet"])
    assert pq.read_table(io.BytesIO(printed)).to_pylist() == expected


def test_parquet_takes_its_types_from_json_values(tmp_path, model):
    records = [
        {"id": "r1", "n": 2**53 + 1, "x": 1, "flag": True, "list": [1, 2], "mixed": 1},
        {"id": "r2", "n": None, "x": 0.5, "flag": None, "list": [], "mixed": "a"},
    ]
    (tmp_path / "a.jsonl").write_bytes(formats.json_lines(records))
    shoal(
        "predict", model, tmp_path / "a.jsonl", *keeping(records[0]), "--to", tmp_path / "a.parquet"
    )
    records[0]["mixed"] = "1"
    assert pq.read_table(tmp_path / "a.parquet").drop(["prediction"]).to_pylist() == records


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl"])
def test_a_failure_leaves_the_file_that_was_there(tmp_path, model, name):
    (tmp_path / "a.jsonl").write_text('{"id": "r1"}\n' * 3000 + '{"id": "r1", "v": [[[1]]]}\n')
    (tmp_path / name).write_text("earlier")
    done = attempt("predict", model, tmp_path / "a.jsonl", "--keep=v", "--to", tmp_path / name)
    assert_fails(done, 1, 'a.jsonl, column "v": is nested too deeply')
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", name]
    assert (tmp_path / name).read_text() == "earlier"


@pytest.mark.parametrize("value", [{"p": [1]}, [["a", 1]]])
def test_a_value_that_would_lose_its_shape_is_refused(tmp_path, model, value):
    (tmp_path / "a.jsonl").write_bytes(formats.json_lines([{"id": "r1", "v": value}]))
    done = attempt("predict", model, tmp_path / "a.jsonl", "--keep=v", "--format=jsonl")
    assert_fails(done, 1, "nested too deeply")


def test_only_a_regular_file_that_is_not_read_is_replaced(tmp_path, model):
    data = tmp_path / "in/a.csv"
    data.parent.mkdir()
    data.write_text("id\nr1\n")
    os.mkfifo(tmp_path / "pipe")
    assert_fails(attempt("predict", model, data, "--to", tmp_path / "pipe"), 1, "not a regular")
    assert_fails(attempt("predict", model, data.parent, "--to", data), 1, "one of the files")
    assert_fails(attempt("predict", model, data, "--to", tmp_path / "a.csv.gz"), 2, "no format")
    shoal("predict", model, data.parent, "--to", data.with_name("b.csv"))
    assert data.with_name("b.csv").read_text() == "prediction\n0.25\n"
    (tmp_path / "link.csv").symlink_to(data.with_name("b.csv"))
    shoal("predict", model, data, "--keep=id", "--to", tmp_path / "link.csv")
    assert data.with_name("b.csv").read_text() == "id,prediction\nr1,0.25\n"


def test_a_feather_file_of_categories_is_read_every_time(tmp_path, model):
    pyarrow.feather.write_feather(
        pa.table({"id": pa.array(["r1"]).dictionary_encode()}), tmp_path / "a"
    )
    assert {shoal("predict", model, tmp_path / "a") for _ in range(10)} == {"prediction\n0.25\n"}


def test_an_empty_shard_has_the_types_of_the_others(tmp_path, model):
    pq.write_table(pa.table({"id": pa.array([], pa.int64())}), tmp_path / "in.parquet")
    shoal("predict", model, tmp_path / "in.parquet", "--keep=id", "--to", tmp_path / "a.parquet")
    assert pq.read_schema(tmp_path / "a.parquet").types == [pa.int64(), pa.float32()]


def test_no_records_still_make_a_parquet_file(tmp_path, model):
    (tmp_path / "a.csv").write_text("")
    shoal("predict", model, tmp_path / "a.csv", "--keep=id", "--to", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {"id": [], "prediction": []}


def test_neither_the_format_nor_the_number_of_cores_changes_a_result(work, clicks):
    def one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    work.train(small_deepfm(clicks))
    data = [clicks / "train-*.tsv", clicks / "eval.tsv"]
    for command in (["predict", "--keep=C1"], ["evaluate", "--json"]):
        alone = attempt(*command, work.output, *data, preexec_fn=one_core)
        assert alone.stdout == shoal(*command, work.output, *data)
    shoal("predict", work.output, *data, "--to", work.folder / "a.parquet")
    written = pq.read_table(work.folder / "a.parquet")["prediction"].to_numpy()
    for rows in (predictions(work.output, *data), json_lines_of(work.output, *data)):
        assert np.array_equal(np.float32([float(row["prediction"]) for row in rows]), written)
