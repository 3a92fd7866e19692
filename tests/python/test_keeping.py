"""Saving, pickling, exporting and showing a model, whatever has become of its output."""

import html.parser
import json
import pickle
import shutil

import numpy as np
import pytest

import shoal
from tests.e2e.helpers import contents, digest, predictions
from tests.e2e.serving import Server
from tools.job import ROOT
from tools.job import shoal as command

FIXTURES = ROOT / "tests/fixtures"
OUTPUTS = sorted(str(path.parent.relative_to(FIXTURES)) for path in FIXTURES.rglob("checkpoints"))
MARKUP = '"></iframe><script>alert(1)</script>'


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_checkpoint_of_any_kind_and_age_outlives_its_output(tmp_path, output):
    copy = shutil.copytree(FIXTURES / output, tmp_path / "out")
    model = shoal.load(copy, "latest")
    shutil.rmtree(copy)
    model.save(tmp_path / "saved")
    for kept in (shoal.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model))):
        assert (kept.digest, kept.version, kept.spec) == (model.digest, model.version, model.spec)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keeping")
    rng = np.random.default_rng(0)
    lines = (f"u{rng.integers(50)},{rng.integers(2)}\n" for _ in range(300))
    quoted = MARKUP.replace('"', '""')
    (folder / "data.csv").write_text(f'user,"{quoted}"\n{"".join(lines)}')
    return folder


def spec_of(folder, **training):
    data = {"train": [folder / "data.csv"], "evalFraction": 0.3, "label": {"columns": [MARKUP]}}
    return {
        "data": {**data, "features": [{"type": "categorical", "columns": ["user"]}]},
        "model": {"type": "fm"},
        "training": {"epochs": 9, "earlyStopping": {"patience": 1}, **training},
        "worker": {"replicas": 1},
        "ps": {"partitions": 4},
    }


@pytest.fixture(scope="module")
def model(folder):
    """The best of a job that trained on, and whose output is gone."""
    job = shoal.run(spec_of(folder, precision={"rows": "bfloat16"}), output=folder / "out")
    model = shoal.load(job.output)
    assert model.version < job.status()["modelVersion"]
    command("export", job.output, "--to", folder / "exported")
    shutil.rmtree(job.output)
    model.save(folder / "saved")
    return model


def test_copies_and_commands_predict_the_same_bits(folder, model):
    data, saved = folder / "data.csv", folder / "saved"
    expected = model.predict(data)
    assert len(set(expected)) > 20
    for kept in (shoal.load(saved), pickle.loads(pickle.dumps(model))):
        assert kept.predict(data).tobytes() == expected.tobytes()
        assert kept._repr_html_() == model._repr_html_()
    assert digest(saved) == model.digest
    printed = [float(row["prediction"]) for row in predictions(saved, data)]
    np.testing.assert_allclose(printed, expected, atol=1e-6)
    with Server(saved) as server:
        [served] = server.ready().predict([{"user": "u7"}])["predictions"]
    np.testing.assert_allclose(served["prediction"], model.predict({"user": ["u7"]}), atol=1e-6)


def test_a_job_starts_from_a_saved_model_but_never_writes_over_it(folder, model):
    before = contents(folder / "saved")
    with pytest.raises(shoal.InvalidError, match="nothing is overwritten"):
        model.save(folder / "saved")
    with pytest.raises(shoal.JobFailedError, match=r"OutputConflict: .*holds a saved model"):
        shoal.run(spec_of(folder), output=folder / "saved")
    assert contents(folder / "saved") == before
    still = {"epochs": 1, "optimizer": {"learningRate": 1e-12}}
    job = shoal.run(
        spec_of(folder, warmStart={"from": folder / "saved"}, **still), output=folder / "warm"
    )
    data = folder / "data.csv"
    np.testing.assert_allclose(shoal.load(job.output).predict(data), model.predict(data), atol=1e-6)


def test_an_export_is_the_commands(folder, model, tmp_path):
    model.export(tmp_path / "default")
    for name in ("model.json", "model.safetensors"):
        assert (tmp_path / "default" / name).read_bytes() == (
            folder / "exported" / name
        ).read_bytes()
    model.export(tmp_path / "onnx", format="onnx")
    assert json.loads((tmp_path / "onnx/model.json").read_text())["format"] == "onnx"
    with pytest.raises(shoal.InvalidError, match='no format "gguf"'):
        model.export(tmp_path / "other", format="gguf")


def test_the_report_is_in_a_sandbox_and_names_stay_text(folder, model):
    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(model._repr_html_())
    assert [tag for tag, _ in tags] == ["p", "code", "iframe"]
    assert texts == [f"<shoal.SavedModel: fm, for the chance of {MARKUP}>"]
    frame = tags[-1][1]
    assert frame["sandbox"] == "allow-scripts"
    assert frame["srcdoc"] == (folder / "saved/report.html").read_text()
    assert "iframe " not in shoal.load(folder / "saved", "latest")._repr_html_()
