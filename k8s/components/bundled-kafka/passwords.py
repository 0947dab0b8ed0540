"""Give each service a random password for the bundled broker, so that none is ever written in a manifest.

Usage: passwords.py FILE SERVICE... Passwords already in the Secret are kept. FILE gets them all, as
arguments for Kafka's storage tool.
"""

import asyncio
import secrets
import sys
from base64 import b64decode, b64encode
from pathlib import Path

from berth.kube.client import open_api
from berth.kube.interface import Json, Reply

SECRET = "/api/v1/namespaces/berth-system/secrets/berth-kafka"


def _body(reply: Reply) -> Json:
    if not reply.ok:
        sys.exit(f"cannot keep the passwords in the Secret berth-kafka: {reply.problem}")
    return reply.json()


async def passwords_of(services: list[str]) -> dict[str, str]:
    async with open_api(None, None) as api:
        secret = _body(await api.request("GET", SECRET))
        fresh = {service: b64encode(secrets.token_hex(24).encode()).decode() for service in services}
        data = fresh | secret.get("data", {})
        patch = {"metadata": {"resourceVersion": secret["metadata"]["resourceVersion"]}, "data": data}
        _body(await api.request("PATCH", SECRET, patch))
    return {service: b64decode(data[service]).decode() for service in services}


if __name__ == "__main__":
    file, *names = sys.argv[1:]
    Path(file).write_text(
        "".join(
            f"--add-scram=SCRAM-SHA-512=[name=berth-{service},password={password}]\n"
            for service, password in asyncio.run(passwords_of(names)).items()
        )
    )
