"""Create a stack's topics, or check that those someone else made will do."""

import asyncio
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from berth.events import Topic
from berth.log.interface import LANES, LogRefused
from berth.log.kafka.clients import MAX_MESSAGE_BYTES, Clients, attempt
from berth.log.settings import MIN_RETENTION_HOURS, KafkaSettings

# Never written: a group's members share out its partitions.
LANES_TOPIC = "lanes"
HOUR_MS = 3_600_000


async def prepare_topics(clients: Clients) -> None:
    """Return once every topic of the stack exists and has settings that Berth can work with."""
    settings = clients.settings
    partitions = {settings.qualified(topic): 1 for topic in Topic} | {settings.qualified(LANES_TOPIC): LANES}
    needs = f"Describe and DescribeConfigs on topics prefixed {settings.qualified('')}"
    async with attempt("describe the stack's topics", needs), clients.admin() as admin:
        found = await _describe(admin, list(partitions))
        if missing := {name: count for name, count in partitions.items() if name not in found}:
            await _create(admin, settings, missing)
        # Brokers hear of a new topic one by one.
        while len(configs := await _configs(admin, found)) < len(partitions):
            await asyncio.sleep(0.02)
            found = await _describe(admin, list(partitions))
    problems = [
        f"topic {name} has {problem}"
        for name, count in partitions.items()
        for problem in _problems(len(found[name]), count, configs[name])
    ]
    if problems:
        raise LogRefused("; ".join(problems))


def _exists(code: int) -> bool:
    if code not in (0, errors.UnknownTopicOrPartitionError.errno, errors.LeaderNotAvailableError.errno):
        raise errors.for_code(code)()
    return code == 0


async def _describe(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, list[Any]]:
    """The partitions of each of these topics that exists."""
    topics = await admin.describe_topics(names)
    return {topic["topic"]: topic["partitions"] for topic in topics if _exists(topic["error_code"])}


async def _configs(admin: AIOKafkaAdminClient, topics: dict[str, list[Any]]) -> dict[str, dict[str, str]]:
    replies = await admin.describe_configs(
        [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics]
    )
    return {
        name: {key: value for key, value, *_ in entries}
        for reply in replies
        for code, _, _, name, entries in reply.resources
        if _exists(code)
    }


async def _create(admin: AIOKafkaAdminClient, settings: KafkaSettings, partitions: dict[str, int]) -> None:
    replicas = settings.replication_factor or min(3, len((await admin.describe_cluster())["brokers"]))
    config = {
        "cleanup.policy": "delete",
        "retention.ms": str(round(settings.retention_hours * HOUR_MS)),
        "retention.bytes": "-1",
        # Only whole segments expire.
        "segment.ms": str(HOUR_MS),
        "max.message.bytes": str(MAX_MESSAGE_BYTES),
        # A writer with a wrong clock must not make records expire early.
        "message.timestamp.type": "LogAppendTime",
        "compression.type": "producer",
        "min.insync.replicas": "2" if replicas >= 3 else "1",
        "unclean.leader.election.enable": "false",
    }
    reply = await admin.create_topics(
        [NewTopic(name, count, replicas, topic_configs=config) for name, count in partitions.items()]
    )
    for name, code, message in reply.topic_errors:
        error = errors.for_code(code)
        if error is errors.TopicAuthorizationFailedError:
            raise LogRefused(f"topic {name} does not exist: create it, or give this user Create on it")
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise error(message) if error.retriable else LogRefused(f"cannot create topic {name}: {message}")


def _problems(partitions: int, wanted: int, config: dict[str, str]) -> list[str]:
    problems = [] if partitions == wanted else [f"a partition count of {partitions} and needs {wanted}"]
    if wanted == LANES:
        return problems
    retention = MIN_RETENTION_HOURS * HOUR_MS
    checks = (
        ("cleanup.policy", config["cleanup.policy"] == "delete", "delete"),
        (
            "max.message.bytes",
            int(config["max.message.bytes"]) >= MAX_MESSAGE_BYTES,
            f"{MAX_MESSAGE_BYTES} or more",
        ),
        ("retention.ms", not 0 <= int(config["retention.ms"]) < retention, f"{retention} or more"),
    )
    return problems + [f"{key}={config[key]} and needs {need}" for key, fine, need in checks if not fine]
