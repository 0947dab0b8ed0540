"""How each contender is started against a control plane."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from berth_testbed import ControlPlane, Kafka, Process
from berth_testbed.stack import Stack


@dataclass(frozen=True)
class Contender:
    """One that does not `schedule` is held to no constraint and expected to write no Event."""

    start: Callable[[ControlPlane, Kafka | None], list[Process]]
    needs_kafka: bool = False
    schedules: bool = True


def _berth(plane: ControlPlane, kafka: Kafka | None) -> list[Process]:
    return [copy.process for copy in Stack(plane, kafka).start().copies]


def _kube_scheduler(plane: ControlPlane, _: Kafka | None) -> list[Process]:
    return [plane.kube_scheduler()]


def _ceiling(plane: ControlPlane, _: Kafka | None) -> list[Process]:
    script = Path(__file__).with_name("ceiling.py")
    return [plane.spawn("ceiling", [sys.executable, script, plane.kubeconfig, plane.ca_file])]


CONTENDERS = {
    "berth": Contender(_berth, needs_kafka=True),
    "berth-embedded": Contender(_berth),
    "kube-scheduler": Contender(_kube_scheduler),
    "ceiling": Contender(_ceiling, schedules=False),
}
