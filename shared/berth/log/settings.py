"""How to reach Kafka. Kept apart from the client, so that reading options does not import it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

SASL_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN")
# Snapshots are hourly, and start-up needs the last one and everything after it.
MIN_RETENTION_HOURS = 2
# No dots: one stack's prefix must never cover another's, or its ACLs would too.
_STACK = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_SERVER = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>[0-9]{1,5}))?")


def check_stack(stack: str) -> None:
    if not _STACK.fullmatch(stack):
        raise ValueError(f"the stack name {stack!r} must be 1 to 100 letters, digits, '-' and '_'")


@dataclass(frozen=True, slots=True)
class KafkaSettings:
    """Raises ValueError, saying why, for settings that cannot work or would expose the password."""

    # HOST:PORT[,HOST:PORT...]
    servers: str
    stack: str = "berth"
    # Naming a CA or a certificate also turns TLS on.
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    # For topics that Berth creates. None is three, or as many as there are brokers.
    replication_factor: int | None = None
    retention_hours: float = 24

    def __post_init__(self) -> None:
        for server in self.addresses:
            match = _SERVER.fullmatch(server)
            if not match or int(match["port"] or 0) > 65535:
                # Not quoted: a pasted URL may hold a password.
                raise ValueError("Kafka's address must be HOST:PORT, or several separated by commas")
        check_stack(self.stack)
        if self.key_file and not self.cert_file:
            raise ValueError("a Kafka client key needs its certificate")
        if self.replication_factor is not None and not 1 <= self.replication_factor < 2**15:
            raise ValueError("the replication factor must be between 1 and the number of brokers")
        if not MIN_RETENTION_HOURS <= self.retention_hours <= 10**6:
            raise ValueError(f"retention must be between {MIN_RETENTION_HOURS} and a million hours")
        self._check_sasl()

    def _check_sasl(self) -> None:
        if self.sasl_mechanism is None:
            if self.username:
                raise ValueError("a Kafka user needs a SASL mechanism")
        elif self.sasl_mechanism not in SASL_MECHANISMS:
            raise ValueError(f"the SASL mechanism must be one of {', '.join(SASL_MECHANISMS)}")
        elif not (self.username and self.password):
            raise ValueError("SASL needs a Kafka user and a password")
        elif self.sasl_mechanism == "PLAIN" and not self.encrypted:
            raise ValueError("SASL PLAIN without TLS would send the password in the clear")

    @property
    def addresses(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    def qualified(self, name: str) -> str:
        """The name on the broker of one of this stack's topics or groups."""
        return f"{self.stack}.{name}"
