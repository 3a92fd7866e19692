import pytest

from tools.job import shoal


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A folder of 24,000 generated impressions."""
    folder = tmp_path_factory.mktemp("shop")
    shoal("generate", folder, "--kind=shop", "--rows", 24_000)
    return folder
