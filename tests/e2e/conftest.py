import pytest

from tools.job import shoal


def pytest_generate_tests(metafunc):
    """The promises get every seed, and their tests with one more feature on get a third."""
    runs = metafunc.config.getoption("chaos_runs")
    for name, count in (("chaos_seed", runs), ("rarer_seed", max(1, runs // 3))):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(count))


@pytest.fixture(scope="session")
def million_clicks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("million")
    shoal("generate", folder)
    return folder
