"""A real Apache Kafka broker on loopback. The benchmarks and tests share it."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import itertools
import os
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "shoal"
PATIENCE_SECONDS = 180

# Without slf4j-simple the broker logs nothing, not even why it has stopped.
POM = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.shoal</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>4.1.0</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""

JAVA_FLAGS = [
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]

SETTINGS = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.retention.ms": -1,  # Messages may claim any age.
    "log.index.size.max.bytes": 1 << 20,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    # A broker that was killed may not register again until its old session has run out.
    "broker.session.timeout.ms": 2000,
    "broker.heartbeat.interval.ms": 100,
    "controller.quorum.election.timeout.ms": 100,
}


def install() -> Path:
    """Returns the folder of Kafka's jars, which Maven fetches the first time."""
    jars = CACHE / f"kafka-{hashlib.sha256(POM.encode()).hexdigest()[:16]}"
    if jars.exists():
        return jars
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        Path(scratch, "pom.xml").write_text(POM)
        fetch = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run(fetch, cwd=scratch, check=True)
        try:
            Path(scratch, "jars").rename(jars)
        except OSError:
            if not jars.exists():  # Otherwise another process was quicker.
                raise
    return jars


def _free_ports(count: int) -> list[int]:
    """Below those that the kernel hands out, so nothing else gets one while the broker is down."""

    def is_free(port: int) -> bool:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return True
        return False

    return list(itertools.islice(filter(is_free, random.sample(range(30_000, 32_700), 100)), count))


def _write_properties(path: Path, properties: Mapping[str, object]) -> None:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))


class Broker:
    """A cluster of one node, with its data in `folder`. Leaving its `with` block kills it.

    `listeners` are security protocols, such as SASL_SSL, to listen with besides PLAINTEXT. Each has
    its own entry in `addresses`. `settings` are more of the broker's properties.
    """

    def __init__(
        self,
        folder: Path,
        listeners: tuple[str, ...] = (),
        settings: Mapping[str, object] | None = None,
    ) -> None:
        names = ["CONTROLLER", "PLAINTEXT", *listeners]
        ports = dict(zip(names, _free_ports(len(names)), strict=True))
        self.folder = folder.resolve()
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self.process: subprocess.Popen[bytes] | None = None
        self._port = ports["PLAINTEXT"]

        data = self.folder / "data"
        data.mkdir(parents=True)
        urls = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        protocols = ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in names[1:])]
        own = {
            "log.dirs": data,
            "listeners": urls,
            "advertised.listeners": urls,
            "listener.security.protocol.map": ",".join(protocols),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
        }
        _write_properties(
            self.folder / "server.properties", {**SETTINGS, **own, **(settings or {})}
        )
        # This is all that the node needs of `kafka-storage format`, which would take seconds.
        cluster = base64.urlsafe_b64encode(b"\x01" + os.urandom(15)).decode().rstrip("=")
        identity = {"version": 1, "node.id": 1, "cluster.id": cluster}
        _write_properties(data / "meta.properties", identity)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        """Returns once it leads every partition that it had before."""
        command = ["java", *JAVA_FLAGS, "-cp", f"{install()}/*", "kafka.Kafka", "server.properties"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self._wait_until(self._listens)
        self.admin = AdminClient(self.config())
        self._wait_until(self._leads_all)

    def kill(self) -> None:
        """What it has acknowledged survives, since only the machine's end would lose that."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def config(self, **more: Any) -> dict[str, Any]:
        """A client's settings. An underscore in a name stands for a dot."""
        quiet = {"log_level": 0, "error_cb": lambda _: None}
        quick = {"reconnect.backoff.max.ms": 200, "retry.backoff.ms": 20}
        own = {name.replace("_", "."): value for name, value in more.items()}
        return {"bootstrap.servers": self.address, **quiet, **quick, **own}

    def producer(self, **config: Any) -> Producer:
        """It writes each message once, even across a restart."""
        return Producer(self.config(**{"enable.idempotence": True, **config}))

    def create_topic(self, name: str, partitions: int = 1, **config: str) -> None:
        settings = {key.replace("_", "."): value for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, 1, config=settings)])[name].result()
        self._wait_until(lambda: self.ends(name, partitions))

    def grow_topic(self, name: str, partitions: int) -> None:
        """Adds partitions until there are so many."""
        self.admin.create_partitions([NewPartitions(name, partitions)])[name].result()
        self._wait_until(lambda: self.ends(name, partitions))

    def ends(self, topic: str, partitions: int) -> list[int]:
        """The offset that each partition's next message will get."""
        self.admin.list_topics(topic, timeout=5)  # The client would keep to the leaders it knew.
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        wanted = {TopicPartition(topic, p): latest for p in range(partitions)}
        answers = self.admin.list_offsets(wanted, request_timeout=1)
        return [answers[partition].result().offset for partition in wanted]

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _leads_all(self) -> bool:
        cluster = self.admin.list_topics(timeout=5)
        return bool(cluster.brokers) and all(
            self.ends(name, len(topic.partitions)) for name, topic in cluster.topics.items()
        )

    def _wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(KafkaException):
                if condition():
                    return
            time.sleep(0.02)
        raise RuntimeError(f"the broker is not ready:\n{(self.folder / 'log').read_text()[-5000:]}")
