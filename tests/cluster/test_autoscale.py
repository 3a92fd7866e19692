import json

import pytest

from tests.cluster.helpers import endless, quick, rest_shows
from tools.cluster import CommandError, until


def test_the_disruption_budget_follows_the_autoscalers_count(space):
    job = space.start("budgeted", endless(ps={"autoscale": {"minReplicas": 1, "maxReplicas": 4}}))
    rest_shows(job, bool)
    job.patch(ps={"autoscale": {"minReplicas": 3}})
    until(lambda: space.get("pdb", "budgeted-ps")["spec"]["minAvailable"] >= 2)
    assert space.get(job.ref)["spec"]["ps"]["replicas"] == 1


def test_a_table_that_outgrows_one_ps_gets_more_before_any_is_killed(space):
    limit = 128 << 20
    ps = {"resources": {"limits": {"memory": limit}}, "autoscale": {"maxReplicas": 8}}
    model = {"type": "fm", "embeddingDim": 256}
    job = space.start("growing", quick(model=model, ps=ps, backoffLimit=0))
    final = job.wait_for("Finished")
    assert (final["phase"], final["crashes"]) == ("Succeeded", [])
    assert final["ps"]["desired"] > 1
    assert space.get(job.ref)["spec"]["ps"]["replicas"] == 1
    inspected = json.loads(space.shoal("inspect", "/data/runs/growing", "--json"))
    assert inspected["weights"] * 8 > 2 * limit  # Each float has one for Adagrad beside it.


def test_ps_that_hold_the_workers_up_get_company_and_bounds_can_be_edited(space):
    ps = {"resources": {"limits": {"cpu": "30m"}}, "autoscale": {"maxReplicas": 2}}
    spec = endless(
        model={"type": "linear"}, training={"batchSize": 64}, worker={"resources": None}, ps=ps
    )
    job = space.start("thronged", spec)

    def decisions():
        events = (job.rest("/v1/job/events") or {}).get("events", [])
        return [event["message"] for event in events if event["type"] == "Autoscaled"]

    until(lambda: any("from 1 to 2 ps: the workers spend" in one for one in decisions()))
    until(lambda: job.status()["ps"]["replicas"] == 2)

    with pytest.raises(CommandError, match="must be at most maxReplicas"):
        job.patch(ps={"autoscale": {"minReplicas": 3}})
    job.patch(ps={"autoscale": None}, worker={"autoscale": {"minReplicas": 3, "maxReplicas": 3}})
    rest_shows(job, lambda s: (s["workers"]["replicas"], s["ps"]["replicas"]) == (3, 1))
