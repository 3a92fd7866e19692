"""Hold-outs, negative sampling, heads' labels, and what evaluations can steer."""

import numpy as np
import pandas as pd
import pytest

from tests.e2e.helpers import assert_fails, digest, predictions
from tests.e2e.recommenders.shop import HEADS, evaluated, predicted, read, shop_spec, write


def trained_ids(work):
    rows = predictions(work.output, work.folder / "proof.csv")
    assert {row["prediction"] for row in rows} == {"0", "0.25"}
    return np.array([row["prediction"] == "0.25" for row in rows])


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_holdout_takes_exactly_its_times_or_whole_groups(work, ending):
    spec = work.proof(3000, training={"batchSize": 16})
    table = pd.read_csv(work.folder / "proof.csv")
    table["group"] = table.index // 3
    hours = np.random.default_rng(0).integers(24, size=3000) * (table.index // 700 != 1)
    table["at"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, "h")
    getattr(table, f"to_{ending}")(work.folder / f"all.{ending}", index=False)
    spec["data"]["train"] = [f"all.{ending}"]

    spec["data"]["holdout"] = {"column": "at", "from": "2024-03-01T21:00+01:00"}
    final = work.train(spec)
    assert (trained_ids(work) == (hours < 20)).all()
    assert final["records"]["trained"] == final["records"]["total"] == (hours < 20).sum()
    assert final["evaluations"][0]["records"] == (hours >= 20).sum()
    assert final["evaluations"][0]["metrics"]["mae"] == 1

    work.output = work.folder / "by-group"
    spec["data"]["holdout"] = {"column": "group", "fraction": 0.3}
    final = work.train(spec)
    by_group = trained_ids(work).reshape(-1, 3)
    assert (by_group == by_group[:, :1]).all()
    assert final["evaluations"][0]["records"] == (~by_group).sum() == pytest.approx(900, rel=0.15)


@pytest.mark.parametrize(
    ("holdout", "complaint"),
    [
        ({"column": "day", "from": "2025-01-01"}, "holdout: takes none of the 24,000 records"),
        ({"column": "day", "from": "March"}, 'holdout.from: "March" is not a time'),
        ({"column": "user", "from": "2024-03-20"}, 'line 2, column "user"'),
    ],
)
def test_a_holdout_that_cannot_work_says_why(work, shop, holdout, complaint):
    assert_fails(work.attempt(shop_spec(shop, data={"eval": [], "holdout": holdout})), 1, complaint)


def test_sampled_negatives_leave_predictions_calibrated_and_batches_full(work):
    chance = np.array([0.01, 0.04, 0.1])
    kind = np.arange(240_000) % 3
    table = pd.DataFrame(
        {"kind": kind, "y": np.random.default_rng(0).random(240_000) < chance[kind]}
    )
    table.to_parquet(work.folder / "all.parquet")
    write(table, work.folder / "all.tsv")
    spec = {
        "data": {
            "train": ["all.tsv"],
            "label": {"columns": ["y"]},
            "features": [{"type": "categorical", "columns": ["kind"]}],
            "negativeSampling": 0.1,
        },
        "model": {"type": "linear"},
        "training": {"mode": "sync", "batchSize": 32, "batchesPerStep": 2, "epochs": 2},
    }
    spec["training"]["optimizer"] = {"learningRate": 0.2}
    final = work.train(spec)
    records = final["records"]
    assert records["trained"] == pytest.approx(2 * (table.y.sum() + 0.1 * (~table.y).sum()), 0.02)
    assert records["trained"] + records["skipped"] == records["total"]
    assert records["trained"] / final["gradients"]["accepted"] == pytest.approx(32, 0.02)
    found = predicted(work.output, write(table[:3], work.folder / "three.tsv")).prediction
    np.testing.assert_allclose(found, table.groupby("kind").y.mean(), rtol=0.15)

    spec["data"]["train"] = ["all.parquet"]
    work.train(spec, work.folder / "again")
    assert digest(work.folder / "again") == digest(work.output)


@pytest.mark.parametrize("labelled", ["where clicked", "at random"])
def test_a_conversion_is_calibrated_however_its_labels_are_missing(work, labelled):
    random = np.random.default_rng(0)
    clicked = random.random(60_000) < 0.2
    table = pd.DataFrame({"x": 1, "click": clicked, "buy": clicked & (random.random(60_000) < 0.3)})
    with_strays = clicked | (random.random(60_000) < 0.001)
    is_labelled = with_strays if labelled == "where clicked" else random.random(60_000) < 0.5
    path = write(table.assign(buy=table.buy.where(is_labelled)), work.folder / "all.tsv")
    heads = [{"name": "click", "label": "click"}, {"name": "buy", "label": "buy", "given": "click"}]
    data = {
        "train": [path],
        "eval": [path],
        "features": [{"type": "categorical", "columns": ["x"]}],
    }
    final = work.train({"data": data, "model": {"type": "linear", "heads": heads}})
    assert predicted(work.output, path).prediction_buy[0] == pytest.approx(0.06, rel=0.1)
    assert final["evaluations"][0]["heads"]["buy"]["calibration"] == pytest.approx(1, abs=0.1)


def test_a_conversion_without_its_click_is_named(work, shop):
    table = read(shop / "eval.tsv")
    table.loc[7, ["clicked", "bought"]] = 0, 1
    spec = shop_spec(shop, heads=HEADS, data={"train": [write(table, work.folder / "odd.tsv")]})
    assert_fails(work.attempt(spec), 1, 'odd.tsv, line 9, column "bought"', "heads[1].given")


def test_a_plateau_cuts_the_rate_and_a_head_s_metric_stops_the_job(work):
    """Every id's weight goes towards 1, while the evaluation wants 0.5 and then gets worse."""
    training = {
        "epochs": 9,
        "reduceOnPlateau": {"metric": "mae", "factor": 0.5},
        "earlyStopping": {"metric": "mae", "head": "value", "patience": 3},
    }
    spec = work.proof(40, training=training, data={"eval": ["wanted.csv"]})
    del spec["data"]["label"], spec["model"]["task"]
    spec["model"]["heads"] = [{"name": "value", "label": "label", "task": "regression"}]
    work.write("wanted.csv", "id,label\nr1,0.5\n")
    final = work.train(spec)
    weight, errors = 0, []
    for share in 1, 1, 1, 0.5, 0.25:
        weight += 0.25 * share * (1 - weight)
        errors.append(abs(weight - 0.5))
    assert [e["metrics"]["mae"] for e in final["evaluations"]] == pytest.approx(errors)
    assert [e["rateShare"] for e in final["evaluations"]] == [1, 1, 0.5, 0.25, 0.125]
    assert "value's mae did not improve" in final["message"]


def test_only_the_newest_and_the_best_evaluation_keep_their_details(work, shop):
    training = {"epochs": 4, "earlyStopping": {"metric": "gauc", "patience": 9}}
    training["optimizer"] = {"l2": 0.03}
    evaluation = {"groupBy": "user", "segments": ["country"]}
    final = work.train(shop_spec(shop, training=training, evaluation=evaluation))
    all_of_them = final["evaluations"]
    best = max(all_of_them, key=lambda one: one["metrics"]["gauc"])
    assert final["bestModelVersion"] == best["modelVersion"]
    assert ["segments" in one for one in all_of_them] == [
        one in (best, all_of_them[-1]) for one in all_of_them
    ]


def test_a_feature_s_missing_mark_is_no_group_and_no_segment(work, shop):
    table = read(shop / "eval.tsv")
    spec = shop_spec(shop, evaluation={"groupBy": "user", "segments": ["category"]})
    spec["data"]["features"] = [
        {"type": "categorical", "columns": ["item", "user", "category"], "missing": ["-"]}
    ]
    work.train(spec)
    results = []
    for mark in "", "-":
        table.loc[::2, ["user", "category"]] = mark
        results.append(evaluated(work.output, write(table, work.folder / "marked.tsv")))
    assert results[0] == results[1]
