"""Metrics go by records' weights, and a final model must not be worse than a constant."""

import json
import math
import random
import shutil

import pytest

from tests.e2e import formats
from tests.e2e.helpers import Workspace, assert_fails, attempt, digest, merged, predictions
from tools.job import ROOT, shoal

WRITERS = {
    "csv": formats.delimited,
    "jsonl": formats.json_lines,
    "parquet": formats.parquet,
    "tfrecord": formats.tfrecord,
}
SPEC = {
    "data": {
        "train": ["train.csv"],
        "label": {"columns": ["label"]},
        "features": [{"type": "categorical", "columns": ["shop"]}],
    },
    "model": {"type": "linear"},
    "training": {"batchSize": 16},
    "worker": {"replicas": 1, "threads": 1},
    "ps": {"partitions": 8},
}


def write(work, name, records):
    (work.folder / name).write_bytes(WRITERS[name.rpartition(".")[2]](records))
    return work.folder / name


def sales(count, seed):
    chance = random.Random(seed)
    shops = [chance.randrange(10) for _ in range(count)]
    labels = [int(chance.random() < (shop + 0.5) / 10) for shop in shops]
    return [
        {"shop": f"s{shop}", "label": label, "worth": chance.randrange(2 if label else 5)}
        for shop, label in zip(shops, labels, strict=True)
    ]


def without_weights(records):
    return [{"shop": record["shop"], "label": record["label"]} for record in records]


def metrics_on(work, name, records):
    return json.loads(shoal("evaluate", work.output, write(work, name, records), "--json"))[
        "metrics"
    ]


@pytest.fixture(scope="module")
def weighted(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("weighted")) as work:
        write(work, "train.csv", sales(3000, 1))
        records = sales(600, 2)
        write(work, "eval.csv", records[:400])
        write(work, "eval.jsonl", without_weights(records[400:]))
        data = {"weightColumn": "worth", "eval": ["eval.csv", "eval.jsonl"]}
        final = work.train(merged(SPEC, {"data": data}))
        yield work, records[:400] + [one | {"worth": 1} for one in records[400:]], final


def repeated(records):
    return without_weights(record for record in records for _ in range(record["worth"]))


def test_a_jobs_own_evaluation_counts_a_weight_as_that_many_records(weighted):
    work, records, final = weighted
    [evaluation] = final["evaluations"]
    assert evaluation["records"] == 600 > evaluation["effectiveRecords"]
    copies = repeated(records)
    assert evaluation["metrics"] == pytest.approx(metrics_on(work, "copies.csv", copies), abs=1e-6)
    share = sum(record["label"] for record in copies) / len(copies)
    entropy = -share * math.log(share) - (1 - share) * math.log(1 - share)
    assert evaluation["constantLoss"] == pytest.approx(entropy)
    assert final["loss"] == pytest.approx(evaluation["metrics"]["logLoss"], abs=0.08)


@pytest.mark.parametrize("suffix", WRITERS)
def test_evaluate_reads_weights_in_any_format_and_takes_absent_ones_as_1(weighted, suffix):
    work, records, final = weighted
    wanted = pytest.approx(final["evaluations"][0]["metrics"], abs=1e-6)
    assert metrics_on(work, f"weighted.{suffix}", records) == wanted
    assert metrics_on(work, f"copies.{suffix}", repeated(records)) == wanted


def test_weights_that_say_nothing_are_refused(weighted):
    work, records, _ = weighted
    zeros = write(work, "zeros.csv", [record | {"worth": 0} for record in records])
    assert_fails(attempt("evaluate", work.output, zeros), 1, "all weights", '"worth"')
    some = write(work, "some.jsonl", without_weights(records[:2]) + records[2:])
    assert_fails(attempt("evaluate", work.output, some), 1, "line 3", "to every record or to none")


def test_a_file_to_train_on_needs_its_weights(work):
    write(work, "train.csv", without_weights(sales(100, 1)))
    done = work.attempt(merged(SPEC, {"data": {"weightColumn": "worth"}}))
    assert_fails(done, 1, "BadData", "worth")


@pytest.mark.parametrize(
    ("task", "loss"),
    [("binary", "log loss"), ("multiclass", "log loss"), ("regression", "mean squared error")],
)
def test_a_model_that_is_worse_than_a_constant_fails_and_is_kept(work, task, loss):
    write(work, "train.csv", sales(3000, 1))
    opposite = [record | {"label": 1 - record["label"]} for record in sales(600, 2)]
    path = write(work, "eval.csv", opposite)
    spec = merged(SPEC, {"data": {"eval": ["eval.csv"]}, "model": {"task": task}})
    done = work.attempt(spec, "--json")
    assert_fails(done, 1, "WorseThanConstant", loss, "a constant has", "unlike the training data")
    final = json.loads(done.stdout)
    assert (final["phase"], final["master"].get("restarts", 0)) == ("Failed", 0)

    kept = digest(work.output)
    assert_fails(work.attempt(spec), 1, "WorseThanConstant")
    assert digest(work.output) == kept
    assert len(predictions(work.output, path)) == 600
    shoal("export", work.output, "--to", work.folder / "export")
    warm = {"model": {"task": task}, "training": {"warmStart": {"from": str(work.output)}}}
    assert work.train(merged(SPEC, warm), work.folder / "warm")["phase"] == "Succeeded"


def test_a_job_that_had_trained_too_little_succeeds_with_more_steps(work):
    write(
        work, "train.jsonl", [record | {"label": record["label"] + 5} for record in sales(3000, 1)]
    )
    data = {"train": ["train.jsonl"], "evalFraction": 0.2}
    spec = merged(SPEC, {"data": data, "model": {"task": "regression", "bias": False}})
    spec["training"] |= {"epochs": 3, "optimizer": {"type": "sgd", "learningRate": 0.02}}
    assert_fails(
        work.attempt(merged(spec, {"training": {"maxSteps": 2}})), 1, "too little training"
    )
    final = work.train(merged(spec, {"training": {"maxSteps": 1000}}))
    assert (final["phase"], final.get("reason")) == ("Succeeded", None)


def test_a_job_of_format_2_goes_on_evaluating_without_weights_and_keeps_its_best(work):
    shutil.copytree(ROOT / "tests/fixtures/format-2/weighted", work.folder, dirs_exist_ok=True)
    best = digest(work.output)
    longer = ["--set=spec.training.epochs=20", "--json"]
    final = json.loads(shoal("run", work.folder / "job.yaml", *longer))
    losses = [evaluation["metrics"]["logLoss"] for evaluation in final["evaluations"]]
    assert losses == pytest.approx([0.631866, 0.665528, 0.682669, 0.696895, 0.709347], abs=1e-5)
    assert digest(work.output) == best
