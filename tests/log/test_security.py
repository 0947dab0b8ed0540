"""TLS, SASL and ACLs, on one broker that denies whatever was not granted."""

import logging
import re
import secrets
import traceback
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import pytest
import trustme
from aiokafka.admin import NewTopic
from aiokafka.protocol.admin import CreateAclsRequest

from berth.events import Topic
from berth.log.interface import LogError, LogRefused
from berth.log.kafka import open_kafka
from berth.log.settings import KafkaSettings
from berth.stage import Start
from berth_binder.stage import Binder
from berth_filter_scorer.stage import FilterScorer
from berth_queue_sorter.stage import QueueSorter
from berth_replica_assigner.stage import ReplicaAssigner
from berth_testbed.secure_kafka import SecureKafka
from berth_testbed.waiting import eventually
from berth_watcher.stage import Watcher
from tests.log.helpers import administering, delete_topic, next_lanes, take

MANUAL = (Path(__file__).parents[2] / "docs" / "kafka.md").read_text()
WRITTEN_BY_ALL = re.findall(r"`berth\.([a-z-]+)`", re.search(r"^- `Write` on .*", MANUAL, re.M)[0])
# The manual's own table: the topics that each service reads and writes.
SERVICES = {
    service: (reads.split(", "), writes.split(", ") + WRITTEN_BY_ALL)
    for service, reads, writes in re.findall(r"^\| ([a-z-]+) \| ([a-z, ]+) \| ([a-z, ]+) \|$", MANUAL, re.M)
}
PASSWORD = "correct-horse-battery"
# Numbers from Kafka's protocol.
TOPIC, GROUP = 2, 3
LITERAL, PREFIXED = 3, 4
ALL, READ, WRITE, DESCRIBE, DESCRIBE_CONFIGS = 2, 3, 4, 8, 10
ALLOW = 3


@pytest.fixture(scope="module")
def broker():
    with SecureKafka(dict.fromkeys([*SERVICES, "alice"], PASSWORD)) as broker:
        yield broker


@pytest.fixture
def as_user(broker, stack):
    def settings(user, **changes):
        scram = {"sasl_mechanism": "SCRAM-SHA-512", "username": user, "password": PASSWORD}
        return KafkaSettings(broker.addresses["SASL"], stack, ca_file=broker.ca_file, **scram | changes)

    return settings


@pytest.fixture
def grant(broker, stack):
    async def grant(user, operation, *names, kind=TOPIC):
        """An empty name stands for the stack's whole prefix."""
        async with administering(broker) as admin:
            for name in names:
                pattern = LITERAL if name else PREFIXED
                acl = CreateAclsRequest(
                    kind, f"{stack}.{name}", pattern, f"User:{user}", "*", operation, ALLOW
                )
                assert (await admin._send_request(acl)).creation_responses[0][0] == 0
            # The broker applies changes in order, so once it has this topic it has the ACLs.
            barrier = secrets.token_hex(8)
            await admin.create_topics([NewTopic(barrier, 1, 1)])

            async def is_applied():
                return barrier in await admin.list_topics()

            await eventually(is_applied)

    return grant


@pytest.fixture
async def owner(broker, stack):
    """Creates the stack's topics, with one record in each."""
    async with open_kafka(KafkaSettings(broker.address, stack)) as log:
        for topic in Topic:
            await log.append(topic, [b"first"])
        yield log


async def round_trip(settings):
    async with open_kafka(settings) as log:
        [offset] = await log.append(Topic.CLUSTER, [b"hello"])
        [record] = await log.fetch(Topic.CLUSTER, range(offset, offset + 1))
        return record.value


async def test_tls_mutual_tls_and_sasl_each_carry_records(broker, stack, as_user, grant):
    await grant("alice", ALL, "")
    cert, key = broker.client_certificate("alice")
    for settings in (
        KafkaSettings(broker.addresses["MTLS"], stack, ca_file=broker.ca_file, cert_file=cert, key_file=key),
        KafkaSettings(broker.addresses["TLS"], stack, ca_file=broker.ca_file),
        as_user("alice"),
        as_user("alice", sasl_mechanism="PLAIN"),
    ):
        assert await round_trip(settings) == b"hello"


