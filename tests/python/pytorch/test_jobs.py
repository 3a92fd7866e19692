"""Jobs whose model is PyTorch's, as real processes."""

import json
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from signal import SIGKILL, SIGTERM

import numpy as np
import pyarrow
import pytest
import torch
import yaml
from torch import nn

import shoal
from tests.e2e.helpers import (
    Workspace,
    assert_fails,
    attempt,
    digest,
    has_replicas,
    merged,
    predictions,
    trained_past,
)
from tests.python.pytorch import models
from tests.python.pytorch.helpers import MODELS, model, spec_of_everything, write_records
from tools.job import ROOT, click_spec, pids
from tools.job import shoal as command


def plain_inputs(records):
    histories = [record["history"][-3:] for record in records]
    counts = torch.tensor([len(record["tags"]) for record in records])
    tags = torch.tensor([tag for record in records for tag in record["tags"]])
    return (
        torch.tensor([[record["x"]] for record in records]),
        torch.tensor([record["item"] for record in records]),
        torch.tensor([history + [0] * (3 - len(history)) for history in histories]),
        (tags, counts.cumsum(0) - counts),
    )


def train_plainly(records):
    items = nn.Embedding.from_pretrained(torch.zeros(31, 4), freeze=False, padding_idx=0)
    tags = nn.EmbeddingBag.from_pretrained(torch.zeros(10, 3), freeze=False, mode="mean")
    torch.manual_seed(7)
    net = models.Everything(items, tags)
    optimizer = torch.optim.Adagrad(net.parameters(), 0.2, initial_accumulator_value=0.1, eps=0)
    for first in range(0, len(records), 16):
        batch = records[first : first + 16]
        labels = torch.tensor([[float(record["label"])] for record in batch])
        optimizer.zero_grad()
        nn.BCEWithLogitsLoss()(net.score(*plain_inputs(batch)), labels).backward()
        optimizer.step()
    return net.eval()


@pytest.fixture(scope="module")
def one_lane(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("one_lane")) as work:
        records = write_records(work, 1600)
        training = {"batchesPerStep": 1, "optimizer": {"learningRate": 0.2}}
        final = work.train(spec_of_everything(data={"shuffle": False}, training=training))
        assert final["modelVersion"] == 100
        return work, records, train_plainly(records)


def test_a_hundred_steps_match_plain_pytorch(one_lane):
    work, _, net = one_lane
    saved = shoal.load(work.output)
    plain = {name: tensor.numpy() for name, tensor in net.state_dict().items()}
    for layer, table, ids in (("items", "item", range(1, 31)), ("tags", "tags", range(1, 10))):
        name = f"{layer}/weight"
        rows = saved.weights(name)[saved.keys(name).searchsorted(shoal.keys(table, list(ids)))]
        assert np.abs(rows).max() > 0.05
        np.testing.assert_allclose(rows, plain.pop(f"{layer}.weight")[1:], rtol=0, atol=1e-5)
    assert plain["norm.num_batches_tracked"] == 100
    for name, wanted in plain.items():
        np.testing.assert_allclose(saved.weights(name), wanted, rtol=0, atol=1e-5, err_msg=name)


def test_the_command_and_python_predict_as_plain_pytorch_does(one_lane):
    work, records, net = one_lane
    wanted = net.score(*plain_inputs(records)).sigmoid().detach().numpy()[:, 0]
    printed = predictions(work.output, work.folder / "records.jsonl")
    np.testing.assert_allclose([float(row["prediction"]) for row in printed], wanted, atol=1e-5)
    state = torch.get_rng_state()
    predicted = shoal.load(work.output).predict(pyarrow.Table.from_pylist(records))
    np.testing.assert_allclose(predicted, wanted, atol=1e-5)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("use", ["predict", "evaluate"])
def test_python_is_looked_for_before_the_model_is_loaded(one_lane, tmp_path, use):
    work, _, _ = one_lane
    skip = shutil.ignore_patterns("snapshot-*")
    unloadable = shutil.copytree(work.output, tmp_path / "out", ignore=skip)
    done = attempt(use, unloadable, work.folder / "records.jsonl", env={"SHOAL_PYTHON": "false"})
    assert_fails(done, 1, "a torch model needs Python")


def test_sync_gives_the_same_bits_with_dropout_whatever_dies(work):
    write_records(work, 6000)
    spec = spec_of_everything(
        model=model("everything", dropout=0.3, radius=0.1),
        training={"epochs": 2},
        checkpoint={"everySeconds": 0.3},
    )
    work.train(spec, work.folder / "calm")

    job = work.start(merged(spec, {"worker": {"replicas": 2, "threads": 2}, "ps": {"replicas": 2}}))
    for share, role, number in (
        (0.05, "ps", SIGKILL),
        (0.15, "workers", SIGKILL),
        (0.25, "master", SIGKILL),
        (0.35, "workers", SIGTERM),
    ):
        assert job.signal(pids(job.wait_for(trained_past(share)), role)[0], number)
    job.wait_for(trained_past(0.45))
    job.scale(workers=1, ps=3)
    job.wait_for(has_replicas("ps", 3))
    assert job.finish()["master"]["restarts"] == 1
    assert digest(work.output) == digest(work.folder / "calm")


