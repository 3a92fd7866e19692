"""Jobs that start from another job's model."""

import random
import shutil

import numpy as np
import pytest
import yaml

from tests.e2e.helpers import assert_fails, attempt, digest, merged, predictions, small_deepfm
from tools.job import ROOT

FROZEN = {"maxSteps": 1, "optimizer": {"type": "sgd", "learningRate": 1e-30}}


@pytest.fixture
def in_order(clicks):
    """A job whose every epoch is the same, so two jobs of one are like one job of two."""
    return small_deepfm(
        clicks,
        data={"shuffle": False},
        model={"admission": {"minCount": 2}, "eviction": {"idleVersions": 7}},
        training={
            "mode": "sync",
            "batchSize": 256,
            "optimizer": {"type": "adam", "overrides": {"wide": {"type": "ftrl"}}},
        },
    )


def warm(spec, source, **more):
    return merged(spec, {"training": {"warmStart": {"from": str(source), **more}}})


def test_a_warm_start_carries_weights_slots_steps_counts_and_ages(work, in_order):
    source, twice = work.folder / "source", work.folder / "twice"
    work.train(in_order, source)
    work.train(merged(in_order, {"training": {"epochs": 2}}), twice)
    work.train(warm(in_order, source, optimizerState=False), work.folder / "cold")
    assert digest(work.folder / "cold") != digest(twice)
    spec = merged(warm(in_order, source), {"ps": {"partitions": 5, "replicas": 2}})
    work.train(spec)
    assert digest(work.output) == digest(twice)
    shutil.rmtree(source)
    assert work.train(merged(spec, {"training": {"epochs": 2}}))["epoch"] == 2


def test_a_warm_start_reads_new_data_as_the_source_did(work):
    def data(name, shift, kinds):
        rows = (f"{shift + i % 30},{kinds[i % 30 * len(kinds) // 30]}\n" for i in range(300))
        return {"train": [work.write(name, "x,kind\n" + "".join(rows)).name]}

    features = [
        {"type": "numeric", "columns": ["x"]},
        {"type": "numeric", "columns": ["x"], "transform": "bucketize", "buckets": 4},
    ]
    spec = {
        "data": {**data("old.csv", 0, "abc"), "label": {"columns": ["kind"]}, "features": features},
        "model": {"task": "multiclass", "hidden": [4]},
        "training": {"batchSize": 16},
    }
    work.train(spec, work.folder / "source")
    frozen = {"optimizer": {"type": "sgd", "learningRate": 1e-30}}
    spec = merged(warm(spec, "source"), {"training": frozen})
    done = work.attempt(merged(spec, {"data": data("new.csv", 0, "ad")}))
    assert_fails(done, 1, "BadWarmStart", 'that model lacks the class "d"')
    work.train(merged(spec, {"data": data("new.csv", 500, "cb")}))
    old = work.folder / "old.csv"
    assert predictions(work.output, old) == predictions(work.folder / "source", old)


def test_a_warm_start_that_cannot_work_says_why(work, in_order):
    spec = warm(in_order, "source")
    assert_fails(work.attempt(spec), 1, "warmStart.from: source holds no model")
    assert_fails(attempt("validate", work.manifest(spec)), 1, "source holds no model")
    work.train(in_order, work.folder / "source")
    done = work.attempt(merged(spec, {"model": {"embeddingDim": 6}}))
    assert_fails(done, 1, "ids/embeddings has the shape [4] in source, and [6] here")
    done = work.attempt(merged(spec, {"model": {"hidden": [16, 4]}}))
    assert_fails(done, 0, "deep/1/bias starts afresh, since it has the shape [8] in source")


def numeric(*columns, **settings):
    return {"type": "numeric", "columns": list(columns), **settings}


def categorical(*columns, **settings):
    return {"type": "categorical", "columns": list(columns), **settings}


