"""Jobs of users' programs, which are the examples as built against the installed package."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from signal import SIGINT, SIGKILL

import pytest

from tests.e2e.chaos import FAULTS, FRAGILE, torment
from tests.e2e.helpers import assert_fails, attempt, digest, eventually, merged, printed_by
from tests.e2e.programs import example
from tools.job import ROOT, pids, shoal


def script(text, **changes):
    return merged({"model": {"type": "custom"}, "worker": {"command": ["sh", "-c", text]}}, changes)


def test_what_is_installed_needs_nothing_of_the_checkout(examples):
    for program in (examples / "build/in_process", examples.parent / "prefix/bin/shoal"):
        libraries = printed_by("ldd", program)
        assert str(ROOT) not in libraries
        assert "not found" not in libraries
    assert printed_by(examples / "build/in_process") == "version 2: 1,2\n"


def test_a_program_that_is_started_by_hand_says_who_should(examples):
    done = subprocess.run([examples / "build/own_reader"], capture_output=True, text=True)
    assert_fails(done, 2, "SHOAL_NAME is not set", "spec.worker.command")


def test_a_custom_model_is_trained_exactly_once(work, examples, rarer_seed):
    program = examples / "build/dot_product"
    custom = {"model": {"type": "custom"}, "worker": {"command": [str(program)]}}
    job = work.start(merged(work.proof(60_000, **FRAGILE), custom))
    assert torment(job, rarer_seed) >= FAULTS / 2
    assert job.finish()["records"]["trained"] == 60_000
    predicted = printed_by(program, work.output, work.folder / "proof.csv")
    assert Counter(predicted.split()) == {"0.25": 60_000}
    assert_fails(attempt("predict", work.output, work.folder / "proof.csv"), 1, "PredictFiles")


def test_a_custom_model_has_the_same_bits(work, examples, clicks, rarer_seed):
    data = {"train": [str(clicks / "train-*.tsv")], "eval": [str(clicks / "eval.tsv")]}
    training = {"epochs": 3, "batchSize": 16}
    spec = example(examples, "dot_product", data=data, training=training, ps={"partitions": 8})
    calm = work.train(merged(spec, {"worker": {"replicas": 1}}), work.folder / "calm")
    assert calm["evaluations"][0]["metrics"]["auc"] > 0.6
    job = work.start(merged(spec, FRAGILE))
    assert torment(job, rarer_seed) >= FAULTS / 2
    assert job.finish()["evaluations"] == calm["evaluations"]
    assert digest(work.output) == digest(work.folder / "calm")


def test_an_error_of_the_model_fails_the_job(work, examples):
    work.write("lists.csv", "y,tags\n1,a b\n0,c\n")
    features = [{"type": "categorical", "columns": ["tags"], "separator": " "}]
    data = {"train": ["lists.csv"], "label": {"columns": ["y"]}, "features": features}
    done = work.attempt({**example(examples, "dot_product"), "data": data})
    assert_fails(done, 1, "ModelError: this model takes no lists of ids")


def test_an_estimator_with_its_own_reader_runs_as_shipped_and_only_once(examples):
    done = attempt("run", examples / "own_reader.yaml", "--json")
    assert json.loads(done.stdout)["modelVersion"] == 2000
    assert float(re.search(r"held out: auc (\S+)", done.stderr)[1]) > 0.99
    inspected = json.loads(shoal("inspect", examples / "runs/own-reader", "--json"))
    assert {"name": "points/offset", "kind": "table", "type": "int64", "shape": [2], "rows": 2} in (
        inspected["variables"]
    )
    assert "task" not in shoal("inspect", examples / "runs/own-reader")
    assert "held out" not in attempt("run", examples / "own_reader.yaml").stderr


def test_an_own_reader_goes_on_after_an_interruption(work, examples):
    job = work.start(example(examples, "own_reader"))
    job.wait_for(lambda status: status["modelVersion"] > 500)
    job.process.send_signal(SIGINT)
    assert job.finish(exit_status=130)["checkpoint"]["modelVersion"] > 500
    # Each worker reads again what came after its last saved position.
    assert 2000 <= work.train(example(examples, "own_reader"))["modelVersion"] <= 2200


def test_writes_and_model_servers_outlive_every_kill(work, examples):
    spec = example(examples, "model_server", **FRAGILE)
    spec["worker"]["command"][1] = "1500"
    with (work.folder / "log").open("w") as log:
        job = work.start(spec, stderr=log)
        for role in ("modelServers", "workers", "ps", "master"):
            number = job.wait_for(lambda status: status.get("checkpoint"))["checkpoint"]["number"]
            status = job.wait_for(
                lambda status, role=role, number=number: (
                    status.get("checkpoint", {}).get("number", 0) > number and pids(status, role)
                )
            )
            assert job.signal(pids(status, role)[0], SIGKILL)
        job.finish()
    said = (work.folder / "log").read_text()
    assert "has gone back to a checkpoint" in said
    assert set(re.findall(r"after .*", said)) == {"after 1500 steps, 7 is 7"}


def test_each_worker_runs_to_success_once_with_its_own_index(work):
    first_fails = "echo $SHOAL_NAME >> ran; [ $SHOAL_NAME != worker-1 ] || ! mkdir once 2>/dev/null"
    assert work.train(script(first_fails, worker={"replicas": 3}))["phase"] == "Succeeded"
    ran = Counter((work.folder / "ran").read_text().split())
    assert ran == {"worker-0": 1, "worker-1": 2, "worker-2": 1}


def test_what_a_script_has_started_ends_with_it(work):
    work.train(script("sleep 1000 & echo $! > pid", worker={"replicas": 1}))
    stat = Path(f"/proc/{(work.folder / 'pid').read_text().strip()}/stat")
    eventually(lambda: not stat.exists() or ") Z " in stat.read_text())


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        (["./absent"], 'spec.worker.command: there is no program "./absent" that can be run'),
        (["false"], "crashed 2 times, last worker-0 by exit status 1"),
        (["true"], "exiting with status 0 before it had joined the job"),
    ],
)
def test_a_program_that_cannot_train_fails_the_job(work, command, phrase):
    custom = {"model": {"type": "custom"}, "worker": {"command": command, "replicas": 1}}
    assert_fails(work.attempt(merged(work.proof(10, backoffLimit=1), custom)), 1, phrase)
