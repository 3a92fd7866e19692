"""Bad input gets an error that names the place and the fix."""

import json

import pytest

from tests.e2e.helpers import assert_fails, attempt, merged

SPEC = {
    "data": {
        "train": ["data.csv"],
        "label": {"columns": ["clicked"]},
        "features": [
            {"type": "numeric", "columns": ["age"]},
            {"type": "categorical", "columns": ["city"]},
        ],
    },
    "model": {"type": "linear"},
}
GOOD = "clicked,age,city\n" + "1,30,Oslo\n0,40,Lima\n" * 300


def test_a_wrong_manifest_is_refused_before_anything_starts(work):
    work.write("data.csv", GOOD)
    manifest = work.manifest(merged(SPEC, {"training": {"batchsize": 4}}))
    for command in ("run", "validate"):
        assert_fails(
            attempt(command, manifest), 2, "spec.training.batchsize", 'did you mean "batchSize"'
        )
    assert_fails(work.attempt(SPEC, "--set", "spec.training.epochs=0"), 2, "spec.training.epochs")
    assert_fails(work.attempt(SPEC, env={"SHOAL_ISA": "avx3"}), 2, "SHOAL_ISA", "avx2")
    assert sorted(path.name for path in work.folder.iterdir()) == ["data.csv", "job.json"]


def test_a_missing_file(work):
    assert_fails(work.attempt(SPEC), 1, "spec.data.train[0]", "no file matches data.csv")
    assert not work.output.exists()
    assert attempt("validate", work.manifest(SPEC), "--no-data").returncode == 0


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (
            GOOD.replace("age", "ages"),
            ["data.csv, line 1", 'no column "age"', 'did you mean "ages"'],
        ),
        (
            GOOD + "maybe,1,Rome\n",
            ["data.csv, line 602", 'column "clicked"', '"maybe"', "positive"],
        ),
        (GOOD + "1,old,Rome\n", ["data.csv, line 602", 'column "age"', '"old"']),
        (GOOD + "1,2\n", ["data.csv, line 602", 'column "city"', "missing"]),
        (GOOD + "1,2,Rome,Italy\n", ["data.csv, line 602", "column 4", '"Italy"']),
        (GOOD + '1,2,"Rome\n', ["data.csv, line 602", "column 3", "never closed"]),
        (GOOD + "1,\x1b[2J,Rome\n", ['"\\x1b[2J"']),
        ("clicked,age,city\n", ["spec.data.train", "no records"]),
    ],
    ids=["column", "label", "number", "short", "long", "quote", "escape", "empty"],
)
def test_bad_data_fails_the_job_and_can_be_mended(work, text, phrases):
    work.write("data.csv", text)
    assert_fails(attempt("validate", work.manifest(SPEC)), 1, *phrases)
    done = work.attempt(SPEC, "--json")
    assert_fails(done, 1, *phrases)
    assert json.loads(done.stdout)["phase"] == "Failed"
    assert json.loads((work.output / "status.json").read_text())["reason"] == "BadData"

    work.write("data.csv", GOOD)
    assert work.train(SPEC)["records"]["trained"] == 600


def test_evaluation_data_of_one_class(work):
    work.write("data.csv", GOOD.replace("1,3", "hit,3"))
    work.write("eval.csv", GOOD.replace("1,3", "hits,3"))
    spec = merged(SPEC, {"data": {"eval": ["eval.csv"], "label": {"positive": ["hit"]}}})
    assert_fails(work.attempt(spec), 1, "spec.data.eval", "one class only", '"hits"')


def test_a_diverging_loss_fails_with_advice_and_spares_the_weights(work):
    work.write("data.csv", GOOD)
    reckless = {
        "data": {"features": [{"type": "numeric", "columns": ["age"], "transform": "none"}]},
        "model": {"task": "regression"},
        "training": {
            "epochs": 100,
            "batchSize": 600,
            "optimizer": {"type": "sgd", "learningRate": 1},
        },
    }
    assert_fails(work.attempt(merged(SPEC, reckless)), 1, "Diverged", "learningRate")
    done = attempt("predict", work.output, work.folder / "data.csv", "--checkpoint", "latest")
    assert done.returncode == 0
    assert "nan" not in done.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["train"],
        ["run"],
        ["scale", "x"],
        ["scale", "x", "--workers", "-1"],
        ["scale", "x", "--ps", "0"],
        ["predict", "x"],
        ["inspect", "x", "--checkpoint", "first"],
        ["generate", "x", "--rows", "0"],
    ],
    ids=" ".join,
)
def test_bad_usage_exits_with_2(work, arguments):
    done = attempt(*arguments, cwd=work.folder)
    assert done.returncode == 2
    assert done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    "command", [["status"], ["inspect"], ["scale", "--workers=1"]], ids=" ".join
)
def test_a_folder_that_is_no_output(work, command):
    assert_fails(attempt(*command, work.folder), 1, str(work.folder))


def test_a_header_that_is_not_utf8(work):
    text = GOOD.replace("\n", ",café\n")
    (work.folder / "data.csv").write_bytes(text.encode("latin-1"))
    assert_fails(work.attempt(SPEC), 1, "data.csv, line 1: is not valid UTF-8")
    assert work.train(merged(SPEC, {"data": {"encoding": "latin1"}}))["records"]["trained"] == 600


def test_stray_quotes_that_swallow_records_draw_a_warning(work):
    work.write("data.csv", GOOD + '1,1,"Weird Al\n0,2,Rome\n1,3,vinyl 12"\n')
    assert_fails(work.attempt(SPEC), 0, "data.csv, line 602: a quoted field runs to line 604")


def test_a_header_under_other_names_draws_a_warning(work):
    work.write("data.csv", GOOD.replace("clicked,age,city", "Click,0,Town"))
    named = {"data": {"columns": ["clicked", "age", "city"], "label": {"positive": ["1"]}}}
    assert_fails(work.attempt(merged(SPEC, named)), 0, "data.csv, line 1: read as a record")
    done = attempt("predict", work.output, work.write("new.csv", "30,Oslo\n,\n"))
    assert_fails(done, 0, "taken to be the label", "skipped 1 line of separators only")


@pytest.mark.parametrize("name", ["token", "endpoint", "status.json"])
def test_a_users_own_file_in_the_output_is_not_overwritten(work, name):
    work.write("data.csv", GOOD)
    work.output.mkdir()
    mine = work.write(f"out/{name}", "{}")
    assert_fails(work.attempt(SPEC), 1, name, "would be overwritten")
    assert list(work.output.iterdir()) == [mine]
    assert mine.read_text() == "{}"


def test_an_output_inside_the_data_folder_is_not_data(work):
    (work.folder / "all").mkdir()
    work.write("all/data.csv", GOOD)
    spec = merged(SPEC, {"data": {"train": ["all"]}})
    for _ in range(2):
        assert work.train(spec, work.folder / "all/out")["records"]["trained"] == 600


def test_an_output_that_is_not_utf8(work):
    done = attempt("run", work.manifest(SPEC), "--output", work.folder / "caf\udce9")
    assert_fails(done, 2, "not UTF-8")
