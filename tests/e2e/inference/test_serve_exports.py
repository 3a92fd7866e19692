"""`shoal serve` on an export, whose tables it maps from their file."""

import json
import resource
import shutil

import numpy as np
import pytest
import safetensors.numpy
from sklearn.metrics import roc_auc_score

from tests.e2e.helpers import assert_fails, attempt, merged, predictions, small_deepfm
from tests.e2e.serving import Server, values_of
from tests.e2e.trained import MODELS, trained
from tools.job import ROOT, shoal

FREE_PORT = "--listen=127.0.0.1:0"


def export(run, folder, *arguments):
    shoal("export", run, "--to", folder, *arguments)
    return folder


def records_in(path):
    names = [*(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    return [dict(zip(names, cells[1:], strict=True)) for cells in lines], [c[0] for c in lines]


def served(server, records):
    pieces = (records[i : i + 1000] for i in range(0, len(records), 1000))
    return np.concatenate([values_of(server.predict(piece)) for piece in pieces])[:, 0]


@pytest.mark.parametrize("name", MODELS)
def test_an_export_answers_as_its_run_does(name, tmp_path, tmp_path_factory):
    model = trained(name, tmp_path_factory)
    with Server(model.output) as run, Server(export(model.output, tmp_path)) as exported:
        assert exported.ready().predict(model.records) == run.ready().predict(model.records)
        assert exported.get("/v1/model") == run.get("/v1/model")
        counts = [{k: v for k, v in one.metrics().items() if "ids" in k} for one in (run, exported)]
        assert counts[0] == counts[1]


def test_a_stored_export_is_served():
    stored = ROOT / "tests/fixtures/format-3/export"
    with Server(stored / "model") as server:
        query = {"query": {"user": "ann"}, "k": 3}
        wanted = json.loads((stored / "answer.json").read_text())["candidates"]
        found = server.ready().post("/v1/retrieve", query)["candidates"]
    assert found == [one | {"score": pytest.approx(one["score"], abs=1e-4)} for one in wanted]


def test_fewer_bits_make_a_smaller_file_and_as_good_a_model(work, clicks):
    work.train(small_deepfm(clicks, model={"embeddingDim": 16}, training={"batchSize": 512}))
    records, labels = records_in(clicks / "eval.tsv")
    exact = [float(row["prediction"]) for row in predictions(work.output, clicks / "eval.tsv")]
    whole = safetensors.numpy.load_file(
        export(work.output, work.folder / "32") / "model.safetensors"
    )
    for bits, dtype, share, tolerance in (16, np.float16, 0.56, 1e-3), (8, np.int8, 0.41, 2e-2):
        folder = export(work.output, work.folder / str(bits), f"--bits={bits}")
        sizes = [(f / "model.safetensors").stat().st_size for f in (folder, work.folder / "32")]
        assert sizes[0] < share * sizes[1]
        with Server(folder) as server:
            found = served(server.ready(), records)
        assert 0 < np.abs(found - exact).max() < tolerance
        assert roc_auc_score(labels, found) == pytest.approx(roc_auc_score(labels, exact), abs=1e-3)

        about = json.loads((folder / "model.json").read_text())
        [facts] = [one for one in about["variables"] if one["name"] == "ids/embeddings"]
        tensors = safetensors.numpy.load_file(folder / "model.safetensors")
        rows = tensors[facts["tensor"]]
        assert (about["formatVersion"], rows.dtype, facts["type"]) == (3, dtype, dtype.__name__)
        rows = rows * tensors[facts["scales"]][:, None] if bits == 8 else rows
        largest = np.abs(whole["ids/embeddings"]).max(axis=1, keepdims=True)
        assert (np.abs(rows - whole["ids/embeddings"]) <= largest / 250).all()


@pytest.mark.unsanitized
def test_the_tables_take_none_of_a_servers_own_memory(work):
    changes = {"model": {"type": "fm", "embeddingDim": 1024}, "training": {"batchSize": 512}}
    work.train(work.proof(100_000, **changes))
    size = (export(work.output, work.folder / "export") / "model.safetensors").stat().st_size

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))
        resource.setrlimit(resource.RLIMIT_DATA, (size // 4, size // 4))

    records = [{"id": f"r{i}"} for i in range(99_000, 101_000)]
    with Server(work.folder / "export", preexec_fn=limit_memory) as server:
        assert served(server.ready(), records).tolist() == [0.25] * 1000 + [0] * 1000


def test_an_export_tells_nothing_of_where_its_job_ran(work):
    work.train(merged(work.proof(8), {"env": [{"name": "PASSWORD", "value": "hunter2"}]}))
    for path in export(work.output, work.folder / "export").iterdir():
        for private in b"hunter2", b"proof.csv", bytes(work.folder):
            assert private not in path.read_bytes(), path


def test_what_is_wrong_with_an_export_is_told_at_the_start(tmp_path, tmp_path_factory):
    output = trained("fm-binary-all", tmp_path_factory).output
    good = export(output, tmp_path / "good")
    assert_fails(attempt("serve", good, FREE_PORT, "--follow"), 1, "is an export")
    text = export(output, tmp_path / "text", "--format=text")
    assert_fails(attempt("serve", text, FREE_PORT), 1, "export the model as safetensors")
    assert_fails(attempt("export", output, "--to=a", "--format=onnx", "--bits=8"), 2, "--bits")

    other = export(output, tmp_path / "other", "--bits=16") / "model.safetensors"
    for name, content, phrase in [
        ("model.safetensors", (good / "model.safetensors").read_bytes()[:-1], "is cut short"),
        ("model.safetensors", b"", "has no safetensors header"),
        ("model.safetensors", other.read_bytes(), "has another tensor"),
        ("serving.pb", (good / "serving.pb").read_bytes()[1:], "is damaged"),
    ]:
        bad = shutil.copytree(good, tmp_path / "bad", dirs_exist_ok=True)
        (bad / name).write_bytes(content)
        assert_fails(attempt("serve", bad, FREE_PORT), 1, name, phrase)
