"""Units and outliers make no difference to a model with default settings."""

import json

import numpy as np
import pytest

from tests.e2e.helpers import digest, merged, predictions
from tools.job import shoal

RECORDS = 3000


@pytest.fixture
def trips():
    """A trip's length and route, and its fare, which has noise of 1."""
    rng = np.random.default_rng(3)
    length, route = rng.uniform(1, 30, RECORDS).round(2), rng.integers(12, size=RECORDS)
    return length, route, 40 + 0.8 * length + rng.normal(0, 5, 12)[route] + rng.normal(size=RECORDS)


def write_csv(work, name, *columns):
    lines = (",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    return work.write(name, "length,route,fare\n" + "".join(lines))


def write_libsvm(work, name, length, route, fare, unit=1):
    """The toll is in a third of the records only."""
    lines = (
        f"{y} 1:{x * unit} {10 + r}:1" + (f" 2:{(r + 2) / unit}" if r < 4 else "") + "\n"
        for x, r, y in zip(length, route, fare, strict=True)
    )
    return work.write(name, "".join(lines))


def fit(work, *files, **changes):
    """The output of a job on these files, and its last status."""
    data = {"train": list(map(str, files))}
    if files[0].suffix == ".csv":
        data["label"] = {"columns": ["fare"]}
        data["features"] = [
            {"type": "numeric", "columns": ["length"]},
            {"type": "categorical", "columns": ["route"]},
        ]
    spec = {
        "data": data,
        "model": {"type": "linear", "task": "regression"},
        "training": {"mode": "sync", "batchesPerStep": 1, "batchSize": 32, "epochs": 5},
        "worker": {"replicas": 1},
    }
    output = files[0].with_suffix("")
    return output, work.train(merged(spec, changes), output)


def predicted(output, file):
    return np.array([float(row["prediction"]) for row in predictions(output, file)])


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.mark.parametrize(
    ("model", "optimizer"),
    [("linear", kind) for kind in ("sgd", "momentum", "adagrad", "rmsprop", "adam", "ftrl")]
    + [("deepfm", "adagrad")],
)
def test_a_labels_unit_and_origin_make_no_difference(work, trips, model, optimizer):
    length, route, fare = trips
    found = []
    for name, unit, origin in (("small", 1e-6, 0), ("large", 3e4, -5e6)):
        file = write_csv(work, f"{name}.csv", length, route, origin + unit * fare)
        output, final = fit(
            work,
            file,
            data={"evalFraction": 0.2},
            model={"type": model},
            training={"optimizer": {"type": optimizer}},
        )
        error = final["evaluations"][-1]["metrics"]["rmse"] / unit
        found.append(((predicted(output, file) - origin) / unit, error))
    (small, small_error), (large, large_error) = found
    assert rmse(small, large) < 0.02
    assert small_error == pytest.approx(large_error, rel=0.01)
    assert 0.9 < small_error < (1.8 if optimizer == "adagrad" else 0.8 * fare.std())


def test_wild_numbers_and_labels_spoil_neither_training_nor_prediction(work, trips):
    length, route, fare = trips
    clean = write_csv(work, "clean.csv", *trips)
    wild_length, wild_fare = length.copy(), fare.copy()
    wild_length[[5, 900]] = 1e7, -9999
    wild_fare[[70, 2000]] = 3e9, -1e6
    wild = write_csv(work, "wild.csv", wild_length, route, wild_fare)
    for file in (clean, wild):
        output, _ = fit(work, file, model={"type": "wideDeep", "hidden": [8]})
        assert rmse(predicted(output, clean), fare) < 1.2
        assert np.abs(predicted(output, wild) - fare).max() < 35
    metrics = json.loads(shoal("evaluate", output, wild, "--json"))["metrics"]
    assert metrics["rmse"] == pytest.approx(3e9 / RECORDS**0.5, rel=0.001)


@pytest.mark.parametrize("count", [4, 7])
def test_rare_large_labels_are_learnt_if_a_feature_predicts_them(work, trips, count):
    """Four count as wild, and seven do not."""
    _, route, fare = trips
    is_chartered = np.arange(RECORDS) < count
    file = write_csv(work, "charters.csv", is_chartered * 1, route, fare + 600 * is_chartered)
    output, _ = fit(work, file, training={"epochs": 20, "optimizer": {"learningRate": 0.5}})
    assert predicted(output, file)[:count] == pytest.approx(fare[:count] + 600, rel=0.05)


def test_a_rare_cluster_of_numbers_stays_apart_from_the_ordinary_ones(work, trips):
    length, route, _ = trips
    length[:20] = 5000 + 10 * length[:20]
    file = write_csv(work, "flights.csv", length, route * 0, (length > 30) * 1)
    chances = predicted(fit(work, file)[0], file)
    assert chances[:20].min() > 1.5 * chances[20:].max()


@pytest.mark.parametrize("model", ["linear", "fm"])
def test_the_units_of_libsvm_values_make_no_difference(work, trips, model):
    found = []
    for unit in (1, 1e5):
        file = write_libsvm(work, f"times-{unit:.0f}.svm", *trips, unit)
        found.append(predicted(fit(work, file, model={"type": model})[0], file))
    assert rmse(found[0], trips[2]) < 1.2
    assert rmse(*found) < 0.01


def test_an_index_that_most_records_have_trains_as_a_column_with_zeros_does(work, trips):
    length, _, fare = trips
    fare[::7] -= 0.8 * length[::7]
    length[::7] = 0
    table = write_csv(work, "table.csv", length, [0] * RECORDS, fare)
    sparse = write_libsvm(work, "sparse.svm", length, [5] * RECORDS, fare)
    assert rmse(*(predicted(fit(work, file)[0], file) for file in (table, sparse))) < 1e-3


@pytest.mark.parametrize(("write", "suffix"), [(write_csv, "csv"), (write_libsvm, "svm")])
def test_scales_are_the_same_however_the_records_are_split(work, trips, write, suffix):
    trips[0][7] = trips[2][2500] = 1e8
    cuts = [(0, 0), (0, 9), (9, 1700), (1700, RECORDS)]
    parts = [
        write(work, f"part-{i}.{suffix}", *(column[begin:end] for column in trips))
        for i, (begin, end) in enumerate(cuts)
    ]
    split, _ = fit(work, *parts, worker={"replicas": 2})
    whole, _ = fit(work, write(work, f"whole.{suffix}", *trips))
    assert digest(split) == digest(whole)


def test_without_a_bias_labels_and_values_are_taken_as_they_are(work):
    file = work.write("raw.svm", "".join(f"{100 * i} {i}:4\n" for i in range(1, 41)))
    training = {"epochs": 1, "optimizer": {"type": "sgd", "learningRate": 1 / 64}}
    output, _ = fit(work, file, model={"bias": False}, training=training)
    assert predicted(output, file).tolist() == [25 * i for i in range(1, 41)]
