"""The event files of an output, as TensorBoard reads them."""

import time
from signal import SIGINT, SIGKILL

from tests.e2e.event_files import assert_tells_the_whole_job, reader_of, scalars
from tests.e2e.helpers import contents, eventually, merged, small_deepfm

OFTEN = {"checkpoint": {"everySeconds": 0.1}}


def event_files(work):
    return sorted(path for path in work.output.glob("tensorboard/*") if ".part-" not in path.name)


def test_a_reader_follows_a_job_through_a_new_master_a_resume_and_more_epochs(work, clicks):
    # On held-out records, a few epochs would overfit so far that the job fails.
    seen = {"eval": [str(min(clicks.glob("train-*")))]}
    spec = small_deepfm(clicks, data=seen, training={"epochs": 1000}, **OFTEN)
    began = time.monotonic()
    job = work.start(spec)
    eventually(lambda: event_files(work))
    following = reader_of(work.output)
    following.Reload()
    job.signal(job.wait_for(lambda status: status["evaluations"])["master"]["pid"], SIGKILL)
    job.wait_for(lambda status: status["master"]["restarts"] and len(status["evaluations"]) > 1)
    job.process.send_signal(SIGINT)
    epoch = job.finish(exit_status=130)["epoch"]
    following.Reload()
    for epochs in (epoch + 1, epoch + 2):
        final = work.train(merged(spec, {"training": {"epochs": epochs}}))
        logged = scalars(following)
        assert_tells_the_whole_job(logged, final)

    assert logged == scalars(reader_of(work.output))
    assert {"train/staleness", "train/recordsPerSecond", "replicas/workers", "replicas/ps"} < set(
        logged
    )
    masters = 4  # Each may write a first file, a last, and one for every ten seconds.
    assert len(event_files(work)) <= 2 * masters + (time.monotonic() - began) / 10


def test_a_finished_job_that_is_run_again_logs_nothing(work):
    spec = work.proof(1000)
    work.train(spec)
    before = contents(work.output / "tensorboard")
    work.train(spec)
    assert contents(work.output / "tensorboard") == before != {}


def test_a_job_that_starts_afresh_removes_only_a_jobs_files(work):
    (work.output / "tensorboard").mkdir(parents=True)
    old = "out/tensorboard/events.out.tfevents.000000000000-00000000"
    gone = [work.write(old + end, "") for end in ("9000", "0001.part-1")]
    mine = work.write("out/tensorboard/events.out.tfevents.1700000000.host-1", "")
    final = work.train(work.proof(1000))
    assert [path.exists() for path in (*gone, mine)] == [False, False, True]
    assert scalars(reader_of(work.output))["train/records"][-1] == (final["modelVersion"], 1000)
