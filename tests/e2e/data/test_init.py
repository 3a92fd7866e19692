"""`shoal init` writes a manifest that trains well as it stands."""

import json
import random
import re

import numpy as np
import pytest
import yaml

from tests.e2e import formats
from tests.e2e.helpers import assert_fails, attempt, digest, predictions
from tools.job import shoal


def init_and_train(work, *arguments):
    manifest = work.write("job.yaml", shoal("init", *arguments))
    return manifest.read_text(), json.loads(shoal("run", manifest, "--json"))


def spec_of(manifest):
    return yaml.safe_load(manifest)["spec"]


def kinds(manifest):
    """A number that is read as an id as well counts as numeric."""
    features = reversed(spec_of(manifest)["data"]["features"])
    return {column: feature["type"] for feature in features for column in feature["columns"]}


def kept_metrics(final):
    (kept,) = (e for e in final["evaluations"] if e["modelVersion"] == final["bestModelVersion"])
    return kept["metrics"]


def write_table(work, name, inputs, labels):
    header = ",".join([*(f"x{i}" for i in range(inputs.shape[1])), "y"])
    path = work.folder / name
    np.savetxt(path, np.c_[inputs, labels], "%.6g", ",", header=header, comments="")
    return path


def predict_after_init(work, inputs, labels, trained):
    """Trains on the first records, and predicts the rest."""
    train = write_table(work, "train.csv", inputs[:trained], labels[:trained])
    test = write_table(work, "test.csv", inputs[trained:], labels[trained:])
    manifest = work.write("job.yaml", shoal("init", train, "--label=y"))
    shoal("run", manifest, "--output", work.output)
    return np.array([float(row["prediction"]) for row in predictions(work.output, test)])


def draw(rng, log_odds):
    return rng.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))


def log_loss(labels, chances):
    return -np.log(np.where(labels, chances, 1 - chances)).mean()


def logistic_regression(inputs, labels, trained):
    """Newton's method, with a penalty of 1. Predicts the records that it was not trained on."""
    inputs = np.c_[inputs, np.ones(len(inputs))]
    x, weights = inputs[:trained], np.zeros(inputs.shape[1])
    for _ in range(15):
        chances = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * chances * (1 - chances)) @ x + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, x.T @ (chances - labels[:trained]) + weights)
    return 1 / (1 + np.exp(-inputs[trained:] @ weights))


def init_for_labels(work, labels, *arguments, name="y"):
    rows = [{"x": i % 11, name: label} for i, label in enumerate(labels * 20)]
    (work.folder / "a.jsonl").write_bytes(formats.json_lines(rows))
    return shoal("init", work.folder / "a.jsonl", "--label", name, *arguments)


@pytest.mark.parametrize("write", [formats.delimited, formats.json_lines, formats.parquet])
def test_it_tells_numbers_from_ids_and_leaves_out_what_is_useless(work, write):
    rng = random.Random(1)
    appeal = [rng.gauss(0, 1.5) for _ in range(60)]

    def record(i):
        shelf, age = rng.randrange(60), rng.randrange(18, 80)
        return {
            "no": i,
            "order": f"o-{rng.getrandbits(40):x}",
            "version": "v1",
            "shelf": shelf,
            "storeId": rng.randrange(5),
            "age": age,
            "spend: #1 (€)": round(rng.lognormvariate(3, 3), 2),
            "on": rng.choice(["web", "app"]),
            "tags": rng.sample(["a", "b", "c"], 2),
            "y": "Left" if appeal[shelf] + (age - 60) / 15 > rng.gauss(0, 1) else "Stayed",
        }

    (work.folder / "2026 Q1.data").write_bytes(write([record(i) for i in range(6000)]))
    manifest, final = init_and_train(work, work.folder / "2026 Q1.data", "--label", "y")
    ids = dict.fromkeys(["shelf", "storeId", "on", "tags"], "categorical")
    assert kinds(manifest) == {"age": "numeric", "spend: #1 (€)": "numeric", **ids}
    assert 'row key, with another value in nearly every record: "no", "order"' in manifest
    assert 'the same in every record: "version"' in manifest
    assert 'an id, since near values have unlike labels: "shelf"' in manifest
    assert 'an id, since it is named like one: "storeId"' in manifest
    assert "To overrule a guess, list the column as categorical" in manifest
    assert kept_metrics(final)["auc"] > 0.9