def test_async_is_exactly_once_and_what_a_model_prints_is_no_prediction(work):
    spec = work.proof(30_000, training={"batchSize": 32}, checkpoint={"everySeconds": 0.3})
    job = work.start(spec | {"model": {**model("lookup"), "task": "regression"}})
    for share, role in ((0.1, "workers"), (0.4, "ps")):
        assert job.signal(pids(job.wait_for(trained_past(share)), role)[0], SIGKILL)
    work.assert_exactly_once(job.finish())


def example(work, name):
    """A copy of examples/torch, whose data is in work/data."""
    return shutil.copytree(ROOT / "examples/torch", work.folder / "torch") / name


def auc_of(*arguments):
    final = json.loads(command("run", *arguments, "--json", "--set=spec.worker.replicas=1"))
    return final["evaluations"][-1]["metrics"]["auc"]


def test_deepfm_is_as_good_as_the_built_in_one(work):
    data = work.folder / "data"
    command("generate", data, "--rows", 200_000)
    built_in = merged(click_spec(data, "deepfm"), {"data": {"eval": [str(data / "eval.tsv")]}})
    wanted = auc_of(work.manifest(built_in))
    assert wanted > 0.7
    assert auc_of(example(work, "deepfm.yaml")) == pytest.approx(wanted, abs=0.005)


def test_the_manuals_model_trains(work, clicks):
    manual = (ROOT / "docs/torch.md").read_text()
    blocks = dict(reversed(re.findall(r"```(yaml|python)\n(.*?)```", manual, re.S)))
    work.write("model.py", blocks["python"])
    spec = merged(click_spec(clicks, "torch"), {"data": {"eval": [str(clicks / "eval.tsv")]}})
    assert auc_of(work.manifest(spec | yaml.safe_load(blocks["yaml"]))) > 0.6


def test_attention_finds_the_topics_in_a_history(work):
    script = example(work, "attention.py")
    subprocess.run([sys.executable, script, work.folder / "data"], check=True)
    assert auc_of(script.with_suffix(".yaml")) > 0.85  # Knowing the topics gives 0.9.

    script.unlink()
    output, data = script.parent / "runs/attention", work.folder / "data/histories.jsonl"
    assert json.loads(command("evaluate", output, data, "--json"))["metrics"]["auc"] > 0.85
    assert_fails(attempt("validate", script.with_suffix(".yaml")), 1, "entrypoint", "attention.py")


def failure_of(work, function="lookup", env=None, **args):
    spec = work.proof(15, worker={"replicas": 1})
    spec["model"] = {**model(function, **args), "task": "regression"}
    done = work.attempt(spec, "--json", env=env)
    status = json.loads(done.stdout)
    assert (done.returncode, status["phase"], status["reason"]) == (1, "Failed", "ModelError")
    assert "worker-1" not in done.stderr  # Nothing was restarted.
    return status["message"], done.stderr


def test_an_exception_fails_the_job_with_its_traceback(work):
    message, printed = failure_of(work, fails_on=3)  # The last batch.
    *_, place, line, error = message.splitlines()
    assert place.startswith(f'  File "{MODELS}", line ') and place.endswith("in forward")
    assert line.strip().startswith("raise ZeroDivisionError")
    assert error == r"ZeroDivisionError: <b>no\x1b such luck</b>"
    assert f"\n  {error}\n" in printed
    assert f"\n    {error}\n" in command("status", work.output)


def test_a_python_that_lacks_something_is_told_what_to_install(work):
    venv.create(work.folder / "bare")
    env = {"SHOAL_PYTHON": str(work.folder / "bare/bin/python"), "PYTHONPATH": ""}
    message, _ = failure_of(work, env=env)
    assert "pip install '.[torch]'" in message and env["SHOAL_PYTHON"] in message

    packages = work.folder / "packages"
    packages.mkdir()
    numpy = Path(np.__file__).parent
    backend = numpy.with_name("nanobind_backend")
    for package in (Path(shoal.__file__).parent, numpy, numpy.with_suffix(".libs"), backend):
        (packages / package.name).symlink_to(package)
    message, _ = failure_of(work, env=env | {"PYTHONPATH": str(packages)})
    assert "needs PyTorch" in message and "pip install torch" in message
    assert "Traceback" not in message


def test_a_worker_that_cannot_use_the_gpu_that_it_was_given_fails_the_job(work):
    write_records(work, 16)
    hidden = {"SHOAL_GPU": "nvidia.com/gpu", "CUDA_VISIBLE_DEVICES": "-1"}
    done = work.attempt(spec_of_everything(), env=hidden)
    assert_fails(done, 1, "was given a GPU (nvidia.com/gpu)", "/usr/local/nvidia/lib64")
