"""Python classes as models, on Shoal's tasks."""

import os
import shutil
import threading
from collections import Counter
from signal import SIGKILL, SIGTERM

import numpy as np
import pytest

import shoal
from examples.python.dot_product import DotProduct
from tests.e2e.helpers import merged
from tests.python.helpers import finished, python
from tools.job import ROOT


@pytest.fixture
def train(work):
    """Trains a model on twelve records within this process, and returns the final status."""
    rows = "".join(f"{i % 2},{i},u{i % 3},{'a b' if i % 4 else ''}\n" for i in range(12))
    work.write("small.csv", "y,x,user,tags\n" + rows)
    spec = {
        "data": {
            "train": [work.folder / "small.csv"],
            "label": {"columns": ["y"]},
            "features": [
                {"type": "numeric", "columns": ["x"], "transform": "none"},
                {"type": "categorical", "columns": ["user"]},
            ],
            "shuffle": False,
        },
        "training": {"batchSize": 4, "optimizer": {"type": "sgd", "learningRate": 1}},
        "output": work.output,
        "ps": {"partitions": 4},
    }

    def run(make_model, hooks=(), **changes):
        with shoal.TestCluster(spec=merged(spec, changes)) as cluster:
            worker = threading.Thread(
                target=shoal.work_on_tasks, args=(cluster.worker(), make_model, hooks)
            )
            worker.start()
            try:
                return cluster.finish()
            finally:
                worker.join()

    return run


class Counting(shoal.Model):
    """Under SGD at rate 1, each weight counts the times that it was used."""

    def __init__(self, settings):
        self.settings = settings

    def declare(self):
        row = [shoal.Weights("unused", [2], center=7), shoal.Weights("uses", [1])]
        dense = [
            shoal.Weights("given", [2, 2], values=[[1, 2], [3, 4]]),
            shoal.Weights("batches", [1]),
        ]
        return shoal.Layout([shoal.Table("ids", row)], dense)

    def score(self, batch, weights):
        return np.zeros(len(batch))

    def differentiate(self, batch, weights, scale, gradient):
        np.subtract.at(gradient["ids/uses"], weights.rows_used[0], scale)
        gradient["batches"] -= scale
        return 0


def test_a_model_is_given_its_settings_batches_and_weights(train, work):
    seen = []

    class Watching(Counting):
        def differentiate(self, batch, weights, scale, gradient):
            seen.append((self.settings, batch, weights["given"].tolist()))
            return super().differentiate(batch, weights, scale, gradient)

    train(Watching)
    settings, batch, given = seen[0]
    assert (settings.type, settings.numerics, settings.id_features) == ("custom", 1, 1)
    assert settings.objective == shoal.Objective("binary", 1)
    assert batch.labels.tolist() == [[0], [1], [0], [1]]
    assert batch.numerics.tolist() == [[0], [1], [2], [3]]
    assert batch.keys.tolist() == shoal.keys("user", ["u0", "u1", "u2", "u0"]).tolist()
    assert (batch.ends, batch.key_weights) == (None, None)
    assert len({batch.seed for _, batch, _ in seen}) == 3
    assert given == [[1, 2], [3, 4]]
    saved = shoal.load(work.output)
    assert saved.weights("ids/uses").tolist() == [[4]] * 3
    assert saved.weights("ids/unused").tolist() == [[7, 7]] * 3
    assert saved.weights("batches").tolist() == [3]


def test_a_model_chooses_its_keys_from_lists(train, work):
    class FirstOfEachList(Counting):
        def uses(self, batch, table):
            assert batch.key_weights.tolist() == [0.5] * 6
            return batch.keys[batch.ends[:-1]]

    features = [{"type": "categorical", "columns": ["tags"], "separator": " "}]
    train(FirstOfEachList, data={"features": features})
    saved = shoal.load(work.output)
    assert saved.keys("ids/uses").tolist() == shoal.keys("tags", ["a"]).tolist()
    assert saved.weights("ids/uses").tolist() == [[9]]


def test_views_that_are_kept_stay_as_they_were(train, work):
    kept = []

    class Hoarding(Counting):
        def differentiate(self, batch, weights, scale, gradient):
            for _, old_gradient in kept:
                old_gradient[:] = 1000
            kept.append((weights["batches"], gradient["batches"]))
            return super().differentiate(batch, weights, scale, gradient)

    train(Hoarding, training={"mode": "sync", "batchesPerStep": 1})
    assert [weights.item() for weights, _ in kept] == [0, 1, 2]
    assert kept[-1][1].item() == -1
    assert shoal.load(work.output).weights("batches").item() == 3


