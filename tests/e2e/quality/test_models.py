"""Each model, task and optimizer learns what it is for."""

import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.helpers import (
    assert_fails,
    attempt,
    merged,
    needs_shared,
    predictions,
    small_deepfm,
)
from tools.job import SHARED, shoal

FASHION = Path("/usr/share/datasets/fashion-mnist")


def metrics(final):
    return final["evaluations"][-1]["metrics"]


def table(work, name, **columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    return work.write(name, "\n".join([",".join(columns), *rows]) + "\n")


def test_mf_recovers_a_planted_table_to_within_5_percent_of_its_noise(work):
    rng = np.random.default_rng(1)
    users, items, noise = rng.normal(0, 0.7, (300, 4)), rng.normal(0, 0.7, (200, 4)), 0.3
    user, item = rng.integers(300, size=120_000), rng.integers(200, size=120_000)
    rating = 3 + (users[user] * items[item]).sum(axis=1) + rng.normal(0, noise, len(user))
    table(work, "ratings.csv", user=user, item=item, rating=rating)
    data = {
        "train": ["ratings.csv"],
        "evalFraction": 0.1,
        "label": {"columns": ["rating"]},
        "features": [{"type": "categorical", "columns": ["user", "item"]}],
    }
    model = {"type": "mf", "task": "regression", "embeddingDim": 4}
    training = {"epochs": 8, "optimizer": {"learningRate": 0.2}}
    final = work.train({"data": data, "model": model, "training": training})
    print(metrics(final))
    assert 0.97 * noise < metrics(final)["rmse"] < 1.05 * noise


def test_mlp_reaches_86_percent_on_fashion_mnist(work):
    def read(name, header):
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8)[header:]

    for part in ("train", "t10k"):
        pixels = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
        columns = {f"p{i}": np.ascontiguousarray(column) for i, column in enumerate(pixels.T)}
        columns["kind"] = read(f"{part}-labels-idx1-ubyte.gz", 8)
        pq.write_table(pa.table(columns), work.folder / f"{part}.parquet")
    data = {
        "train": ["train.parquet"],
        "eval": ["t10k.parquet"],
        "label": {"columns": ["kind"]},
        "features": [{"type": "numeric", "columns": ["p0..p783"]}],
    }
    training = {"mode": "sync", "epochs": 4, "batchSize": 64, "optimizer": {"type": "adam"}}
    model = {"type": "mlp", "task": "multiclass"}
    final = work.train({"data": data, "model": model, "training": training})
    print(metrics(final))
    assert final["evaluations"][-1]["records"] == 10_000
    assert metrics(final)["accuracy"] >= 0.86


@needs_shared
def test_the_energy_table_has_two_targets(work):
    path = SHARED / "data/energy/ENB2012_data.csv"
    data = {
        "train": [str(path)],
        "eval": [str(path)],
        "label": {"columns": ["Y1", "Y2"]},
        "features": [{"type": "numeric", "columns": ["X1..X8"]}],
    }
    model = {"task": "regression", "hidden": [32, 16]}
    final = work.train({"data": data, "model": model, "training": {"epochs": 30, "batchSize": 32}})
    print(metrics(final))
    assert metrics(final)["rmse"] < 3  # The labels' deviation is 10.
    rows = predictions(work.output, path, "--keep=Y1", "--keep=Y2")
    predicted = np.array([[row["prediction_Y1"], row["prediction_Y2"]] for row in rows], float)
    assert predicted.shape == (768, 2)
    errors = predicted - np.array([[row["Y1"], row["Y2"]] for row in rows], float)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(metrics(final)["rmse"], rel=1e-5)


@pytest.fixture
def shapes(work):
    """A class that neither id tells alone, and two values that follow from it."""
    rng = np.random.default_rng(1)
    a, b = rng.integers(3, size=(2, 3000))
    kind = np.array(["ring", '"a, b"', "10"])[(a + b) % 3]
    table(work, "shapes.csv", a=a, b=b, kind=kind, y1=(a + b) % 3, y2=100 - (a + b) % 3)
    features = [{"type": "categorical", "columns": ["a", "b"]}]
    data = {"train": ["shapes.csv"], "evalFraction": 0.2, "features": features}
    return {
        "data": {**data, "label": {"columns": ["kind"]}},
        "model": {"task": "multiclass", "hidden": [32]},
        "training": {"mode": "sync", "batchesPerStep": 1, "epochs": 4, "batchSize": 32},
        "ps": {"partitions": 4},
    }


