"""Carries each call to the broker or the API server, and lets faults meddle with it on the way."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tests.simulation.loop import PROCESS, Process, outside


@dataclass(slots=True)
class Call:
    process: Process | None
    # "append" or "read" with a topic; an HTTP method or "WATCH" with a path.
    verb: str
    target: str
    body: Any
    # Meddlers may change `body` and these. A delayed call arrives even if its caller has died or given up.
    delay: float
    dropped: bool = False
    reply_lost: bool = False
    refusal: Any = None


class Network:
    def __init__(self, random):
        self.random = random
        self._meddlers = []

    @contextmanager
    def meddling(self, meddler):
        self._meddlers.append(meddler)
        try:
            yield
        finally:
            self._meddlers.remove(meddler)

    async def call(self, verb, target, body, serve, failure, deadline):
        """What `serve(body)` returns or raises at the server. Raises `failure` if no reply comes."""
        process = PROCESS.get()
        call = Call(process, verb, target, body, delay=0.001 + 0.01 * self.random.random())
        if process and process.killed:
            call.dropped = True
        else:
            for meddler in self._meddlers:
                meddler(call)
        reply = asyncio.get_running_loop().create_future()

        def fail(error):
            if not reply.done():
                reply.set_exception(error)

        def arrive():
            try:
                result = None if call.dropped else call.refusal or serve(call.body)
            except failure as error:
                fail(error)
                return
            if call.dropped or call.reply_lost:
                fail(failure(f"no answer to {verb} {target}"))
            elif not reply.done():
                reply.set_result(result)

        outside(call.delay, arrive)
        if call.delay > deadline:
            outside(deadline, fail, failure(f"{verb} {target} timed out"))
        return await reply
