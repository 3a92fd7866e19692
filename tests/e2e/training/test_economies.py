"""Shared calls and 16-bit numbers keep both promises, and the model's quality."""

import pytest

from tests.e2e.chaos import FAULTS, FRAGILE, sync_spec, torment
from tests.e2e.helpers import Workspace, digest, merged, small_deepfm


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


def digest_and_auc(work, clicks, **training):
    final = work.train(small_deepfm(clicks, worker={"replicas": 1}, training=training))
    return digest(work.output), final["evaluations"][0]["metrics"]["auc"]


@pytest.fixture(scope="module")
def wide(tmp_path_factory, clicks):
    with Workspace(tmp_path_factory.mktemp("wide")) as work:
        return digest_and_auc(work, clicks)


@pytest.mark.parametrize(
    "precision",
    [{"wire": "bfloat16"}, {"rows": "bfloat16"}, {"rows": "float16"}, {"arithmetic": "bfloat16"}],
    ids=str,
)
def test_narrow_numbers_make_another_model_that_is_as_good(work, clicks, wide, precision):
    narrow_digest, narrow_auc = digest_and_auc(work, clicks, precision=precision)
    wide_digest, wide_auc = wide
    assert narrow_digest != wide_digest
    assert narrow_auc == pytest.approx(wide_auc, abs=0.005)
