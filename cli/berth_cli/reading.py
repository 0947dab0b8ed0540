"""How the commands that only read get at the log."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from berth.log.interface import Log
from berth_cli.flags import BadInput
from berth_cli.options import Target


@asynccontextmanager
async def open_for_reading(target: Target) -> AsyncIterator[Log]:
    """Creates no log file and no topic. Raises LogRefused if there is no log to read."""
    if target.kafka:
        from berth.log.kafka.read_only import open_kafka_read_only

        opening = open_kafka_read_only(target.kafka)
    else:
        from berth.log.embedded_read_only import open_embedded_read_only

        try:
            file = await target.embedded_log_file()
        except BadInput as error:
            raise BadInput(
                f"give --log or --kafka, or a kubeconfig to find the cluster's log by. {error}"
            ) from None
        opening = open_embedded_read_only(file)
    async with opening as log:
        yield log
