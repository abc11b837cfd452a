"""A first visit to NATS, so that a start or a join that cannot work is refused with its cause."""

import asyncio
import logging
from contextlib import suppress

import nats.errors
from msgspec.structs import replace

from fleet import __version__
from fleet.cluster.address import is_local
from fleet.cluster.server import Place, connect_once, explained
from fleet.core.errors import FleetError, UsageError
from fleet.core.remote import HUB
from fleet.core.wire import Access, Card

_HUB_TRIES = 100

# It warns of a quirk of the client each time that a TLS connection closes.
logging.getLogger("asyncio").setLevel(logging.ERROR)


def found_cluster(access: Access, lease: float) -> None:
    asyncio.run(_visit(access, HUB, lease))


def find_hub(access: Access, name: str) -> Card:
    return asyncio.run(_visit(access, name, 0))


async def _visit(access: Access, name: str, lease: float) -> Card:
    with explained(access):
        client = await connect_once(access)
        try:
            await _refuse_open_server(access)
            place = Place(client, access)
            await place.jetstream.account_info()
            if name == HUB:
                await place.build(lease)
            hub = Card() if name == HUB else _checked(access, await _hub_card(place))
            # Of two that come at once, one is refused here.
            if not await place.refuse_rival(name):
                await place.claim(name, Card())
            return hub
        finally:
            await client.close()


async def _refuse_open_server(access: Access) -> None:
    if is_local(access.url):
        return
    nobody = replace(access, user=None, password=None, token=None, creds=None, cert=None)
    with suppress(OSError, nats.errors.Error):
        await (await connect_once(nobody)).close()
        raise UsageError(
            f"The server at {access.url} lets anyone in, and so anyone could run commands on "
            "these machines. Add an `authorization` block to its config."
        )


async def _hub_card(place: Place) -> Card | None:
    """A hub that has only just started has claimed its name, and no more."""
    for _ in range(_HUB_TRIES):
        if not (card := await place.card(HUB)) or card.identity:
            break
        await asyncio.sleep(0.1)
    return card


def _checked(access: Access, hub: Card | None) -> Card:
    where = access.address
    if not (hub and hub.identity):
        raise FleetError(f"{where} has no hub. Run `fleet start --cluster URL` in the project.")
    if hub.version != __version__:
        raise FleetError(
            f"The hub at {where} runs Fleet {hub.version}, and this is {__version__}. "
            "Install the same version on both."
        )
    return hub
