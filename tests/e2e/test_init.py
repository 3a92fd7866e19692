"""`shoal init` writes a manifest that trains well as it stands."""

import json
import random

import pytest
import yaml

from tests.e2e import formats
from tests.e2e.helpers import assert_fails, attempt
from tools.job import shoal


def init_and_train(work, *arguments):
    manifest = work.write("job.yaml", shoal("init", *arguments))
    return manifest.read_text(), json.loads(shoal("run", manifest, "--json"))


def kinds(manifest):
    features = yaml.safe_load(manifest)["spec"]["data"]["features"]
    return {column: feature["type"] for feature in features for column in feature["columns"]}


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
    assert "positive: [Left]" in manifest
    assert final["evaluations"][-1]["metrics"]["auc"] > 0.9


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
    assert final["evaluations"][-1]["metrics"]["rmse"] < 0.15 * scale


def test_several_words_as_labels_are_classes(work):
    rows = [{"x": i % 30, "size": ["small", "middling", "large"][i % 30 // 10]} for i in range(900)]
    (work.folder / "a.csv").write_bytes(formats.delimited(rows))
    _, final = init_and_train(work, work.folder / "a.csv", "--label", "size")
    assert final["evaluations"][-1]["metrics"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("text", "label", "phrase"),
    [
        ("a,label\n1,2\n", "lable", 'did you mean "label"'),
        ("1,2\n3,4\n", "label", "name its columns in --columns"),
        ("a,label\n", "label", "no records"),
        ("a,label\n1,x\n2,y\n3,z\n", "label", 'too many values to be a class, such as "x"'),
        ("a,label\n1,1\n2,1\n", "label", "nothing to learn"),
        ("a,label\n1,1\n1,0\n", "label", "no column but the label"),
        ("a;label\n1,250;1\n2;0\n", "label", "--decimal-mark"),
        ("a\tb\tlabel\n1.5\t3,17\t1\n", "label", "--decimal-mark which is a number"),
        ("a,label\n1,1\n", "", "needs --label"),
    ],
)
def test_what_cannot_be_trained_on_is_said(work, text, label, phrase):
    done = attempt("init", work.write("a.csv", text), "--label", label)
    assert_fails(done, 1, phrase)
    assert done.stdout == ""