FEATURES = [
    numeric("size", "age"),
    numeric("age", transform="log1p"),
    numeric("size", transform="bucketize", buckets=4),
    numeric("age", transform="bucketize", boundaries=[20, 40]),
    categorical("shop", "day"),
    categorical("tags", separator="|"),
    {"type": "cross", "columns": ["shop", "day"]},
]
REVERSED = [
    feature if feature["type"] == "cross" else {**feature, "columns": feature["columns"][::-1]}
    for feature in FEATURES[::-1]
]


def write_sales(work, name, seed, drift=0):
    chance = random.Random(seed)
    lines = ["size,age,rain,shop,day,brand,tags,sold,grade,price,units"]
    for _ in range(600):
        size, age, rain = chance.gauss(drift, 1), chance.uniform(1, 60), chance.gauss(0, 1)
        shop, day, brand = chance.randrange(5), chance.randrange(7), chance.randrange(4)
        tags = "|".join(chance.sample("uvwxyz", chance.randint(1, 3)))
        score = size - drift - age / 30 + shop % 2 + day % 3 / 2 + 2 * rain + 3 * (brand % 2) - 1.5
        labels = [int(score > 0), "abc"[(score > -1) + (score > 1)], 900 * score, size + day]
        lines.append(",".join(map(str, [size, age, rain, shop, day, brand, tags, *labels])))
    work.write(name, "\n".join(lines) + "\n")


@pytest.fixture
def sales(work):
    """A job on old.csv. In new.csv the numbers have other statistics."""
    write_sales(work, "old.csv", seed=1)
    write_sales(work, "new.csv", seed=2, drift=1)
    return {
        "data": {"train": ["old.csv"], "label": {"columns": ["sold"]}, "features": FEATURES},
        "model": {"type": "deepfm", "embeddingDim": 8, "hidden": [24, 4]},
        "training": {"mode": "sync", "batchSize": 16, "epochs": 3},
        "ps": {"partitions": 2},
    }


def frozen(spec, **data):
    """A job that starts from `source`, reads new.csv and learns nothing."""
    changes = {"data": {"train": ["new.csv"], **data}, "training": FROZEN, "ps": {"partitions": 3}}
    return merged(warm(spec, "source"), changes)


def scores(output, data, columns=("prediction",)):
    return np.array([[float(row[name]) for name in columns] for row in predictions(output, data)])


def assert_predicts_as_the_source(work, columns=("prediction",), tolerance=1e-4):
    outputs = (work.folder / "source", work.output)
    before, now = (scores(output, work.folder / "old.csv", columns) for output in outputs)
    assert (np.abs(now - before).max(0) < tolerance * before.std(0)).all()


def with_type(spec, kind):
    sizes = {"linear": [], "fm": ["embeddingDim"]}.get(kind, ["embeddingDim", "hidden"])
    return {**spec, "model": {"type": kind, **{name: spec["model"][name] for name in sizes}}}


@pytest.mark.parametrize("kind", ["linear", "fm", "mlp", "wideDeep", "deepfm", "dcn"])
def test_features_in_another_order_predict_the_same(work, sales, kind):
    spec = with_type(sales, kind)
    work.train(spec, work.folder / "source")
    done = work.attempt(frozen(spec, features=REVERSED))
    assert_fails(done, 0, "starting from the model in source, with 9 features in common\n")
    assert "afresh" not in done.stderr
    assert_predicts_as_the_source(work)


def test_the_optimizer_goes_on_as_if_the_order_were_the_same(work, sales):
    spec = merged(with_type(sales, "dcn"), {"training": {"optimizer": {"type": "adam"}}})
    work.train(spec, work.folder / "source")
    spec = merged(warm(spec, "source"), {"training": {"maxSteps": 5}})
    work.train(spec, work.folder / "same")
    work.train(merged(spec, {"data": {"features": REVERSED}}))
    source, same, moved = (
        scores(work.folder / name, work.folder / "old.csv") for name in ("source", "same", "out")
    )
    assert np.abs(moved - same).max() < np.abs(source - same).max() / 100


