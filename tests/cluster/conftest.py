import pytest

from tests.cluster.helpers import ROWS
from tools import cluster as clusters


@pytest.fixture(scope="package")
def cluster(worker_id):
    """Each process of pytest has its own, since some tests replace the operator."""
    if not clusters.AVAILABLE:
        pytest.skip("there is no ../shared, and SHOAL_TEST_KUBECONFIG names no cluster")
    with clusters.connect(f"shoal-tests-{worker_id}") as connected:
        yield connected


@pytest.fixture(scope="package")
def shared_space(cluster):
    with cluster.namespace() as namespace:
        namespace.shoal("generate", "/data/clicks", "--rows", ROWS)
        yield namespace


@pytest.fixture
def space(shared_space):
    """A namespace with clicks in /data/clicks. What a test prints shows only if it fails."""
    yield shared_space
    print(shared_space.kubectl("get", "shoaljobs,pods,events"))
    for pod in shared_space.cluster.operators():
        home = shared_space.cluster.home
        print(
            shared_space.cluster.kubectl("logs", "-n", home, pod["metadata"]["name"], "--tail=60")
        )
    shared_space.kubectl("delete", "shoaljobs", "--all")
