"""Jobs that train on a stream."""

import re
from pathlib import Path

import pytest

from tests.cluster.helpers import conditions, is_described
from tests.e2e.helpers import attempt
from tests.e2e.observability.streams import RECORDS, ROWS, has_published, shop_stream
from tools.cluster import MOUNTS, CommandError, until
from tools.job import ROOT


def test_the_schema_and_the_parser_take_the_example(shared_space):
    example = ROOT / "examples/kubernetes/kafka/stream.yaml"
    shared_space.kubectl("apply", "--dry-run=server", "-f", example)
    done = attempt("validate", "--no-data", example)
    assert done.returncode == 0, done.stderr


def test_kubectl_shows_the_lag_the_window_and_the_gate(space):
    command = ["shoal", "generate", "/data/arriving", "--kind=shop", f"--rows={ROWS}"]
    generate = {"name": "generate", "command": command, "volumeMounts": MOUNTS["volumeMounts"]}
    master = {"template": {"spec": {"initContainers": [generate]}}}
    spec = shop_stream(Path("/data/arriving"), master=master, worker={"replicas": 1})
    job = space.start("endless", spec)

    def shown(wanted):
        return until(lambda: "stream" in (now := job.status()) and wanted(now) and now)

    def row():
        lines = space.kubectl("get", job.ref, "--output=wide").splitlines()
        return dict(zip(*(line.split() for line in lines), strict=True))

    caught_up = shown(lambda now: now["records"]["trained"] == RECORDS and has_published(now))
    stream = caught_up["stream"]
    assert (stream["lagRecords"], stream["windowRecords"]) == (0, RECORDS)
    cells = row()
    assert cells["PROGRESS"] == f"lag=0s,auc={stream['metrics']['auc']:.4g}"
    assert (cells["LAG-RECORDS"], cells["PUBLISHED"]) == ("0", str(stream["published"]["number"]))
    job.patch(checkpoint={"keepSeconds": 3600})
    with pytest.raises(CommandError, match="trains on each record once"):
        job.patch(training={"epochs": 2})

    space.shoal("generate", "/data/arriving/spoilt", "--kind=pairs", f"--rows={ROWS}")
    shown(lambda now: "HeldBack" in conditions(now))
    assert re.fullmatch(r"HeldBack,lag=\w+,auc=[\d.]+", row()["PROGRESS"])
    is_described(job, "Warning HeldBack")

    secret = {"secretKeyRef": {"name": "endless-token", "key": "token"}}
    token = {"name": "SHOAL_TOKEN", "valueFrom": secret}
    space.shoal("rollback", "http://endless-master:8080", "--skip-until=now", env=(token,))
    shown(lambda now: "HeldBack" not in conditions(now))
    is_described(job, "Normal Published", "nothing is held back any more")
