"""One large file is indexed in parts, and gives what the same records in small files do."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e import formats
from tests.e2e.helpers import assert_fails, attempt, digest, merged

RECORDS = 12_000
SPEC = {
    "data": {
        "label": {"columns": ["label"]},
        "features": [
            {"type": "numeric", "columns": ["x"]},
            {"type": "categorical", "columns": ["id"]},
        ],
    },
    "model": {"type": "fm"},
    "training": {"mode": "sync"},
    "worker": {"replicas": 2},
    "ps": {"partitions": 8},
}


@pytest.fixture(scope="module")
def records():
    """Over 100 MB, nearly all of it in a column that no feature uses."""
    chance = random.Random(1)
    return [
        {"id": f"u{i % 50}", "x": i % 7, "label": int(i % 50 < 20), "note": note}
        for i in range(RECORDS)
        for note in [chance.randbytes(4500).hex()]
    ]


def with_line_breaks(records):
    return formats.delimited([r | {"note": r["note"].replace("ff", "\n1,2,")} for r in records])


def in_row_groups(records):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), out, row_group_size=1000, compression="none")
    return out.getvalue()


def train_on(work, name, content):
    (work.folder / name).write_bytes(content)
    output = work.folder / f"{name}.out"
    done = attempt(
        "run", work.manifest(merged(SPEC, {"data": {"train": [name]}})), "--output", output
    )
    (work.folder / name).unlink()
    assert "indexed 1 file: 12,000 records" in done.stderr
    return digest(output)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", formats.delimited),
        ("quoted.csv", with_line_breaks),
        ("a.jsonl", formats.json_lines),
        ("a.parquet", in_row_groups),
    ],
)
def test_its_parts_give_the_model_of_a_small_file(work, records, name, write):
    small = formats.delimited([record | {"note": ""} for record in records])
    assert train_on(work, name, write(records)) == train_on(work, "small.csv", small)


@pytest.mark.parametrize(
    ("name", "write", "place"),
    [("a.csv", formats.delimited, "line 11002"), ("a.parquet", in_row_groups, "row 11001")],
)
def test_a_bad_record_in_a_late_part_is_named_by_its_place(work, records, name, write, place):
    spoilt = [r | {"x": "many" if i == 11_000 else str(r["x"])} for i, r in enumerate(records)]
    (work.folder / name).write_bytes(write(spoilt))
    assert_fails(work.attempt(merged(SPEC, {"data": {"train": [name]}})), 1, f"{name}, {place},")
    (work.folder / name).unlink()
