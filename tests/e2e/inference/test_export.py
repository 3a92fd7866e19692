"""`shoal export`, read by the libraries that its users have."""

import json
import resource
import signal

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.e2e.helpers import assert_fails, attempt, contents, predictions, small_deepfm
from tests.e2e.trained import CLASSES, MODELS, trained
from tests.e2e.without_shoal import Export, key_of
from tools.job import ROOT, shoal

PROGRAM = ROOT / "tests/fixtures/format-2/program"


def export(run, folder, form, *arguments):
    assert shoal("export", run, "--to", folder, "--format", form, *arguments) == ""
    return Export(folder)


def run_onnx(folder, inputs):
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return session.run(
        ["predictions"], {one.name: inputs[one.name] for one in session.get_inputs()}
    )[0]


@pytest.fixture
def model(tmp_path_factory):
    return trained("deepfm-multiclass-all", tmp_path_factory)


@pytest.mark.parametrize("name", MODELS)
def test_every_format_predicts_as_shoal_does(name, tmp_path, tmp_path_factory):
    model = trained(name, tmp_path_factory)
    tensors = export(model.output, tmp_path / "safetensors", "safetensors")
    model.assert_predicts(tensors.predict(model.records))

    text = export(model.output, tmp_path / "text", "text")
    np.testing.assert_equal((text.keys, text.values), (tensors.keys, tensors.values))

    inputs = export(model.output, tmp_path / "onnx", "onnx").onnx_inputs(model.records)
    model.assert_predicts(run_onnx(tmp_path / "onnx", inputs))
    assert len(run_onnx(tmp_path / "onnx", {k: v[:0] for k, v in inputs.items()})) == 0
    assert sorted(path.name for path in (tmp_path / "onnx").iterdir()) == [
        "model.json",
        "model.onnx",
    ]


def test_the_description_names_the_model_and_shows_a_key(model, tmp_path):
    shoal("export", model.output, "--to", tmp_path)
    exported = Export(tmp_path)
    about, facts = exported.about, json.loads(shoal("inspect", model.output, "--json"))
    assert about["format"] == "safetensors"
    assert about["modelVersion"] == facts["modelVersion"]
    assert sorted(about["outputs"]) == sorted(CLASSES)
    assert [(v["name"], v["shape"]) for v in about["variables"]] == [
        (v["name"], v["shape"]) for v in facts["variables"]
    ]
    keys = exported.keys["ids/embeddings"]
    assert keys.dtype == np.int64 and keys[0] < 0 < keys[-1] and (keys[1:] > keys[:-1]).all()
    example = about["keys"]["example"]
    assert key_of(example["table"], example["id"]) == int(example["key"])


def test_the_format_version_rises_only_where_a_reader_has_more_to_do(tmp_path, tmp_path_factory):
    def version(name, form):
        output = trained(name, tmp_path_factory).output
        return export(output, tmp_path / name / form, form).about["formatVersion"]

    for name in ("mf-regression-plain", "mlp-multiclass-numbers", "fm-binary-libsvm"):
        assert (version(name, "text"), version(name, "onnx")) == (2, 1)
    assert version("wideDeep-binary-buckets", "text") == 1


def test_large_onnx_weights_go_beside_the_graph_and_every_key_is_found(work, clicks):
    spec = small_deepfm(clicks, model={"embeddingDim": 40}, training={"batchSize": 512})
    work.train(spec)
    folder = work.folder / "onnx"
    about = export(work.output, folder, "onnx").about
    assert about["files"] == ["model.onnx", "model.onnx.data"]
    assert (folder / "model.onnx").stat().st_size < (folder / "model.onnx.data").stat().st_size

    lines = [line.split("\t") for line in (clicks / "eval.tsv").read_text().splitlines()]
    ids = [[key_of(f"C{i}", one) for i, one in enumerate(line[14:], 1)] for line in lines]
    numerics = [[float(one or "nan") for one in line[1:14]] for line in lines]
    inputs = {"numerics": np.array(numerics, np.float32), "keys": np.array(ids, np.int64)}
    expected = [float(row["prediction"]) for row in predictions(work.output, clicks / "eval.tsv")]
    np.testing.assert_allclose(run_onnx(folder, inputs)[:, 0], expected, rtol=0, atol=1e-5)

    extremes = np.array([[-(2**63)] * 26, [2**63 - 1] * 26, [0] * 26], np.int64)
    unknown = run_onnx(folder, {"numerics": np.zeros((3, 13), np.float32), "keys": extremes})
    assert np.ptp(unknown) < 1e-7


@pytest.mark.parametrize("form", ["safetensors", "text"])
def test_a_programs_variables_keep_their_types_and_wide_keys(form, tmp_path):
    exported = export(PROGRAM, tmp_path, form, "--checkpoint=latest")
    assert exported.values["w"].dtype == np.float16
    assert exported.values["w"].tolist() == [0.5, 0.5]
    assert exported.keys["h"].tolist() == [[1, 1], [3, 3]]
    assert exported.values["h"].ravel().tolist() == [7, 7]


def test_onnx_refuses_a_custom_model(tmp_path):
    done = attempt(
        "export", PROGRAM, "--checkpoint=latest", "--format=onnx", "--to", tmp_path / "a"
    )
    assert_fails(done, 1, "only a built-in model", "--format safetensors")
    assert list(tmp_path.iterdir()) == []


def test_nothing_is_overwritten(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    assert_fails(attempt("export", model.output, "--to", tmp_path), 1, "notes.txt", "empty folder")
    assert_fails(attempt("export", model.output, "--to", tmp_path / "notes.txt"), 1, "is a file")
    assert_fails(attempt("export", model.output, "--to", ""), 2, "--to")
    assert_fails(attempt("export", model.output, "--to=a", "--format=pickle"), 2, "safetensors")
    assert_fails(attempt("export", tmp_path, "--to", tmp_path / "new"), 1, "holds no model")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("target", ["", "new"])
def test_an_export_that_runs_out_of_room_leaves_nothing(model, tmp_path, target):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    arguments = ["export", model.output, "--format=text", "--to", tmp_path / target]
    assert_fails(attempt(*arguments, preexec_fn=limit_files), 1, "File too large", "ids.embeddings")
    assert list(tmp_path.iterdir()) == []
