"""`shoal.fit`: what it infers, how overrides change that, and what it leaves behind."""

import io
import json
import os
import signal
import sys
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shoal
from shoal._inference import infer, with_labels
from shoal._progress import Progress
from tests.e2e.helpers import digest, eventually
from tests.python.helpers import finished, python
from tools.job import shoal as command

BRIEFLY = {"training": {"epochs": 1}, "progress": False}


def visits(rows=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"user": rng.integers(10, size=rows), "price": rng.normal(size=rows)})
    return table.assign(
        item=[f"i{(user + rng.integers(2)) % 10}" for user in table["user"]],
        outcome=np.where(table["price"] + rng.normal(size=rows) > 0.5, "kept", "sent back"),
        spend=3 * table["price"] + rng.normal(size=rows),
        shop="ours",
    )


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "visits.csv"
    visits().to_csv(path, index=False)
    return str(path)


def inferred(file, labels=("outcome",), features=("user", "price"), **given):
    return infer([file], with_labels(given, labels), features, ()).manifest["spec"]


def columns_of(spec):
    return {column for feature in spec["data"]["features"] for column in feature["columns"]}


def test_it_gives_the_model_of_init_and_run_and_leaves_nothing(work, file, temporary, capfd):
    manifest = work.write("job.yaml", command("init", file, "--label=outcome", "--ignore=spend"))
    command("run", manifest, "--output", work.output, "--set=spec.training.epochs=2")
    table = visits().assign(spend=object())  # A column that is ignored may hold anything.
    model = shoal.fit(table, label="outcome", ignore="spend", training={"epochs": 2})
    assert model.digest == digest(work.output)
    shown = capfd.readouterr().err
    assert 'Left out, since it is the same in every record: "shop"' in shown
    assert "for the chance that outcome is 'kept'" in shown
    assert "held-out auc 0." in shown

    [folder] = temporary.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    if (child := os.fork()) == 0:
        model._scratch.remove()  # As its exit would.
        os._exit(0)
    os.waitpid(child, 0)
    assert folder.exists()
    del model
    assert not any(temporary.iterdir())


def test_an_output_is_kept_and_the_same_call_resumes_it(tmp_path, capfd):
    table = pl.from_pandas(visits()).cast({"item": pl.Categorical})
    arguments = {"eval": table[:70], "output": tmp_path / "out", "name": "shop", **BRIEFLY}
    first = shoal.fit(table, "spend", features=pd.Index(["item", "price"]), **arguments)
    status = shoal.attach(tmp_path / "out").status()
    assert (status["name"], status["evaluations"][0]["records"]) == ("shop", 70)
    assert columns_of(first.spec) == {"item", "price"}
    arguments["training"] = {"epochs": 2}
    second = shoal.fit(table, "spend", features=["item", "price"], **arguments)
    assert second.version == 2 * first.version
    assert shoal.attach(tmp_path / "out").status()["evaluations"][0] == status["evaluations"][0]
    assert capfd.readouterr() == ("", "")


def test_several_labels_get_a_head_each_and_are_no_features(file, tmp_path):
    visits(100).to_parquet(more := tmp_path / "more.parquet")
    model = shoal.fit([file, more], ["outcome", "spend"], model={"type": "linear"}, **BRIEFLY)
    binary, regression = model.spec["model"]["heads"]
    assert (binary["positive"], regression["task"]) == (["kept"], "regression")
    assert columns_of(model.spec) == {"user", "item", "price"}
    assert model.spec["data"]["train"] == [file, str(more)]
    assert model.predict([{"user": 1, "item": "i1", "price": 0.5}]).shape == (1, 2)


def test_retrieval_needs_no_label():
    towers = {"type": "twoTower", "candidate": ["item"]}
    table = visits()[["user", "item"]]
    model = shoal.fit(table, model=towers, evaluation={"k": [2]}, progress=False)
    assert {feature["type"] for feature in model.spec["data"]["features"]} == {"categorical"}
    assert model.evaluate(table)["metrics"]["recallAt2"] > 0.9


def test_the_columns_that_pandas_makes_are_read_and_warnings_are_passed_on():
    table = visits(200)
    table = pd.DataFrame(
        {
            0: pd.cut(table["price"], 4),
            1: pd.period_range("2024-01", periods=4, freq="M").repeat(50),
            "weight": ["heavy", *[1] * 199],
            2: table["outcome"],
        }
    )
    data = {"weightColumn": "weight", "maxBadRecords": 1}
    with pytest.warns(UserWarning, match='the table, row 1, column "weight"'):
        model = shoal.fit(table, label=2, data=data, model={"type": "linear"}, **BRIEFLY)
    assert columns_of(model.spec) == {"0", "1"}


def test_the_named_type_is_the_one_that_is_tuned(file):
    plain, crossed = inferred(file), inferred(file, model={"type": "dcnV2", "crossRank": 2})
    assert plain["model"]["type"] == "linear"
    assert crossed["model"] == {
        **{"task": "binary", "type": "dcnV2", "crossRank": 2},
        **{"embeddingDim": 4, "hidden": [64, 32]},
    }
    assert "wide" in crossed["training"]["optimizer"]["overrides"]
    assert inferred(file, model={"dropout": 0.1})["model"]["type"] == "wideDeep"
    factors = inferred(file, ["spend"], ["user", "item"], model={"type": "mf"})
    assert factors["data"]["features"] == [{"type": "categorical", "columns": ["user", "item"]}]


