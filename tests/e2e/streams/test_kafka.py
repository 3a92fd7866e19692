"""Streams from a real Kafka broker."""

import itertools
import json
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from signal import SIGINT

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from tests.e2e import certificates, formats
from tests.e2e.chaos import FAULTS, FRAGILE, torment
from tests.e2e.helpers import (
    Workspace,
    assert_fails,
    attempt,
    digest,
    eventually,
    has_replicas,
    merged,
    predictions,
)
from tests.e2e.streams import schema_registry
from tools.job import shoal
from tools.kafka import Broker

PASSWORD = "tide-and-time-4711"
LOGIN = {"KAFKA_PASSWORD": PASSWORD}
TOPIC_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return certificates.issue(tmp_path_factory.mktemp("kafka") / "tls", "broker,IP:127.0.0.1")


@pytest.fixture(scope="module")
def broker(tmp_path_factory, tls):
    (tls / "both.pem").write_text((tls / "tls.key").read_text() + (tls / "tls.crt").read_text())
    modules = "org.apache.kafka.common.security"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tls / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": tls / "ca.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_shoal="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            f"{modules}.scram.ScramLoginModule required;"
        ),
    }
    with Broker(tmp_path_factory.mktemp("broker"), ("SSL", "SASL_SSL"), settings) as running:
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("shoal", scram, PASSWORD.encode())
        running.admin.alter_user_scram_credentials([user])["shoal"].result()
        yield running


class Topic:
    """A new topic, which a test fills with messages of its own or with the proof job's records."""

    def __init__(self, broker, partitions=1):
        self.broker, self.partitions = broker, partitions
        self.name = f"topic-{next(TOPIC_NUMBERS)}"
        self.wanted, self.unwanted = [], []
        broker.create_topic(self.name, partitions)
        self.producer = self.connect()

    def connect(self, **config):
        producer = self.broker.producer(**config)
        producer.list_topics(self.name)  # Or else it would look the topic up a second later.
        return producer

    def grow(self, partitions):
        self.partitions = partitions
        self.broker.grow_topic(self.name, partitions)
        self.producer.list_topics(self.name)

    def send(self, messages, producer=None, **options):
        producer = self.producer if producer is None else producer
        for i, message in enumerate(messages):
            producer.produce(self.name, message, **{"partition": i % self.partitions, **options})
        assert producer.flush(180) == 0

    def add(self, count, is_wanted=True, **options):
        first = len(self.wanted) + len(self.unwanted)
        ids = [f"{self.name}-{i}" for i in range(first, first + count)]
        (self.wanted if is_wanted else self.unwanted).extend(ids)
        self.send((f'{{"id": "{one}", "label": 1}}' for one in ids), **options)

    def ends(self):
        return self.broker.ends(self.name, self.partitions)

    def source(self, until="caughtUp", **kafka):
        own = {"brokers": [self.broker.address], "topics": [self.name], "group": self.name}
        return {"stream": {"kafka": own | kafka, "until": until}, "train": []}

    def proof(self, work, until="caughtUp", **kafka):
        changes = {"training": {"batchSize": 32}, "publish": {"everySeconds": 0.2}}
        return work.proof(0, data=self.source(until, **kafka), **changes)

    def is_trained(self, status):
        return status["records"]["trained"] >= len(self.wanted)

    def group_offsets(self, group=None):
        partitions = [TopicPartition(self.name, number) for number in range(self.partitions)]
        # There is no answer while the broker has no coordinator, and the admin client may crash.
        config = self.broker.config(**{"group.id": group or self.name})
        with closing(Consumer(config)) as monitor, suppress(KafkaException):
            return [one.offset for one in monitor.committed(partitions, timeout=10)]
        return None


def assert_exactly_once(work, final, *topics):
    """The wanted records were trained once, and the others never."""
    wanted = [one for topic in topics for one in topic.wanted]
    unwanted = [one for topic in topics for one in topic.unwanted]
    ids = work.write("ids.csv", "id,label\n" + "".join(f"{one},1\n" for one in wanted + unwanted))
    predicted = [float(row["prediction"]) for row in predictions(work.output, ids)]
    assert Counter(predicted[: len(wanted)]) == {0.25: len(wanted)}
    assert set(predicted[len(wanted) :]) <= {0}
    assert final["records"]["trained"] == len(wanted)