def test_a_large_sorted_file_is_not_judged_by_its_head(work):
    rows = (f"{i},{'ab'[i > 250_000]},{i % 7},{int(i > 280_000)}\n" for i in range(300_000))
    manifest = shoal("init", work.write("a.csv", "n,side,x,y\n" + "".join(rows)), "--label", "y")
    assert kinds(manifest) == {"side": "categorical", "x": "numeric"}


@pytest.mark.parametrize("scale", [1e-4, 1, 50, 1e6])
def test_a_regression_trains_at_any_scale(work, scale):
    rng = random.Random(1)
    points = [(rng.random(), rng.randrange(3)) for _ in range(3000)]
    rows = [{"x": x, "kind": "abc"[k], "target": scale * (5 + 3 * x + k)} for x, k in points]
    (work.folder / "a.csv").write_bytes(formats.delimited(rows))
    _, final = init_and_train(work, work.folder / "a.csv", "--label", "target")
    assert kept_metrics(final)["rmse"] < 0.15 * scale


def test_several_words_as_labels_are_classes(work):
    rows = [{"x": i % 30, "size": ["small", "middling", "large"][i % 30 // 10]} for i in range(900)]
    (work.folder / "a.csv").write_bytes(formats.delimited(rows))
    _, final = init_and_train(work, work.folder / "a.csv", "--label", "size")
    assert kept_metrics(final)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("trained", "columns", "base"),
    [(80, 6, 0), (1500, 40, 0), (300, 400, 0), (6000, 8, -5)],
    ids=["tiny", "faint", "wide", "imbalanced"],
)
def test_it_keeps_up_with_logistic_regression(work, trained, columns, base):
    rng = np.random.default_rng(5)
    inputs = rng.normal(size=(trained + 3000, columns))
    labels = draw(rng, base + 0.5 * inputs[:, :4].sum(1))
    order = np.r_[np.argsort(labels[:trained], kind="stable"), trained : len(labels)]
    inputs, labels = inputs[order], labels[order]
    ours = log_loss(labels[trained:], predict_after_init(work, inputs, labels, trained))
    assert ours < 1.03 * log_loss(labels[trained:], logistic_regression(inputs, labels, trained))


def test_it_keeps_up_with_least_squares_on_many_columns(work):
    rng = np.random.default_rng(5)
    inputs = np.c_[rng.normal(size=(1500, 60)), rng.random((1500, 120)) < 0.1]
    labels = 40 + inputs @ rng.normal(size=180) + 3 * rng.normal(size=1500)
    with_constant = np.c_[inputs, np.ones(1500)]
    exact = with_constant[900:] @ np.linalg.lstsq(with_constant[:900], labels[:900])[0]
    ours = predict_after_init(work, inputs, labels, 900)
    assert np.linalg.norm(ours - labels[900:]) < 1.1 * np.linalg.norm(exact - labels[900:])


def test_it_fits_libsvm_values_of_any_size(work):
    rng = np.random.default_rng(5)
    years, wage = rng.uniform(1950, 2020, 3000), rng.uniform(0, 9e4, 3000)
    labels = draw(rng, (years - 1985) / 10 - (wage - 4.5e4) / 1.5e4)
    rows = (f"{y:d} 3:{a:.0f} 8:{b:.0f}\n" for y, a, b in zip(labels, years, wage, strict=True))
    _, final = init_and_train(work, work.write("a.svm", "".join(rows)))
    assert kept_metrics(final)["logLoss"] < 0.45


def test_it_learns_next_to_nothing_from_noise(work):
    rng = np.random.default_rng(5)
    inputs = np.c_[rng.normal(size=(3000, 30)), rng.integers(200, size=(3000, 2))]
    labels = rng.random(3000) < 0.5
    assert log_loss(labels[2000:], predict_after_init(work, inputs, labels, 2000)) < 0.705


def test_it_finds_ids_that_matter_only_in_pairs(work):
    rng = np.random.default_rng(5)
    pairs = rng.integers(80, size=(14_000, 2))
    signs = rng.permutation(np.arange(160) % 2 * 2 - 1).reshape(2, 80)
    labels = draw(rng, 3.0 * signs[0, pairs[:, 0]] * signs[1, pairs[:, 1]])
    assert log_loss(labels[12_000:], predict_after_init(work, pairs, labels, 12_000)) < 0.3
    assert 'as an amount, since its whole numbers recur: "x0", "x1"' in (
        (work.folder / "job.yaml").read_text()
    )


def test_an_amount_that_is_named_like_an_id_is_still_an_amount(work):
    rng = np.random.default_rng(5)
    index = rng.integers(1000, size=1200)
    rows = (f"{i},{y:d}\n" for i, y in zip(index, draw(rng, (index - 500) / 100), strict=True))
    manifest = shoal("init", work.write("a.csv", "price_index,y\n" + "".join(rows)), "--label=y")
    assert kinds(manifest) == {"price_index": "numeric"}


def test_it_stops_early_and_repeats_itself(work):
    rng = np.random.default_rng(5)
    inputs = rng.normal(size=(1000, 20))
    table = write_table(work, "a.csv", inputs, draw(rng, inputs[:, 0] * inputs[:, 1]))
    manifest = work.write("job.yaml", shoal("init", table, "--label=y"))
    assert shoal("init", table, "--label=y") == manifest.read_text()
    for run in "first", "second":
        more = ["--set=spec.training.epochs=1000", "--json"]
        final = json.loads(shoal("run", manifest, "--output", work.folder / run, *more))
        losses = [evaluation["metrics"]["logLoss"] for evaluation in final["evaluations"]]
        assert len(losses) < 1000
        assert kept_metrics(final)["logLoss"] == min(losses) < losses[-1]
    assert digest(work.folder / "first") == digest(work.folder / "second")


@pytest.mark.parametrize(
    "text",
    ["x,y\n1,0\n2,1\n", "x,y\n1,0.5\n2,3\n4,7\n", "x,y\n" + "a,0\nb,0\n" * 400 + "c,1\n"],
    ids=["two records", "three values", "one positive"],
)
def test_a_file_with_nothing_to_hold_out_trains(work, text):
    manifest, final = init_and_train(work, work.write("a.csv", text), "--label=y")
    assert "to hold any out" in manifest
    assert final["records"]["trained"] == (text.count("\n") - 1) * final["epochs"]


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("Y", "N"),
        ("t", "f"),
        ("Yes.", "No."),
        ("on", "off"),
        ("pos", "neg"),
        ("paid", "Unpaid"),
        ("spam", "not spam"),
        ("true", "false"),
        ("2", "1"),
        ("0", "-1"),
    ],
)
def test_the_positive_class_goes_by_meaning_even_if_it_is_the_commoner(work, positive, negative):
    manifest = init_for_labels(work, [negative, positive, positive])
    assert f'whose chance is predicted, is "{positive}"' in manifest
    assert f'set label.positive to ["{negative}"]' in manifest
    expected = None if positive == "true" else [positive]
    assert spec_of(manifest)["data"]["label"].get("positive") == expected


