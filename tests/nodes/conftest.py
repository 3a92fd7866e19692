import pytest

from tests.cluster.helpers import ROWS
from tools import cluster as clusters


@pytest.fixture
def space(request, worker_id):
    """A namespace with clicks in /data/clicks, on a new cluster of three nodes."""
    if not clusters.TEST_CLUSTER.exists() or clusters.OWN_KUBECONFIG:
        pytest.skip("only the cluster of ../shared can lose nodes")
    ipv6 = getattr(request, "param", "") == "IPv6"
    with (
        clusters.connect(f"shoal-nodes-{worker_id}", nodes=3, ipv6=ipv6) as cluster,
        cluster.namespace() as namespace,
    ):
        namespace.shoal("generate", "/data/clicks", "--rows", ROWS)
        yield namespace
        print(namespace.kubectl("get", "shoaljobs,pods", "-o", "wide"))
        for pod in cluster.operators():
            print(cluster.kubectl("logs", "-n", cluster.home, pod["metadata"]["name"]))
