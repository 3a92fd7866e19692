"""The same records give the same model, however they are written."""

import gzip
import json
import random
import re
import zlib
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e import formats
from tests.e2e.helpers import Workspace, assert_fails, digest, merged, predictions, trained_past
from tools.job import shoal

ZSTD = pa.Codec("zstd")


def make_records(count):
    rng = random.Random(1)
    records = []
    for i in range(count):
        tags = rng.sample(["red", "new", "big", "düster"], rng.randrange(4))
        city = rng.choice(["Oslo", "São Paulo", "Köln", None])
        price = rng.choice([None, round(rng.uniform(0, 5000), 2), float(rng.randrange(3000))])
        odds = 0.1 + 0.5 * ("red" in tags) + 0.3 * (city == "Oslo")
        records.append(
            {
                "day": i * 3 // count,
                "clicked": "yes" if rng.random() < odds else "no",
                "price": price,
                "shop": rng.randrange(990, 1010),
                "city": city,
                "tags": tags,
                "strengths": [rng.choice([0.1, 1.0, 2.0]) for _ in tags],
                "weight": rng.choice([0.5, 1.0, 3.0]),
            }
        )
    return records


RECORDS = make_records(1500)
SPEC = {
    "data": {
        "train": ["data"],
        "evalFraction": 0.2,
        "label": {"columns": ["clicked"]},
        "weightColumn": "weight",
        "features": [
            {"type": "numeric", "columns": ["price"]},
            {"type": "numeric", "columns": ["price"], "transform": "bucketize", "buckets": 5},
            {"type": "categorical", "columns": ["shop", "city", "day"]},
            {"type": "cross", "columns": ["shop", "city"]},
            {
                "type": "categorical",
                "columns": ["tags"],
                "separator": "|",
                "weightColumn": "strengths",
                "combiner": "sqrtn",
            },
        ],
    },
    "model": {"type": "deepfm", "embeddingDim": 4, "hidden": [8]},
    "training": {"mode": "sync", "batchSize": 16, "epochs": 2},
    "ps": {"partitions": 4},
}
CSV = formats.delimited(RECORDS)


def train_on(work, files, **changes):
    for name, content in files.items():
        path = work.folder / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return work.train(merged(SPEC, changes))


def outcome(work, final):
    predicted = shoal("predict", work.output, work.folder / "data")
    return digest(work.output), final["evaluations"], final["records"]["trained"], predicted


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("clean")) as work:
        final = train_on(work, {"a.csv": CSV})
        assert final["evaluations"][-1]["metrics"]["auc"] > 0.7
        return outcome(work, final)


def spark_folder():
    files = {"_SUCCESS": b"", "day=0/.part-0.parquet.crc": b"\0crc"}
    for day in range(3):
        rows = [
            {k: v for k, v in one.items() if k != "day"} for one in RECORDS if one["day"] == day
        ]
        files[f"day={day}/part-0.snappy.parquet"] = formats.parquet(rows, row_group_size=70)
    return files


def parquet_of_other_types():
    table = pa.Table.from_pylist(RECORDS)
    types = {
        "city": pa.dictionary(pa.int8(), pa.string()),
        "shop": pa.float32(),
        "price": pa.decimal128(8, 2),
        "day": pa.uint8(),
        "tags": pa.large_list(pa.large_string()),
    }
    out = pa.BufferOutputStream()
    columns = {n: table[n].cast(types.get(n, table[n].type)) for n in table.column_names}
    pq.write_table(pa.table(columns), out, compression="zstd", write_page_checksum=True)
    return out.getvalue().to_pybytes()


def retyped(change, **dialect):
    return formats.delimited([{**one, **change(one)} for one in RECORDS], **dialect)


def german(one):
    def number(value):
        return f"{value:,}".translate(str.maketrans(",.", ".,"))

    return {
        "price": "NA" if one["price"] is None else number(one["price"]),
        "shop": number(one["shop"]),
        "weight": number(one["weight"]),
        "strengths": list(map(number, one["strengths"])),
    }


def reordered(records):
    return formats.delimited([dict(reversed(one.items())) for one in records])


