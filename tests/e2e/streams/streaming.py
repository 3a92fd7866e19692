"""Jobs on a folder of arriving files."""

from collections import Counter

from tests.e2e.helpers import merged, predictions


def streamed(spec, **stream):
    """The same job, on the folder `in`."""
    data = {name: value for name, value in spec["data"].items() if name not in ("train", "eval")}
    return {**spec, "data": data | {"stream": {"folder": "in", **stream}}}


def nightly(spec):
    return merged(spec, {"data": {"stream": {"until": "caughtUp"}}})


def deliver(work, name, content):
    """Writes a file of the folder `in` under a hidden name, and renames it into place."""
    path = work.folder / "in" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    return draft.rename(path)


def proof_lines(first, end):
    return "".join(f"r{i},1\n" for i in range(first, end))


def proof_file(first, end):
    return "id,label\n" + proof_lines(first, end)


def has_trained(records):
    return lambda status: status["records"]["trained"] == records


def has_published(records):
    def wanted(status):
        version = status["stream"].get("published", {}).get("modelVersion")
        return status["records"]["trained"] == records and version == status["modelVersion"]

    return wanted


def proof_counts(work):
    """How many of the proof's records have each prediction: 0.25 is trained once, and 0 never."""
    return Counter(row["prediction"] for row in predictions(work.output, work.folder / "proof.csv"))
