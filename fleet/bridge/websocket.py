"""The socket protocol over a WebSocket: one message to a text frame."""

from typing import Any

from autobahn.twisted.resource import WebSocketResource
from autobahn.twisted.websocket import WebSocketServerFactory, WebSocketServerProtocol
from twisted.internet.protocol import connectionDone
from twisted.python.failure import Failure
from txaio.tx import make_logger

from fleet.bridge.door import Door
from fleet.bridge.refusals import Revoked, Unauthorized
from fleet.bridge.responses import HEARTBEAT_SECONDS
from fleet.bridge.site import MAX_BODY_BYTES
from fleet.bridge.trust import Grant, Lease
from fleet.core.errors import UsageError
from fleet.daemon.exchange import Conversation, encode, error_view

SUBPROTOCOL = "fleet"
CLOSE_EXPIRED, CLOSE_REVOKED = 4401, 4403
_PONG_SECONDS = 30
_BAD_HANDSHAKE = (
    "That is not a valid WebSocket handshake. It needs `Connection: Upgrade`, "
    "`Sec-WebSocket-Version: 13`, a Sec-WebSocket-Key of 16 bytes in base64, "
    "and no subprotocol twice."
)


class Sockets(WebSocketServerFactory):
    def __init__(self, door: Door) -> None:
        super().__init__(server="fleet", reactor=door.board.clock)
        self.door = door
        # The guard has checked the origin before the upgrade.
        self.setProtocolOptions(
            webStatus=False,
            failByDrop=False,
            maxFramePayloadSize=MAX_BODY_BYTES,
            maxMessagePayloadSize=MAX_BODY_BYTES,
            autoPingInterval=HEARTBEAT_SECONDS,
            autoPingTimeout=_PONG_SECONDS,
        )

    def upgrade(self, grant: Grant) -> WebSocketResource:
        return WebSocketResource(_Admitted(self, grant))


class _Admitted:
    """A factory for the one connection whose token has been checked."""

    def __init__(self, sockets: Sockets, grant: Grant) -> None:
        self._sockets = sockets
        self._grant = grant

    def buildProtocol(self, address: object) -> "_Socket":
        return _Socket(self._sockets, self._grant)


class _Socket(WebSocketServerProtocol):
    # Its complaints about a handshake quote the headers, and so the token.
    log = make_logger("none")

    def __init__(self, sockets: Sockets, grant: Grant) -> None:
        super().__init__()
        self.factory = sockets
        self._door = sockets.door
        self._grant = grant
        self._device: _Device | None = None

    def onConnect(self, request: Any) -> Any:
        return SUBPROTOCOL if SUBPROTOCOL in request.protocols else None

    def sendHttpErrorResponse(self, code: int, reason: str, responseHeaders: Any = None) -> None:
        """As every other refusal, and without `reason`, which may quote the token."""
        body = encode({"error": error_view(UsageError(_BAD_HANDSHAKE))})
        self.sendData(
            b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\nSec-WebSocket-Version: 13\r\n"
            b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )

    def onOpen(self) -> None:
        self._device = _Device(self._door, self._grant, self)
        # The HTTP channel is still registered.
        self.unregisterProducer()
        self.registerProducer(self._device, True)

    def onMessage(self, payload: bytes, isBinary: bool) -> None:
        assert self._device
        if isBinary:
            self._device.fail(None, UsageError("Send each message as a text frame."))
        else:
            self._device.receive([payload])

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self._device:
            self._device.close()
        super().connectionLost(reason)


class _Device(Conversation):
    unit = "message"

    def __init__(self, door: Door, grant: Grant, socket: _Socket) -> None:
        super().__init__(door.board)
        self.transport = socket.transport
        self._door = door
        self._socket = socket
        self._lease = Lease(door.trust, grant, self._dismiss, expires=True)

    def dispatch(self, id: object, fields: dict[str, Any]) -> None:
        if fields.get("command") == "token.renew":
            self.reply(id, self._renew(fields.get("token")))
        else:
            self.check_room()
            self.reply(id, self._door.execute(self._door.decode(fields), self._lease.grant))

    def write(self, message: bytes) -> None:
        if self._socket.state == self._socket.STATE_OPEN:
            self._socket.sendMessage(message)

    def close(self) -> None:
        super().close()
        self._lease.release()

    def _renew(self, token: object) -> dict[str, int]:
        if not isinstance(token, str):
            raise UsageError("token.renew needs `token`, a new access token.")
        self._lease.renew(token)
        return {"expiresIn": int(self._lease.grant.expires_at - self.board.clock.seconds())}

    def _dismiss(self, reason: Unauthorized) -> None:
        self.close()
        code = CLOSE_REVOKED if isinstance(reason, Revoked) else CLOSE_EXPIRED
        self._socket.sendClose(code, str(reason))
