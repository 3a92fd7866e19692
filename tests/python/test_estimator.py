"""Loops, hooks and the estimator."""

import json

import numpy as np
import pytest

import shoal
from examples.python.dot_product import DotProduct
from shoal import hooks
from tests.python.helpers import on_workers


class Diary(shoal.Hook):
    def __init__(self, entries, name, priority=2000):
        self.note = lambda event: entries.append(f"{name} {event}")
        self.priority = priority

    def on_connect(self, client):
        self.note("connects")

    def before_step(self, client):
        return ["n"]

    def after_step(self, client, values):
        self.note(f"sees {values['n']}")

    def end(self, client):
        self.note("ends")


def test_hooks_run_in_order_until_the_data_ends(client, capfd):
    entries = []

    def step(wanted):
        if loop.steps == 1:
            raise shoal.EndOfData
        assert wanted == ["n", "other"]
        return {"n": 7, "other": [1.5], "unwanted": 0}

    log = hooks.logger(["n"], "n is {0}", every=1)
    loop = shoal.Loop(client, step, [Diary(entries, "b"), log, Diary(entries, "a", priority=1)])
    assert loop.step("other") == {"other": 1.5}
    assert loop.step() is None
    assert loop.should_stop
    events = ("connects", "sees 7", "ends")
    assert entries == [f"{name} {event}" for event in events for name in "ab"]
    assert "n is 7" in capfd.readouterr().err


def test_an_exception_comes_out_of_the_loop_as_it_went_in(client):
    class Failing(shoal.Hook):
        def after_step(self, client, values):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as raised:
        shoal.Loop(client, lambda wanted: None, [Failing()]).run()
    assert raised.traceback[-1].name == "after_step"
    with pytest.raises(shoal.InvalidError, match=r"instance of shoal.Hook"):
        shoal.Loop(client, print, [Failing])


def test_a_reader_goes_back_with_the_model(cluster, client):
    total = client.declare("total", [], np.int64)
    read = []

    class Numbers:
        def position(self):
            return hooks.Position(self.next, b"\0more")

        def seek(self, position):
            assert position.state == (b"\0more" if position.offset else b"")
            self.next = position.offset

    def step(wanted):
        if numbers.next == 5:
            raise shoal.EndOfData
        if len(read) == 2:
            client.save()
        if len(read) == 4:
            cluster.kill_ps(0)
        read.append(numbers.next)
        total.add(numbers.next)
        numbers.next += 1

    numbers = Numbers()
    shoal.Loop(client, step, [hooks.reader("numbers", numbers, every=1)]).run()
    assert read == [0, 1, 2, 3, 4, 2, 3, 4]
    assert total.pull() == 10


def test_workers_wait_for_the_first_to_initialize_and_save():
    def program(client):
        first = client.declare(
            "first", [1], initializer=[client.worker_index + 1], initialize=False
        )
        usual = [hooks.restore(), hooks.initialize(), hooks.await_initialized()]
        loop = shoal.Loop(client, lambda wanted: {"first": first.pull()}, usual)
        seen = loop.step("first")["first"]
        client.barrier()
        shoal.Loop(client, print, [hooks.finish_rate(100), hooks.checkpoint(seconds=60)]).end()
        if client.worker_index == 0:
            assert shoal.load(client.output, "version-0").weights("first") == 1
        return seen

    assert on_workers(2, program) == [1, 1]


def points(seed, batches):
    rng = np.random.default_rng(seed)
    for _ in range(batches):
        xy = rng.uniform(-1, 1, (64, 2))
        yield shoal.Batch(labels=(xy**2).sum(axis=1) < 0.6, numerics=xy)


def test_two_workers_train_a_built_in_model(tmp_path):
    def program(client):
        settings = shoal.ModelSettings(type="mlp", numerics=2, hidden=[16])
        estimator = shoal.Estimator(client, settings, optimizer=shoal.Optimizer("adam", 0.02))
        estimator.train(points(client.worker_index, 1000), steps=100)
        evaluation = estimator.evaluate(points(10 + client.worker_index, 5))
        if client.worker_index == 0:
            estimator.export(tmp_path)
        return evaluation, estimator.predict([shoal.Batch(numerics=[[0, 0], [1, 1]])])

    (evaluation, (inside, outside)), (others, _) = on_workers(2, program)
    assert evaluation.records == others.records == 640
    assert evaluation.auc > 0.95
    assert inside > 0.9 > 0.1 > outside
    assert json.loads((tmp_path / "schema.json").read_text())["numerics"] == 2


def test_an_estimator_trains_a_python_model_with_an_optimizer_for_a_part(client):
    estimator = shoal.Estimator(
        client,
        shoal.ModelSettings(id_features=1, objective=shoal.Objective("regression")),
        DotProduct,
        overrides={"wide": shoal.Optimizer("sgd", 0.5)},
        mean_loss=True,
    )
    estimator.train([shoal.Batch(labels=[1, 2], keys=[[5], [-6]])])
    assert client.find("ids/weight").pull([5, -6]).tolist() == [[0.25], [0.5]]
    estimator.train([shoal.Batch(labels=[9], keys=[[5]])])
    assert estimator.predict([shoal.Batch(keys=[[5]])], checkpoint="version-1") == 0.25


def test_an_estimator_starts_from_given_values_and_moves_buffers(client):
    class Following(shoal.Model):
        def declare(self):
            return shoal.Layout(dense=[shoal.Weights("last", [2], "buffer", values=[10, 20])])

        def score(self, batch, weights):
            return np.zeros(len(batch))

        def differentiate(self, batch, weights, scale, gradient):
            gradient["last"][0] = weights["last"][0] - batch.labels.item()
            return 0

    estimator = shoal.Estimator(client, shoal.ModelSettings(), lambda settings: Following())
    estimator.train([shoal.Batch(labels=[1])])
    assert client.find("last").pull().tolist() == [1, 20]


@pytest.mark.parametrize(
    ("settings", "batch", "message"),
    [
        ({"type": "depfm"}, None, 'did you mean "deepfm"'),
        ({"hidden": [0]}, None, "settings.hidden must be from 1"),
        ({"numerics": 0}, None, "settings.id_features must be from 1"),
        ({}, shoal.Batch(labels=[1], numerics=[[1, 2]]), "has 2 numerics, and needs 1"),
        ({}, ([1], [2]), "must give a Batch, not tuple"),
    ],
)
def test_bad_settings_and_batches_are_refused(client, settings, batch, message):
    with pytest.raises(shoal.InvalidError, match=message):
        shoal.Estimator(client, shoal.ModelSettings(**{"numerics": 1, **settings})).train([batch])


def test_an_evaluation_counts_a_weight_as_that_many_records(client):
    random = np.random.default_rng(0)
    numerics, weights = random.normal(size=(200, 1)), random.integers(4, size=200)
    labels = numerics[:, 0] + random.normal(size=200) > 0
    estimator = shoal.Estimator(client, shoal.ModelSettings(type="linear", numerics=1))
    estimator.train([shoal.Batch(labels=labels, numerics=numerics)] * 20)
    weighted = estimator.evaluate([shoal.Batch(labels=labels, numerics=numerics, weights=weights)])
    copies = shoal.Batch(labels=labels.repeat(weights), numerics=numerics.repeat(weights, 0))
    repeated = estimator.evaluate([copies])
    assert (weighted.records, repeated.records) == (200, weights.sum())
    assert (weighted.loss, weighted.auc) == pytest.approx((repeated.loss, repeated.auc))
