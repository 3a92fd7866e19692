import contextlib
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tools.job import ROOT

pytest.register_assert_rewrite("tests.e2e.helpers", "tests.cluster.helpers")

# The processes that tests start get this Python, and the package in this checkout.
os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ["SHOAL_PYTHON"] = sys.executable
# A shell's background job ignores Ctrl-C, and so would everything that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
# PyTorch's and BLAS's idle threads spin, on the CPUs that other tests need.
os.environ["OMP_WAIT_POLICY"] = "passive"
os.environ["OPENBLAS_NUM_THREADS"] = "1"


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
    parser.addoption("--chaos-runs", type=int, default=3, help="seeded chaos runs for each mode")


def is_on_the_cluster(test):
    return test.path.is_relative_to(ROOT / "tests/cluster")


def pytest_collection_modifyitems(items):
    """Tests that share the cluster, or a file's fixtures, take turns in one process."""
    for test in items:
        group = "cluster" if is_on_the_cluster(test) else test.nodeid.partition("::")[0]
        test.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda test: not is_on_the_cluster(test))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """The others give way to the cluster's tests, the longest queue, and to the autoscaler's."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        is_urgent = is_on_the_cluster(item) or item.path.name == "test_autoscale.py"
        with contextlib.suppress(PermissionError):  # Only root may become less nice.
            os.setpriority(os.PRIO_PROCESS, 0, 0 if is_urgent else 5)
