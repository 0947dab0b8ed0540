"""Put questions to the real rules, about the cluster as it is or with one thing changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from berth.cluster.nodes import Mask
from berth.events import Screening
from berth.facts.cluster import Node
from berth.placement.feasibility import Feasibility
from berth.placement.ledger import Ledger
from berth.rules.advice import Advice
from berth.rules.base import Subject, Unfit
from berth.rules.screening import screen


def screening_of(subject: Subject, advice: Advice) -> Screening:
    """The static rules read nodes alone, so only the inline stages' part need come from the log."""
    pod, profile, ledger = subject
    return advice.added_to(screen(pod, profile, ledger.nodes), advice.about(pod, profile) or (), ledger.nodes)


def names_of(mask: Mask, ledger: Ledger) -> tuple[str, ...]:
    return tuple(sorted(ledger.nodes.names[slot] for slot in np.flatnonzero(mask).tolist()))


def fitting_nodes(subject: Subject, advice: Advice) -> tuple[str, ...]:
    try:
        return names_of(Feasibility(subject, screening_of(subject, advice)).mask(), subject.ledger)
    except Unfit:
        return ()


def with_spec(subject: Subject, **changes: Any) -> Subject:
    return subject._replace(pod=replace(subject.pod, spec=replace(subject.pod.spec, id="", **changes)))


@contextmanager
def node_changed(ledger: Ledger, node: Node) -> Iterator[None]:
    """Checks that were made before this are no longer valid after it."""
    actual = ledger.world.nodes[node.key]
    ledger.occupancy.update_nodes([actual], [node])
    try:
        yield
    finally:
        ledger.occupancy.update_nodes([node], [actual])
