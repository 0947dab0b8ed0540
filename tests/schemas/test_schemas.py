"""schemas/ is current and true, and readers keep the promises of docs/log-format.md."""

import json

import pytest
from jsonschema import Draft202012Validator, ValidationError

from berth.events import FORMAT, Cursor, Envelope, Facts, TermOpened, Topic
from berth.extend import Verdict, schemas
from berth.extend.judging import Judging
from berth.facts import pods
from berth.log.interface import Record
from berth.runner.codec import Unreadable, decode, encode
from berth.runner.sequencer import Sequencer
from tests.extend.harness import Stack, policy
from tests.rules.builders import DYNAMIC, LOCAL, ZONE, away_from, claim, node, pod, spread
from tests.schemas.plain_consumer import FILES, SCHEMAS, counted, validate
from tests.stages import harness


def record_of(event, **fields):
    return json.loads(encode(Envelope(**{"format": FORMAT, "writer": "w", "time": 1, **fields}, event=event)))


def read(record):
    return decode(json.dumps(record).encode()).event


@pytest.fixture(scope="module")
def published():
    """What the real stages say of a cluster with placements, volumes, a preemption and rejections."""
    facts = [
        *[node(name, name, cpu=1000) for name in "abc"],
        *[LOCAL, DYNAMIC, claim(storage_class="dynamic")],
        *[pod(f"low-{name}", name, cpu=900) for name in "abc"],
        pod("vip", cpu=900, priority=9),
        pod("web", app="web", spread=(spread(ZONE),), affinity=(away_from("web"),)),
        pod("lonely", affinity=(away_from("none"),), cpu=5000),
        pod("db", claims=("data",)),
    ]
    judge = policy(lambda pod, nodes: Verdict(vetoes={"no": nodes.names == "c"}, scores=[63, 62, 0]))
    stack = Stack(*facts, policies=[judge]).run()
    assert all(stack.decided(what) for what in ("placements", "preemptions", "rejections"))
    return [(topic, event) for topic, events in stack.log.items() for event in events]


def test_the_files_are_current():
    committed = {path.name: path.read_text(encoding="utf-8") for path in SCHEMAS.glob("*.json")}
    generated = dict(schemas.files())
    stale = sorted(name for name in committed | generated if committed.get(name) != generated.get(name))
    assert not stale, "run `make schemas`"


def test_every_event_has_a_valid_schema_and_a_topic():
    for name in [*schemas.EVENTS, "envelope"]:
        Draft202012Validator.check_schema(FILES[f"{name}.json"])
    channels = FILES["asyncapi.json"]["channels"].values()
    assert {name for channel in channels for name in channel["messages"]} == set(schemas.EVENTS)


def test_comments_and_docstrings_become_descriptions():
    decisions = FILES["decisions.json"]
    assert decisions["properties"]["valid_until"]["description"].startswith("Binders may bind")
    assert decisions["$defs"]["Placement"]["description"].startswith("Bind the pod.")


def test_the_stages_records_fit(published):
    for topic, event in published:
        validate(record_of(event), topic)


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record.pop("writer"),
        lambda record: record.update(format=FORMAT + 1),
        lambda record: record["event"]["placements"][0].update(node=7),
        lambda record: record["event"]["placements"][0]["pod"].pop("uid"),
    ],
)
def test_the_schemas_and_berth_refuse_the_same_damage(published, damage):
    record = next(record_of(event) for _, event in published if getattr(event, "placements", ()))
    damage(record)
    with pytest.raises(ValidationError):
        validate(record, "decisions")
    with pytest.raises(Unreadable):
        read(record)


def test_a_newer_format_is_refused_in_plain_words():
    with pytest.raises(Unreadable, match=f"written in format {FORMAT + 1}.*upgrade Berth"):
        read({"format": FORMAT + 1, "everything": "differs"})


def test_readers_ignore_added_fields(published):
    shapes = [
        set(each["properties"])
        for file in FILES.values()
        for each in (file, *file.get("$defs", {}).values())
        if "properties" in each
    ]

    def grown(value):
        if isinstance(value, dict):
            added = {"added_later": {"any": ["thing"]}} if set(value) in shapes else {}
            return {key: grown(each) for key, each in value.items()} | added
        return list(map(grown, value)) if isinstance(value, list) else value

    for topic, event in published:
        record = grown(record_of(event))
        assert "added_later" in record.keys() & record["event"].keys()
        validate(record, topic)
        assert read(record) == event


def from_a_newer_watcher(fact, spec_id):
    record = record_of(Facts.of({"pods": [fact]}))
    record["event"]["specs"][0] |= {"id": spec_id, "needs": ["gangs"], "gang_size": 8}
    record["event"]["pods"][0]["spec"] = spec_id
    return read(record).pods[0]


def test_a_pod_that_needs_a_feature_stays_pending_until_the_reader_has_it(monkeypatch):
    stack = harness.Stack(node("a"), from_a_newer_watcher(pod("gang"), "first"), pod("plain")).run()
    assert stack.bound == {"plain": "a"}
    assert stack.pod("gang").waiting.reason == "Unsupported"
    assert "gangs (from a newer release)" in stack.pod("gang").waiting.message

    monkeypatch.setattr(pods, "FEATURES", {"gangs"})
    assert harness.Stack(node("a"), from_a_newer_watcher(pod("gang"), "second")).run().bound == {"gang": "a"}


def test_an_inline_stage_vetoes_a_pod_that_it_cannot_read_in_full():
    stack = Stack(
        node("a"), from_a_newer_watcher(pod("gang"), "third"), policies=[policy(lambda *_: Verdict())]
    )
    stack.up_to_the_assigner()
    [mask] = stack.log[Judging.writes][-1].screenings[0].masks
    assert (mask.refused, "gangs" in mask.reason) == (b"\x80", True)


def test_the_manuals_term_rule_is_berths():
    def facts(name, writer, term, sequence):
        return record_of(Facts(doubt=name), writer=writer, term=term, sequence=sequence)

    records = [
        record_of(TermOpened(), writer="old"),
        facts("first", "old", 0, 1),
        facts("repeated", "old", 0, 1),
        record_of(TermOpened(), writer="new"),
        facts("fenced", "old", 0, 2),
        facts("stranger", "other", 3, 1),
        facts("second", "new", 3, 1),
    ]
    sequencer = Sequencer(Topic.CLUSTER, Cursor())
    berths = [
        event.doubt
        for offset, record in enumerate(records)
        for event in sequencer.read(Record(Topic.CLUSTER, offset, json.dumps(record).encode())).events
    ]
    assert [event["doubt"] for event in counted(enumerate(records))] == berths == ["first", "second"]
