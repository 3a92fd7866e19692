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


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """A copy of examples/cpp, built into its `build` against Shoal as it is installed."""
    folder = tmp_path_factory.mktemp("examples")
    source = shutil.copytree(
        ROOT / "examples/cpp", folder / "cpp", ignore=shutil.ignore_patterns("build", "runs")
    )
    for command in (
        ["--install", ROOT / "build/release", "--prefix", folder / "prefix"],
        ["-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={folder}/prefix", "-GNinja"],
        ["--build", source / "build"],
    ):
        subprocess.run(["cmake", *command], check=True)
    return source


def pytest_addoption(parser):
    parser.addoption("--chaos-runs", type=int, default=3, help="seeded chaos runs for each mode")
