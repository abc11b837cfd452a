"""The daemon's socket under asyncio. A request that loses its daemon waits for the next one."""

import asyncio
import json
import random
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from typing import Any

from fleet.client.connection import Record, connect, new_key
from fleet.client.launch import ensure_daemon
from fleet.config.paths import Home
from fleet.core.errors import BY_CODE, FleetError, NoDaemon, UsageError
from fleet.core.limits import MAX_LINE_BYTES
from fleet.core.lines import LineSplitter

_CHUNK_BYTES = 1 << 16
_FIRST_DELAY_SECONDS = 0.05
_LONGEST_DELAY_SECONDS = 2.0


def delays(patience: float) -> Iterator[float]:
    """Pauses that double up to a cap, each cut at random, until they add up to `patience`."""
    limit = _FIRST_DELAY_SECONDS
    while patience > 0:
        yield (delay := min(random.uniform(limit / 2, limit), patience))
        patience, limit = patience - delay, min(2 * limit, _LONGEST_DELAY_SECONDS)


def _result_of(reply: Record) -> Any:
    if error := reply.get("error"):
        raise BY_CODE.get(error["code"], FleetError)(error["message"])
    return reply["result"]


class Link:
    def __init__(self, home: Home, patience: float) -> None:
        self.home = home
        self._patience = patience

    async def start_daemon(self) -> None:
        await asyncio.to_thread(ensure_daemon, self.home)

    async def call(self, command: str, **fields: Any) -> Any:
        """A repeat carries the same key, so a change is made once."""
        request = {"command": command, "key": new_key(), **fields}
        async with aclosing(self.results(request)) as results:
            return await anext(results)

    async def call_at_once(self, command: str, **fields: Any) -> Any:
        """Raises `NoDaemon` instead of waiting for one."""
        async with aclosing(self._exchange({"command": command, **fields})) as replies:
            async for reply in replies:
                return _result_of(reply)
        raise NoDaemon("Fleet's daemon has gone.")

    async def results(
        self, request: Record, on_loss: Callable[[], Awaitable[None]] | None = None
    ) -> AsyncGenerator[Any, None]:
        """Yield each reply's result. `request` is sent again, as it is then, after a loss."""
        pauses = None
        while True:
            with suppress(NoDaemon):
                async with aclosing(self._exchange(request)) as replies:
                    async for reply in replies:
                        result, pauses = _result_of(reply), None
                        yield result
            if pauses is None:
                pauses = delays(self._patience)
                if on_loss:
                    await on_loss()
            if (pause := next(pauses, None)) is None:
                raise NoDaemon(
                    f"Gave up on Fleet's daemon after {self._patience:g} s. "
                    "Your next message starts it, and shows what you have missed."
                )
            await asyncio.sleep(pause)

    async def _exchange(self, request: Record) -> AsyncGenerator[Record, None]:
        line = json.dumps({name: value for name, value in request.items() if value is not None})
        if len(line) >= MAX_LINE_BYTES:
            raise UsageError(f"A request may be {MAX_LINE_BYTES >> 20} MiB at most.")
        reader, writer = await asyncio.open_unix_connection(sock=connect(self.home))
        # `readline` needs a limit above any reply, and would buffer as much for a slow editor.
        lines = LineSplitter()
        try:
            writer.write(line.encode() + b"\n")
            with suppress(ConnectionError):
                while data := await reader.read(_CHUNK_BYTES):
                    for reply in lines.feed(data):
                        yield json.loads(reply)
        finally:
            writer.close()
