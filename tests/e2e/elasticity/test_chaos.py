"""Both promises, under seeded random faults on real processes."""

from pathlib import Path
from signal import SIGINT

import pytest

from tests.e2e.chaos import FAULTS, FRAGILE, sync_spec, torment
from tests.e2e.helpers import Workspace, digest, merged, trained_past
from tools.job import pids, shoal


@pytest.fixture
def either_transport(monkeypatch, chaos_seed):
    monkeypatch.setenv("SHOAL_TRANSPORT", "tcp" if chaos_seed % 2 else "")


@pytest.fixture(params=[1, 2], ids=["one_copy", "two_copies"])
def copies(request):
    return request.param


def fragile(copies):
    return merged(FRAGILE, {"ps": {"copies": copies, "replicas": 1 + copies}})


@pytest.mark.usefixtures("either_transport")
def test_async_is_exactly_once(work, chaos_seed, copies):
    job = work.start(work.proof(100_000, **fragile(copies)))
    assert torment(job, chaos_seed, [copies]) >= FAULTS / 2
    work.assert_exactly_once(job.finish())


def outcome(work, final, clicks):
    predicted = shoal("predict", work.output, clicks / "eval.tsv")
    return digest(work.output), final["evaluations"], final["records"]["trained"], predicted


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, clicks):
    with Workspace(tmp_path_factory.mktemp("undisturbed")) as work:
        final = work.train(sync_spec(clicks, worker={"replicas": 1}, ps={"replicas": 1}))
        assert final["evaluations"][-1]["metrics"]["auc"] > 0.6
        return outcome(work, final, clicks)


@pytest.mark.usefixtures("either_transport")
def test_sync_gives_the_same_bits(work, clicks, undisturbed, chaos_seed, copies):
    job = work.start(sync_spec(clicks, **fragile(copies)))
    assert torment(job, chaos_seed, [copies]) >= FAULTS / 2
    assert outcome(work, job.finish(), clicks) == undisturbed


@pytest.mark.parametrize(("workers", "threads", "ps"), [(3, 1, 3), (1, 4, 2), (5, 2, 1)])
def test_sync_is_the_same_for_any_counts(work, clicks, undisturbed, workers, threads, ps):
    final = work.train(
        sync_spec(clicks, worker={"replicas": workers, "threads": threads}, ps={"replicas": ps})
    )
    assert outcome(work, final, clicks) == undisturbed


@pytest.mark.parametrize("transport", ["", "tcp"])
def test_memory_is_shared_unless_tcp_is_asked_for_and_the_bits_are_the_same(
    work, clicks, undisturbed, monkeypatch, transport
):
    monkeypatch.setenv("SHOAL_TRANSPORT", transport)
    job = work.start(sync_spec(clicks))
    ps = pids(job.wait_for(trained_past(0.05)), "ps")[0]
    assert ("memfd:shoal" in Path(f"/proc/{ps}/maps").read_text()) == (transport == "")
    assert outcome(work, job.finish(), clicks) == undisturbed


def test_sync_is_the_same_when_interrupted_resumed_and_extended(work, clicks, undisturbed):
    job = work.start(sync_spec(clicks, training={"epochs": 2}))
    job.wait_for(trained_past(0.1))
    job.process.send_signal(SIGINT)
    job.finish(exit_status=130)
    work.train(sync_spec(clicks, training={"epochs": 2}, ps={"replicas": 3}))
    final = work.train(sync_spec(clicks, worker={"replicas": 1}))
    assert outcome(work, final, clicks) == undisturbed


def test_another_seed_gives_other_bits(work, clicks, undisturbed):
    work.train(sync_spec(clicks, training={"seed": 1}))
    assert digest(work.output) != undisturbed[0]
