"""The link: a child of the daemon that carries its packets and its card to and from NATS.

It keeps no state of its own, so it may be killed at any time.
"""

import asyncio
import os
import sys
import time
from contextlib import suppress

import msgspec
import nats.errors
from msgspec.structs import replace
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import NotFoundError

from fleet.cluster.server import SECONDS, Place, connect, explain
from fleet.core.errors import FleetError
from fleet.core.remote import HUB
from fleet.core.wire import (
    Begin,
    Card,
    FromLink,
    Packet,
    Renew,
    Roll,
    Stored,
    ToLink,
    Trouble,
    beat_seconds,
)

_PUBLISHERS = 8
_LONGEST_LINE = 1 << 22
_RETRY_SECONDS = 0.5
_FAULTS = (OSError, nats.errors.Error)
_decode = msgspec.json.Decoder(ToLink).decode
_decode_packet = msgspec.json.Decoder(Packet).decode


class Link:
    def __init__(self, begin: Begin, daemon: asyncio.WriteTransport) -> None:
        self._own = begin
        self._daemon = daemon
        self._client = Client()
        self._place = Place(self._client, begin.access)
        self._outgoing: asyncio.Queue[Packet] = asyncio.Queue()
        self._renewals: asyncio.Queue[Renew] = asyncio.Queue()
        self._holds_name = asyncio.Event()
        self._steady_since: float | None = None
        self._problem = ""

    async def run(self, lines: asyncio.StreamReader) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._keep_card())]
            tasks += (group.create_task(self._publish()) for _ in range(_PUBLISHERS))
            async for line in lines:
                # A line without its end was cut off by the daemon's death.
                if line.endswith(b"\n"):
                    await self._obey(_decode(line))
            with suppress(*_FAULTS):
                await asyncio.wait_for(self._outgoing.join(), SECONDS)
                await self._client.flush(int(SECONDS))
            for task in tasks:
                task.cancel()

    async def _obey(self, line: ToLink) -> None:
        match line:
            case Packet():
                self._outgoing.put_nowait(line)
            case Renew():
                self._renewals.put_nowait(line)
            case Stored() if self._client.is_connected:
                with suppress(*_FAULTS):
                    for receipt in line.receipts:
                        await self._client.publish(receipt)

    def _tell(self, line: FromLink) -> None:
        self._daemon.write(msgspec.json.encode(line) + b"\n")

    async def _complain(self, error: Exception) -> None:
        self._steady_since = None
        self._holds_name.clear()
        problem = str(error) if isinstance(error, FleetError) else explain(self._own.access, error)
        # An outage has many symptoms, and its first says enough.
        if not self._problem or not problem.startswith("Cannot reach"):
            self._problem = problem
            self._tell(Trouble(problem))

    async def _keep_card(self) -> None:
        own = self._own
        self._client = await connect(
            own.access,
            error_cb=self._complain,
            max_reconnect_attempts=-1,
            reconnect_time_wait=_RETRY_SECONDS,
            ping_interval=SECONDS,
            # Nothing waits for a connection that is down, as all of it is tried again anyway.
            pending_size=0,
        )
        self._place = Place(self._client, own.access)
        inbox = f"{self._place.stream}.inbox.{own.identity}"
        await self._client.subscribe(inbox, cb=self._take_packet)
        renewal = Renew(Card(), own.peers)
        # The library gives up on some errors, such as a revoked password. A new link tries again.
        while not self._client.is_closed:
            try:
                if self._steady_since is None:
                    await self._settle_in(inbox)
                renewal = await self._beat(renewal)
            except NotFoundError:
                await self._complain(FleetError("NATS has lost the cluster's data."))
            except (*_FAULTS, FleetError) as error:
                await self._complain(error)
            await asyncio.sleep(beat_seconds(own.lease) if self._steady_since else _RETRY_SECONDS)
        sys.exit(explain(own.access, self._client.last_error or OSError()))

    async def _settle_in(self, inbox: str) -> None:
        if self._own.name == HUB:
            await self._place.build(self._own.lease)
        await self._place.refuse_rival(self._own.name)
        await self._place.subscribe(self._own.identity, inbox)
        self._steady_since, self._problem = time.monotonic(), ""

    async def _beat(self, last: Renew) -> Renew:
        """The daemon has to answer each time, so that a card also shows that it is well."""
        own, place = self._own, self._place
        cards = await asyncio.gather(*map(place.card, last.peers))
        # If this is gone, then so are the keys, and their absence would mean nothing.
        await place.jetstream.consumer_info(place.stream, own.identity)
        steady = time.monotonic() - (self._steady_since or time.monotonic())
        self._tell(Roll(dict(zip(last.peers, cards, strict=True)), steady))
        renewal = await self._renewals.get()
        load = {"load": os.getloadavg()[0], "cores": os.cpu_count() or 1}
        await place.claim(own.name, replace(renewal.card, identity=own.identity, **load))
        self._holds_name.set()
        return renewal

    async def _publish(self) -> None:
        while True:
            packet = await self._outgoing.get()
            id = f"{packet.sender} {packet.recipient} {packet.seq} {packet.round}"
            while await self._holds_name.wait():
                try:
                    await self._place.jetstream.publish(
                        self._place.subject(packet.recipient),
                        msgspec.json.encode(packet),
                        headers={"Nats-Msg-Id": id},
                    )
                    break
                except _FAULTS:
                    await asyncio.sleep(_RETRY_SECONDS)
            self._outgoing.task_done()

    async def _take_packet(self, message: Msg) -> None:
        try:
            packet = _decode_packet(message.data)
        except msgspec.DecodeError:
            await message.ack()
            return
        # A first packet puts its sender in the place of any other of that name.
        if packet.seq == 1:
            card = await self._place.card(packet.name)
            if not (card and card.identity == packet.sender):
                await message.ack()
                return
        self._tell(replace(packet, receipt=message.reply))


async def main() -> None:
    loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(_LONGEST_LINE)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    daemon, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    if first := await lines.readline():
        await Link(msgspec.json.decode(first, type=Begin), daemon).run(lines)


if __name__ == "__main__":
    asyncio.run(main())
