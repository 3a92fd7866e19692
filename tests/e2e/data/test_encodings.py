"""Text is UTF-8, or what a byte-order mark or the user says. Only `shoal init` guesses."""

import gzip
import json
import shutil

import pytest
import yaml

from tests.e2e import formats
from tests.e2e.helpers import assert_fails, attempt, digest, merged, predictions
from tools.job import ROOT, shoal

TOWNS = {
    "windows-1252": ["Köln", "São Paulo", "Orléans", "L\u2019Haÿ-les-Roses"],
    "windows-1251": ["Москва", "Казань", "Пермь", "Новосибирск"],
    "cp932": ["東京", "ソウル", "表参道", "サッポロ"],
    "gbk": ["北京", "上海", "广州", "深圳"],
}


def table_of(ids):
    return "id,label\r\n" + "".join(f"{one},1\r\n" for one in ids)


def write(work, name, content):
    (work.folder / name).write_bytes(content)
    return work.folder / name


def predicted(work, *arguments):
    return {
        row["id"]: row["prediction"] for row in predictions(work.output, *arguments, "--keep=id")
    }


def test_each_file_gives_the_ids_that_utf8_would(work):
    plain, packed, marked, wide = TOWNS["cp932"]
    write(work, "1.csv", table_of([plain]).encode("cp932"))
    write(work, "2.csv.gz", gzip.compress(table_of([packed]).encode("cp932")))
    write(work, "3.csv", table_of([marked]).encode("utf-8-sig"))
    write(work, "4.csv", table_of([wide]).encode("utf-16"))
    work.train(work.proof(0, data={"train": ["[1-4].csv*"], "encoding": "shift_jis"}))
    assert predicted(work, work.folder / "1.csv") == {plain: "0.25"}

    utf8 = work.write("utf8.csv", table_of(TOWNS["cp932"]))
    assert predicted(work, utf8, "--encoding=utf-8") == dict.fromkeys(TOWNS["cp932"], "0.25")
    evaluation = json.loads(shoal("evaluate", work.output, utf8, "--encoding=utf-8", "--json"))
    assert evaluation["metrics"]["rmse"] == 0.75


def test_a_utf8_file_is_never_read_as_another_encoding(work):
    spec = work.proof(0, data={"train": ["a.csv", "b.csv"], "encoding": "windows-1252"})
    write(work, "a.csv", table_of(["Köln"]).encode("windows-1252"))
    work.write("b.csv", table_of([*range(20_000), "Köln"]))
    done = work.attempt(merged(spec, {"training": {"batchSize": 1024}}))
    assert_fails(done, 1, "b.csv is UTF-8, but is to be read as WINDOWS-1252")

    # In Windows-1252 the first id's bytes are valid UTF-8 by chance, but the last one's are not.
    write(work, "b.csv", table_of(["Ã¶", *range(20_000), "Köln"]).encode("windows-1252"))
    work.train(merged(spec, {"training": {"batchSize": 1024}}))
    utf8 = work.write("utf8.csv", table_of(["Köln"]))
    assert_fails(attempt("predict", work.output, utf8), 1, "utf8.csv is UTF-8", "--encoding")


def test_without_the_field_the_file_is_refused_and_no_record_is_skipped(work):
    spec = work.proof(0, data={"maxBadRecords": 100})
    write(work, "proof.csv", table_of(["Oslo", "Москва"]).encode("windows-1251"))
    done = work.attempt(spec)
    assert_fails(done, 1, "proof.csv, line 3: is not valid UTF-8", "spec.data.encoding")


@pytest.mark.parametrize("name", ["klingon", "latin1//IGNORE"])
def test_an_unknown_encoding_is_bad_usage(work, name):
    manifest = work.manifest(work.proof(1, data={"encoding": name}))
    assert_fails(attempt("validate", manifest), 2, f'spec.data.encoding: "{name}" is not an')
    assert_fails(attempt("init", "proof.csv", "--encoding", name), 2, f'"{name}" is not an')


def spreadsheet(towns, records=40):
    return "".join(f"{towns[i % len(towns)]};{i % 2}\r\n" for i in range(records))


def init(work, name, content, *arguments):
    manifest = shoal("init", write(work, name, content), "--label=label", *arguments)
    return manifest, yaml.safe_load(manifest)["spec"]["data"].get("encoding")


@pytest.mark.parametrize("encoding", TOWNS)
def test_init_guesses_the_encoding_and_says_so(work, encoding):
    content = ("town;label\r\n" + spreadsheet(TOWNS[encoding])).encode(encoding)
    manifest, guess = init(work, "a.csv", content)
    assert content.decode(guess) == content.decode(encoding)
    assert f'a guess, by which the data has "{TOWNS[encoding][0]}"' in manifest
    shoal("validate", work.write("job.yaml", manifest))


def test_init_finds_a_late_letter_in_a_compressed_file(work):
    text = "town;label\r\n" + spreadsheet(["Oslo", "Rome" * 1000], 1000) + "Köln;1\r\n"
    manifest, _ = init(work, "a.csv.gz", gzip.compress(text.encode("cp1252")))
    assert 'a guess, by which the data has "Köln"' in manifest


def test_init_names_a_stray_byte_in_a_utf8_file_rather_than_guess(work):
    text = "town;label\r\n" + spreadsheet(["Zürich", "Oslo"])
    path = write(work, "a.csv", text.encode() + "Köln;1\r\n".encode("cp1252"))
    done = attempt("init", path, "--label=label")
    assert done.returncode != 0 and "line 42: is not valid UTF-8" in done.stderr, done.stderr


def test_init_guesses_only_where_it_must(work):
    text = "town;label\r\n" + spreadsheet(TOWNS["windows-1251"])
    for encoding in ("utf-8", "utf-16"):
        assert init(work, "a.csv", text.encode(encoding))[1] is None
    manifest, given = init(work, "a.csv", text.encode("koi8-r"), "--encoding=koi8-r")
    assert given == "koi8-r"
    assert "encoding is a guess" not in manifest


def test_binary_ids_keep_their_stored_keys(work):
    spec = work.proof(0, data={"train": ["a.parquet", "a.tfrecord"]})
    ids = [b"\x80\x81\xff", "é".encode()]
    write(work, "a.parquet", formats.parquet([{"id": one, "label": 1} for one in ids]))
    write(work, "a.tfrecord", formats.tfrecord([{"id": b"\x9d\xe0", "label": 1}]))
    work.train(spec)
    texts = ["€\x81ÿ", "é", "\x9dà"]
    assert predicted(work, work.write("a.csv", table_of(texts))) == dict.fromkeys(texts, "0.25")


def test_a_job_from_before_the_field_resumes_once_it_is_added(work):
    shutil.copytree(ROOT / "tests/fixtures/windows-1252", work.folder, dirs_exist_ok=True)
    data = work.folder / "data.csv"
    assert_fails(attempt("predict", work.output, data), 1, "data.csv, line 2", "--encoding")
    stored = (work.folder / "predictions.csv").read_text()
    assert shoal("predict", work.output, data, "--encoding=windows-1252") == stored

    longer = ["run", work.folder / "job.yaml", "--set", "spec.training.epochs=3"]
    assert_fails(attempt(*longer), 1, "data.csv, line 2", "spec.data.encoding")
    assert_fails(attempt(*longer, "--set", "spec.data.encoding=cp1251"), 1, "only windows-1252")
    assert attempt(*longer, "--set", "spec.data.encoding=utf-16le").returncode != 0
    shoal(*longer, "--set", "spec.data.encoding=windows-1252")
    assert digest(work.output) == (work.folder / "digest-after-3-epochs.txt").read_text().strip()
