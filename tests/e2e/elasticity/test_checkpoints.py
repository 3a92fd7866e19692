"""Resuming, and what happens when an output is damaged, full or somebody else's."""

import csv
import gzip
import json
import os
import resource
import shutil
import subprocess
from signal import SIGINT, SIGKILL

import pytest

from tests.e2e.helpers import (
    assert_fails,
    attempt,
    contents,
    digest,
    eventually,
    merged,
    predictions,
    trained_past,
)
from tools.job import ROOT, SHOAL, pids, shoal

TWICE = "0.4375"  # The proof's prediction after two epochs.


def newest(work, prefix):
    return max((work.output / "checkpoints").glob(prefix + "*"), key=lambda path: path.name)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


DAMAGE = {
    "flipped": flip_a_bit,
    "truncated": lambda path: os.truncate(path, path.stat().st_size - 5),
    "missing": lambda path: path.unlink(),
}


def test_ctrl_c_saves_and_the_same_command_resumes(work):
    spec = work.proof(100_000)
    job = work.start(spec, start_new_session=True)
    seen = job.wait_for(trained_past(0.05))
    os.killpg(job.process.pid, SIGINT)
    stopped = job.finish(exit_status=130)
    assert stopped["phase"] == "Suspended"
    assert stopped["checkpoint"]["modelVersion"] >= seen["modelVersion"]

    assert_fails(attempt("inspect", work.output), 1, "no final model", "--checkpoint latest")
    rows = predictions(work.output, work.folder / "proof.csv", "--checkpoint", "latest")
    assert sum(row["prediction"] == "0.25" for row in rows) >= seen["records"]["trained"]

    resumed = work.start(merged(spec, {"worker": {"replicas": 3}, "ps": {"replicas": 3}}))
    status = resumed.wait_for(lambda s: s["records"]["total"])
    assert status["modelVersion"] >= stopped["checkpoint"]["modelVersion"]
    work.assert_exactly_once(resumed.finish())


def test_a_killed_run_resumes_from_its_last_checkpoint(work):
    spec = work.proof(100_000, checkpoint={"everySeconds": 0.1})
    job = work.start(spec)
    job.wait_for(lambda s: s.get("checkpoint", {}).get("number", 0) >= 3)
    job.process.kill()
    job.process.wait()
    work.assert_exactly_once(work.train(spec))


def test_a_finished_job_succeeds_at_once_and_trains_on_with_more_epochs(work):
    spec = work.proof(1000)
    first = work.train(spec)
    (work.folder / "proof.csv").touch()
    again = work.train(spec)
    assert again["checkpoint"] == first["checkpoint"]
    work.assert_exactly_once(again)
    work.assert_exactly_once(work.train(merged(spec, {"training": {"epochs": 2}})), TWICE)


def test_only_the_newest_checkpoints_are_kept(work):
    work.train(work.proof(1000, training={"epochs": 6}, checkpoint={"keep": 3}))
    assert len({digest(work.output, "--checkpoint", number) for number in (4, 5, 6)}) == 3
    assert digest(work.output, "--checkpoint", "latest") == digest(work.output)
    assert_fails(attempt("inspect", work.output, "--checkpoint", 3), 1, "it keeps 6, 5, 4")
    assert len(list((work.output / "checkpoints").glob("snapshot-*"))) <= 4


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("kind", ["snapshot", "manifest"])
@pytest.mark.parametrize(("epochs", "expected"), [(2, TWICE), (3, "0.578125")])
def test_damage_falls_back_to_the_checkpoint_before(work, kind, how, epochs, expected):
    spec = work.proof(1000, training={"epochs": 2})
    work.train(spec)
    DAMAGE[how](newest(work, kind))
    done = work.attempt(spec, "--json", "--set", f"spec.training.epochs={epochs}")
    assert_fails(done, 0, "warning", "falling back to checkpoint 1")
    work.assert_exactly_once(json.loads(done.stdout), expected)


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("kind", ["snapshot", "manifest"])
def test_with_no_checkpoint_left_the_job_fails(work, kind, how):
    spec = work.proof(1000)
    work.train(spec)
    DAMAGE[how](newest(work, kind))
    snapshots = set((work.output / "checkpoints").glob("snapshot-*"))
    for epochs in (1, 2):
        done = work.attempt(spec, "--set", f"spec.training.epochs={epochs}")
        assert_fails(done, 1, "CheckpointDamaged", "no earlier checkpoint is intact")
    assert attempt("predict", work.output, work.folder / "proof.csv").returncode == 1
    assert snapshots == set((work.output / "checkpoints").glob("snapshot-*"))


def test_a_job_whose_checkpoints_are_all_gone_does_not_start_afresh(work):
    spec = work.proof(100)
    work.train(spec)
    shutil.rmtree(work.output / "checkpoints")
    assert_fails(work.attempt(spec), 1, "CheckpointDamaged", "checkpoint 1 is missing")


