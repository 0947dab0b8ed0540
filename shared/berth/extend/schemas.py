"""Describe the log for readers in any language: `python -m berth.extend.schemas DIRECTORY`.

Descriptions are the docstrings and field comments in the source, so they are written once and cost a
running stage nothing.
"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from berth.events import FORMAT, Envelope, StoredEvent, Topic
from berth.runner.sequencer import SINGLE_WRITER_TOPICS

Json = dict[str, Any]

EVENTS: dict[str, type[BaseModel]] = {
    event.model_fields["type"].default: event for event in get_args(StoredEvent)
}
# What each topic is for, and its events other than the opening of a term.
_TOPICS = {
    Topic.CLUSTER: ("Changes in the cluster, from the watcher.", ["facts"]),
    Topic.SNAPSHOTS: (
        "The whole cluster, for start-up, from the watcher.",
        ["snapshot-part", "snapshot-end"],
    ),
    Topic.BATCHES: ("Pending pods in the order to place them, from the queue-sorter.", ["batch"]),
    Topic.CANDIDATES: ("Each batch's screened nodes, from the filter-scorers.", ["candidates"]),
    Topic.OPINIONS: ("Vetoes and scores, from inline stages.", ["opinion"]),
    Topic.DECISIONS: ("Placements, preemptions and rejections, from the replica-assigner.", ["decisions"]),
    Topic.OUTCOMES: ("What the API server said to each decision, from the binders.", ["outcomes"]),
    Topic.DEAD_LETTERS: ("Pointers to records that a stage could not use.", ["dead-letter"]),
    Topic.STATUS: ("How each copy of a stage is doing.", ["report"]),
}


class _Described(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Json:
        return _describe(super().model_schema(schema), schema["cls"])

    def dataclass_schema(self, schema: Any) -> Json:
        return _describe(super().dataclass_schema(schema), schema["cls"])


def _describe(schema: Json, cls: type) -> Json:
    lines, _ = inspect.getsourcelines(cls)
    [definition] = ast.parse("".join(lines)).body
    assert isinstance(definition, ast.ClassDef)
    if docstring := ast.get_docstring(definition):
        schema["description"] = docstring
    for statement in definition.body:
        if isinstance(statement, ast.AnnAssign):
            above = (line.strip() for line in reversed(lines[: statement.lineno - 1]))
            comment = [
                line.removeprefix("# ") for line in takewhile(lambda line: line.startswith("#"), above)
            ]
            if comment:
                schema["properties"][ast.unparse(statement.target)]["description"] = " ".join(comment[::-1])
    return schema


def _schema(model: type[BaseModel]) -> Json:
    return {"$schema": _Described.schema_dialect, **model.model_json_schema(schema_generator=_Described)}


def _event(model: type[BaseModel]) -> Json:
    schema = _schema(model)
    return schema | {"required": ["type", *schema.get("required", ())]}


def _envelope() -> Json:
    schema = _schema(Envelope)
    del schema["$defs"]
    schema["properties"]["format"]["maximum"] = FORMAT
    schema["properties"]["event"] = {"oneOf": [{"$ref": f"{name}.json"} for name in EVENTS]}
    return schema


def _channel(topic: Topic) -> Json:
    description, events = _TOPICS[topic]
    if topic in SINGLE_WRITER_TOPICS:
        description += " Only records of the latest term count: see docs/log-format.md."
        events = [*events, "term-opened"]
    return {
        "address": f"{{stack}}.{topic}",
        "description": description,
        "parameters": {"stack": {"$ref": "#/components/parameters/stack"}},
        "messages": {name: {"$ref": f"#/components/messages/{name}"} for name in events},
        "bindings": {"kafka": {"partitions": 1}},
    }


def _message(name: str) -> Json:
    event = {"properties": {"event": {"$ref": f"{name}.json"}}}
    return {"name": name, "payload": {"allOf": [{"$ref": "envelope.json"}, event]}}


def _asyncapi() -> Json:
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Berth's log", "version": str(FORMAT), "description": "As a reader sees it."},
        "defaultContentType": "application/json",
        "channels": {topic: _channel(topic) for topic in Topic},
        "operations": {
            f"read-{topic}": {"action": "receive", "channel": {"$ref": f"#/channels/{topic}"}}
            for topic in Topic
        },
        "components": {
            "parameters": {"stack": {"description": "The value of `--stack`.", "default": "berth"}},
            "messages": {name: _message(name) for name in EVENTS},
        },
    }


def files() -> Iterator[tuple[str, str]]:
    """The name and the text of each file."""
    documents = {name: _event(model) for name, model in EVENTS.items()}
    for name, document in (documents | {"envelope": _envelope(), "asyncapi": _asyncapi()}).items():
        yield f"{name}.json", json.dumps(document, indent=2) + "\n"


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    directory.mkdir(exist_ok=True)
    for file_name, text in files():
        (directory / file_name).write_text(text, encoding="utf-8")
