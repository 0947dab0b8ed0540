"""Options that several commands share: which cluster, and which log."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, fields
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import platformdirs

from berth.log.settings import SASL_MECHANISMS, KafkaSettings, check_stack
from berth_cli.flags import FILE, BadInput, context_option, kubeconfig_option, option, typed

if TYPE_CHECKING:
    from berth.kube.client import Client
    from berth.runner.service import OpenLog


@dataclass(frozen=True)
class Target:
    """Where the cluster and the log are."""

    kubeconfig: Path | None
    context: str | None
    stack: str
    kafka: KafkaSettings | None
    log_file: Path | None

    @asynccontextmanager
    async def open_api(self) -> AsyncIterator["Client"]:
        # Imported late: the client library takes a third of a second and 40 MB, and three stages never need it.
        from berth.kube.client import NoCredentials, open_api

        try:
            async with open_api(self.kubeconfig, self.context) as api:
                yield api
        except NoCredentials as error:
            raise BadInput(str(error)) from None

    @asynccontextmanager
    async def log_opener(self) -> AsyncIterator["OpenLog"]:
        """Each stage opens Kafka for itself, but those of one process share the embedded log."""
        if self.kafka:
            from berth.log.kafka import open_kafka

            yield partial(open_kafka, self.kafka)
        else:
            from berth.log.embedded import open_embedded

            async with open_embedded(await self.embedded_log_file()) as log:
                yield lambda: nullcontext(log)

    async def embedded_log_file(self) -> Path:
        if self.log_file:
            return self.log_file
        async with self.open_api() as api:
            cluster = re.sub(r"[^\w.-]+", "_", api.server.partition("://")[2])
        return platformdirs.user_state_path("berth") / f"{self.stack}-{cluster}.db"


_TARGET_OPTIONS: list[Callable[[Any], Any]] = [
    kubeconfig_option,
    context_option,
    option("--stack", default="berth", help="Prefix of this stack's topics and groups."),
    option(
        "--log",
        "log_file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Use the embedded log in this file.  [default: a file per cluster in your state directory]",
    ),
    option("--kafka", "servers", metavar="HOST:PORT[,...]", help="Use Kafka as the log."),
    option("--kafka-tls", "tls", is_flag=True, help="Reach Kafka over TLS."),
    option("--kafka-ca", "ca_file", type=FILE, help="The CA that signed the brokers' certificates."),
    option("--kafka-cert", "cert_file", type=FILE, help="A client certificate, for mutual TLS."),
    option("--kafka-key", "key_file", type=FILE, help="That certificate's key."),
    option("--kafka-sasl", "sasl_mechanism", type=click.Choice(SASL_MECHANISMS), help="Log in this way."),
    option("--kafka-user", "username", help="The SASL user."),
    option("--kafka-password", "password", help="Better given as BERTH_KAFKA_PASSWORD."),
    option("--kafka-replicas", "replication_factor", type=int, help="Of topics created.  [default: up to 3]"),
    option("--kafka-retention-hours", "retention_hours", default=24.0, help="Of topics created."),
]


def with_target(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which receives them as `target`."""

    @wraps(command)
    def with_parsed(
        kubeconfig: Path | None, context: str | None, log_file: Path | None, **given: Any
    ) -> None:
        kafka = {field.name: given.pop(field.name) for field in fields(KafkaSettings)}
        if kafka["servers"] and log_file:
            if typed("servers") == typed("log_file"):
                names = "--kafka or --log" if typed("servers") else "BERTH_KAFKA or BERTH_LOG"
                raise click.UsageError(f"give {names}, not both")
            # They are two answers to one question, so a flag outranks the other's variable too.
            if typed("servers"):
                log_file = None
            else:
                kafka["servers"] = None
        try:
            settings = KafkaSettings(**kafka) if kafka["servers"] else None
            check_stack(kafka["stack"])
        except ValueError as error:
            raise BadInput(str(error)) from None
        command(target=Target(kubeconfig, context, kafka["stack"], settings, log_file), **given)

    for add in reversed(_TARGET_OPTIONS):
        add(with_parsed)
    return with_parsed