def test_the_status_of_a_damaged_job_is_failed(work):
    spec = work.proof(100)
    work.train(spec)
    flip_a_bit(newest(work, "snapshot"))
    assert work.attempt(spec).returncode == 1
    assert json.loads(shoal("status", work.output, "--json"))["reason"] == "CheckpointDamaged"


def test_the_final_model_needs_no_earlier_checkpoint(work):
    final = work.train(work.proof(1000, training={"epochs": 2}))
    flip_a_bit(min((work.output / "checkpoints").glob("snapshot-*")))
    work.assert_exactly_once(final, TWICE)


def test_a_damaged_index_is_made_again(work):
    spec = work.proof(1000)
    work.train(spec)
    flip_a_bit(newest(work, "index"))
    done = work.attempt(spec, "--json", "--set", "spec.training.epochs=2")
    assert_fails(done, 0, "indexing the data again")
    work.assert_exactly_once(json.loads(done.stdout), TWICE)


def test_a_full_disk_keeps_the_last_good_checkpoint(work):
    spec = work.proof(100_000, training={"batchSize": 512})
    work.train(spec)
    size = sum(path.stat().st_size for path in work.output.rglob("*"))
    good = digest(work.output)
    small = work.folder / "small"
    small.mkdir()

    # A file system with room for one checkpoint and a half, in a mount namespace of its own.
    script = """mount -t tmpfs -o size="$1" none "$2" && cp -r "$3/." "$2"
                "$4" run "$5" --output "$2" --set spec.training.epochs=2
                status=$?; rm -r "$3"; cp -r "$2" "$3"; exit $status"""
    arguments = [size * 3 // 2, small, work.output, SHOAL, work.manifest(spec)]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert_fails(done, 1, "StorageError", "No space left on device", "checkpoint 1 is kept")
    assert json.loads(shoal("status", work.output, "--json"))["reason"] == "StorageError"
    assert digest(work.output, "--checkpoint", "latest") == good
    work.assert_exactly_once(work.train(merged(spec, {"training": {"epochs": 2}})), TWICE)


def test_training_goes_on_while_checkpoints_fail(work):
    job = work.start(work.proof(250_000, checkpoint={"everySeconds": 0.2}))
    [ps] = pids(job.wait_for(lambda s: "checkpoint" in s), "ps")
    _, most = resource.prlimit(ps, resource.RLIMIT_FSIZE)
    resource.prlimit(ps, resource.RLIMIT_FSIZE, (0, most))
    status = job.wait_for(lambda s: "is kept" in s["message"])
    job.wait_for(lambda s: s["modelVersion"] > status["modelVersion"])
    job.signal(ps, SIGKILL)
    eventually(lambda: any(e["type"] == "Restored" for e in job.events()))
    final = job.finish()
    work.assert_exactly_once(final)
    assert final["message"] == ""


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"training": {"batchSize": 8}}, "spec.training.batchSize was 4 and is now 8"),
        ({"ps": {"partitions": 4}}, "spec.ps.partitions was 8 and is now 4"),
        ({"model": {"type": "fm"}}, "spec.model.type"),
        ({"training": {"epochs": 1}}, "spec.training.epochs is 1"),
    ],
)
def test_another_job_leaves_the_output_untouched(work, change, named):
    spec = work.proof(100, training={"epochs": 2})
    work.train(spec)
    before = contents(work.output)
    assert_fails(work.attempt(merged(spec, change)), 1, "OutputConflict", named)
    assert contents(work.output) == before


@pytest.mark.parametrize(
    ("name", "edit", "named"),
    [
        ("proof.csv", lambda text: text + "more,1\n", "proof.csv had"),
        ("proof.csv", lambda text: text.replace("r50,", "x50,"), "proof.csv has other contents"),
        ("proof2.csv", lambda text: text, "proof2.csv is new"),
    ],
)
def test_changed_data_is_refused_by_name(work, name, edit, named):
    spec = work.proof(100, data={"train": ["proof*.csv"]})
    work.train(spec)
    before = contents(work.output)
    original = (work.folder / "proof.csv").stat()
    changed = work.write(name, edit((work.folder / "proof.csv").read_text()))
    os.utime(changed, ns=(original.st_atime_ns, original.st_mtime_ns))
    assert_fails(work.attempt(spec), 1, "OutputConflict", named)
    assert contents(work.output) == before


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_the_same_data_in_another_folder_resumes(work, pack):
    spec = work.proof(100_000, data={"train": ["old"]})
    data = pack((work.folder / "proof.csv").read_bytes())
    for folder, content in [("old", data), ("new", data), ("other", data[:-2] + b"0\n")]:
        (work.folder / folder).mkdir()
        (work.folder / folder / "a.csv").write_bytes(content)
    job = work.start(spec)
    job.wait_for(trained_past(0.02))
    job.process.send_signal(SIGINT)
    job.finish(exit_status=130)
    shutil.rmtree(work.folder / "old")

    refused = work.attempt(merged(spec, {"data": {"train": ["other"]}}))
    assert_fails(refused, 1, "was [old] and is now [other]", "other/a.csv has other contents")
    resumed = work.attempt(merged(spec, {"data": {"train": ["new/*.csv"]}}), "--json")
    assert "resuming" in resumed.stderr and "indexed" not in resumed.stderr
    work.assert_exactly_once(json.loads(resumed.stdout))

    (work.folder / "new").rename(work.folder / "newer")
    assert work.attempt(merged(spec, {"data": {"train": ["new*"]}})).returncode == 0
    (work.folder / "newer").rename(work.folder / "newest")
    assert work.attempt(merged(spec, {"data": {"train": ["new*"]}})).returncode == 0


