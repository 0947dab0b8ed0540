"""A broker set up as a careful operator would: TLS, mutual TLS, SASL, and ACLs that deny by default."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from berth_testbed.kafka import Kafka
from berth_testbed.process import LOOPBACK

LOGIN_MODULES = "org.apache.kafka.common.security"


class SecureKafka(Kafka):
    """`addresses` has the listeners TLS, MTLS and SASL (over TLS), and `ca_file` vouches for them.

    `passwords` gives each SASL user's, for PLAIN and SCRAM-SHA-512. Whoever connects without a name, at
    `address` or TLS, may do anything. As on a stock broker, asking after a missing topic may create it.
    """

    def __init__(self, passwords: Mapping[str, str]) -> None:
        self._authority = trustme.CA()
        plain_users = " ".join(f'user_{name}="{password}"' for name, password in passwords.items())
        super().__init__(
            {
                "auto.create.topics.enable": "true",
                "group.min.session.timeout.ms": 6000,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS",
                "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]+).*$/$1/",
                "listener.name.mtls.ssl.client.auth": "required",
                "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
                "listener.name.sasl.plain.sasl.jaas.config": (
                    f"{LOGIN_MODULES}.plain.PlainLoginModule required {plain_users};"
                ),
                "listener.name.sasl.scram-sha-512.sasl.jaas.config": (
                    f"{LOGIN_MODULES}.scram.ScramLoginModule required;"
                ),
            },
            listeners={"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"},
            format_args=[
                f"--add-scram=SCRAM-SHA-512=[name={name},password={password}]"
                for name, password in passwords.items()
            ],
        )

    @property
    def ca_file(self) -> Path:
        return self._write("ca.pem", [self._authority.cert_pem.bytes()])

    def client_certificate(self, user: str) -> tuple[Path, Path]:
        """The certificate and key files with which MTLS knows this user."""
        issued = self._authority.issue_cert(f"{user}.test", common_name=user)
        return (
            self._write(f"{user}.crt", [blob.bytes() for blob in issued.cert_chain_pems]),
            self._write(f"{user}.key", [issued.private_key_pem.bytes()]),
        )

    def _write(self, name: str, blocks: Iterable[bytes]) -> Path:
        path = self.directory / name
        path.write_bytes(b"".join(blocks))
        return path

    def _settings(self) -> dict[str, object]:
        issued = self._authority.issue_cert(LOOPBACK)
        # Kafka reads only PKCS #8 keys.
        key = load_pem_private_key(issued.private_key_pem.bytes(), password=None)
        key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return {
            **super()._settings(),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._write("broker.pem", [key_pem, issued.cert_chain_pems[0].bytes()]),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
        }
