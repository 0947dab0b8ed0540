"""A reader that follows docs/log-format.md with a Kafka client and schemas/, and nothing of Berth."""

import json
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition
from jsonschema import Draft202012Validator
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

SCHEMAS = Path(__file__).parents[2] / "schemas"
FILES = {path.name: json.loads(path.read_text()) for path in SCHEMAS.glob("*.json")}
REGISTRY = Registry().with_resources((name, Resource(text, DRAFT202012)) for name, text in FILES.items())
API = FILES["asyncapi.json"]


def validate(record, topic):
    """Raises unless the AsyncAPI document allows this record on this topic."""
    name = API["channels"][topic]["messages"][record["event"]["type"]]["$ref"].rpartition("/")[2]
    Draft202012Validator(API["components"]["messages"][name]["payload"], registry=REGISTRY).validate(record)


def counted(records):
    """The term rule, for (offset, record) pairs from the start of a single-writer topic."""
    term, writer, sequence = None, None, 0
    for offset, record in records:
        if record["event"]["type"] == "term-opened":
            term, writer, sequence = offset, record["writer"], 0
        elif (record["term"], record["writer"]) == (term, writer) and record["sequence"] > sequence:
            sequence = record["sequence"]
            yield record["event"]


async def read(servers, stack, topic):
    """Every record that the topic holds now, validated, with its offset."""
    partition = TopicPartition(API["channels"][topic]["address"].format(stack=stack), 0)
    records = []
    async with AIOKafkaConsumer(bootstrap_servers=servers, auto_offset_reset="earliest") as consumer:
        consumer.assign([partition])
        end = (await consumer.end_offsets([partition]))[partition]
        while await consumer.position(partition) < end:
            message = await consumer.getone()
            records.append((message.offset, json.loads(message.value)))
            validate(records[-1][1], topic)
    return records
