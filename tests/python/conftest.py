import pytest

import shoal


@pytest.fixture
def cluster():
    with shoal.TestCluster(ps=2, spec={"ps": {"partitions": 4}}) as started:
        yield started


@pytest.fixture
def client(cluster):
    with cluster.connect() as connected:
        yield connected
