"""aiokafka's clients, made to fail in time, say why, and leave nothing running when closed.

Every use of that library's private parts is in this module.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NoReturn

import aiokafka.admin.client
import aiokafka.client
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from berth.log.interface import MAX_RECORD_BYTES, LogError, LogRefused
from berth.log.limits import DEADLINE_SECONDS
from berth.log.settings import KafkaSettings

# The largest record, with room for framing and for data that grows when compressed.
MAX_MESSAGE_BYTES = MAX_RECORD_BYTES + 2**20
CONNECT_SECONDS = 3
CLOSE_SECONDS = 1
DAY_MS = 86_400_000
DENIALS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)

# Otherwise asking after a deleted topic brings it back with the broker's defaults. There is no option for it.
aiokafka.client.MetadataRequest = aiokafka.admin.client.MetadataRequest = partial(
    MetadataRequest, allow_auto_topic_creation=False
)


@asynccontextmanager
async def attempt(
    action: str, needs: str, seconds: float | None = DEADLINE_SECONDS
) -> AsyncIterator[asyncio.Timeout]:
    """Give the body a deadline, and turn its failures into LogError. `needs` names the ACLs it relies on."""
    try:
        async with asyncio.timeout(seconds) as deadline:
            yield deadline
    except DENIALS as error:
        raise LogRefused(f"Kafka refused to {action}: this user needs {needs}") from error
    except TimeoutError as error:
        raise LogError(f"Kafka did not {action} within {seconds} s") from error
    except (errors.KafkaError, OSError) as error:
        raise LogError(f"Kafka failed to {action}: {error}") from error


class Clients:
    """Makes clients that share one set of credentials. Consumers and producers come unstarted."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        protocols = ("SASL_PLAINTEXT", "SASL_SSL") if settings.sasl_mechanism else ("PLAINTEXT", "SSL")
        self._options: dict[str, Any] = {
            "client_id": settings.stack,
            "security_protocol": protocols[settings.encrypted],
            "ssl_context": _tls_context(settings) if settings.encrypted else None,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.password,
            "request_timeout_ms": DEADLINE_SECONDS * 1000,
        }
        self._servers = settings.addresses

    async def find_servers(self) -> None:
        """Start from the first server that lets us in. If none does, say why: aiokafka only logs it."""
        problems: list[LogError] = []
        for address in self.settings.addresses:
            [(host, port, _)] = collect_hosts([address])
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    connection = await create_conn(host, port, **self._options)
            except (errors.KafkaError, OSError) as error:
                problems.append(self._explain(address, error))
            else:
                connection.close()
                self._servers = self.settings.addresses[len(problems) :]
                return
        refusal = next((problem for problem in problems if isinstance(problem, LogRefused)), None)
        raise refusal or LogError("; ".join(map(str, problems)))

    def _explain(self, address: str, error: Exception) -> LogError:
        settings, cause = self.settings, error.__cause__ or error
        if isinstance(error, errors.SaslAuthenticationFailed):
            return LogRefused(f"Kafka at {address} refused the password of user {settings.username!r}")
        if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
            return LogRefused(f"Kafka at {address} does not offer SASL {settings.sasl_mechanism}")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return LogRefused(f"the certificate of Kafka at {address} is not trusted: {cause.verify_message}")
        if isinstance(cause, ssl.SSLError) and "ALERT" in (cause.reason or ""):
            return LogRefused(
                f"Kafka at {address} refused TLS ({cause.reason}): check the client certificate"
            )
        if isinstance(error, errors.KafkaError | ConnectionResetError | ssl.SSLError):
            # A broker that is shutting down does the same, so this is no proof of a wrong setting.
            return LogError(f"Kafka at {address} hung up: check the TLS settings and the client certificate")
        return LogError(f"cannot reach Kafka at {address}: {str(error) or 'no answer'}")

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(bootstrap_servers=self._servers, **self._options)
        try:
            try:
                await admin.start()
            except errors.KafkaConnectionError as error:
                raise LogError(f"Kafka at {self.settings.servers} hung up: does it need SASL?") from error
            yield admin
        finally:
            await _disconnect(admin._client)

    @asynccontextmanager
    async def producer(self) -> AsyncIterator[AIOKafkaProducer]:
        producer = AIOKafkaProducer(
            bootstrap_servers=self._servers,
            enable_idempotence=True,
            compression_type="lz4",
            max_batch_size=2**19,
            max_request_size=MAX_MESSAGE_BYTES,
            **self._options,
        )
        try:
            yield producer
        finally:
            # `stop()` would go on retrying appends whose callers were told that they failed.
            producer._closed = True
            await _cancel(producer._sender.sender_task)
            await _disconnect(producer.client)

    @asynccontextmanager
    async def consumer(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        consumer = AIOKafkaConsumer(
            bootstrap_servers=self._servers,
            enable_auto_commit=False,
            # How often the fetcher wakes when nothing has happened.
            consumer_timeout_ms=DAY_MS,
            **self._options | options,
        )
        try:
            yield consumer
        finally:
            await _stop_consumer(consumer)


def fetch_topics_together(consumer: AIOKafkaConsumer) -> None:
    """By default a topic left unread for 0.1 s misses the next fetch, and then waits out its long poll."""
    consumer._fetcher._prefetch_backoff = DAY_MS / 1000


async def committed_metadata(consumer: AIOKafkaConsumer, partitions: list[TopicPartition]) -> dict[int, str]:
    """By partition number. The public `committed()` gives only the offset."""
    commits = await consumer._coordinator.fetch_committed_offsets(partitions)
    return {partition.partition: commit.metadata for partition, commit in commits.items()}


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    def no_passphrase() -> NoReturn:
        raise OSError("the key is encrypted")

    files = f"CA file {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            files = f"client certificate {settings.cert_file} with key {settings.key_file or 'in that file'}"
            context.load_cert_chain(settings.cert_file, settings.key_file, no_passphrase)
    except OSError as error:
        raise LogRefused(f"cannot load the Kafka {files}: {error}") from error
    return context


async def _stop_consumer(consumer: AIOKafkaConsumer) -> None:
    # In a task of its own, because with the broker away `stop()` may hang or raise CancelledError.
    stopping = asyncio.create_task(consumer.stop())
    try:
        await asyncio.wait([stopping], timeout=CLOSE_SECONDS)
    finally:
        await _cancel(stopping)
        for name in ("_coordination_task", "_heartbeat_task", "_commit_refresh_task"):
            await _cancel(getattr(consumer._coordinator, name, None))
        if fetcher := consumer._fetcher:
            await _cancel(fetcher._fetch_task)
            await _cancel(*fetcher._pending_tasks)
        await _disconnect(consumer._client)


async def _cancel(*tasks: asyncio.Task[Any] | None) -> None:
    """End these tasks, some of which take a first cancellation as a request to finish their work."""
    for task in filter(None, tasks):
        while task.cancel():
            await asyncio.wait([task], timeout=0.05)
        if not task.cancelled():
            task.exception()


async def _disconnect(client: aiokafka.client.AIOKafkaClient) -> None:
    await _cancel(client._sync_task)
    # A connection with unsent data, or with TLS, would otherwise wait for the broker.
    for connection in client._conns.values():
        if writer := connection._writer:
            connection.close()
            writer.transport.abort()
