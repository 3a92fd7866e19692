"""The models learn what they should, on the examples as they are shipped."""

import json
import math
import random

import pytest

from tests.e2e.helpers import needs_shared, predictions
from tools.job import SHARED, shoal


def run_example(work, name, *arguments):
    return json.loads(shoal("run", work.example(name), "--json", *arguments))


def last_metrics(final):
    return final["evaluations"][-1]["metrics"]


@needs_shared
def test_adult_as_it_is_published(work):
    (work.folder / "data").symlink_to(SHARED / "data")
    final = run_example(work, "adult.yaml")
    assert final["records"]["trained"] == 5 * 32_561
    assert [e["records"] for e in final["evaluations"]] == [16_281] * 5
    assert last_metrics(final)["auc"] >= 0.92


@pytest.mark.parametrize("model", ["deepfm", "fm"])
def test_generated_clicks(work, million_clicks, model):
    (work.folder / "data").symlink_to(million_clicks)
    final = run_example(work, "clicks.yaml", "--set", f"spec.model.type={model}")
    assert final["records"]["trained"] == 1_000_000
    assert last_metrics(final)["auc"] >= 0.745
    assert json.loads((work.folder / "runs/clicks/status.json").read_text())["phase"] == "Succeeded"


def test_the_sync_example_holds_out_its_share(work, clicks):
    (work.folder / "data").symlink_to(clicks)
    final = run_example(work, "same-bits.yaml")
    assert final["records"]["trained"] == 38_000
    assert final["evaluations"][0]["records"] == 2000
    assert last_metrics(final)["auc"] > 0.65


@pytest.mark.parametrize(
    ("model", "low", "high"),
    [("linear", 0.9, 1.1), ("fm", 0, 0.2), ("wideDeep", 0, 0.2), ("deepfm", 0, 0.2)],
)
def test_only_models_with_interactions_learn_one(work, model, low, high):
    rng = random.Random(1)
    rows = [(rng.randrange(4), rng.randrange(4), rng.gauss(500, 100)) for _ in range(4000)]
    targets = [3 + (-1) ** (a + b) + (x - 500) / 100 for a, b, x in rows]
    lines = [f"{a},{b},{x},{y}\n" for (a, b, x), y in zip(rows, targets, strict=True)]
    data = work.write("data.csv", "a,b,x,target\n" + "".join(lines))
    features = [
        {"type": "categorical", "columns": ["a", "b"]},
        {"type": "numeric", "columns": ["x"]},
    ]
    final = work.train(
        {
            "data": {
                "train": [str(data)],
                "evalFraction": 0.25,
                "label": {"columns": ["target"]},
                "features": features,
            },
            "model": {"type": model, "task": "regression", "hidden": [32]},
            "training": {"epochs": 4, "batchSize": 16},
        }
    )
    assert low <= last_metrics(final)["rmse"] <= high

    errors = [
        float(p["prediction"]) - y
        for p, y in zip(predictions(work.output, data), targets, strict=True)
    ]
    metrics = json.loads(shoal("evaluate", work.output, data, "--json"))["metrics"]
    rmse, mae = math.sqrt(sum(e * e for e in errors) / 4000), sum(map(abs, errors)) / 4000
    assert (metrics["rmse"], metrics["mae"]) == pytest.approx((rmse, mae), rel=1e-5, abs=1e-7)


def test_a_mean_divides_by_the_nominal_batch_size(work):
    # The last batch has 2 records, and they weigh no more than the others.
    final = work.train(work.proof(102, training={"lossReduction": "mean"}))
    work.assert_exactly_once(final, expected="0.0625")