WAYS = {
    "gzip": lambda: {"a.csv.gz": gzip.compress(CSV)},
    "zstd": lambda: {"a": ZSTD.compress(CSV, asbytes=True)},
    "jsonl": lambda: {"a.jsonl": formats.json_lines(RECORDS)},
    "tfrecord": lambda: {"a": formats.tfrecord(RECORDS)},
    "tfrecord-zlib": lambda: {"a.tfrecord": zlib.compress(formats.tfrecord(RECORDS))},
    "parquet": lambda: {"a": formats.parquet(RECORDS)},
    "parquet-types": lambda: {"a.parquet": parquet_of_other_types()},
    "spark": spark_folder,
    "mixed": lambda: {
        "1.csv": reordered(RECORDS[:100]),
        "2.csv": b"",
        "3.csv": CSV.partition(b"\n")[0],
        "4.jsonl.gz": gzip.compress(formats.json_lines(RECORDS[100:900])),
        "5.csv.gz": gzip.compress(b""),
        "6.csv": formats.delimited(RECORDS[900:]).rstrip(),
    },
    "excel-utf8": lambda: {"a.csv": b"\xef\xbb\xbf" + CSV.replace(b"\n", b"\r\n")},
    "excel-unicode": lambda: {
        "a.txt": formats.delimited(RECORDS, delimiter="\t").decode().encode("utf-16")
    },
    "old-mac": lambda: {"a.csv": CSV.replace(b"\n", b"\r")},
    "german": lambda: {"a.csv": b"sep=;\n" + retyped(german, delimiter=";")},
    "thousands": lambda: {
        "a.csv": retyped(lambda one: {"price": one["price"] and f"{one['price']:,}"})
    },
    "pandas-floats": lambda: {"a.csv": retyped(lambda one: {"shop": float(one["shop"])})},
    "missing-words": lambda: {
        "a.csv": retyped(
            lambda one: (
                {"price": ["NA", "NULL", "?", "\\N"][one["shop"] % 4]}
                if one["price"] is None
                else {}
            )
        )
    },
    "by-hand": lambda: {
        "a.csv": b"Clicks, March,,,,,,\n\n"
        + re.sub(b"clicked|yes", lambda found: found[0].upper(), CSV)
        .replace(b",", b" , ")
        .replace(b"\n2", b"\n,,,,,,,\n\n2")
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_it_gives_the_result_of_the_clean_file(work, clean, way):
    assert outcome(work, train_on(work, WAYS[way]())) == clean
    assert not list(work.output.rglob("copy-*"))


def test_so_does_a_file_in_the_encoding_that_the_manifest_names(work, clean):
    files = {"a.csv": CSV.decode().encode("latin-1")}
    assert outcome(work, train_on(work, files, data={"encoding": "latin1"})) == clean


def test_more_epochs_make_the_copies_again(work, clean):
    files = {"a.parquet": formats.parquet(RECORDS)}
    train_on(work, files, training={"epochs": 1})
    assert outcome(work, train_on(work, files)) == clean


def cut(content):
    return content[: len(content) * 2 // 3]


def flipped(content):
    return cut(content) + b"\xff" * 8 + content[len(cut(content)) + 8 :]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.csv.gz", lambda: cut(gzip.compress(CSV)), "cut short"),
        ("a.csv.zst", lambda: cut(ZSTD.compress(CSV, asbytes=True)), "cut short"),
        ("a.parquet", lambda: cut(formats.parquet(RECORDS)), "cut short"),
        ("b.parquet", lambda: flipped(parquet_of_other_types()), "damaged"),
        ("a.tfrecord", lambda: cut(formats.tfrecord(RECORDS)), "cut short"),
        ("b.tfrecord", lambda: flipped(formats.tfrecord(RECORDS)), "checksum"),
        ("a.jsonl", lambda: cut(formats.json_lines(RECORDS)), "not a JSON object"),
        ("b.jsonl", lambda: formats.json_lines(RECORDS).replace(b"city", b"cty"), 'mean "cty"'),
        ("c.parquet", lambda: formats.parquet([{"clicked": 1}]), 'no column "weight"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_fails_the_job_before_any_training(work, name, make, cause):
    (work.folder / name).write_bytes(make())
    done = work.attempt(merged(SPEC, {"data": {"train": [name]}}), "--json")
    assert_fails(done, 1, name, cause)
    final = json.loads(done.stdout)
    assert (final["reason"], final["modelVersion"]) == ("BadData", 0)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_bad_records_are_skipped_counted_and_logged(work, pack):
    spec = work.proof(0, data={"train": ["a", "b"], "maxBadRecords": 9}, training={"epochs": 2})
    for name, lines in {
        "a": ["r0,oops"] * 8 + [f"r{i},1" for i in range(50)],
        "b": [f"r{i},1" for i in range(50, 100)] + ["r1,1,1"],
    }.items():
        (work.folder / name).write_bytes(pack("\n".join(["id,label", *lines]).encode()))

    too_few = merged(spec, {"data": {"maxBadRecords": 8}})
    assert_fails(work.attempt(too_few), 1, "b, line 52, column 3", "maxBadRecords, which is 8")
    # In file order, so that two whole batches are bad.
    done = work.attempt(merged(spec, {"data": {"shuffle": False}}), "--json")
    assert_fails(done, 0, 'skipping a, line 9, column "label": "oops"')
    records = json.loads(done.stdout)["records"]
    assert (records["trained"], records["skipped"], records["total"]) == (200, 18, 218)
    rows = predictions(work.output, work.folder / "b")
    assert Counter(row["prediction"] for row in rows) == {"0.4375": 50, "": 1}


def test_files_that_would_quietly_add_or_lack_something(work):
    records = [{"id": f"r{i}", "label": 1} for i in range(8)]
    for name in ("table/a", "table/_temporary/a", "delta/a", "delta/_delta_log/0.json"):
        (work.folder / name).parent.mkdir(exist_ok=True)
        (work.folder / name).write_bytes(formats.parquet(records))
    work.write("renamed.jsonl", '{"uid": "r", "label": 1}')
    work.write("nothing.parquet", "")
    assert_fails(work.attempt(work.proof(0, data={"train": ["delta"]})), 1, "Delta")
    files = ["table/*", "renamed.jsonl", "nothing.parquet"]
    done = work.attempt(work.proof(0, data={"train": files}), "--json")
    warnings = ['renamed.jsonl: no record has the column "id"', "nothing.parquet is empty"]
    assert_fails(done, 0, *warnings)
    assert json.loads(done.stdout)["records"]["trained"] == 9


def test_a_records_weight_multiplies_its_step(work):
    spec = work.proof(0, data={"weightColumn": "w"})
    data = work.write("proof.csv", "id,label,w\na,1,0\nb,1,0.5\nc,1,3\n")
    work.train(spec)
    assert [row["prediction"] for row in predictions(work.output, data)] == ["0", "0.125", "0.75"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_file_that_changes_saves_and_fails_and_resumes_once_it_is_back(work, pack):
    spec = work.proof(100_000)
    data = work.folder / "proof.csv"
    original = pack(data.read_bytes())
    data.write_bytes(original)
    job = work.start(spec)
    seen = job.wait_for(trained_past(0.02))
    with data.open("r+b") as file:  # The same size, and in plain text still a good record.
        file.seek(9)
        file.write(b"x")
    failed = job.finish(exit_status=1)
    assert "changed during the job: proof.csv has other contents now" in failed["message"]
    assert failed["checkpoint"]["modelVersion"] >= seen["modelVersion"]
    assert_fails(work.attempt(spec), 1, "OutputConflict", "proof.csv")
    data.write_bytes(original)
    work.assert_exactly_once(work.train(spec))


def test_nested_fields_are_columns_and_can_be_kept(work):
    records = [{"user": {"name": f"u{i}", "tags": ["a", "b"]}, "label": 1} for i in range(8)]
    features = [{"type": "categorical", "columns": ["user.name"]}]
    (work.folder / "a.parquet").write_bytes(formats.parquet(records))
    (work.folder / "a.jsonl").write_bytes(formats.json_lines(records))
    work.train(work.proof(0, data={"train": ["a.parquet"], "features": features}))
    for name in ("a.parquet", "a.jsonl"):
        rows = predictions(work.output, work.folder / name, "--keep=user.tags", "--keep=user.name")
        assert rows[7] == {"user.tags": "a b", "user.name": "u7", "prediction": "0.25"}
