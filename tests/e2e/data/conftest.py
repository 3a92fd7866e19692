import os

import pytest

from tests.e2e.data.s3_server import S3Server, find_weed


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    weed = find_weed()
    if not weed:
        pytest.skip("there is neither SeaweedFS nor micromamba to install it")
    server = S3Server(weed, tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture
def s3(s3_server, work, monkeypatch):
    """The test's output is on S3 too."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(work.folder / "cache"))
    work.output = f"s3://bucket/{work.folder.name}/the out+put"
    return s3_server
