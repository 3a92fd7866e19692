"""A service mesh puts an HTTP/2 proxy between members and their master."""

import os
import subprocess

from tests.e2e.data.s3_server import free_ports, is_free
from tests.e2e.helpers import eventually, has_replicas
from tests.e2e.monitoring import running
from tests.e2e.ports import grpc_port, token_of
from tools.job import SHOAL


def test_a_worker_joins_through_nghttpx_and_trains_the_whole_job(work):
    job = work.start(work.proof(2000, worker={"replicas": 0}))
    master = grpc_port(job.wait_for(has_replicas("ps", 1)), "master")
    [port] = free_ports(1)
    proxy = [
        *("/usr/sbin/nghttpx", "--conf=/dev/null", "--single-process", "--no-ocsp"),
        *(f"--frontend=127.0.0.1,{port};no-tls", f"--backend=127.0.0.1,{master};;proto=h2"),
    ]
    work.enter_context(running(*proxy))
    eventually(lambda: not is_free(port))

    def worker(token):
        command = [SHOAL, "worker", "--name=meshed", f"--master=127.0.0.1:{port}"]
        env = {**os.environ, "SHOAL_TOKEN": token}
        return subprocess.run(
            command, cwd=work.folder, env=env, capture_output=True, text=True, timeout=120
        )

    assert "the master refused" in worker("another").stderr
    assert worker(token_of(job)).returncode == 0
    work.assert_exactly_once(job.finish())
