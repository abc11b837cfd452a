"""The bridge's own requests. Those that administer it are offered on the socket alone.

None of these is a `Change`: the store has no part in them, and must not keep a pairing code.
"""

from typing import Annotated

from msgspec import Meta

from fleet.core.requests import Name, Request

DEFAULT_PORT = 7317
CODE_SECONDS = 600
TOKEN_SECONDS = 600


class FollowInbox(Request, tag="inbox.follow"):
    """The whole inbox now, and again whenever a request comes or goes."""


class StartBridge(Request, tag="bridge.start"):
    listen: Name | None = None
    public_url: Name | None = None
    tls: bool = False
    certificate: str | None = None
    private_key: str | None = None
    token_seconds: Annotated[int, Meta(ge=2, le=3600)] = TOKEN_SECONDS


class StopBridge(Request, tag="bridge.stop"):
    pass


class ShowBridge(Request, tag="bridge.status"):
    pass


class OfferPairing(Request, tag="bridge.pair"):
    pass


class ListDevices(Request, tag="bridge.devices"):
    pass


class RevokeDevice(Request, tag="bridge.revoke"):
    name: Name
