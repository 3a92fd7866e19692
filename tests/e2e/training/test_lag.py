"""Adding workers, or batches to a sync step, costs the model next to nothing."""

import pytest

from tests.e2e.helpers import Workspace
from tools.job import click_spec, shoal


def metrics(work, data, model, name, **sections):
    spec = click_spec(data, model) | sections
    spec["data"]["eval"] = [str(data / "eval.tsv")]
    return work.train(spec, work.folder / name)["evaluations"][-1]["metrics"]


ONE = {"replicas": 1, "threads": 1}


@pytest.fixture(scope="module")
def one_at_a_time(tmp_path_factory, million_clicks):
    with Workspace(tmp_path_factory.mktemp("one")) as work:
        return metrics(work, million_clicks, "fm", "one", worker=ONE)


@pytest.mark.parametrize(
    ("sections", "most_lost"),
    [
        ({"worker": {"replicas": 4, "threads": 8}}, 0.006),
        ({"worker": ONE, "training": {"batchesPerCall": 32}}, 0.006),
        ({"training": {"mode": "sync", "batchesPerStep": 32}}, 0.01),
    ],
    ids=["threads", "shared-calls", "sync"],
)
def test_32_batches_at_once_learn_what_one_at_a_time_does(
    work, million_clicks, one_at_a_time, sections, most_lost
):
    many = metrics(work, million_clicks, "fm", "many", **sections)
    assert many["auc"] > one_at_a_time["auc"] - most_lost
    assert many["logLoss"] < one_at_a_time["logLoss"] + most_lost


def test_a_job_of_a_few_steps_takes_them_one_at_a_time(work):
    data = work.folder / "few"
    shoal("generate", data, "--rows", 10_000)
    one = metrics(work, data, "fm", "one", worker=ONE)
    many = metrics(work, data, "fm", "many", worker={"replicas": 1, "threads": 8})
    assert many == pytest.approx(one)