def test_the_same_bytes_are_other_data_under_a_folder_that_gives_another_value(work):
    features = [{"type": "categorical", "columns": ["id", "day"]}]
    spec = work.proof(10, data={"train": ["day=1"], "features": features})
    for folder in ("day=1", "day=2"):
        (work.folder / folder).mkdir()
        shutil.copy(work.folder / "proof.csv", work.folder / folder)
    work.train(spec)
    refused = work.attempt(merged(spec, {"data": {"train": ["day=2"]}}))
    assert_fails(refused, 1, "day=2/proof.csv is in the place of day=1/proof.csv")


def test_an_output_in_use_is_left_untouched(work):
    spec = work.proof(1000, worker={"replicas": 0})
    job = work.start(spec)
    job.wait_for(lambda s: s["activity"] == "paused" and (work.output / "status.json").exists())
    before = contents(work.output)
    assert_fails(work.attempt(spec), 1, "in use by a running job")
    assert contents(work.output) == before
    job.scale(workers=1)
    work.assert_exactly_once(job.finish())


def test_a_job_whose_output_is_taken_over_from_elsewhere_gives_way(work):
    spec = work.proof(100_000, checkpoint={"everySeconds": 0.1}, training={"epochs": 1000})
    job = work.start(spec)
    job.wait_for(lambda status: "checkpoint" in status)
    # As a pod would, which knows nothing of this machine's lock.
    elsewhere = work.manifest(merged(spec, {"output": str(work.output.resolve())}))
    command = [SHOAL, "master", elsewhere, "--listen=127.0.0.1:0", "--rpc=127.0.0.1:0"]
    with subprocess.Popen(
        command, cwd=work.folder, env={**os.environ, "SHOAL_TOKEN": "x"}
    ) as other:
        try:
            final = job.finish(exit_status=1)
        finally:
            other.kill()
    assert (final["reason"], final["master"]["restarts"]) == ("OutputInUse", 0)


def test_a_deadline_fails_the_job_and_it_can_be_resumed(work):
    spec = work.proof(1000, worker={"replicas": 0})
    stopped = work.start(merged(spec, {"activeDeadlineSeconds": 1})).finish(exit_status=1)
    assert stopped["reason"] == "DeadlineExceeded"
    work.assert_exactly_once(work.train(work.proof(1000)))


def test_pod_settings_are_ignored_and_never_stored(work):
    pods = {
        "suspend": True,
        "ttlSecondsAfterFinished": 0,
        "image": "absent:1",
        "env": [{"name": "PASSWORD", "value": "hunter2"}],
        "master": {"template": {"metadata": {"annotations": {"key": "hunter2"}}}},
    }
    work.assert_exactly_once(work.train(work.proof(100, **pods)))
    assert not any(b"hunter2" in stored for stored, _ in contents(work.output).values())
    work.assert_exactly_once(work.train(work.proof(100)))


@pytest.mark.parametrize(
    ("version", "score", "longer", "then"),
    [
        (1, "prediction", "epochs=3", "digest-after-3-epochs.txt"),
        (2, "prediction_Lima", "maxSteps=16", "digest-after-16-steps.txt"),
        (3, "prediction", "epochs=3", "digest-after-3-epochs.txt"),
    ],
)
def test_each_format_version_opens_whole_and_trains_on(work, version, score, longer, then):
    shutil.copytree(ROOT / f"tests/fixtures/format-{version}", work.folder, dirs_exist_ok=True)
    assert digest(work.output) == (work.folder / "digest.txt").read_text().strip()
    stored = csv.DictReader((work.folder / "predictions.csv").read_text().splitlines())
    found = [float(row[score]) for row in predictions(work.output, work.folder / "data.csv")]
    assert found == pytest.approx([float(row[score]) for row in stored], rel=1e-6)

    # The job is in sync mode, so this holds only if the optimizer's slots came back too.
    shoal("run", work.folder / "job.yaml", "--set", f"spec.training.{longer}")
    assert digest(work.output) == (work.folder / then).read_text().strip()
