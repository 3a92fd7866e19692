"""Users' programs as pods."""

import re

import pytest

from tests.cluster.helpers import clicks, names, rest_shows
from tools import cluster as clusters


@pytest.fixture(scope="module")
def image(cluster, examples):
    if clusters.OWN_KUBECONFIG:
        pytest.skip("only the cluster of ../shared can be given an image of the examples")
    programs = [examples / "build" / name for name in ("dot_product", "model_server")]
    cluster.operate("image-from", "examples:dev", *programs)
    return "examples:dev"


def test_a_custom_model_trains_on_tasks(space, image):
    worker = {"image": image, "command": ["dot_product"]}
    job = space.start("own", clicks(model={"type": "custom", "embeddingDim": 4}, worker=worker))
    assert job.wait_for("Complete")["records"]["trained"] == 40_000


def test_programs_and_model_servers_are_replaced_until_the_workers_succeed(space, image):
    small = {"requests": {"cpu": "50m"}}
    spec = {
        "model": {"type": "custom"},
        "checkpoint": {"everySeconds": 1},
        "worker": {"image": image, "resources": small, "command": ["model_server", "3000"]},
        "modelServers": [{"name": "table", "replicas": 2, "command": ["model_server", "serve"]}],
    }
    job = space.start("served", spec)
    rest_shows(job, lambda s: s.get("checkpoint") and s["modelServers"]["replicas"] == 2)
    assert names(job.pods("model-server")) == ["served-server-table-0", "served-server-table-1"]
    space.kubectl("delete", "pods", "served-server-table-0", "served-worker-1", "--wait=false")
    assert job.wait_for("Complete")["modelServers"] == {"desired": 2, "replicas": 0}
    assert "PodFailed" not in job.describe()
    inspected = space.shoal("inspect", job.space.get(job.ref)["spec"]["output"])
    assert re.search(r"steps +\[2\] int64\s+values +\[10\]", inspected)
