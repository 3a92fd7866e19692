"""`shoal status`, while a job runs."""

import json
import os
import pty
from signal import SIGINT, SIGKILL, SIGSYS
from subprocess import PIPE

import pytest

from tests.e2e.helpers import assert_fails, attempt, eventually, has_replicas
from tests.e2e.monitoring import running
from tools.job import SHOAL, shoal


@pytest.fixture
def paused(work):
    job = work.start(work.proof(100, worker={"replicas": 0}))
    job.wait_for(has_replicas("ps", 1))
    return job


def watch(work, run, *options, stdout=PIPE):
    command = running(SHOAL, "status", run, "--watch", *options, stdout=stdout, text=True)
    return work.enter_context(command)


def test_it_outlives_a_master_and_ends_with_the_job(work, paused):
    by_folder, by_url = (watch(work, run, "--json") for run in (work.output, paused.url))
    plain = watch(work, work.output)
    first, _ = (json.loads(each.stdout.readline()) for each in (by_folder, by_url))
    assert "0 workers, 1 ps" in plain.stdout.readline()

    assert paused.signal(first["master"]["pid"], SIGKILL)
    for each in (by_folder, by_url):
        assert any(json.loads(line)["master"]["restarts"] == 1 for line in each.stdout)
    paused.scale(workers=1)
    paused.finish()

    for each in (by_folder, by_url):
        assert json.loads(each.stdout.readlines()[-1])["phase"] == "Succeeded"
    printed = plain.stdout.read()
    assert "\x1b" not in printed
    assert "Succeeded" in printed and "100 of 100 records" in printed
    assert by_folder.wait() == by_url.wait() == plain.wait() == 0
    assert shoal("status", work.output, "--watch") == shoal("status", work.output)


def test_by_url_it_sees_an_end_that_the_master_did_not_choose(work):
    job = work.start(work.proof(100, worker={"replicas": 0}, backoffLimit=0))
    [ps] = job.wait_for(has_replicas("ps", 1))["ps"]["members"]
    watcher = watch(work, job.url, "--json")
    watcher.stdout.readline()
    job.signal(ps["pid"], SIGSYS)
    assert json.loads(watcher.stdout.readlines()[-1])["reason"] == "BackoffLimitExceeded"


def test_a_terminal_is_redrawn_and_ctrl_c_leaves_the_job_alone(work, paused):
    ours, theirs = pty.openpty()
    watcher = watch(work, work.output, stdout=theirs)
    os.close(theirs)
    with os.fdopen(ours) as terminal:
        assert terminal.readline().startswith("\x1b[H\x1b[Jjob")
        paused.scale(ps=2)
        assert any(line.split() == ["ps", "2", "of", "2"] for line in terminal)
        watcher.send_signal(SIGINT)
        assert watcher.wait() == 130
    assert paused.wait_for(bool)["phase"] == "Pending"


def test_there_must_be_something_to_watch(work):
    assert_fails(attempt("status", work.folder, "--watch"), 1, "holds no job")


def test_it_shows_the_token_to_a_job_that_wants_it(work):
    spec = work.proof(100, worker={"replicas": 0}, security={"tokenForReading": True})
    job = work.start(spec)
    eventually((work.output / "endpoint").exists)
    assert "Pending" in shoal("status", work.output, env={"SHOAL_TOKEN": "another job's"})
    token = (work.output / "token").read_text()
    assert "Pending" in shoal("status", job.url, env={"SHOAL_TOKEN": token})
    assert_fails(attempt("status", job.url, "--watch"), 1, "needs a token", "SHOAL_TOKEN")
    assert_fails(attempt("status", job.url, env={"SHOAL_TOKEN": "x"}), 1, "refused the token")
