"""A PyTorch model's workers as pods."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.cluster.helpers import clicks, rest_shows
from tests.e2e.helpers import merged
from tools import cluster as clusters
from tools.job import ROOT

# PyTorch is too large to put in an image for each run, so the pods mount this machine's.
FOLDERS = {
    "library": sysconfig.get_path("stdlib"),
    "packages": Path(sysconfig.get_path("purelib")).resolve(),  # In CI, build/venv is a link.
    "package": ROOT / "python",
    "examples": ROOT / "examples/torch",
}
SYSTEM_LIBRARIES = ("libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")


@pytest.fixture(scope="module")
def python_pods(cluster, shared_space, tmp_path_factory):
    """The settings that give a job's workers Python."""
    if clusters.OWN_KUBECONFIG:
        pytest.skip("only the cluster of ../shared sees this machine's Python")
    # An image gets these files, and the libraries that they need.
    folder = tmp_path_factory.mktemp("image")
    shutil.copy(sys.executable, folder / "python3")
    for library in (
        *(ROOT / "python/shoal").glob("*.so"),
        *Path(FOLDERS["library"]).glob("lib-dynload/_[bchlsu]*.so"),
        *(f"/usr/lib/x86_64-linux-gnu/{name}" for name in SYSTEM_LIBRARIES),
    ):
        Path(shutil.copy(library, folder)).chmod(0o755)
    programs = [clusters.POD_BINARY, *folder.iterdir()]
    cluster.operate("image-from", "python:dev", *programs)
    variables = {
        "PYTHONHOME": sys.base_prefix,
        "PYTHONPATH": f"{FOLDERS['package']}:{FOLDERS['packages']}",
        "LD_LIBRARY_PATH": "/usr/local/bin",
    }
    container = {
        "name": "shoal",
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "volumeMounts": [{"name": n, "mountPath": str(path)} for n, path in FOLDERS.items()],
    }
    volumes = [shared_space.lend(name, Path(folder)) for name, folder in FOLDERS.items()]
    template = {"spec": {"containers": [container], "volumes": volumes}}
    return {"worker": {"image": "python:dev", "template": template}}


def deepfm(**changes):
    args = {"dim": 4, "hidden": [8]}
    torch = {"entrypoint": f"{FOLDERS['examples']}/deepfm.py:build", "args": args}
    training = {"mode": "sync", "batchSize": 32}
    return merged(clicks(model={"type": "torch", "torch": torch}, training=training), changes)


def test_a_torch_job_gives_the_same_bits_when_a_pod_is_lost(space, python_pods):
    calm = space.start("calm", merged(deepfm(worker={"replicas": 1}), python_pods))
    assert calm.wait_for("Complete")["records"]["trained"] == 40_000
    job = space.start("shaken", merged(deepfm(), python_pods))
    rest_shows(job, lambda status: status["modelVersion"] > 0)
    space.kubectl("delete", "pod", "shaken-worker-0", "--wait=false")
    job.wait_for("Complete")
    first, second = (
        space.shoal("inspect", f"/data/runs/{n}", "--json") for n in ("calm", "shaken")
    )
    assert json.loads(first)["digest"] == json.loads(second)["digest"]


def test_an_image_without_python_fails_the_job_and_says_what_to_use(space):
    status = space.start("bare", deepfm()).wait_for("Failed")
    assert status["reason"] == "ModelError"
    assert "use the Python image" in status["message"]
