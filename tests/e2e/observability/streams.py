"""A small stream to look at, which reads the shop's visits from a folder."""

from tests.e2e.recommenders.shop import HEADS, shop_spec
from tools.job import shoal

ROWS = 12_000
RECORDS = ROWS + ROWS // 10  # With eval.tsv.


def shop_stream(folder, **changes):
    spec = shop_spec(folder, **changes)
    spec["data"]["stream"] = {"folder": str(folder)}
    del spec["data"]["train"], spec["data"]["eval"]
    return spec


def has_published(status):
    """All that has arrived."""
    published = status["stream"].get("published", {}).get("modelVersion")
    return status["activity"] == "waiting" and published == status["modelVersion"]


def start_stream(work):
    """It has three heads, and has trained and published its first records."""
    shoal("generate", work.folder / "in", "--kind=shop", f"--rows={ROWS}")
    job = work.start(shop_stream(work.folder / "in", heads=HEADS[:3], worker={"replicas": 1}))
    job.wait_for(lambda status: status["records"]["trained"] == RECORDS and has_published(status))
    return job


def spoil(work, job):
    """Adds visits that are all clicks. Returns the status once they are trained and held back."""
    shoal("generate", work.folder / "in/spoilt", "--kind=pairs", f"--rows={ROWS}")
    return job.wait_for(
        lambda status: (
            status["records"]["trained"] == 2 * RECORDS
            and status["checkpoint"]["modelVersion"] == status["modelVersion"]
            and "heldBack" in status["stream"]
        )
    )