def stop(job):
    job.process.send_signal(SIGINT)
    return job.finish(exit_status=130)


def make_records(count):
    rng = random.Random(1)
    cities = ["Oslo", "São Paulo", 'The "Big" Apple', "Washington, D.C.", "two\nlines", None]
    return [
        {
            "clicked": int(rng.random() < 0.3),
            "price": rng.choice([None, rng.randrange(-4000, 4000) / 4]),
            "shop": rng.randrange(-5, 15) * 10**12,
            "city": rng.choice(cities),
            "tags": rng.sample(["red", "new", "big"], rng.randrange(4)),
        }
        for _ in range(count)
    ]


RECORDS = make_records(1200)
SPEC = {
    "data": {
        "label": {"columns": ["clicked"]},
        "features": [
            {"type": "numeric", "columns": ["price"]},
            {"type": "categorical", "columns": ["shop", "city"]},
            {"type": "categorical", "columns": ["tags"], "separator": "|"},
        ],
    },
    "model": {"type": "deepfm", "embeddingDim": 4, "hidden": [8]},
    "training": {"mode": "sync", "batchSize": 16},
    "ps": {"partitions": 4},
}


def digest_from_a_file(work, spec, records):
    (work.folder / "files").mkdir()
    (work.folder / "files/a.jsonl").write_bytes(formats.json_lines(records))
    stream = {"folder": "files", "until": "caughtUp", "settleSeconds": 0}
    final = work.train(merged(spec, {"data": {"stream": stream}}), work.folder / "of-file")
    assert final["records"]["trained"] == len(records)
    return digest(work.folder / "of-file")


@pytest.fixture(scope="module")
def from_a_file(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("file")) as work:
        return digest_from_a_file(work, SPEC, RECORDS)


def csv_line(record):
    return formats.delimited([record]).partition(b"\n")[2]


@pytest.mark.parametrize(
    ("encode", "data", "compression"),
    [
        (json.dumps, {}, "zstd"),
        (csv_line, {"columns": list(RECORDS[0])}, "lz4"),
        (formats.tf_example, {"format": "tfrecord"}, "snappy"),
    ],
    ids=["json", "csv", "tf.Example"],
)
def test_messages_give_the_same_model_as_a_file(
    work, broker, from_a_file, encode, data, compression
):
    topic = Topic(broker)
    topic.send(map(encode, RECORDS), topic.connect(compression_type=compression))
    work.train(merged(SPEC, {"data": topic.source() | data}))
    assert digest(work.output) == from_a_file


def avro_record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": listed}