def test_a_thread_keeps_its_python_state_between_calls(train):
    local = threading.local()
    counts = []

    class Remembering(Counting):
        def differentiate(self, *arguments):
            local.calls = getattr(local, "calls", 0) + 1
            counts.append(local.calls)
            return super().differentiate(*arguments)

    train(Remembering)
    assert counts == [1, 2, 3]


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_hooks_see_each_batch_and_have_a_client(train, mode):
    """Each epoch ends a task, of which the master may hear before the worker does."""
    seen = []

    class Watching(shoal.Hook):
        def before_step(self, client):
            return ["records"]

        def after_step(self, client, values):
            seen.append((client.worker_index, values["records"].item()))

    train(Counting, [Watching()], training={"mode": mode, "batchesPerStep": 1, "epochs": 100})
    assert Counter(seen) == {(0, 4): 300}


def divide(*_):
    return 1 / 0


def refuse(*_):
    raise shoal.Error("no, thank you")


def overwrite(self, batch, weights, *_):
    weights.dense[0] = 1


@pytest.mark.parametrize(
    ("method", "body", "message"),
    [
        ("declare", divide, "Traceback.*test_model.py.*in divide.*ZeroDivisionError"),
        ("uses", divide, "Traceback.*in divide.*ZeroDivisionError"),
        ("differentiate", divide, "Traceback.*in divide.*ZeroDivisionError"),
        ("differentiate", refuse, "^ModelError: no, thank you$"),
        ("differentiate", overwrite, "read-only"),
        ("differentiate", lambda *_: None, "must return the loss, not None"),
        ("declare", lambda *_: [], r"declare\(\) must give a Layout, not list"),
        ("uses", lambda *_: [0.5], "must be 64-bit integers, not float64"),
        ("score", lambda *_: [0, 0], r"the shape \(2,\), and need \(12, 1\)"),
    ],
)
def test_a_fault_of_the_model_fails_the_job(train, work, method, body, message):
    with pytest.raises(shoal.Error, match="(?s)" + message):
        train(
            type("Faulty", (Counting,), {method: body}), data={"eval": [work.folder / "small.csv"]}
        )


def test_the_objective_gives_losses_and_their_derivatives():
    objective = shoal.Objective("multiclass", 3)
    scores = np.log([[1, 2, 5], [1, 1, 2]])
    np.testing.assert_allclose(
        objective.predict(scores), [[1, 2, 5], [2, 2, 4]] / np.float32(8), 1e-6
    )
    batch = shoal.Batch(labels=[1, 2], weights=[1, 3])
    loss, slopes = objective.differentiate(batch, scores, scale=8)
    assert loss == pytest.approx(np.log(4) + 3 * np.log(2))
    np.testing.assert_allclose(slopes, [[1, -6, 5], [6, 6, -12]], 1e-5)
    with pytest.raises(shoal.InvalidError, match="one of 3 classes"):
        objective.differentiate(shoal.Batch(labels=[1, 3]), scores)
    with pytest.raises(shoal.InvalidError, match=r"need \(1, 3\)"):
        objective.differentiate(shoal.Batch(labels=[1]), scores)


def test_the_example_learns_as_shipped(work, clicks):
    folder = shutil.copytree(ROOT / "examples/python", work.folder / "python")
    (work.folder / "data").symlink_to(clicks)
    job = shoal.run(folder / "dot_product.yaml")
    metrics = job.status()["evaluations"][0]["metrics"]
    assert metrics["auc"] > 0.6
    saved = shoal.load(job.output, make_model=DotProduct)
    assert saved.evaluate(clicks / "eval.tsv")["metrics"] == pytest.approx(metrics)
    with pytest.raises(shoal.InvalidError, match=r"give shoal.load.. its make_model"):
        shoal.load(job.output).predict(clicks / "eval.tsv")


WORKER = """
    import signal, sys, threading, shoal
    from examples.python.dot_product import DotProduct

    # As a library's own would, it takes the signal that was meant for the process.
    bystander = threading.Thread(target=threading.Event().wait, daemon=True)
    bystander.start()

    class Signalled(DotProduct):
        batches = 0

        def differentiate(self, *arguments):
            self.batches += 1
            if self.batches == 5:
                signal.pthread_kill(bystander.ident, int(sys.argv[1]))
            return super().differentiate(*arguments)

    shoal.run_worker(Signalled)
"""


def test_each_record_counts_once_though_workers_are_signalled(work):
    records = work.folder / "proof.csv"
    spec = work.proof(4000, model={"type": "custom"}, data={"train": [records]})
    with shoal.TestCluster(spec=spec) as cluster:
        own = cluster.worker()
        told = {"SHOAL_NAME": own.name, "SHOAL_MASTER": own.master, "SHOAL_TOKEN": own.token}
        for number, exit_status in ((SIGTERM, 0), (SIGKILL, -SIGKILL)):
            status, printed = finished(python(WORKER, int(number), env=os.environ | told, cwd=ROOT))
            assert status == exit_status, printed
        last = threading.Thread(target=shoal.work_on_tasks, args=(own, DotProduct))
        last.start()
        assert cluster.finish()["records"]["trained"] == 4000
        last.join()
        predicted = shoal.load(cluster.output, make_model=DotProduct).predict(records)
    assert Counter(predicted.tolist()) == {0.25: 4000}
