"""Compressed files, archives, and the folders of table formats."""

import bz2
import gzip
import io
import lzma
import os
import resource
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest

from tests.e2e.helpers import Workspace, assert_fails, attempt, predictions

FIRST = "id,label\n" + "".join(f"r{i},1\n" for i in range(300))
REST = "".join(f'{{"id": "r{i}", "label": 1}}\n' for i in range(300, 400))
MEMBERS = {
    "set/früh.csv": FIRST.encode(),
    "set/late.jsonl.gz": gzip.compress(REST.encode()),
    "__MACOSX/set/._früh.csv": b"\0\5\26\7",
}


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(members, compression=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def in_two_streams(compress):
    return compress(FIRST[:999].encode()) + compress(FIRST[999:].encode())


ARCHIVES = {
    "a.zip": zipped(MEMBERS),
    "a.tar": tarred(MEMBERS),
    **{f"a.tar.{kind}": tarred(MEMBERS, kind) for kind in ("gz", "bz2", "xz")},
}
COMPRESSED = {"a.csv.bz2": in_two_streams(bz2.compress), "a.csv.xz": in_two_streams(lzma.compress)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It predicts 0.25 for the ids of these files, and 0 for any other."""
    with Workspace(tmp_path_factory.mktemp("containers")) as work:
        work.train(work.proof(400))
    return work.output


def count_known(model, entry):
    return [row["prediction"] for row in predictions(model, entry)].count("0.25")


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_a_job_trains_once_on_every_record_of_an_archive(work, name):
    (work.folder / name).write_bytes(ARCHIVES[name])
    work.assert_exactly_once(work.train(work.proof(400, data={"train": [name]})))


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_like_a_folder(tmp_path, model, name):
    archive = tmp_path / name
    archive.write_bytes(ARCHIVES[name])
    counts = {"": 400, "set": 400, "set/früh.csv": 300, "*/*.gz": 100}
    assert {entry: count_known(model, archive / entry) for entry in counts} == counts
    assert_fails(attempt("predict", model, archive / "other.csv"), 1, "no file matches")


@pytest.mark.parametrize("name", COMPRESSED)
def test_compression_is_seen_through(tmp_path, model, name):
    (tmp_path / name).write_bytes(COMPRESSED[name])
    assert count_known(model, tmp_path / name) == 300


@pytest.mark.parametrize("name", [*COMPRESSED, *(name for name in ARCHIVES if name != "a.tar")])
def test_damage_is_named(tmp_path, model, name):
    whole = (ARCHIVES | COMPRESSED)[name]
    at = len(whole) // 3
    for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]):
        (tmp_path / name).write_bytes(damaged)
        assert_fails(attempt("predict", model, tmp_path / name), 1, name)


def predict_in_little_memory(model, path):
    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Threads' stacks count too.

    return attempt("predict", model, path, preexec_fn=confine)


@pytest.mark.unsanitized
@pytest.mark.parametrize(("name", "pack"), [("a.bz2", bz2.compress), ("a.xz", lzma.compress)])
def test_a_small_file_cannot_expand_without_end(tmp_path, model, name, pack):
    blanks = pack((b" " * 1023 + b"\n") * 8192)
    (tmp_path / name).write_bytes(pack(REST.encode()) + blanks * 1000)
    done = predict_in_little_memory(model, tmp_path / name)
    assert_fails(done, 1, "expands more than 500 times")


@pytest.mark.unsanitized
def test_half_a_gigabyte_in_one_piece_is_read_bit_by_bit_or_refused(tmp_path, model):
    table = pa.table({"id": pa.repeat("a" * 500_000, 1000)})
    pyarrow.feather.write_feather(table, tmp_path / "a.feather", compression="zstd")
    refused = predict_in_little_memory(model, tmp_path / "a.feather")
    assert_fails(refused, 1, "expands more than 500 times")
    pyarrow.orc.write_table(table, tmp_path / "a.orc", compression="zstd")
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    for name in ("a.orc", "a.parquet"):
        assert len(predict_in_little_memory(model, tmp_path / name).stdout.split()) == 1001


@pytest.mark.parametrize(
    ("kind", "marker"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/00000-1.metadata.json"),
    ],
)
def test_no_path_leads_into_a_table_format(tmp_path, model, kind, marker):
    table = tmp_path / "lake/table"
    for path in (table / marker, table / "data/day=1/a.csv"):
        path.parent.mkdir(parents=True)
        path.write_text(FIRST)
    (tmp_path / "link").symlink_to(table / "data")
    for entry in ("lake", "lake/table", "lake/*/data", "lake/table/data/day=1/a.csv", "link/*"):
        assert_fails(attempt("predict", model, tmp_path / entry), 1, kind, "live rows")
