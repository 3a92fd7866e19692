"""The scenario of test_network_partition.py, which runs it in a network namespace.

    here: master, ps-0, worker   10.0.1.1 --- control --- 10.0.1.2   there: ps-1
                                 10.0.2.1 ---- data ----- 10.0.2.2

The control link goes down and comes back, while a probe pulls from each ps that has ever been
named as the owner of a partition.
"""

import importlib
import itertools
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import grpc

from tests.e2e.helpers import Workspace, eventually
from tools.job import SHOAL

TOKEN = "secret"
CREDENTIALS = (("authorization", f"Bearer {TOKEN}"),)
MASTER = "10.0.1.1:8081"
THERE = "10.0.2.2:9000"


def connect(address, method):
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    return channel.stream_stream(f"/shoal.pb.{method}")


class Probe:
    """Attends the master as a worker without threads, and so learns every route."""

    def __init__(self):
        self.control = importlib.import_module("proto.control_pb2")
        self.ps = importlib.import_module("proto.ps_pb2")
        self.job_id = 0
        self.owners = set()  # Of (partition, ownership, address).
        self.latest = set()
        threading.Thread(target=self.attend, daemon=True).start()

    def reports(self):
        for sequence in itertools.count(1):
            identity = {"name": "probe", "instance": 1}
            yield self.control.Report(
                identity=identity, sequence=sequence, worker={}, protocol="PROTOCOL_CURRENT"
            ).SerializeToString()
            time.sleep(0.1)

    def attend(self):
        attend = connect(MASTER, "Master/Attend")
        for message in attend(self.reports(), metadata=CREDENTIALS, wait_for_ready=True):
            orders = self.control.Orders.FromString(message)
            routes = orders.worker.routes
            self.job_id = orders.job_id
            self.latest = {
                (p, routes.ownerships[p], routes.addresses[o]) for p, o in enumerate(routes.owners)
            }
            self.owners = self.owners | self.latest
            if orders.dismissed:
                return

    def serves(self, partition, ownership, address):
        wanted = {"partitions": [partition], "ownerships": [ownership], "tables": [{"counts": [0]}]}
        request = self.ps.PsRequest(job_id=self.job_id, pulls=[{"slice": wanted}])
        replies = connect(address, "Ps/Exchange")(
            iter([request.SerializeToString()]), metadata=CREDENTIALS, timeout=30
        )
        return self.ps.PsReply.FromString(next(replies)).refusal == self.ps.PsReply.NONE

    def check_one_owner_each(self):
        """Asks the newest first. Once it has served, no earlier owner may."""
        served = set()
        for partition, ownership, address in sorted(self.owners, reverse=True):
            if self.serves(partition, ownership, address):
                assert partition not in served, f"partition {partition} has two owners"
                served.add(partition)
        return served

    def held_there(self):
        return sum(address == THERE for _, _, address in self.latest)


def shell(script, *prefix):
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


def start(*arguments, prefix=(), **options):
    return subprocess.Popen(
        [*prefix, SHOAL, *arguments], env={**os.environ, "SHOAL_TOKEN": TOKEN}, **options
    )


def make_network():
    """Returns the command prefix that runs a program there."""
    holder = subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; exec sleep 600"], stdout=subprocess.PIPE
    )
    holder.stdout.readline()
    there = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
    shell("ip link set lo up")
    for link, subnet in (("control", "10.0.1"), ("data", "10.0.2")):
        shell(f"ip link add name {link} type veth peer name {link} netns {holder.pid}")
        shell(f"ip address add {subnet}.1/24 dev {link}; ip link set dev {link} up")
        shell(f"ip address add {subnet}.2/24 dev {link}; ip link set dev {link} up", *there)
    return there


def main(work):
    sys.path.insert(0, str(work.folder / "generated"))
    there = make_network()
    spec = work.proof(60_000, leaseSeconds=2, output="out", ps={"replicas": 2})
    master = start("master", work.manifest(spec), "--rpc", MASTER, cwd=work.folder)
    join = ("--master", MASTER, "--name")
    start("ps", *join, "ps-0", "--listen", "10.0.2.1:9000", cwd=work.folder)
    start("ps", *join, "ps-1", "--listen", THERE, prefix=there, cwd=work.folder)
    worker = start("worker", *join, "worker-0", cwd=work.folder)
    probe = Probe()
    eventually(lambda: probe.held_there() == 4 and len(probe.check_one_owner_each()) == 8)

    shell("ip link set dev control down", *there)
    eventually(
        lambda: len(probe.check_one_owner_each()) == 8 and probe.latest and not probe.held_there()
    )
    worker.terminate()  # So that the job is still running when the link is back.
    assert worker.wait() == 0
    shell("ip link set dev control up", *there)
    eventually(lambda: len(probe.check_one_owner_each()) == 8 and probe.held_there() == 4)

    start("worker", *join, "worker-1", cwd=work.folder)
    assert master.wait() == 0
    work.assert_exactly_once(json.loads((work.output / "status.json").read_text()))


if __name__ == "__main__":
    main(Workspace(Path(sys.argv[1])))
