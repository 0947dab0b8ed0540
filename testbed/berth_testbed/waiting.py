"""Wait for a cluster to reach a state, instead of sleeping and hoping."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any


async def eventually(predicate: Callable[[], Any], timeout: float = 30) -> Any:  # noqa: ASYNC109
    """Return the first true result of `predicate`, which may be async and may fail assertions meanwhile."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + timeout
    while True:
        try:
            result = predicate()
            if inspect.isawaitable(result):
                result = await result
        except AssertionError:
            if clock() > deadline:
                raise
        else:
            if result:
                return result
            if clock() > deadline:
                raise AssertionError(f"{predicate!r} still gave {result!r} after {timeout:g} s")
        await asyncio.sleep(0.05)