def test_avro_of_two_schemas_gives_the_same_model_as_a_file(work, broker):
    fields = {
        "clicked": "int",
        "price": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}],
        "shop": "long",
        "city": ["string", "null"],
        "tags": {"type": "array", "items": "string"},
        "user": ["null", avro_record("User", age="float", member="boolean")],
        "likes": {"type": "map", "values": "double"},
        "device": {"type": "enum", "name": "Device", "symbols": ["phone", "desk"]},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
    }
    newer = dict(reversed(fields.items())) | {"friend": "User", "coupon": "string"}
    features = [
        {"type": "numeric", "columns": ["user.age"]},
        {"type": "categorical", "columns": ["user.member", "device", "coupon"]},
        {"type": "map", "columns": ["likes"]},
        {"type": "time", "columns": ["at"], "parts": ["hour", "weekday"]},
    ]
    spec = merged(SPEC, {"data": {"features": SPEC["data"]["features"] + features}})
    rng = random.Random(2)
    topic = Topic(broker)
    with schema_registry.serving(f"shoal:{PASSWORD}") as registry:
        old, new = (registry.encoder(avro_record("Click", **one)) for one in (fields, newer))
        records, messages = [], []
        for i, plain in enumerate(RECORDS):
            user = {"age": rng.randrange(160) / 2, "member": rng.random() < 0.5}
            at = datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=37 * i)
            record = plain | {
                "user": rng.choice([None, user]),
                "likes": dict.fromkeys(plain["tags"], rng.choice([0.5, 2.0])),
                "device": rng.choice(["phone", "desk"]),
                "at": at.isoformat(),
                **({"friend": user, "coupon": f"c{i % 7}"} if i % 2 else {}),
            }
            records.append(record)
            typed = {"at": at, "price": None if plain["price"] is None else Decimal(plain["price"])}
            messages.append((new if i % 2 else old)(record | typed))
        topic.send(messages)
        login = {"url": registry.url, "username": "shoal", "passwordEnv": "KAFKA_PASSWORD"}
        from_kafka = merged(spec, {"data": topic.source(schemaRegistry=login)})

        registry.outages = 1
        work.start(from_kafka, env=os.environ | LOGIN).finish()
        assert digest(work.output) == digest_from_a_file(work, spec, records)

        def validate(password):
            return attempt("validate", work.manifest(from_kafka), env={"KAFKA_PASSWORD": password})

        assert_fails(validate("wrong"), 1, "schemaRegistry", "answered 401")
        topic.send([messages[0][:-1], b"\0\0\0\0\7", b"{}"])
        done = work.attempt(merged(from_kafka, {"data": {"maxBadRecords": 3}}), env=LOGIN)
        assert_fails(
            done,
            0,
            "offset 1200: does not match its Avro schema",
            "offset 1201: names the schema 7, which",
            "offset 1202: does not begin with a schema registry's header",
        )


def test_a_rerun_takes_what_is_new_in_every_topic(work, broker):
    first, second = Topic(broker, 3), Topic(broker, 2)
    first.add(1000)
    second.add(1)
    spec = first.proof(work, topics=[first.name, second.name])
    del spec["data"]["stream"]["kafka"]["group"]
    assert "so are the first records of its stream (1,001 in" in shoal(
        "validate", work.manifest(spec)
    )
    work.train(spec)
    assert work.train(spec)["records"]["trained"] == 1001

    second.grow(3)
    second.add(50)
    first.send([None] * 6, key="a tombstone")
    assert_exactly_once(work, work.train(spec), first, second)
    eventually(lambda: first.group_offsets("shoal-job") == first.ends())


def test_a_job_may_start_at_a_time(work, broker):
    topic = Topic(broker, 3)
    noon = int(datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp() * 1000)
    topic.add(300, is_wanted=False, timestamp=noon - 1)
    topic.add(100, partition=0, timestamp=noon)
    topic.add(100, partition=1, timestamp=noon + 1)
    final = work.train(topic.proof(work, start="2024-03-01T12:00:00Z"))
    assert_exactly_once(work, final, topic)


def test_a_running_job_follows_partitions_transactions_and_an_outage(work, broker):
    topic = Topic(broker, 2)
    topic.add(100, is_wanted=False)
    job = work.start(topic.proof(work, "forever", start="latest"))
    eventually(lambda: topic.group_offsets() == [50, 50])
    topic.add(1000)
    job.wait_for(topic.is_trained)

    topic.grow(4)
    topic.add(100)
    job.wait_for(topic.is_trained)

    # Each of these ranges ends in offsets that hold no record.
    writer = topic.connect(transactional_id=topic.name)
    writer.init_transactions()
    for commits in (True, False, True, False):
        writer.begin_transaction()
        topic.add(100, is_wanted=commits, producer=writer)
        writer.commit_transaction() if commits else writer.abort_transaction()
        job.wait_for(topic.is_trained)
    topic.send([None] * 4, key="a tombstone")
    eventually(lambda: topic.group_offsets() == topic.ends())

    # An open transaction holds up its own partition, and no other.
    writer.begin_transaction()
    topic.add(100, is_wanted=False, producer=writer, partition=0)
    topic.add(100, partition=1)
    job.wait_for(topic.is_trained)
    topic.add(100, partition=0)
    writer.abort_transaction()
    job.wait_for(topic.is_trained)

    broker.kill()
    try:
        waiting = job.wait_for(lambda status: "waiting for the stream's source" in str(status))
    finally:
        broker.start()
    assert waiting["phase"] == "Running"
    assert broker.address in waiting["message"]
    topic.add(100)
    job.wait_for(lambda status: topic.is_trained(status) and not status["message"])
    eventually(lambda: topic.group_offsets() == topic.ends())
    final = stop(job)
    assert final["stream"]["lagRecords"] == 0
    assert_exactly_once(work, final, topic)


