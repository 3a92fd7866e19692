"""Shared calls and 16-bit numbers keep both promises, and the model's quality."""

import pytest

from tests.e2e.helpers import digest, merged, small_deepfm
from tests.e2e.test_chaos import FAULTS, FRAGILE, sync_spec, torment


def test_batches_that_share_calls_count_exactly_once(work, rarer_seed):
    job = work.start(work.proof(200_000, training={"batchesPerCall": 3}, **FRAGILE))
    assert torment(job, rarer_seed) >= FAULTS / 2
    work.assert_exactly_once(job.finish())


def test_narrow_numbers_give_the_same_bits_whatever_dies(work, clicks, rarer_seed):
    precision = {"wire": "bfloat16", "rows": ("bfloat16", "float16")[rarer_seed % 2]}
    spec = sync_spec(clicks, training={"precision": precision})
    work.train(merged(spec, {"worker": {"replicas": 1}}), work.folder / "calm")
    job = work.start(merged(spec, FRAGILE))
    assert torment(job, rarer_seed) >= FAULTS / 2
    job.finish()
    assert digest(work.output) == digest(work.folder / "calm")


@pytest.mark.parametrize(
    "precision",
    [{"wire": "bfloat16"}, {"rows": "bfloat16"}, {"rows": "float16"}, {"arithmetic": "bfloat16"}],
    ids=str,
)
def test_narrow_numbers_make_another_model_that_is_as_good(work, clicks, precision):
    spec = small_deepfm(clicks, worker={"replicas": 1})
    wide = work.train(spec, work.folder / "wide")
    narrow = work.train(merged(spec, {"training": {"precision": precision}}))
    assert digest(work.output) != digest(work.folder / "wide")
    aucs = [status["evaluations"][0]["metrics"]["auc"] for status in (wide, narrow)]
    assert aucs[1] == pytest.approx(aucs[0], abs=0.005)
