import pytest

from tests.e2e.helpers import Workspace
from tools.job import shoal


def pytest_generate_tests(metafunc):
    if "chaos_seed" in metafunc.fixturenames:
        metafunc.parametrize("chaos_seed", range(metafunc.config.getoption("chaos_runs")))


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
