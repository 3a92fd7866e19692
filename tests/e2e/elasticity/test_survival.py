"""A job loses no work, does not stall in silence, and reports only what is so."""

import contextlib
import ctypes
import errno
import json
import os
import resource
import shutil
import signal
import struct
import subprocess
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import psutil
import pytest

from tests.e2e.helpers import (
    assert_fails,
    attempt,
    eventually,
    has_replicas,
    merged,
    needs_shared,
    trained_past,
)
from tools.job import SHOAL, JobEndedError, click_spec, pids, shoal

ENDLESS = {"training": {"epochs": 1000}}


def checkpoint_number(status):
    return status.get("checkpoint", {}).get("number", 0)


def test_a_checkpoint_whose_earlier_files_vanish_is_written_afresh(work):
    spec = work.proof(100_000, checkpoint={"everySeconds": 0.1})
    job = work.start(spec)
    job.wait_for(lambda status: checkpoint_number(status) >= 2)
    job.scale(workers=0)
    job.wait_for(lambda status: status["activity"] == "paused")
    (work.output / "checkpoints").rename(work.folder / "gone")
    job.process.send_signal(SIGINT)
    stopped = job.finish(exit_status=130)
    resumed = work.start(spec)
    status = resumed.wait_for(lambda status: status["records"]["total"])
    assert status["modelVersion"] >= stopped["checkpoint"]["modelVersion"] > 0
    work.assert_exactly_once(resumed.finish())


def test_a_checkpoint_is_one_file_for_each_ps(work):
    work.train(work.proof(1000, ps={"replicas": 2, "partitions": 64}))
    assert len(list((work.output / "checkpoints").glob("snapshot-*"))) <= 2


def test_a_long_job_has_all_its_evaluations_and_a_small_commit_record(work):
    def size_after(epochs):
        final = work.train(merged(spec, {"training": {"epochs": epochs}}))
        assert [one["epoch"] for one in final["evaluations"]] == list(range(1, epochs + 1))
        assert json.loads(shoal("status", work.output, "--json")) == final
        return max((work.output / "checkpoints").glob("manifest-*")).stat().st_size

    spec = work.proof(4, data={"eval": ["proof.csv"]}, ps={"partitions": 1})
    size_after(130)
    # It has the history, of at most 512 points, and would have 100 kB of evaluations and events.
    assert size_after(770) < 40_000
    assert len(list((work.output / "checkpoints").glob("evaluations-*"))) <= 2


def test_a_closed_terminal_saves(work):
    job = work.start(work.proof(100_000, **ENDLESS))
    seen = job.wait_for(lambda status: status["modelVersion"] > 0)
    job.process.send_signal(SIGHUP)
    assert job.finish(exit_status=130)["checkpoint"]["modelVersion"] >= seen["modelVersion"]


def test_under_nohup_a_closed_terminal_changes_nothing(work):
    job = work.start(work.proof(40_000), preexec_fn=lambda: signal.signal(SIGHUP, signal.SIG_IGN))
    job.wait_for(bool)
    job.process.send_signal(SIGHUP)
    work.assert_exactly_once(job.finish())


@pytest.mark.parametrize("role", ["ps", "master"])
def test_checkpoints_come_sooner_after_a_loss(work, role):
    job = work.start(work.proof(1_000_000, checkpoint={"everySeconds": 3600}))
    job.signal(*pids(job.wait_for(trained_past(0)), role), SIGKILL)
    status = job.wait_for(lambda status: checkpoint_number(status) >= 2)
    assert status["records"]["trained"] < status["records"]["total"]


def test_a_ps_that_is_killed_during_its_hand_over_costs_only_what_it_still_had(work):
    ps = {"replicas": 2, "partitions": 1024}
    job = work.start(work.proof(20_000, ps=ps, training={"batchSize": 16}))
    job.wait_for(lambda status: has_replicas("ps", 2)(status) and trained_past(0)(status))
    job.scale(workers=0)

    def held_by(pid, status):
        return sum(ps["partitions"] for ps in status["ps"]["members"] if ps["pid"] == pid)

    victim, _ = pids(job.wait_for(has_replicas("workers", 0)), "ps")
    job.wait_for(lambda status: held_by(victim, status) == 512)
    job.signal(victim, SIGTERM)
    job.wait_for(lambda status: held_by(victim, status) < 512, pause=0)
    job.signal(victim, SIGKILL)
    job.wait_for(lambda status: victim not in pids(status, "ps") and status["activity"] == "paused")
    job.scale(workers=2)
    job.wait_for(lambda status: status["activity"] == "training")
    restored = [e["message"].split()[1] for e in job.events() if e["type"] == "Restored"]
    assert sum(map(int, restored)) < 512
    work.assert_exactly_once(job.finish())


def hungry(clicks):
    return merged(click_spec(clicks, "fm"), {"model": {"embeddingDim": 1024}, "backoffLimit": 1})


@pytest.mark.unsanitized
def test_a_ps_that_the_system_refuses_memory_fails_the_job_with_that_cause(work, clicks):
    def limit_each_ps(status):
        for pid in pids(status, "ps"):
            with contextlib.suppress(OSError, psutil.Error):
                most = psutil.Process(pid).memory_info().vms
                resource.prlimit(pid, resource.RLIMIT_AS, (most, most))

    job = work.start(merged(hungry(clicks), ENDLESS | {"backoffLimit": 0}))
    job.wait_for(trained_past(0))
    with pytest.raises(JobEndedError):
        job.wait_for(limit_each_ps)
    final = job.finish(exit_status=1)
    assert "ps-0 by running out of memory" in final["message"]