async def test_a_wrong_security_setting_is_named_and_no_password_is(broker, stack, as_user, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    stranger = tmp_path / "stranger.pem"
    trustme.CA().cert_pem.write_to_path(stranger)
    cert, _ = broker.client_certificate("alice")
    tls = KafkaSettings(broker.addresses["TLS"], stack, ca_file=broker.ca_file)
    wrong = PASSWORD + "-staple"
    cases = [
        (as_user("alice", password=wrong), LogRefused, "refused the password of user 'alice'"),
        (as_user("alice", password=wrong, sasl_mechanism="PLAIN"), LogRefused, "refused the password"),
        (as_user("nobody"), LogRefused, "refused the password of user 'nobody'"),
        (as_user("alice", sasl_mechanism="SCRAM-SHA-256"), LogRefused, "does not offer SASL SCRAM-SHA-256"),
        (replace(as_user("alice"), servers=tls.servers), LogRefused, "does not offer SASL"),
        (replace(tls, ca_file=stranger), LogRefused, "is not trusted"),
        (replace(tls, ca_file=None, tls=True), LogRefused, "is not trusted"),
        (replace(tls, servers=tls.servers.replace("127.0.0.1", "localhost")), LogRefused, "mismatch"),
        (replace(tls, ca_file=tmp_path / "absent.pem"), LogRefused, "cannot load the Kafka CA file .*absent"),
        (replace(tls, cert_file=cert), LogRefused, "cannot load the Kafka client certificate"),
        (replace(tls, servers=broker.addresses["MTLS"]), LogError, "client certificate"),
        (replace(tls, servers=broker.addresses["SASL"]), LogError, "does it need SASL"),
        (replace(tls, servers=broker.address), LogError, "check the TLS settings"),
        (replace(tls, ca_file=None), LogError, "check the TLS settings"),
    ]
    for settings, kind, message in cases:
        with pytest.raises(kind, match=message) as failure:
            await round_trip(settings)
        assert PASSWORD not in "".join(traceback.format_exception(failure.value)) + repr(settings)
    assert PASSWORD not in caplog.text


def test_the_manual_covers_every_service():
    assert list(SERVICES) == ["watcher", "queue-sorter", "filter-scorer", "replica-assigner", "binder"]


def test_the_manual_describes_and_creates_every_topic():
    assert re.findall(r"^\| `berth\.([a-z-]+)` \| 1 \|", MANUAL, re.M) == list(Topic)
    assert re.search(r"for topic in (.*); do", MANUAL)[1].split() == list(Topic)


@pytest.mark.parametrize("stage", [Watcher, QueueSorter, FilterScorer, ReplicaAssigner, Binder])
def test_the_documented_acls_are_what_each_stage_uses(stage):
    reads = {*stage.reads, *([stage.writes] if stage.single else [])}
    writes = {stage.writes, Topic.DEAD_LETTERS, Topic.STATUS}
    if Start.SNAPSHOT in stage.reads.values():
        reads.add(Topic.SNAPSHOTS)
    if stage is Watcher:
        writes.add(Topic.SNAPSHOTS)
    assert list(map(set, SERVICES[stage.name])) == [reads, writes]


@pytest.mark.parametrize("service", SERVICES)
async def test_the_documented_acls_suffice(service, owner, as_user, grant):
    reads, writes = SERVICES[service]
    await grant(service, DESCRIBE, "")
    await grant(service, DESCRIBE_CONFIGS, "")
    await grant(service, READ, "lanes", *reads)
    await grant(service, READ, service, kind=GROUP)
    await grant(service, WRITE, *writes)
    async with open_kafka(as_user(service)) as log, log.join(service, 1) as member:
        assert await next_lanes(member) == {0}
        await member.save("mark")
        assert await member.marks() == {0: "mark"}
        assert [await log.span(topic) for topic in Topic] == [range(1)] * len(Topic)
        async with aclosing(log.follow(dict.fromkeys(map(Topic, reads), 0))) as lists:
            assert {record.topic for record in await take(lists, len(reads))} == set(reads)
        for topic in writes:
            assert await log.append(Topic(topic), [b"second"]) == [1]


async def test_each_missing_acl_is_named(broker, stack, owner, as_user, grant):
    async def refused(needs, action):
        with pytest.raises(LogRefused, match=needs):
            async with open_kafka(as_user("alice")) as log:
                await action(log)

    async def save_a_mark(log):
        async with log.join("binder", 1) as member:
            await next_lanes(member)
            await member.save("mark")

    def write(log):
        return log.append(Topic.DECISIONS, [b"place"])

    def follow(log):
        return take(log.follow({Topic.CLUSTER: 1, Topic.BATCHES: 0}), 1)

    await refused(f"Describe and DescribeConfigs on topics prefixed {stack}.", write)
    await grant("alice", DESCRIBE, "")
    await refused("DescribeConfigs", write)
    await grant("alice", DESCRIBE_CONFIGS, "")
    await grant("alice", READ, "cluster")
    await refused(f"needs Read on topic {stack}.batches$", follow)
    await refused(f"needs Write on topic {stack}.decisions", write)
    await grant("alice", WRITE, "outcomes")
    await refused(f"needs Write on topic {stack}.decisions", write)
    await refused(f"needs Read on group {stack}.binder", save_a_mark)
    await grant("alice", READ, "binder", kind=GROUP)
    await refused(f"on topic {stack}.lanes", save_a_mark)
    await delete_topic(broker, f"{stack}.outcomes")
    await refused(f"topic {stack}.outcomes does not exist: create it, or give this user Create", write)


async def test_a_deleted_topic_is_an_error_and_does_not_return_with_the_brokers_defaults(
    broker, stack, owner
):
    async with aclosing(owner.follow({Topic.CLUSTER: 0, Topic.BATCHES: 0})) as lists:
        await take(lists, 2)
        await delete_topic(broker, f"{stack}.cluster")
        with pytest.raises(LogError, match=f"has not served {stack}.cluster"):
            await take(lists, 1)
    assert await round_trip(KafkaSettings(broker.address, stack)) == b"hello"
