"""Records written by hand."""

from berth.events import FORMAT, Decisions, Envelope, Facts, TermOpened
from berth.runner.codec import encode

GARBAGE = b"\xff not a record"


def value(event, writer="a", term=None, sequence=0, read_to=0, format=FORMAT):
    return encode(
        Envelope(
            format=format, writer=writer, time=0, term=term, sequence=sequence, read_to=read_to, event=event
        )
    )


def opened(writer):
    return value(TermOpened(), writer)


def facts(writer, term, sequence, read_to=None):
    """Its `doubt` names it."""
    return value(Facts(doubt=f"{writer}{sequence}"), writer, term, sequence, read_to or term + sequence)


def decisions(writer, term, sequence, read_to=None, checkpoint=None):
    event = Decisions(
        epoch=f"{writer}{sequence}", cluster_offset=0, time=0, valid_until=0, checkpoint=checkpoint
    )
    return value(event, writer, term, sequence, read_to or term + sequence)


def name_of(event):
    return {"facts": lambda: event.doubt, "decisions": lambda: event.epoch}.get(
        event.type, lambda: event.type
    )()