def test_a_name_stands_for_its_own_column_or_else_for_a_structs_fields(work):
    rows = (
        {"size": i % 2, "size.old": i % 3, "Device": {"a": i % 4, "b": i % 5}, "c": i % 6}
        for i in range(60)
    )
    path = str(work.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows)))
    given = with_labels({"model": {"type": "linear"}}, ["size"])
    assert columns_of(infer([path], given, (), ["device"]).manifest["spec"]) == {"size.old", "c"}


def test_inferred_fields_give_way_to_those_that_contradict_them(work, file):
    def valid(labels=("outcome",), **given):
        spec = inferred(file, labels, **{"model": {"type": "linear"}, **given})
        command(
            "validate", "--no-data", work.write("job.json", json.dumps(shoal._job.around(spec)))
        )
        return spec

    usual, unheld = valid()["training"], valid(data={"evalFraction": None})["training"]
    assert ("earlyStopping" in usual, "earlyStopping" in unheld) == (True, False)
    assert unheld["epochs"] == usual["epochs"] // 2
    adam = {"type": "adam"}
    others = valid(training={"optimizer": adam}, ps={"replicas": 16}, data={"eval": [file]})
    assert others["training"] == {**usual, "optimizer": adam}
    assert valid(["item"], data={"label": {"positive": ["i1"]}})["model"]["task"] == "binary"
    torch = {"type": "torch", "torch": {"entrypoint": "net.py:build", "args": {"depth": None}}}
    assert valid(model=torch)["model"] == {"task": "binary", **torch}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": "outcom"}, r'^the table.*"outcom".*did you mean "outcome"'),
        ({"label": visits(50)["outcome"]}, "label must name columns"),
        ({"label": None}, "it needs label"),
        ({"ignore": ["spent"]}, 'ignore: there is no column "spent"; did you mean "spend"'),
        ({"features": []}, "features must name at least one column"),
        ({"training": {"epoch": 2}, "table": 0}, 'spec.training.epoch: .*did you mean "epochs"'),
        ({"model": "fm"}, "spec.model: expected a map"),
        ({"model": {"task": "regression"}}, "model.task regression needs numbers"),
        ({"model": {"type": "twoTower"}}, "retrieval has no label"),
        ({"model": {"type": "twoTower"}, "label": None}, "model.candidate must name"),
        ({"model": {"heads": [{"name": "a", "label": "spend"}]}}, "label cannot go with model.he"),
        ({"data": {"train": ["more.csv"]}}, r"data.train: fit\(\) trains on its table"),
        ({"table": np.zeros((2, 2))}, "^table: .*not ndarray"),
        ({"eval": visits()[:0]}, "^eval: the table has no rows"),
        ({"table": "absent.csv"}, "no file matches absent.csv"),
    ],
)
def test_a_wrong_call_says_why_and_leaves_nothing(temporary, arguments, message):
    with pytest.raises(shoal.Error, match=message) as raised:
        shoal.fit(**{"table": visits(50), "label": "outcome", "progress": False, **arguments})
    assert str(temporary) not in str(raised.value)  # Its traceback lives on, as in a notebook.
    assert not any(temporary.iterdir())


def test_ctrl_c_stops_the_job_and_leaves_nothing(file, temporary, tmp_path):
    script = python(
        """
        import shoal, sys
        endless = {"epochs": 100_000, "earlyStopping": None}
        shoal.fit(sys.argv[1], "spend", model={"type": "linear"}, training=endless, log=sys.argv[2])
        """,
        file,
        log := tmp_path / "log",
        env={**os.environ, "TMPDIR": str(temporary)},
    )
    eventually(lambda: log.exists() and "worker-0 joined" in log.read_text())
    [output] = (path.parent for path in temporary.glob("*/endpoint"))
    master = shoal.attach(output).status()["master"]["pid"]
    script.send_signal(signal.SIGINT)
    assert finished(script)[0] == -signal.SIGINT
    assert not any(temporary.iterdir())
    with pytest.raises(ProcessLookupError):
        os.kill(master, 0)


def test_a_terminal_gets_one_line_that_is_redrawn_and_no_control_characters(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    with Progress(is_shown=True) as progress:
        progress.update("long")
        progress.update("ab")
        progress.say("\x1b[2J")
    assert terminal.getvalue() == "\rlong\rab  \r    \r\\x1b[2J\n"


def test_a_separator_and_a_format_that_are_given_are_used_to_infer_the_rest(tmp_path):
    lines = [f"u{i % 8}~{i % 2}\n" for i in range(400)]
    (path := tmp_path / "odd.jsonl").write_text("user~clicked\n" + "".join(lines))
    model = shoal.fit(path, label="clicked", data={"format": "csv", "separator": "~"})
    assert model.evaluate(path)["metrics"]["auc"] == 1
