"""Work out explanations in a thread with its own reader of the log, so that the page keeps updating."""

import asyncio

import orjson

from berth.explain import Question, explain
from berth.runner.service import OpenLog

MOST_WAITING = 8
DEADLINE_SECONDS = 60


class Busy(Exception):
    pass


class Answers:
    """One at a time, since each builds its own copy of the cluster."""

    def __init__(self, open_log: OpenLog) -> None:
        self._open_log = open_log
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def to(self, question: Question) -> bytes:
        """The explanation as JSON. Raises Busy, TimeoutError, LogError or PastRetention."""
        if self._waiting >= MOST_WAITING:
            raise Busy("too many questions are waiting; try again in a moment")
        self._waiting += 1
        try:
            async with self._turn:
                return await asyncio.to_thread(lambda: asyncio.run(self._work_out(question)))
        finally:
            self._waiting -= 1

    async def _work_out(self, question: Question) -> bytes:
        async with asyncio.timeout(DEADLINE_SECONDS), self._open_log() as log:
            return orjson.dumps(await explain(log, question))