@pytest.mark.parametrize("kind", ["wideDeep", "dcn"])
def test_new_features_change_nothing_until_they_are_trained(work, sales, kind):
    spec = with_type(sales, kind)
    work.train(spec, work.folder / "source")
    more = [numeric("rain"), categorical("brand"), *REVERSED]
    done = work.attempt(frozen(spec, features=more))
    assert_fails(done, 0, 'with 9 features in common; new: "rain", "brand"\n')
    assert_predicts_as_the_source(work)

    changes = {"data": {"features": more, "eval": ["old.csv"]}, "training": {"epochs": 30}}
    final = work.train(merged(warm(spec, "source"), changes), work.folder / "trained")
    assert final["evaluations"][-1]["metrics"]["auc"] > 0.98


def test_a_dropped_feature_counts_as_missing(work, sales):
    kept = [numeric("size"), categorical("shop")]
    dropped = [numeric("rain"), numeric("rain", transform="bucketize", buckets=3)]
    work.train(merged(sales, {"data": {"features": dropped + kept}}), work.folder / "source")
    done = work.attempt(frozen(sales, features=kept))
    assert_fails(done, 0, 'with 2 features in common; dropped: "rain", "rain bucket"\n')
    rows = "".join(f"{i / 10 - 2},,{i % 5}\n" for i in range(40))
    dry = work.write("dry.csv", "size,rain,shop\n" + rows)
    assert scores(work.output, dry) == pytest.approx(scores(work.folder / "source", dry), abs=1e-5)


def test_a_column_with_another_transform_or_other_buckets_is_a_new_feature(work, sales):
    def features(transform, boundaries):
        buckets = numeric("rain", transform="bucketize", boundaries=boundaries)
        return [numeric("rain", transform=transform), buckets, numeric("size"), categorical("shop")]

    spec = with_type(sales, "wideDeep")
    work.train(merged(spec, {"data": {"features": features("none", [0])}}), work.folder / "source")
    work.train(frozen(spec, features=features("log1p", [1])))
    wet, dry = (work.write(f"{rain}.csv", f"size,rain,shop\n1,{rain},2\n") for rain in (2, ""))
    assert scores(work.output, wet) == pytest.approx(scores(work.folder / "source", dry), abs=1e-5)


@pytest.mark.parametrize("kind", ["deepfm", "dcn"])
def test_labels_carry_by_name(work, sales, kind):
    def labelled(*columns):
        changes = {"data": {"label": {"columns": columns}}, "model": {"task": "regression"}}
        return merged(with_type(sales, kind), changes)

    work.train(labelled("price", "units"), work.folder / "source")
    work.train(frozen(labelled("units", "rain", "price"), features=REVERSED))
    assert_predicts_as_the_source(work, ["prediction_price", "prediction_units"])


def test_a_label_that_the_source_did_not_scale_stays_in_its_own_unit(work, sales):
    changes = {"data": {"label": {"columns": ["units"]}}, "model": {"task": "regression"}}
    spec = merged(sales, changes)
    work.train(merged(spec, {"model": {"bias": False}}), work.folder / "source")
    work.train(frozen(spec))
    assert_predicts_as_the_source(work)


def test_classes_carry_by_name(work, sales):
    def classes(names):
        model = {"task": "multiclass", "classes": list(names)}
        return merged(sales, {"data": {"label": {"columns": ["grade"]}}, "model": model})

    work.train(classes("abc"), work.folder / "source")
    work.train(frozen(classes("cab"), features=REVERSED))
    assert_predicts_as_the_source(work, [f"prediction_{name}" for name in "abc"])


def test_another_task_keeps_all_but_the_outputs(work, sales):
    work.train(sales, work.folder / "source")
    changes = {"data": {"label": {"columns": ["grade"]}}, "model": {"task": "multiclass"}}
    done = work.attempt(frozen(merged(sales, changes)))
    assert_fails(done, 0, "deep/2/weights starts afresh", "ids/weights starts afresh")
    assert 'this model has no place for "bias" of source' in done.stderr
    assert "deep/0/weights" not in done.stderr


