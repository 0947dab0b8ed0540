import pytest

from berth.events import FORMAT, Cursor, Facts, Outcomes, Topic
from berth.log.interface import Record
from berth.runner.sequencer import Sequencer
from tests.runner.records import GARBAGE, decisions, facts, name_of, opened, value

A, B = opened("a"), opened("b")
CASES = {
    "a term's records count in order": ([A, facts("a", 0, 1), facts("a", 0, 2)], "a1 a2"),
    "a repeat is dropped": ([A, facts("a", 0, 1), facts("a", 0, 2), facts("a", 0, 1)], "a1 a2"),
    "a later term fences an earlier one": ([A, B, facts("a", 0, 1), facts("b", 1, 1)], "b1"),
    "a missing number is a gap": ([A, facts("a", 0, 1), facts("a", 0, 3)], "a1 gap a3"),
    "garbage between numbers is no gap": ([A, facts("a", 0, 1), GARBAGE, facts("a", 0, 2)], "a1 a2"),
    "a writer cannot use another's term": ([A, facts("b", 0, 1)], ""),
    "a term must have been opened": ([A, facts("a", 7, 1)], ""),
    "the next watcher lists what garbage may have hidden": ([A, GARBAGE, B, facts("b", 2, 1)], "b1"),
}


def readings(topic, values):
    sequencer = Sequencer(topic, Cursor())
    return [sequencer.read(Record(topic, offset, stored)) for offset, stored in enumerate(values)]


def names(topic, values):
    return " ".join(name_of(event) for reading in readings(topic, values) for event in reading.events)


@pytest.mark.parametrize(("values", "expected"), CASES.values(), ids=list(CASES))
def test_which_records_count(values, expected):
    assert names(Topic.CLUSTER, values) == expected


def test_garbage_at_the_end_of_an_assigners_term_may_have_been_a_decision():
    assert names(Topic.DECISIONS, [A, decisions("a", 0, 1), GARBAGE, B]) == "a1 gap"
    assert names(Topic.DECISIONS, [A, GARBAGE, decisions("a", 0, 1), B]) == "a1"


def test_a_shared_topic_has_no_terms_but_takes_only_its_own_kind():
    outcomes = value(Outcomes(outcomes=()))
    assert names(Topic.OUTCOMES, [outcomes, outcomes, facts("a", 0, 1), A]) == "outcomes outcomes"
    assert readings(Topic.OUTCOMES, [A])[0].problem == "a term-opened event does not belong on this topic"


@pytest.mark.parametrize(
    "newer", [value(Facts(), format=FORMAT + 1), b'{"format": %d, "event": {"type": "new"}}' % (FORMAT + 1)]
)
def test_a_newer_format_is_refused_with_what_to_do(newer):
    [reading] = readings(Topic.CLUSTER, [newer])
    assert not reading.events
    assert (
        reading.problem
        == f"written in format {FORMAT + 1}, but this release reads up to {FORMAT}: upgrade Berth"
    )


@pytest.mark.parametrize("garbage", [b"", b"null", b"hunter2", b'{"format": "hunter2"}', b"[" * 10_000])
def test_a_problem_never_quotes_the_record(garbage):
    [reading] = readings(Topic.CLUSTER, [garbage])
    assert reading.problem
    assert "hunter2" not in reading.problem