@pytest.mark.parametrize("odd", ["C:\\new", 'b"\\ #', "long" * 40], ids=["path", "quote", "long"])
def test_labels_and_names_in_advice_can_be_pasted(work, odd):
    rows = [{"x": i % 11, odd: 1, "y": odd if i % 3 else "other"} for i in range(60)]
    (work.folder / "a.jsonl").write_bytes(formats.json_lines(rows))
    manifest = shoal("init", work.folder / "a.jsonl", "--label=y")
    for advice in (r"set label\.positive to \[(.*)\]\.", "the same in every record: (.*)"):
        assert yaml.safe_load(re.findall(advice, manifest)[0]) == odd


@pytest.mark.parametrize(("rarer", "commoner"), [("Left", "Stayed"), ("F", "M")])
def test_otherwise_the_rarer_class_is_positive(work, rarer, commoner):
    manifest = init_for_labels(work, [commoner, commoner, rarer])
    assert spec_of(manifest)["data"]["label"]["positive"] == [rarer]


@pytest.mark.parametrize(
    ("name", "labels", "guess", "other"),
    [
        ("y", [0, 1], "binary", "regression"),
        ("y", ["yes", "no", "true"], "binary", "multiclass"),
        ("y", [1, 2, 3, 4, 5], "regression", "multiclass"),
        ("y", [0, 0, 0, 0, 0, 1, 1, 2], "regression", "multiclass"),
        ("y", [0, 1, 2], "multiclass", "regression"),
        ("soil type", [10, 20, 35], "multiclass", "regression"),
    ],
)
def test_the_task_is_a_guess_that_can_be_overruled(work, name, labels, guess, other):
    guessed = init_for_labels(work, labels, name=name)
    assert spec_of(guessed)["model"]["task"] == guess
    assert f"# The task is {guess}, since" in guessed
    assert f"--task {other}" in guessed
    told = init_for_labels(work, labels, "--task", other, name=name)
    assert spec_of(told)["model"]["task"] == other
    assert "--task" not in told
    assert json.loads(shoal("run", work.write("job.yaml", told), "--json"))["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("task", "exit_status", "phrase"),
    [
        ("binary", 1, 'two classes, but the label "y" has 3'),
        ("regression", 1, 'needs numbers, but the label "y" has "many"'),
        ("ranking", 2, "multiclass"),
    ],
)
def test_a_task_that_does_not_suit_the_labels_is_refused(work, task, exit_status, phrase):
    table = work.write("a.csv", "x,y\n1,1\n2,2\n3,many\n")
    assert_fails(attempt("init", table, "--label=y", "--task", task), exit_status, phrase)


