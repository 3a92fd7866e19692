"""The commands that read a model, and how `shoal run` looks."""

import json
import os
import pty
import re

import pytest

from tests.e2e.helpers import (
    Workspace,
    assert_fails,
    attempt,
    contents,
    digest,
    predictions,
    small_deepfm,
)
from tools.job import shoal

AWKWARD = ["plain", "a,b", 'say "hi"', "two\nlines", " padded ", "-1", "Zürich", ""]


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


@pytest.fixture(scope="module")
def trained(tmp_path_factory, clicks):
    with Workspace(tmp_path_factory.mktemp("trained")) as work:
        work.train(small_deepfm(clicks))
        return work.output


def test_predict_keeps_text_and_order_and_needs_no_label(work):
    spec = work.proof(0)
    work.write("proof.csv", "id,label\n" + "".join(f"{quoted(text)},1\n" for text in AWKWARD))
    work.train(spec)
    ids = ["never seen", *reversed(AWKWARD)]
    new = work.write(
        "new.tsv", "note\tid\r\n" + "".join(f"{i}\t{quoted(t)}\r\n" for i, t in enumerate(ids))
    )
    assert predictions(work.output, new, "--keep", "id", "--keep", "note") == [
        {"id": text, "note": str(i), "prediction": "0.25" if i else "0"}
        for i, text in enumerate(ids)
    ]
    assert_fails(attempt("predict", work.output, new, "--keep", "nose"), 1, 'did you mean "note"')


def test_predict_on_a_headerless_file_without_its_label(work, trained, clicks):
    lines = (clicks / "eval.tsv").read_text().splitlines(keepends=True)
    bare = work.write("bare.tsv", "".join(line.partition("\t")[2] for line in lines))
    assert predictions(trained, bare) == predictions(trained, clicks / "eval.tsv")


def test_the_auc_is_that_of_the_predictions(trained, clicks):
    rows = predictions(trained, clicks / "eval.tsv", "--keep", "label")
    ranked = [int(row["label"]) for row in sorted(rows, key=lambda row: float(row["prediction"]))]
    positives = sum(ranked)
    wins = sum(rank for rank, label in enumerate(ranked) if label) - positives * (positives - 1) / 2
    result = json.loads(shoal("evaluate", trained, clicks / "eval.tsv", "--json"))
    assert result["records"] == len(rows) == 4000
    assert result["metrics"]["auc"] == pytest.approx(
        wins / positives / (4000 - positives), abs=1e-5
    )


def test_inspect_counts_every_distinct_id(trained, clicks):
    rows = [
        line.split("\t")
        for path in clicks.glob("train-*")
        for line in path.read_text().splitlines()
    ]
    distinct = len({cell for row in rows for cell in enumerate(row[14:])})
    found = json.loads(shoal("inspect", trained, "--json"))
    shapes = {variable["name"]: variable["shape"] for variable in found["variables"]}
    assert shapes["ids/embeddings"] == [distinct, 4]
    assert shapes["deep/0/weights"] == [26 * 4 + 13, 16]
    assert re.fullmatch("[0-9a-f]{64}", found["digest"])
    assert found["digest"] in shoal("inspect", trained)


def test_the_baseline_kernels_can_be_forced(work, trained, clicks):
    usual = [float(row["prediction"]) for row in predictions(trained, clicks / "eval.tsv")]
    forced = shoal("predict", trained, clicks / "eval.tsv", env={"SHOAL_ISA": "baseline"})
    assert [float(p) for p in forced.split()[1:]] == pytest.approx(usual, abs=1e-5)


def test_a_sync_job_keeps_its_instruction_set(work, clicks):
    spec = small_deepfm(clicks, training={"mode": "sync", "batchSize": 512})
    forced = {"SHOAL_ISA": "baseline"}
    assert work.attempt(spec, env=forced).returncode == 0
    assert work.attempt(spec, "--set", "spec.training.epochs=2").returncode == 0
    other = work.folder / "other"
    shoal(
        "run", work.manifest(spec), "--output", other, "--set", "spec.training.epochs=2", env=forced
    )
    assert digest(work.output) == digest(other)


def test_generate_is_seeded_and_overwrites_nothing(work):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        shoal("generate", work.folder / name, "--rows", 1001, "--seed", seed)
    a, b, c = (
        b"".join(p.read_bytes() for p in sorted((work.folder / n).glob("train-*"))) for n in "abc"
    )
    assert a == b != c
    assert a.count(b"\n") == 1001

    before = contents(work.folder)
    shoal("generate", work.folder / "a", "--rows", 1001)
    assert_fails(attempt("generate", work.folder / "c", "--rows", 1001), 1, "holds other data")
    assert contents(work.folder) == before


def test_a_terminal_gets_a_progress_line(work):
    ours, theirs = pty.openpty()
    job = work.start(work.proof(60_000), stderr=theirs)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    job.finish()
    assert re.search(rb"\repoch 1/1 +\d+% +[\d,]+ records/s +loss [\d.]+ +\w+ left", shown)


def test_a_pipe_gets_plain_lines_and_the_result_apart(work):
    spec = work.proof(0, data={"columns": ["id", "label"]})
    work.write("proof.csv", "Exported on Monday\n\na, 1\n\nb, 1\n\n")
    done = work.attempt(spec)
    assert_fails(done, 0, 'warning: proof.csv, line 1: skipped "Exported on Monday"')
    assert "\x1b" not in done.stderr
    assert "2 of 2 records" in done.stdout
    assert shoal("status", work.output) in done.stdout


@pytest.mark.parametrize(
    "command", ["run", "status", "scale", "predict", "evaluate", "inspect", "validate", "generate"]
)
def test_help(command):
    assert re.search(rf"^  {command} +\w", shoal("--help"), re.M)
    assert f"Usage: shoal {command}" in shoal(command, "--help")
