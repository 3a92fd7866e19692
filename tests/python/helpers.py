import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import shoal


def python(text, *arguments, **popen):
    """Starts a script in another interpreter."""
    command = [sys.executable, "-u", "-c", textwrap.dedent(text), *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen
    )


def finished(process):
    """Its exit status, and all that it printed."""
    try:
        printed = "".join(process.communicate(timeout=300))
    finally:
        process.kill()
    return process.returncode, printed


def on_workers(count, program, **spec):
    """What `program(client)` returns on each worker of a cluster, each on a thread of its own."""

    def play(index):
        with cluster.connect(index) as client:
            return program(client)

    with (
        shoal.TestCluster(workers=count, spec={"ps": {"partitions": 4}, **spec}) as cluster,
        ThreadPoolExecutor(count) as pool,
    ):
        return list(pool.map(play, range(count)))
