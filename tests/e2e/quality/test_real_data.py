"""Public data trains as it is published, and scores what other tools score on it."""

import functools
import json

import pytest
import yaml

from tests.e2e.helpers import merged, needs_shared
from tools.job import SHARED, click_spec, shoal

pytestmark = needs_shared
DATA = SHARED / "data"

ADULT = (
    "age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,sex,"
    "capital_gain,capital_loss,hours_per_week,native_country,income"
)


@functools.cache
def manifest_for(path, *arguments):
    return shoal("init", DATA / path, *arguments)


def init(path, *arguments):
    return yaml.safe_load(manifest_for(path, *arguments))["spec"]


def score(final):
    by_version = {each["modelVersion"]: each["metrics"] for each in final["evaluations"]}
    metrics = by_version[final.get("bestModelVersion") or max(by_version)]
    return metrics.get("auc", metrics.get("rmse"))


@pytest.mark.parametrize(
    ("path", "arguments", "records", "bounds"),
    [
        ("adult/adult.data", ["--label=income", f"--columns={ADULT}"], 32_561, (0.9, 1)),
        ("adult/adult.test", ["--label=income", f"--columns={ADULT}"], 16_281, (0.9, 1)),
        ("criteo/train-10k.txt", ["--label=y", "--columns=y,I1..I13,C1..C26"], 10_000, (0.72, 1)),
        ("criteo/criteo_sample.txt", ["--label=label"], 200, None),
        ("tfrecord/criteo_sample.tr.tfrecords", ["--label=label"], 160, None),
        ("tfrecord/criteo_sample.te.tfrecords", ["--label=label"], 40, None),
        ("libffm/small_train.txt", [], 200, None),
        ("libffm/small_test.txt", [], 200, None),
        ("a9a/a9a", [], 32_561, (0.89, 1)),
        ("a9a/a9a.t", [], 16_281, (0.89, 1)),
        ("bank/bank.csv", ["--label=y"], 4521, (0.86, 1)),
        ("wine/winequality-white.csv", ["--label=quality"], 4898, (0, 0.76)),
        ("energy/ENB2012_data.csv", ["--label=Y1"], 768, (0, 1)),
        ("parquet/adult.parquet", ["--label=y"], 48_842, (0.9, 1)),
        ("parquet/housing.parquet", ["--label=price"], 21_613, (0, 200_000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_file_trains_from_the_manifest_of_init(work, path, arguments, records, bounds):
    final = work.train(init(path, *arguments))
    held_out = final["evaluations"][-1]["records"] if final["evaluations"] else 0
    assert final["records"]["total"] / final["epochs"] + held_out == records
    if bounds:  # Forty records say nothing of quality.
        assert bounds[0] <= score(final) <= bounds[1]


def plain(spec, train, test, model, **training):
    """The features that the other tools had. Sync mode with one lane is their loop too."""
    data = {**spec["data"], "train": [str(train)], "eval": [str(test)], "evalFraction": None}
    if "features" in data:
        numeric = [f for f in data["features"] if f["type"] == "numeric" and "buckets" not in f]
        columns = [column for feature in numeric for column in feature["columns"]]
        ids = [c for f in data["features"] for c in f["columns"] if c not in columns]
        data["features"] = [
            {"type": "numeric", "columns": columns},
            {"type": "categorical", "columns": ids},
        ][: 2 if ids else 1]
    return {
        "data": data,
        "model": {"task": spec["model"].get("task"), **model},
        "training": {"mode": "sync", "batchesPerStep": 1, **training},
        "worker": {"replicas": 1},
    }


def every_fifth(work, path):
    header, *rows = (DATA / path).read_text().splitlines(keepends=True)
    train = [row for i, row in enumerate(rows) if i % 5 != 4]
    return work.write("train.csv", "".join([header, *train])), work.write(
        "test.csv", "".join([header, *rows[4::5]])
    )


def split_criteo(work):
    lines = (DATA / "criteo/train-10k.txt").read_text().splitlines(keepends=True)
    return work.write("first.txt", "".join(lines[:8000])), work.write(
        "rest.txt", "".join(lines[8000:])
    )


def untuned(work, spec, test):
    work.train(spec)
    return json.loads(shoal("evaluate", work.output, test, "--json"))["metrics"]


def test_init_keeps_up_with_lightgbm_on_adult(work):
    spec = init("adult/adult.data", "--label=income", f"--columns={ADULT}")
    spec["data"]["label"]["positive"].append(">50K.")
    assert untuned(work, spec, DATA / "adult/adult.test")["auc"] >= 0.928 - 0.005


def test_init_keeps_up_with_logistic_regression_on_a9a(work):
    assert untuned(work, init("a9a/a9a"), DATA / "a9a/a9a.t")["auc"] >= 0.9022 - 0.003


def test_init_keeps_up_with_logistic_regression_on_criteo(work):
    train, test = split_criteo(work)
    spec = init(train, "--label=y", "--columns=y,I1..I13,C1..C26")
    assert untuned(work, spec, test)["auc"] >= 0.737 - 0.003


def test_init_beats_ridge_on_wine(work):
    train, test = every_fifth(work, "wine/winequality-white.csv")
    assert untuned(work, init(train, "--label=quality"), test)["rmse"] <= 0.769


LINEAR = {"type": "linear"}


def adult(train, model):
    spec = init("adult/adult.data", "--label=income", f"--columns={ADULT}")
    spec["data"]["label"]["positive"] = [">50K", ">50K."]
    return plain(spec, train, DATA / "adult/adult.test", model, batchSize=256, epochs=5)


def test_adult(work):
    logistic = merged(
        adult(DATA / "adult/adult.data", LINEAR), {"training": {"optimizer": {"learningRate": 0.2}}}
    )
    assert score(work.train(logistic, work.folder / "linear")) >= 0.9055 - 0.005

    deep = {"embeddingDim": 8, "hidden": [64, 32]}
    as_it_is = score(work.train(adult(DATA / "adult/adult.data", deep)))
    assert as_it_is >= 0.9127 - 0.005
    rows = (DATA / "adult/adult.data").read_text().splitlines(keepends=True)
    by_label = work.write("sorted.data", "".join(sorted(rows, key=lambda row: ">" in row)))
    sorted_score = score(work.train(adult(by_label, deep), work.folder / "sorted"))
    assert sorted_score == pytest.approx(as_it_is, abs=0.005)


def test_a9a(work):
    spec = plain(init("a9a/a9a"), DATA / "a9a/a9a", DATA / "a9a/a9a.t", LINEAR, epochs=5)
    final = work.train(spec)
    assert final["evaluations"][-1]["records"] == 16_281
    assert score(final) >= 0.9022 - 0.005
    assert (
        json.loads(shoal("evaluate", work.output, DATA / "a9a/a9a.t", "--json"))["records"]
        == 16_281
    )


def test_bank(work):
    model = {"embeddingDim": 4, "hidden": [32]}
    split = every_fifth(work, "bank/bank.csv")
    spec = plain(init("bank/bank.csv", "--label=y"), *split, model, batchSize=64, epochs=5)
    assert score(work.train(spec)) >= 0.902 - 0.02


@pytest.mark.parametrize(("model", "rmse"), [(LINEAR, 0.769), ({"hidden": [64, 32]}, 0.70)])
def test_wine(work, model, rmse):
    path = "wine/winequality-white.csv"
    split = every_fifth(work, path)
    spec = plain(init(path, "--label=quality"), *split, model, batchSize=64, epochs=20)
    assert score(work.train(spec)) <= rmse + 0.03


@pytest.mark.parametrize(("model", "auc"), [("linear", 0.737), ("deepfm", 0.734)])
def test_criteo(work, model, auc):
    split_criteo(work)
    rate = 0.01 if model == "deepfm" else 0.05
    settings = {
        "data": {"train": ["first.txt"], "eval": ["rest.txt"]},
        "model": {"embeddingDim": 8, "hidden": [64, 32]},
        "training": {"epochs": 2, "batchSize": 128, "optimizer": {"learningRate": rate}},
    }
    final = work.train(merged(click_spec(work.folder, model), settings))
    assert final["evaluations"][-1]["records"] == 2000
    assert score(final) >= auc - 0.02


@pytest.mark.parametrize("model", ["fm", "deepfm"])
def test_libffm_with_its_fields(work, model):
    files = {"train": [str(DATA / "libffm/small_train.txt")]}
    work.train(
        {"data": files, "model": {"type": model}, "training": {"epochs": 30, "batchSize": 8}}
    )
    fit = json.loads(shoal("evaluate", work.output, files["train"][0], "--json"))
    assert fit["metrics"]["auc"] > 0.95
    assert len(shoal("predict", work.output, DATA / "libffm/small_test.txt").split()) == 201
