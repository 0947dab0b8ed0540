"""A real Apache Kafka broker: one KRaft node, set up to start quickly and stay small."""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from berth_testbed.install import java, kafka_classpath
from berth_testbed.process import LOOPBACK, Process, StartupError, free_port
from berth_testbed.sandbox import Sandbox

QUICK_START_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


class Kafka(Sandbox):
    """A broker with a plaintext listener at `address`.

    `properties` add to or replace the broker's settings. `listeners` maps the names of further listeners
    to their security protocols, and `addresses` says where each one is. `format_args` go to the storage
    tool, which is how SCRAM users are added.
    """

    process: Process

    def __init__(
        self,
        properties: Mapping[str, object] | None = None,
        *,
        listeners: Mapping[str, str] | None = None,
        format_args: Sequence[str] = (),
    ) -> None:
        self._properties = properties or {}
        self._format_args = format_args
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"{LOOPBACK}:{free_port()}" for name in self._protocols}
        self.address = self.addresses["PLAINTEXT"]

    def restart(self) -> None:
        """Stop the broker, if it still runs, and return once it serves the same data at the same address."""
        self.process.stop()
        self._start_broker()

    @property
    def _settings_file(self) -> Path:
        return self.directory / "server.properties"

    def _settings(self) -> dict[str, object]:
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": listeners,
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "log.dirs": self.directory / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 500,
            # A killed broker cannot register again until its old session has expired.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 16 * 2**20,
            **self._properties,
        }

    def _start(self) -> None:
        self._settings_file.write_text("".join(f"{key}={value}\n" for key, value in self._settings().items()))
        formatter = self._run_java(
            "kafka-format",
            "kafka.tools.StorageTool",
            "format",
            f"--cluster-id={secrets.token_hex(11)}",
            f"--config={self._settings_file}",
            *self._format_args,
        )
        if formatter.wait(timeout=120):
            raise StartupError(f"Kafka could not format its storage:\n{formatter.tail()}")
        self._start_broker()

    def _start_broker(self) -> None:
        self.process = self._run_java("kafka", "kafka.Kafka", str(self._settings_file))
        self.process.wait_until(lambda: "Kafka Server started" in self.process.output())

    def _run_java(self, name: str, *args: str) -> Process:
        timestamps = (
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        )
        return self.spawn(name, [java(), *QUICK_START_JVM, *timestamps, "-cp", kafka_classpath(), *args])
