"""The socket: JSON lines in, JSON lines out."""

import socket
from collections.abc import Callable
from typing import Any

from twisted.internet.interfaces import IAddress
from twisted.internet.protocol import Factory, Protocol, connectionDone
from twisted.python.failure import Failure

from fleet.core.errors import FleetError, UsageError
from fleet.core.limits import MAX_LINE_BYTES
from fleet.core.lines import LineSplitter, LineTooLong
from fleet.daemon import api, hooks
from fleet.daemon.callers import Caller, identify, peer_pid
from fleet.daemon.commands.registry import Farewell
from fleet.daemon.exchange import Conversation, Switchboard, encode

# In place of an id: the reply to a hook has no envelope.
_A_HOOK = object()
# Each further write of a reply waits for a round of the engine, so a large status goes in one.
_WRITE_BYTES = 512 * 1024


class Server(Factory):
    noisy = False

    def __init__(self, board: Switchboard, shut_down: Callable[[], None]) -> None:
        self.board = board
        self.shut_down = shut_down

    def buildProtocol(self, addr: IAddress | None) -> "Connection":
        return Connection(self)

    def caller_of(self, transport: Any) -> Caller:
        return identify(self.board.engine, peer_pid(transport.getHandle()))


class Connection(Conversation, Protocol):
    def __init__(self, server: Server) -> None:
        super().__init__(server.board)
        self._server = server
        self._lines = LineSplitter(MAX_LINE_BYTES)
        self._caller: Caller | None = None
        self._is_last = False

    def connectionMade(self) -> None:
        self.transport.SEND_LIMIT = _WRITE_BYTES
        self.transport.getHandle().setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _WRITE_BYTES)
        self.transport.registerProducer(self, True)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.close()
        if self._is_last:
            self._server.shut_down()

    def dataReceived(self, data: bytes) -> None:
        try:
            lines = self._lines.feed(data)
        except LineTooLong:
            self.fail(None, UsageError(f"A line may be {MAX_LINE_BYTES >> 20} MiB at most."))
            self._hang_up()
        else:
            self.receive(lines)

    def dispatch(self, id: object, fields: dict[str, Any]) -> None:
        caller = self._caller = self._caller or self._server.caller_of(self.transport)
        if "event" in fields:
            self.reply(_A_HOOK, hooks.receive(self.board.engine, fields, caller))
        else:
            self.check_room()
            self.reply(id, api.execute(self.board.engine, api.decode(fields), caller))

    def send_result(self, id: object, result: Any) -> None:
        if isinstance(result, Farewell):
            super().send_result(id, result.result)
            self.board.is_closing = self._is_last = True
            self._hang_up()
        elif id is _A_HOOK:
            self.write(encode(result))
        else:
            super().send_result(id, result)

    def send_error(self, id: object, error: FleetError) -> None:
        super().send_error(None if id is _A_HOOK else id, error)

    def write(self, message: bytes) -> None:
        self.transport.write(message + b"\n")

    def _hang_up(self) -> None:
        self.close()
        self.transport.unregisterProducer()
        self.transport.loseConnection()
