"""Variables, gradients and waits, against a real master and real ps."""

import threading
from pathlib import Path
from signal import SIGINT, SIGTERM

import numpy as np
import pytest

import shoal
from tests.e2e.helpers import eventually
from tests.python.helpers import finished, on_workers, python

SGD = shoal.Optimizer("sgd", 1)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "f2", "f4", "f8"])
def test_a_variable_holds_what_is_written(client, dtype):
    variable = client.declare("v", [3, 2], dtype, initializer=np.arange(6).reshape(2, 3).T)
    variable.add([[10, 20], [1, 1]], ids=[2, 2])
    variable.assign([[-1, -2]], ids=[0])
    assert client.find("v").pull().dtype == dtype
    assert variable.pull().tolist() == [[-1, -2], [1, 4], [13, 26]]
    assert variable.pull([]).shape == (0, 2)


def test_first_values_are_drawn_as_asked(client):
    uniform = client.declare("u", [1000], initializer=shoal.Uniform(1, center=5)).pull()
    normal = client.declare("n", [1000], initializer=shoal.TruncatedNormal(1, mean=-5)).pull()
    assert 4 <= uniform.min() < 4.1 and 5.9 < uniform.max() < 6
    assert -7 < normal.min() < -6.5 and -3.5 < normal.max() < -3
    late = client.declare("late", [], initializer=3, initialize=False)
    assert not late.is_initialized()
    late.initialize()
    late.add(1)
    assert late.pull() == 4
    late.reset()
    assert late.pull() == 3


def test_hashed_variables_are_written_together_filtered_and_saved(cluster):
    keys, wide_keys = [-(2**63), 7], [[2, -1], [1, 5]]
    with cluster.connect() as client:
        narrow = client.declare("narrow", [0, 1], kind="hashed64")
        wide = client.declare("wide", [0], np.int64, kind="hashed128")
        client.assign((narrow, [[1], [2]], keys), (wide, [3, 4], wide_keys))
        client.add((wide, [10], [[1, 5]]))
        (rows, wide_rows), _ = client.pull((narrow, keys), (wide, [[1, 5], [5, 1]]))
        assert (rows.tolist(), wide_rows.tolist()) == ([[1], [2]], [14, 0])
        narrow.create([8, 9])
        narrow.mark([*keys, 8], "seen", 5)
        narrow.filter("i>seen", 5)
        assert narrow.count_keys() == 3
    assert cluster.finish()["phase"] == "Succeeded"
    saved = shoal.load(cluster.output)
    assert saved.keys("narrow").tolist() == [*keys, 8]
    assert saved.keys("wide").tolist() == [[1, 5], [2, -1]]
    assert saved.weights("wide").tolist() == [14, 3]


def test_gradients_go_through_their_optimizers(client):
    plain, adaptive = client.declare("plain", [2, 1]), client.declare("adaptive", [1])
    gradients = shoal.Gradients()
    gradients.add(plain, [[1], [2]], ids=[1, 1])
    gradients.add(adaptive, [3], optimizer=shoal.Optimizer("adagrad", 5, initial_accumulator=16))
    warming = shoal.Optimizer("sgd", 1, schedule=shoal.Schedule(warmup_steps=4))
    assert client.report(gradients, warming, client.version)
    assert client.version == 1
    assert plain.pull().tolist() == [[0], [-0.75]]
    assert adaptive.pull().item() == pytest.approx(-3)
    assert adaptive.slots() == ["accumulator"]
    assert adaptive.pull_slot("accumulator").item() == 25


def test_a_look_up_is_differentiated(client):
    items = client.declare("items", [0, 1], kind="hashed64", initializer=1)

    def compute(tape):
        pooled = tape.look_up(items, [7, 9, 7], [2, 2, 3], weights=[1, 3, 5], combiner="mean")
        assert pooled.tolist() == [[2], [0], [5]]
        return tape.backward(pooled, tape.look_up(items, [4]) * 2)

    assert client.minimize(SGD, compute) == 1
    assert items.pull([7, 9, 4]).tolist() == [[1 - 1 - 25], [1 - 3], [1 - 2]]


def test_gradients_that_are_too_old_are_computed_again():
    def program(client):
        variable = client.declare("v", [1])
        seen = []

        def compute(tape):
            seen.append(tape.pull(variable).item())
            gradients = shoal.Gradients()
            gradients.add(variable, [1])
            if len(seen) == 1:
                client.report(gradients, SGD, client.version)
            return gradients

        return client.minimize(SGD, compute), seen

    assert on_workers(1, program, training={"mode": "sync", "batchesPerStep": 1}) == [(2, [0, -1])]


def test_workers_keep_step():
    def program(client):
        own = client.worker_index + 1
        total, weight = client.declare("total", [], np.int64), client.declare("weight", [1])
        total.add(own)
        client.barrier()
        seen = total.pull()
        sums = client.all_reduce(np.int32([own, 10]), 0.5)
        rows, indices = client.all_reduce_rows([[own * 1.0]], [own], [4, 1])
        with client.round():
            gradients = shoal.Gradients()
            gradients.add(weight, [own])
            client.report(gradients, SGD, client.version)
        client.finish()
        client.await_finished()
        return [array.tolist() for array in (seen, *sums, rows, indices, weight.pull())]

    assert on_workers(3, program) == [[6, [6, 30], 1.5, [[1], [2], [3]], [1, 2, 3], [-2]]] * 3