@pytest.mark.parametrize("model", ["linear", "fm", "mf", "mlp", "wideDeep", "deepfm", "dcn"])
def test_all_but_the_linear_model_tell_the_classes(work, shapes, model):
    final = work.train(merged(shapes, {"model": {"type": model}}))
    assert set(metrics(final)) == {"accuracy", "logLoss", "normalizedEntropy"}
    assert (metrics(final)["accuracy"] == 1) == (model != "linear")


def test_a_prediction_is_the_class_and_then_each_ones_probability(work, shapes):
    work.train(shapes)
    rows = predictions(work.output, work.folder / "shapes.csv", "--keep=kind")
    assert list(rows[0])[1:] == [
        "prediction",
        "prediction_10",
        "prediction_a, b",
        "prediction_ring",
    ]
    for row in rows:
        assert row["prediction"] == row["kind"]
        assert float(row[f"prediction_{row['kind']}"]) > 0.9
        assert sum(map(float, list(row.values())[2:])) == pytest.approx(1, abs=1e-6)
    other = work.write("other.csv", "a,b,kind\n0,0,ring\n0,0,rings\n")
    assert_fails(attempt("evaluate", work.output, other), 1, "line 3", 'did you mean "ring"')


def test_listed_classes_keep_their_order_and_refuse_others(work, shapes):
    done = work.attempt(merged(shapes, {"model": {"classes": ["ring", "10"]}}))
    assert_fails(done, 1, 'column "kind": "a, b" is not one of the model\'s classes')
    work.train(merged(shapes, {"model": {"classes": ["ring", "never", "a, b", "10"]}}))
    row = predictions(work.output, work.folder / "shapes.csv")[0]
    assert list(row)[1:3] == ["prediction_ring", "prediction_never"]


def test_each_of_several_labels_starts_at_its_own_mean(work, shapes):
    changes = {"data": {"label": {"columns": ["y1", "y2"]}}, "model": {"task": "regression"}}
    assert metrics(work.train(merged(shapes, changes)))["rmse"] < 0.05
    row = predictions(work.output, work.write("one.csv", "a,b\n1,1\n"))[0]
    assert [float(value) for value in row.values()] == pytest.approx([2, 2, 98], abs=0.1)


@pytest.mark.parametrize(
    "changes",
    [
        *(
            {"training": {"optimizer": {"type": t}}}
            for t in ("momentum", "adam", "rmsprop", "ftrl")
        ),
        {"training": {"optimizer": {"type": "momentum", "nesterov": True}}},
        {
            "training": {
                "optimizer": {"l2": 1e-4, "schedule": {"type": "cosine", "decaySteps": 900}}
            }
        },
        {"training": {"clipNorm": 10, "scaleByStaleness": True}},
        {"model": {"type": "dcn"}},
        {"model": {"admission": {"minCount": 3}, "eviction": {"idleVersions": 500}}},
    ],
    ids=str,
)
def test_clicks_are_learned_at_the_default_rates(work, clicks, changes):
    found = metrics(work.train(small_deepfm(clicks, worker={"replicas": 1}, **changes)))
    print(found)
    assert found["auc"] > 0.65
    assert 0.8 < found["calibration"] < 1.25


def test_the_metrics_are_those_of_the_predictions(work, clicks):
    found = metrics(work.train(small_deepfm(clicks)))
    rows = predictions(work.output, clicks / "eval.tsv", "--keep=label")
    predicted, labels = np.array([[r["prediction"], r["label"]] for r in rows], float).T
    ranked = labels[np.argsort(-predicted)]
    precisions = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    assert found["prAuc"] == pytest.approx(precisions[ranked == 1].mean(), abs=1e-3)
    assert found["calibration"] == pytest.approx(predicted.sum() / labels.sum())
    evaluated = json.loads(shoal("evaluate", work.output, clicks / "eval.tsv", "--json"))
    assert evaluated["metrics"] == pytest.approx(found)