@contextlib.contextmanager
def memory_limit(size):
    """Yields a function that puts its caller into a new control group."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    is_old = "memory" in groups
    parent = Path("/sys/fs/cgroup/memory" + groups["memory"] if is_old else "/sys/fs/cgroup")
    group = (parent if parent.exists() else Path("/sys/fs/cgroup/memory")) / f"shoal-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if is_old else "memory.max")).write_text(str(size))
        yield lambda: (group / "cgroup.procs").write_text(str(os.getpid()))
    finally:
        eventually(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


@needs_shared  # As the cluster there does, it needs root.
@pytest.mark.unsanitized
def test_a_ps_that_the_kernel_keeps_killing_fails_the_job_with_that_cause(work, clicks):
    spec = merged(hungry(clicks), {"training": {"batchSize": 16}, "worker": {"replicas": 1}})
    with memory_limit(256 << 20) as enter:
        done = work.attempt(spec, preexec_fn=enter)
        crowd = work.attempt(merged(spec, {"worker": {"replicas": 20}}), preexec_fn=enter)
    assert_fails(done, 1, "BackoffLimitExceeded", "by OOMKilled", "give them more memory")
    assert_fails(crowd, 1, "CannotStart", "this machine has 0.25")


def test_a_job_that_cannot_fit_the_machine_is_refused_before_it_starts(work):
    crowd = work.proof(10, worker={"replicas": 10_000})
    assert_fails(work.attempt(crowd), 1, "CannotStart", "spec.worker.replicas")
    layers = work.proof(10, model={"type": "mlp", "hidden": [16_384, 16_384]})
    assert_fails(work.attempt(layers), 2, "spec.model.hidden")
    assert not work.output.exists()

    job = work.start(work.proof(10, worker={"replicas": 0}))
    job.wait_for(lambda status: status["message"] == "the job is scaled to 0 workers")
    assert_fails(attempt("scale", work.output, "--workers", 10_000), 2, "has room for")


def test_a_job_whose_disk_has_no_byte_left_shows_as_failed(work):
    small = work.folder / "small"
    small.mkdir()
    # Another program takes each byte as it comes free, once the job is under way.
    script = """mount -t tmpfs -o size=4m none "$2" || exit 9
                (until test -s "$2/out/status.json"; do sleep 0.01; done
                 while :; do cat /dev/zero >>"$2/filler" 2>/dev/null; done) &
                "$1" run "$3" --output "$2/out"; kill $!; "$1" status "$2/out" --json"""
    arguments = [SHOAL, small, work.manifest(work.proof(40_000))]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "No space left on device" in done.stderr
    status = json.loads(done.stdout)
    assert (status["phase"], status["reason"]) == ("Failed", "StorageError")


def test_a_job_that_is_killed_after_its_last_commit_shows_as_succeeded(work):
    final = work.train(work.proof(10))
    (work.output / "status.json").write_text(json.dumps(final | {"phase": "Running"}))
    assert json.loads(shoal("status", work.output, "--json"))["phase"] == "Succeeded"


LINK, LINKAT, RENAMEAT2 = 86, 265, 316  # On x86-64.


def without(*calls):
    """Has these system calls answer as a file system that lacks them does, by a seccomp filter."""

    def install():
        load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
        steps = [(load_number, 0, 0, 0)]
        for call in calls:
            steps += [(jump_if_equal, 0, 1, call), (answer, 0, 0, 0x50000 | errno.EOPNOTSUPP)]
        steps.append((answer, 0, 0, 0x7FFF0000))
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        no_new_privileges, set_seccomp, by_filter = 38, 22, 2
        prctl = ctypes.CDLL(None).prctl
        assert prctl(no_new_privileges, 1, 0, 0, 0) == prctl(set_seccomp, by_filter, program) == 0

    return install


def test_a_volume_without_hard_links_works_or_is_refused_by_name(work):
    spec = work.proof(100, training={"epochs": 2})
    work.assert_exactly_once(work.start(spec, preexec_fn=without(LINK, LINKAT)).finish(), "0.4375")
    shutil.rmtree(work.output)
    bucket = without(LINK, LINKAT, RENAMEAT2)
    assert_fails(work.attempt(spec, preexec_fn=bucket), 1, "StorageError", "neither hard links")
    assert (
        attempt("generate", work.folder / "clicks", "--rows=9", preexec_fn=bucket).returncode == 0
    )


def test_a_built_in_model_refuses_a_gpu_that_it_cannot_use(work):
    done = work.attempt(work.proof(10), env={"SHOAL_GPU": "nvidia.com/gpu"})
    assert_fails(done, 1, "was given a GPU", "spec.worker.resources")


def test_a_job_can_listen_on_ipv6(work):
    manifest = work.manifest(work.proof(100, worker={"replicas": 0}))
    script = """ip link set lo up; "$1" run "$2" --output "$3" --listen '[::1]:8080' --json &
                until "$1" scale "$3" --workers 1 >&2; do sleep 0.1; done; wait $!"""
    done = subprocess.run(
        [
            "unshare",
            "--map-root-user",
            "--net",
            "sh",
            "-c",
            script,
            "sh",
            SHOAL,
            manifest,
            work.output,
        ],
        capture_output=True,
        text=True,
        timeout=120,
    )
    work.assert_exactly_once(json.loads(done.stdout))
