"""Running jobs from Python."""

from datetime import datetime
from signal import SIGINT

import pytest

import shoal
from tests.e2e.helpers import eventually, has_replicas, merged, trained_past
from tests.python.helpers import finished, python
from tools.job import write_manifest


@pytest.fixture
def paused(work, monkeypatch):
    """The spec of a job that waits for workers, with paths that start at the current folder."""
    monkeypatch.chdir(work.folder)
    return work.proof(400, worker={"replicas": 0})


def test_a_job_is_followed_scaled_and_loaded(work, paused):
    with shoal.start(paused) as job:
        assert job.output == str(work.folder / "runs/job")
        with pytest.raises(TimeoutError):
            job.wait(timeout=0)
        with pytest.raises(shoal.InvalidError, match="in use by a running job"):
            shoal.start(paused)
        with pytest.raises(shoal.InvalidError, match="ps: must be"):
            job.scale(ps=0)
        job.scale(ps=2)
        eventually(lambda: has_replicas("ps", 2)(job.status()))
        statuses = job.watch(every=0.05)
        assert next(statuses)["records"]["trained"] == 0
        job.scale(workers=1)
        assert list(statuses)[-1] == job.wait()
    assert job.status()["records"]["trained"] == 400
    assert shoal.load(job.output).predict({"id": ["r7", "new"]}).tolist() == [0.25, 0]


def test_a_manifest_keeps_its_folder_and_takes_overrides(work):
    manifest = work.manifest(work.proof(40, output="here"))
    job = shoal.run(manifest, overrides={"spec.training.epochs": 2, "metadata.name": "yes"})
    assert job.output == str(work.folder / "here")
    assert (job.status()["name"], job.status()["records"]["trained"]) == ("yes", 80)
    assert shoal.attach(job.output).wait() == job.status()


def test_a_stream_is_loaded_as_it_runs_and_rolled_back(work, paused):
    del paused["data"]["train"]
    spec = merged(paused, {"data": {"stream": {"folder": "in"}}, "worker": {"replicas": 1}})
    spec |= {"checkpoint": {"keep": 100}, "publish": {"everySeconds": 0.1}}
    (work.folder / "in").mkdir()

    def arrive(name):
        work.write(f"in/{name}.csv", f"id,label\n{name},1\n")

    def predicted():
        return shoal.load(job.output).predict({"id": ["good", "bad"]}).tolist()

    arrive("good")
    nightly = {"spec.data.stream.until": "caughtUp"}
    good = shoal.run(spec, overrides=nightly).status()["stream"]["published"]["number"]
    with shoal.start(spec) as job:
        assert predicted() == [0.25, 0]
        arrive("bad")
        eventually(lambda: predicted() == [0.25, 0.25])
        with pytest.raises(shoal.InvalidError, match="has no checkpoint"):
            job.rollback(999)
        job.rollback(good, skip=True)
        assert predicted() == [0.25, 0]
        before = job.stop()["stream"]["published"]["number"]
    job.rollback(skip_until=datetime.now())
    assert job.status()["stream"]["published"]["number"] == before + 1
    assert shoal.run(spec, overrides=nightly).status()["records"]["trained"] == 1


def test_a_stopped_job_resumes(work, paused):
    spec = merged(paused, {"worker": {"replicas": 1}, "training": {"epochs": 100_000}})
    with shoal.start(spec) as job:
        eventually(lambda: trained_past(0)(job.status()))
    stopped = job.wait()
    assert stopped["phase"] == "Suspended"
    assert shoal.load(job.output, "latest").version == stopped["checkpoint"]["modelVersion"] > 0
    with shoal.start(spec) as job:
        assert job.status()["phase"] != "Suspended"
        eventually(lambda: job.status()["modelVersion"] > stopped["modelVersion"])


def test_another_programs_job_is_attached_to(work, paused):
    other = work.start(paused)
    other.wait_for(has_replicas("ps", 1))
    token = (work.output / "token").read_text()
    with pytest.raises(shoal.Error, match="refused the token"):
        shoal.attach(other.url, token="wrong").scale(ps=2)
    with pytest.raises(shoal.InvalidError, match="attach to its output"):
        shoal.attach(other.url).stop()
    shoal.attach(other.url, token=token).scale(ps=2)
    other.wait_for(has_replicas("ps", 2))
    assert shoal.attach(work.output).stop()["phase"] == "Suspended"
    other.finish(exit_status=130)
    with pytest.raises(shoal.Error, match="holds no job"):
        shoal.attach(work.folder)


def test_a_bad_manifest_is_refused_before_anything_starts(work, paused):
    with pytest.raises(shoal.InvalidError, match=r'spec.training.epoch.*did you mean "epochs"'):
        shoal.start(merged(paused, {"training": {"epoch": 2}}))
    with pytest.raises(shoal.InvalidError, match=r"spec.training.epochs: a manifest holds .*set"):
        shoal.start(merged(paused, {"training": {"epochs": {1}}}))
    with pytest.raises(shoal.NotFoundError, match=r"absent.yaml"):
        shoal.start("absent.yaml")
    for output in ("gs://bucket/path", "two\nlines"):
        with pytest.raises(shoal.InvalidError, match="must be printable, and a path or"):
            shoal.start(paused, output=output)
    assert not (work.folder / "runs").exists()


def test_a_failed_job_raises_with_its_status(work, paused):
    work.write("proof.csv", "id,label\nr1,high\n")
    with pytest.raises(shoal.JobFailedError, match=r"BadData: .*proof.csv, line 2") as raised:
        shoal.run(paused, overrides={"spec.worker.replicas": 1})
    assert raised.value.status["phase"] == "Failed"


@pytest.mark.parametrize(("ending", "exit_status"), [("job.wait()", -SIGINT), ("pass", 0)])
def test_a_job_does_not_outlive_its_program(work, paused, ending, exit_status):
    manifest = write_manifest(work.folder / "job.json", paused)
    script = python(f"import shoal; job = shoal.start({str(manifest)!r}); print(); {ending}")
    script.stdout.readline()
    if exit_status:
        script.send_signal(SIGINT)
    assert finished(script)[0] == exit_status
    assert shoal.attach("runs/job").status()["phase"] == "Suspended"
