"""What goes to standard error, as text and as JSON."""

import json
import os
import pty
import re
from datetime import datetime

import pytest

from tests.e2e.helpers import assert_fails, attempt, eventually, has_replicas
from tests.e2e.monitoring import get

AWKWARD = '<b>"x"</b>\n{"level": "forged"}\x1b[2J'
AS_LOGGED = r'<b>"x"</b>\x0a{"level": "forged"}\x1b[2J'


def objects(text):
    lines = [json.loads(line) for line in text.splitlines()]
    for line in lines:
        assert list(line) == ["time", "level", "process", "message"]
        assert datetime.fromisoformat(line["time"]).tzinfo
        assert line["level"] in {"info", "warning", "error"}
    return lines


def messages(log_format, text):
    if log_format == "json":
        return [line["message"] for line in objects(text)]
    lines = text.splitlines()
    assert all(re.match(r"[\d:.]{12} [\w-]+: |error: ", line) for line in lines), text
    return lines


def in_csv(text):
    return '"' + text.replace('"', '""') + '"'


def test_a_jobs_processes_inherit_the_flag(work):
    done = work.attempt(work.proof(100), "--log-format", "json", "--json")
    assert json.loads(done.stdout)["phase"] == "Succeeded"
    assert {"shoal", "master"} <= {line["process"] for line in objects(done.stderr)}


def test_progress_is_json_even_on_a_terminal(work):
    ours, theirs = pty.openpty()
    env = {**os.environ, "SHOAL_LOG_FORMAT": "json"}
    work.start(work.proof(10, worker={"replicas": 0}), stderr=theirs, env=env)
    os.close(theirs)
    with os.fdopen(ours) as terminal:
        eventually(lambda: "0 workers" in objects(terminal.readline())[0]["message"])


@pytest.mark.parametrize(
    ("arguments", "exit_status", "phrase"),
    [
        ([], 2, "give a command"),
        (["run"], 2, "JOB is required"),
        (["scale", "out", "--workers"], 2, "--workers"),
        (["status", "nowhere"], 1, "holds no job"),
        (["status", b"\xff".decode(errors="surrogateescape")], 1, r"\xff holds no job"),
    ],
)
def test_an_error_is_one_object(arguments, exit_status, phrase):
    done = attempt("--log-format=json", *arguments)
    [line] = objects(done.stderr)
    assert (done.returncode, line["level"]) == (exit_status, "error")
    assert phrase in line["message"]


def test_a_bad_format_is_refused_and_the_flag_beats_the_variable():
    bad = {"SHOAL_LOG_FORMAT": "yaml"}
    assert_fails(attempt("status", "x", "--log-format=yaml"), 2, "--log-format", "text,json")
    assert_fails(attempt("status", "x", env=bad), 2, "SHOAL_LOG_FORMAT: must be text or json")
    assert attempt("status", "x", "--log-format=text", env=bad).stderr.startswith("error: x holds")


@pytest.mark.parametrize("log_format", ["text", "json"])
class TestUsersTextStaysText:
    def test_a_jobs_name(self, work, log_format):
        named = f"--set=metadata.name={json.dumps(AWKWARD)}"
        done = work.attempt(work.proof(1), named, "--log-format", log_format)
        [message] = messages(log_format, done.stderr)
        assert f'metadata.name: "{AS_LOGGED}"' in message

    def test_a_columns_name_and_a_bad_value(self, work, log_format):
        numeric = {"features": [{"type": "numeric", "columns": [AWKWARD]}], "maxBadRecords": 1}
        spec = work.proof(0, data=numeric)
        bad = f"{in_csv('bad' + AWKWARD)},1\n"
        work.write("proof.csv", f"{in_csv(AWKWARD)},label\n" + "1,1\n" * 50 + bad * 2)
        done = work.attempt(spec, "--log-format", log_format)
        last = messages(log_format, done.stderr)[-1]
        assert done.returncode == 1
        assert f'"{AS_LOGGED}"' in last and f'"bad{AS_LOGGED}"' in last


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_the_token_is_never_logged(work, log_format):
    log = work.folder / "log"
    env = {**os.environ, "SHOAL_LOG_FORMAT": log_format}
    spec = work.proof(100, worker={"replicas": 0})
    job = work.start(spec, stderr=work.enter_context(log.open("w")), env=env)
    [ps] = job.wait_for(has_replicas("ps", 1))["ps"]["members"]
    token = (work.output / "token").read_text()
    for address in (job.url, ps["metricsAddress"]):
        get(address, f"/{token}", token + "0")
    refused = attempt("scale", job.url, "--ps=2", env={**env, "SHOAL_TOKEN": token + "0"})
    scaled = attempt("scale", work.output, "--workers=1", env=env)
    job.finish()
    assert_fails(refused, 1, "refused the token")
    assert messages(log_format, log.read_text())
    assert token not in log.read_text() + refused.stderr + scaled.stderr
