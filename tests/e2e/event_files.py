"""Reads an output's event files as TensorBoard does."""

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def reader_of(output):
    return EventAccumulator(str(output / "tensorboard"), purge_orphaned_data=False)


def scalars(reader):
    """For each tag, its steps and values."""
    reader.Reload()
    return {
        tag: [(event.step, event.value) for event in reader.Scalars(tag)]
        for tag in reader.Tags()["scalars"]
    }


def assert_tells_the_whole_job(logged, final):
    for series in logged.values():
        steps = [step for step, _ in series]
        assert steps == sorted(set(steps))
    assert logged["train/loss"][-1] == (final["modelVersion"], pytest.approx(final["loss"]))
    assert logged["train/records"][-1] == (final["modelVersion"], final["records"]["total"])
    for metric in final["evaluations"][0]["metrics"]:
        assert logged[f"eval/{metric}"] == [
            (one["modelVersion"], pytest.approx(one["metrics"][metric]))
            for one in final["evaluations"]
        ]
