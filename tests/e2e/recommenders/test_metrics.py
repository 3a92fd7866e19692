"""Metrics by head, group and segment, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.inspection import permutation_importance

import shoal
from tests.e2e.helpers import Workspace, assert_fails, attempt
from tests.e2e.recommenders.shop import HEADS, evaluated, predicted, read, shop_spec, write
from tools import job

EVALUATION = {"groupBy": "user", "segments": ["country", "category"], "k": [1, 3]}


def by_group(table, label, score):
    groups = [group for _, group in table.groupby("user")]
    expected = {}
    for k in EVALUATION["k"]:
        # scikit-learn refuses a list of one, and a last item without gain changes nothing.
        expected[f"ndcgAt{k}"] = np.mean(
            [
                sk.ndcg_score([[*g[label], 0]], [[*g[score], -1e9]], k=k)
                for g in groups
                if g[label].max() > 0
            ]
        )
    if label != "spend" and (mixed := [g for g in groups if g[label].nunique() == 2]):
        aucs = [sk.roc_auc_score(g[label], g[score], sample_weight=g.w) for g in mixed]
        expected["gauc"] = np.average(aucs, weights=[g.w.sum() for g in mixed])
    return expected


def of_binary(table, label, score):
    y, p, weights = table[label], table[score], {"sample_weight": table.w}
    loss, mean = sk.log_loss(y, p, **weights), np.average(y, weights=table.w)
    return by_group(table, label, score) | {
        "auc": sk.roc_auc_score(y, p, **weights),
        "prAuc": sk.average_precision_score(y, p, **weights),
        "logLoss": loss,
        "normalizedEntropy": loss / sk.log_loss(y, np.full(len(y), mean), **weights),
        "calibration": np.average(p, weights=table.w) / mean,
    }


def assert_as_scikit_learn(found, table):
    spent = table.dropna(subset="spend")
    errors = spent.spend, spent.prediction_spend
    expected = {
        "click": of_binary(table, "clicked", "prediction_click"),
        "buy": of_binary(table.fillna({"bought": 0}), "bought", "prediction_buy"),
        "spend": by_group(spent, "spend", "prediction_spend")
        | {
            "rmse": sk.root_mean_squared_error(*errors, sample_weight=spent.w),
            "mae": sk.mean_absolute_error(*errors, sample_weight=spent.w),
        },
    }
    assert found["records"] == len(table)
    assert found["metrics"] == found["heads"]["click"]
    for head, metrics in expected.items():
        assert found["heads"][head] == pytest.approx(metrics, abs=1e-4), head
    right = table.country == table.prediction_where
    assert found["heads"]["where"]["accuracy"] == pytest.approx(np.average(right, weights=table.w))


@pytest.fixture(scope="module")
def trained(shop, tmp_path_factory):
    """It evaluates in two tasks, so most groups are in both. Some records tie, or have no user."""
    with Workspace(tmp_path_factory.mktemp("trained")) as work:
        table = read(*sorted(shop.glob("train-*")))
        table["w"] = np.random.default_rng(0).choice([0.5, 1, 3], len(table))
        test = pd.concat(
            [table[:17_000], table[:600].assign(clicked=0, bought=np.nan, spend=np.nan)]
        )
        test["user"] = test.user.str[:3].where(np.arange(len(test)) % 50 > 0)
        data = {
            "train": [write(table, work.folder / "train.tsv")],
            "eval": [write(test, work.folder / "test.tsv")],
            "weightColumn": "w",
        }
        spec = shop_spec(shop, "mmoe", heads=HEADS, data=data, worker={"replicas": 3})
        spec["training"] |= {"epochs": 3, "mode": "sync"}
        final = work.train(spec | {"evaluation": EVALUATION | {"importance": True}})
        scores = predicted(work.output, data["eval"][0])
        return work, final["evaluations"][-1], test.reset_index(drop=True).join(scores)


def test_every_head_is_as_scikit_learn_has_it(trained):
    work, evaluation, table = trained
    assert_as_scikit_learn(evaluation, table)
    assert (table.prediction_buy < table.prediction_click).all()
    assert not list((work.output / "checkpoints").glob("scores-*"))


def test_every_segment_is_as_scikit_learn_has_it(trained):
    _, evaluation, table = trained
    segments = evaluation["segments"]
    assert [(s["column"], s["value"]) for s in segments] == [
        (column, value)
        for column in EVALUATION["segments"]
        for value in table[column]
        .value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
        .index
    ]
    for segment in segments[0], segments[-1]:
        assert_as_scikit_learn(segment, table[table[segment["column"]] == segment["value"]])


def test_the_calibration_plot_cuts_the_records_into_twenty(trained):
    _, evaluation, table = trained
    click, buy = evaluation["calibrationPlots"]
    assert (click["head"], buy["head"], len(click["points"])) == ("click", "buy", 20)
    top = table.sort_values("prediction_click").loc[lambda t: t.w.cumsum() > 0.95 * t.w.sum()]
    assert click["points"][-1] == pytest.approx(
        {
            "predicted": np.average(top.prediction_click, weights=top.w),
            "observed": np.average(top.clicked, weights=top.w),
            "weight": top.w.sum(),
        },
        rel=0.01,
    )


def test_the_command_and_python_agree_with_the_job(trained):
    work, evaluation, table = trained
    model = shoal.load(work.output)
    for found in evaluated(work.output, work.folder / "test.tsv"), model.evaluate(table):
        for head, metrics in evaluation["heads"].items():
            assert found["heads"][head] == pytest.approx(metrics, rel=1e-9)
        assert len(found["segments"]) == len(evaluation["segments"])
    columns = [f"prediction_{name}" for name in model.outputs]
    np.testing.assert_allclose(model.predict(table), table[columns], rtol=1e-6)


def test_the_command_takes_other_groups_and_segments(trained):
    work, _, table = trained
    flags = ["--group-by=category", "--segment=day", "--k=50"]
    found = evaluated(work.output, work.folder / "test.tsv", *flags)
    groups = [group for _, group in table.groupby("category")]
    ndcg = [sk.ndcg_score([g.clicked], [g.prediction_click], k=50) for g in groups]
    assert found["metrics"]["ndcgAt50"] == pytest.approx(np.mean(ndcg))
    assert len(found["segments"]) == 28
    many = attempt("evaluate", work.output, work.folder / "test.tsv", "--segment=item")
    assert_fails(many, 1, '"item" has more than 1,000 values')


def test_more_groups_than_are_held_at_once_give_the_same(work):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"x": random.integers(9, size=400_000), "g": np.arange(400_000)})
    pairs = pd.concat([table.assign(y=1), table.assign(y=0, x=random.integers(5, size=400_000))])
    path = write(pairs, work.folder / "pairs.tsv")
    features = [{"type": "numeric", "columns": ["x"]}]
    data = {"train": [path], "eval": [path], "label": {"columns": ["y"]}, "features": features}
    final = work.train({"data": data, "model": {"type": "linear"}, "evaluation": {"groupBy": "g"}})
    expected = (np.sign(table.x - pairs.x[400_000:]).mean() + 1) / 2
    for found in final["evaluations"][0], evaluated(work.output, path):
        assert found["metrics"]["gauc"] == pytest.approx(expected, abs=1e-12)


class Clicks(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def __init__(self, model):
        self.model = model

    def fit(self, *_):
        return self

    def predict_proba(self, table):
        click = self.model.predict(table)[:, 0].astype(float)
        return np.stack([1 - click, click], 1)


def test_importances_are_scikit_learn_s_but_for_the_luck_of_the_shuffle(trained):
    work, evaluation, table = trained
    columns = ["history", "item", "user", "category", "price"]
    model = shoal.load(work.output)
    expected = permutation_importance(
        Clicks(model),
        table[columns],
        table.clicked,
        scoring="neg_log_loss",
        sample_weight=table.w,
        n_repeats=12,
        random_state=0,
    )
    explained = evaluated(work.output, work.folder / "test.tsv", command="explain")
    assert explained["importances"] == evaluation["importances"]
    found = {one["feature"]: one["importance"] for one in explained["importances"]}
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert max(found.values()) > 0.001
    misses = [found[column] for column in columns] - expected.importances_mean
    assert (np.abs(misses) < 4 * expected.importances_std).all()
    assert model.explain(table, records=500)["records"] == 500
    lines = job.shoal("explain", work.output, work.folder / "test.tsv").splitlines()
    assert [line.split()[0] for line in lines[1:]] == list(found)
    blank = write(table.assign(clicked=np.nan, bought=np.nan), work.folder / "blank.tsv")
    assert_fails(attempt("explain", work.output, blank), 1, "go by the model's first label")
