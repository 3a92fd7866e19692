import pytest

from tests.e2e.helpers import Workspace
from tools.job import shoal


def pytest_generate_tests(metafunc):
    """The promises get every seed, and their tests with one more feature on get a third."""
    runs = metafunc.config.getoption("chaos_runs")
    for name, count in (("chaos_seed", runs), ("rarer_seed", max(1, runs // 3))):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(count))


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
def million_clicks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("million")
    shoal("generate", folder)
    return folder
