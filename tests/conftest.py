import contextlib
import os
import shutil
import signal
import subprocess
import sys

import pytest

pytest.register_assert_rewrite("tests.e2e.helpers", "tests.e2e.event_files")

from tests.e2e.helpers import Workspace  # noqa: E402
from tools.cluster import OWN_KUBECONFIG  # noqa: E402
from tools.job import ROOT, shoal  # noqa: E402

# The processes that tests start get this Python, and the package in this checkout.
os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ["SHOAL_PYTHON"] = sys.executable
# A shell's background job ignores Ctrl-C, and so would everything that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
# PyTorch's and BLAS's idle threads spin, on the CPUs that other tests need.
os.environ["OMP_WAIT_POLICY"] = "passive"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# pip compiles nothing, so without this cache every process would compile PyTorch anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# An outage of the API server leaves a cluster slow for a minute, so that test comes last.
OPERATOR_TESTS = [f"cluster/test_{name}.py" for name in ("chart", "security", "disruption")]

# Each group runs in one process, in this order, and a file that is not named is a group of its own.
# The longest go first, so that no process is left to work alone at the end.
GROUPS = [
    *([["cluster", *OPERATOR_TESTS]] if OWN_KUBECONFIG else [["cluster"], OPERATOR_TESTS]),
    ["python/pytorch/test_jobs.py"],
    ["nodes"],
    ["e2e/quality/test_real_data.py"],
    ["e2e/data/test_init.py"],
    ["python/test_package.py"],
    ["e2e/training/test_lag.py", "e2e/quality/test_quality.py"],  # They share a million clicks.
    ["e2e/quality/test_models.py"],
    ["e2e/elasticity/test_chaos.py"],
    ["e2e/elasticity/test_copies.py"],
    ["e2e/streams/test_kafka.py"],
    ["e2e/elasticity/test_autoscale.py"],
    ["e2e/training/test_programs.py"],
    ["e2e/data/test_s3.py"],
    ["e2e/data/test_s3_trouble.py"],
    ["e2e/elasticity/test_survival.py"],
    ["e2e/data/test_other_stores.py"],
    ["e2e/elasticity/test_failover.py"],
    ["e2e/elasticity/test_network_partition.py"],
    ["e2e/recommenders/test_metrics.py"],
    ["python/pytorch/test_source.py"],
    ["python/pytorch/test_warm_start.py"],
    # They share the models of trained.py.
    ["e2e/inference/test_serve.py", "e2e/inference/test_export.py", "python/test_onnx_inputs.py"],
]
PLACES = {
    (ROOT / "tests" / name).resolve(strict=True): (group, place)
    for group, names in enumerate(GROUPS)
    for place, name in enumerate(names)
}


@pytest.fixture
def work(tmp_path):
    with Workspace(tmp_path) as workspace:
        yield workspace


@pytest.fixture(scope="session")
def clicks(tmp_path_factory):
    """A folder of 40,000 generated clicks."""
    folder = tmp_path_factory.mktemp("clicks")
    shoal("generate", folder, "--rows", 40_000)
    return folder


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """A copy of examples/cpp, built into its `build` against Shoal as it is installed."""
    folder = tmp_path_factory.mktemp("examples")
    source = shutil.copytree(
        ROOT / "examples/cpp", folder / "cpp", ignore=shutil.ignore_patterns("build", "runs")
    )
    cached = {
        "CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or "",
        "CCACHE_BASEDIR": str(folder),
    }
    for command in (
        ["--install", ROOT / "build/release", "--prefix", folder / "prefix"],
        ["-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={folder}/prefix", "-GNinja"],
        ["--build", source / "build"],
    ):
        subprocess.run(["cmake", *command], check=True, env=os.environ | cached)
    return source


def pytest_addoption(parser):
    parser.addoption("--chaos-runs", type=int, default=2, help="seeded chaos runs for each mode")
    parser.addoption("--outage-seconds", type=int, default=0, help="how long storage stays away")
    parser.addoption("--soak", action="store_true", help="also run the tests marked soak")


def is_on_the_cluster(test):
    return test.path.parent in (ROOT / "tests/cluster", ROOT / "tests/nodes")


def place_of(test):
    return PLACES.get(test.path) or PLACES.get(test.path.parent)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--soak"):
        items[:] = [test for test in items if not test.get_closest_marker("soak")]
    for test in items:
        group = place[0] if (place := place_of(test)) else test.nodeid.partition("::")[0]
        test.add_marker(pytest.mark.xdist_group(str(group)))
    items.sort(key=lambda test: place_of(test) or (len(GROUPS), 0))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """The others give way to the clusters' tests, the longest groups, and to the autoscaler's."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        is_urgent = is_on_the_cluster(item) or item.path.name == "test_autoscale.py"
        with contextlib.suppress(PermissionError):  # Only root may become less nice.
            os.setpriority(os.PRIO_PROCESS, 0, 0 if is_urgent else 5)