def test_libffm_keeps_its_scales_and_may_gain_a_field(work):
    def data(name, unit, more):
        lines = (f"{int(i % 7 > 2)} 0:{i % 3}:1 1:5:{unit * (i % 7)}{more}\n" for i in range(400))
        return {"train": [work.write(name, "".join(lines)).name], "format": "libffm"}

    spec = {
        "data": data("old.ffm", 100, ""),
        "model": {"embeddingDim": 2, "hidden": [8]},
        "training": {"mode": "sync", "batchSize": 16},
    }
    work.train(spec, work.folder / "source")
    done = work.attempt(frozen(spec, **data("new.ffm", 300, " 2:9:1")))
    assert_fails(done, 0, 'with 2 features in common; new: "field 2"')
    new = work.folder / "new.ffm"
    assert scores(work.output, new) == pytest.approx(scores(work.folder / "source", new), abs=1e-5)


def test_a_source_of_ones_keeps_their_meaning_and_lets_new_values_be_scaled(work):
    def data(name, line):
        return {"train": [work.write(name, "".join(map(line, range(600)))).name]}

    spec = {
        "data": data("old.svm", lambda i: f"{int(i % 7 > 2)} {i % 7 + 1}:1\n"),
        "model": {"type": "linear"},
        "training": {"mode": "sync", "batchSize": 16, "epochs": 3},
    }
    work.train(spec, work.folder / "source")
    work.train(frozen(spec, **data("counts.svm", lambda i: f"{i % 2} {i % 7 + 1}:{i % 5 + 1}\n")))
    old = work.folder / "old.svm"
    assert scores(work.output, old) == pytest.approx(scores(work.folder / "source", old), abs=1e-5)

    wages = data("wages.svm", lambda i: f"{int(i % 9 > 4)} 1:1 20:{46_000 + i % 9 * 1000}\n")
    spec = merged(warm(spec, "source"), {"data": {**wages, "eval": wages["train"]}})
    final = work.train(spec, work.folder / "trained")
    assert final["evaluations"][-1]["metrics"]["logLoss"] < 0.6


@pytest.mark.parametrize(
    ("before", "with_slots"),
    [({"type": "adagrad"}, True), ({"type": "ftrl"}, False), ({"type": "ftrl"}, True)],
)
def test_ftrl_goes_on_from_the_carried_weights(work, sales, before, with_slots):
    spec = with_type(sales, "wideDeep")
    work.train(merged(spec, {"training": {"optimizer": before}}), work.folder / "source")
    slow = {"type": "ftrl", "learningRate": 1e-6, "l1Strength": 100, "l2Strength": 1e5}
    spec = warm(spec, "source", optimizerState=with_slots)
    work.train(merged(spec, {"training": {"maxSteps": 3, "optimizer": slow}}))
    assert_predicts_as_the_source(work, tolerance=1e-2)


@pytest.mark.parametrize(("version", "column"), [(1, "prediction"), (2, "prediction_Oslo")])
def test_the_output_of_an_earlier_release_is_a_source(work, version, column):
    fixture = ROOT / f"tests/fixtures/format-{version}"
    shutil.copytree(fixture / "out", work.folder / "source")
    shutil.copy(fixture / "data.csv", work.folder / "old.csv")
    spec = yaml.safe_load((fixture / "job.yaml").read_text())["spec"]
    features = [{**one, "columns": one["columns"][::-1]} for one in spec["data"]["features"][::-1]]
    spec = {"data": {"label": spec["data"]["label"]}, "model": spec["model"]}
    spec["model"]["admission"] = {"minCount": 100}  # A new row would have a random embedding.
    spec["model"].pop("eviction", None)
    work.train(frozen(spec, train=["old.csv"], features=features))
    assert_predicts_as_the_source(work, [column])