def secure(topic, work, tls, mechanism, until="caughtUp"):
    return topic.proof(
        work,
        until,
        brokers=[topic.broker.addresses["SASL_SSL"]],
        tls={"caFile": str(tls / "ca.crt")},
        sasl={"mechanism": mechanism, "username": "shoal", "passwordEnv": "KAFKA_PASSWORD"},
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_login_works_and_its_password_shows_nowhere(work, broker, tls, mechanism):
    topic = Topic(broker)
    topic.add(1000)
    spec = secure(topic, work, tls, mechanism, "forever")
    with (work.folder / "log").open("w") as log:
        job = work.start(spec, env=os.environ | LOGIN, stderr=log)
        shown = [job.wait_for(topic.is_trained), job.events(), final := stop(job)]
    assert_exactly_once(work, final, topic)
    assert PASSWORD not in str(shown)
    for path in filter(os.path.isfile, work.folder.rglob("*")):
        assert PASSWORD.encode() not in path.read_bytes(), path


def test_a_refusal_at_the_start_says_what_is_wrong(work, broker, tls):
    topic = Topic(broker)
    topic.add(10)
    spec = secure(topic, work, tls, "PLAIN")
    refused = work.attempt(spec, env={"KAFKA_PASSWORD": "not-" + PASSWORD})
    assert_fails(refused, 1, broker.addresses["SASL_SSL"], "Invalid username or password")
    assert PASSWORD not in refused.stdout + refused.stderr
    assert "LoginRefused" in (work.output / "status.json").read_text()

    def validate(spec, **environment):
        return attempt("validate", work.manifest(spec), env=environment)

    assert_fails(validate(spec), 1, "sasl.passwordEnv: the environment has no such variable")
    other = certificates.issue(work.folder / "other")
    assert_fails(validate(secure(topic, work, other, "PLAIN"), **LOGIN), 1, "certificate verify")
    assert_fails(validate(topic.proof(work, topics=["absent"])), 1, "has no topic absent")

    mutual = {"caFile": "ca.crt", "certificateFile": "tls.crt", "keyFile": "tls.key"}
    mutual = {field: str(tls / name) for field, name in mutual.items()}
    known = topic.proof(work, brokers=[broker.addresses["SSL"]], tls=mutual)
    assert "(10 in topic" in validate(known).stdout


def test_lost_records_fail_the_job_until_they_are_skipped(work, broker):
    topic = Topic(broker)
    topic.add(200)
    spec = topic.proof(work)
    work.train(spec)
    topic.add(100, is_wanted=False)
    [deleted] = broker.admin.delete_records([TopicPartition(topic.name, 0, 250)]).values()
    deleted.result()
    failed = work.start(spec).finish(exit_status=1)
    assert failed["reason"] == "RecordsLost"
    assert f"topic {topic.name}, partition 0, offsets 200 to 249" in failed["message"]

    shoal("rollback", work.output, "--to", "latest", "--skip-until", "now")
    topic.add(100)
    assert_exactly_once(work, work.train(spec), topic)


def test_a_topic_that_is_made_anew_is_noticed(work, broker):
    topic = Topic(broker, 2)
    topic.add(1000)
    spec = topic.proof(work, "forever")
    job = work.start(spec)
    eventually(lambda: topic.group_offsets() == [500, 500])
    broker.admin.delete_topics([topic.name])[topic.name].result()
    job.wait_for(lambda status: f"has no topic {topic.name}" in status["message"])
    broker.create_topic(topic.name, 1)
    job.wait_for(lambda status: "has 1 partition, but the job has read from 2" in status["message"])
    job.process.send_signal(SIGINT)
    job.process.wait()  # It is suspended, or on a slow machine has failed by now.

    shoal("rollback", work.output, "--to", "latest", "--skip-until", "now")
    work.train(topic.proof(work))
    topic.producer = topic.connect()
    topic.grow(2)
    topic.add(100)
    assert_exactly_once(work, work.train(topic.proof(work)), topic)


def test_large_messages_are_read_a_few_at_a_time(work, broker):
    topic = Topic(broker, 2)
    topic.wanted = [f"large-{i}" for i in range(400)]
    padded = (json.dumps({"id": one, "label": 1}) + " " * 100_000 for one in topic.wanted)
    topic.send(padded, topic.connect(compression_type="lz4"))
    assert_exactly_once(work, work.train(topic.proof(work)), topic)


def test_a_bad_record_is_named_and_may_be_allowed(work, broker):
    topic = Topic(broker, 2)
    topic.add(200)
    topic.send([b'{"id": "a", "label"'], partition=1)
    spec = topic.proof(work)
    place = f"topic {topic.name}, partition 1, offset 100: is not a JSON object"
    assert_fails(attempt("validate", work.manifest(spec)), 1, place)
    failed = work.start(spec).finish(exit_status=1)
    assert failed["reason"] == "BadData"
    assert place in failed["message"]

    lenient = merged(spec, {"data": {"maxBadRecords": 1}})
    final = work.train(lenient)
    assert final["records"]["skipped"] == 1
    assert_exactly_once(work, final, topic)

    topic.send([b"\xff"], partition=0)
    assert_fails(work.attempt(lenient), 1, "partition 0, offset 100: is not UTF-8", "in a million")


def test_workers_share_one_partition(work, broker):
    topic = Topic(broker)
    job = work.start(merged(topic.proof(work, "forever"), {"worker": {"replicas": 3}}))
    job.wait_for(has_replicas("workers", 3))
    members = [{"records": 0}]
    while not all(member["records"] for member in members):
        assert len(topic.wanted) < 500_000, members
        topic.add(50_000)
        members = job.wait_for(topic.is_trained)["workers"]["members"]
    assert_exactly_once(work, stop(job), topic)


def torment_with_a_restart(job, broker, seed):
    """With an odd seed it comes amid the other faults, and otherwise after them."""
    job.wait_for(lambda status: status["records"]["trained"] > 0)
    with ThreadPoolExecutor() as pool:
        faults = pool.submit(torment, job, seed)
        if seed % 2 == 0:
            wait([faults])
        broker.restart()
        return faults.result()


def test_async_is_exactly_once_under_faults(work, broker, rarer_seed):
    """Records keep coming, so that the faults hit the reading as well as the training."""
    topic = Topic(broker, 3)
    topic.add(2000)
    job = work.start(merged(topic.proof(work, "forever"), FRAGILE))
    with ThreadPoolExecutor() as pool:
        faults = pool.submit(torment_with_a_restart, job, broker, rarer_seed)
        while not wait([faults], timeout=0.05).done:
            topic.add(300)
    assert faults.result() == FAULTS
    job.wait_for(topic.is_trained)
    eventually(lambda: topic.group_offsets() == topic.ends())
    assert_exactly_once(work, stop(job), topic)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, broker):
    """A job of several portions, and the digest that it gives."""
    topic = Topic(broker, 5)
    lines = [json.dumps(record) for record in RECORDS]
    topic.send(lines * 70)
    spec = merged(SPEC, {"data": topic.source(), "publish": {"everySeconds": 0.3, "gate": False}})
    with Workspace(tmp_path_factory.mktemp("undisturbed")) as work:
        assert work.train(spec)["records"]["trained"] == len(lines) * 70
        return spec, digest(work.output)


def test_sync_gives_the_same_bits_under_faults(work, broker, undisturbed, rarer_seed):
    spec, expected = undisturbed
    job = work.start(merged(spec, FRAGILE))
    assert torment_with_a_restart(job, broker, rarer_seed) >= FAULTS / 2
    job.finish()
    assert digest(work.output) == expected