def test_a_restore_is_raised_until_the_client_reconnects(cluster, client):
    variable = client.declare("v", [], initializer=1)
    client.save("first")
    variable.add(1)
    client.restore("first")
    assert variable.pull() == 1
    cluster.kill_ps(1)
    with pytest.raises(shoal.RestoredError):
        client.barrier(), client.save()
    client.reconnect()
    cluster.add_ps()
    assert variable.pull() == 1


def test_a_client_is_for_one_thread_at_a_time():
    with shoal.TestCluster(workers=2) as cluster, cluster.connect(0) as client:
        fork = client.fork()
        waiting = threading.Thread(target=client.barrier)
        waiting.start()

        def refusal():
            try:
                return client.version and None
            except shoal.InvalidError as error:
                return str(error)

        assert "fork()" in eventually(refusal)
        assert fork.declare("v", [1]).pull() == 0
        with cluster.connect(1) as other:
            other.barrier()
        waiting.join()
    with pytest.raises(shoal.CancelledError, match="closed"):
        client.refresh()


BAD_CALLS = [
    ("client.find('w')", shoal.NotFoundError, '"w"'),
    ("client.declare('w', [1], np.uint8)", shoal.InvalidError, "but not uint8"),
    ("client.declare('w', [-1])", shoal.InvalidError, "-1"),
    ("client.declare('w', [1], kind='sparse')", shoal.InvalidError, "one of indexed, hashed64"),
    ("client.declare('w', [1], initializer='ones')", shoal.InvalidError, "a Uniform"),
    ("client.declare('w', [1], initializer=[1, 2])", shoal.InvalidError, r"\[2\]"),
    ("client.all_reduce(['a'])", shoal.InvalidError, "arrays must be numbers"),
    ("v.assign([1, 2, 3])", shoal.InvalidError, r"\[3\]"),
    ("v.assign([0.5, 1])", shoal.InvalidError, "are float64, and must be int8"),
    ("v.assign([300, 1])", shoal.InvalidError, "do not all fit int8"),
    ("v.pull([2])", shoal.InvalidError, "2"),
    ("v.pull([[0, 1]])", shoal.InvalidError, r"need \[count\]"),
    ("v.pull(['a'])", shoal.InvalidError, "shoal.keys"),
    ("shoal.Tape(client).backward([1])", shoal.InvalidError, "1 gradients for 0 look-ups"),
    ("shoal.Optimizer(learning_rate='fast')", shoal.InvalidError, "learning_rate must be"),
    ("client.report(shoal.Gradients(), 'adam', 0)", shoal.InvalidError, "optimizer must be of"),
    ("client.minimize(SGD, lambda tape: 1)", shoal.InvalidError, "must give a Gradients"),
]


def test_a_wrong_call_says_why_and_changes_nothing(client):
    v = client.declare("v", [2], np.int8)
    for call, kind, message in BAD_CALLS:
        with pytest.raises(kind, match=message):
            eval(call)
    assert v.pull().tolist() == [0, 0]


def is_asleep(process):
    return ") S " in Path(f"/proc/{process.pid}/stat").read_text()


@pytest.mark.parametrize(
    "wait",
    [
        "client.barrier()",
        "shoal.Client.connect(stranded)",
        "tasks.finish()",
        "shoal.work_on_tasks(stranded, print)",
    ],
)
def test_ctrl_c_ends_a_wait(work, wait):
    script = python(
        f"""
        import shoal, socket
        silent = socket.create_server(("127.0.0.1", 0))
        stranded = shoal.Identity("worker-0", "%s:%d" % silent.getsockname(), "token")
        cluster = shoal.TestCluster(workers=2)
        client = cluster.connect()
        tasks = shoal.TestCluster(spec={work.proof(4)})
        try:
            print()
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
        """,
        cwd=work.folder,
    )
    script.stdout.readline()
    eventually(lambda: is_asleep(script))
    script.send_signal(SIGINT)
    status, printed = finished(script)
    assert (status, printed.split()[0]) == (0, "interrupted"), printed


def test_python_exits_while_a_thread_is_at_work():
    script = python(
        """
        import shoal, threading
        cluster = shoal.TestCluster()
        variable = cluster.connect().declare("v", [1])
        began = threading.Event()
        def pull():
            while variable.pull() == 0:
                began.set()
        threading.Thread(target=pull, daemon=True).start()
        began.wait()
        """
    )
    status, printed = finished(script)
    assert status == 0, printed


def program_job(work, text, **spec):
    script = work.write("program.py", f"import os, sys, shoal\n{text}\nshoal.run_program(main)\n")
    worker = {"command": ["python3", script], "replicas": 1}
    with (work.folder / "log").open("w") as log:
        manifest = {"model": {"type": "custom"}, "worker": worker, "backoffLimit": 0, **spec}
        return work.enter_context(shoal.start(manifest, output=work.output, log=log))


def test_a_program_is_replaced_after_sigterm_and_its_writes_are_kept(work):
    job = program_job(
        work,
        f"""
def main(client):
    starts = client.declare("starts", [], "int64")
    starts.add(1)
    if starts.pull() == 1:
        os.kill(os.getpid(), {int(SIGTERM)})
    sys.exit(0)
""",
    )
    job.wait(60)
    assert shoal.load(work.output).weights("starts") == 2


def test_a_programs_exception_is_logged_and_fails_the_job(work):
    with pytest.raises(shoal.JobFailedError, match="exit status 1"):
        program_job(work, "def main(client): 1 / 0").wait(60)
    assert 'program.py", line 2, in main\n' in (work.folder / "log").read_text()