@pytest.mark.parametrize("line_break", ["\n", "\r", "\x85", "\u2028", "\u2029"])
def test_names_and_labels_stay_text(work, line_break):
    odd = f'a"{line_break}  suspend: true #'
    rows = [{odd: i % 4, f"{odd}2": 1, "y": f"{odd}{i % 4 == 0}"} for i in range(100)]
    table = work.write("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    manifest, final = init_and_train(work, table, "--label=y")
    assert set(spec_of(manifest)) == {"data", "model", "training", "worker", "ps"}
    assert kinds(manifest) == {odd: "numeric"}
    assert spec_of(manifest)["data"]["label"]["positive"] == [f"{odd}True"]
    assert final["phase"] == "Succeeded"


@pytest.mark.parametrize(
    ("text", "label", "phrase"),
    [
        ("a,label\n1,2\n", "lable", 'did you mean "label"'),
        ("1,2\n3,4\n", "label", "name its columns in --columns"),
        ("a,label\n", "label", "no records"),
        ("a,label\n1,x\n2,y\n3,z\n", "label", 'too many values to be a class, such as "x"'),
        ("a,label\n1,1\n2,1\n", "label", "nothing to learn"),
        ("a,label\n1,1\n1,0\n", "label", 'is of use. "a": it is the same in every record'),
        pytest.param(
            "a,b,label\n" + "".join(f"k{i},{i},{i % 2}\n" for i in range(30)),
            "label",
            '"a", "b": it is a row key',
            id="row keys",
        ),
        ("a,label\n1,[1 2]\n2,[1 2]\n", "label", "nothing to learn"),
        ("label\n1\n0\n", "label", "it has no column but the label"),
        ("a;label\n1,250;1\n2;0\n", "label", "--decimal-mark"),
        ("a\tb\tlabel\n1.5\t3,17\t1\n", "label", "--decimal-mark which is a number"),
        ("a,label\n1,1\n", "", "needs --label"),
    ],
)
def test_what_cannot_be_trained_on_is_said(work, text, label, phrase):
    done = attempt("init", work.write("a.csv", text), "--label", label)
    assert_fails(done, 1, phrase)
    assert done.stdout == ""
