from tools import crd
from tools.cluster import CHART


def test_the_crd_is_made_from_the_parsers_definitions():
    assert (CHART / "files/crd.yaml").read_text() == crd.crd(), "run make manifests"
