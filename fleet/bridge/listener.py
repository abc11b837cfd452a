"""The bridge while it is on. Importing this loads the web libraries, so it is done late."""

import errno
import socket
from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.error import CannotListenError
from twisted.protocols.tls import TLSMemoryBIOFactory

from fleet.bridge import address
from fleet.bridge.door import Door
from fleet.bridge.guard import Guard
from fleet.bridge.routes import Routes
from fleet.bridge.site import MAX_CONNECTIONS, Connections, Site
from fleet.bridge.state import Settings
from fleet.bridge.tls import Identity, load_identity, own_identity
from fleet.bridge.trust import Trust
from fleet.core.errors import FleetError
from fleet.daemon.exchange import Switchboard

_ADVICE = {
    errno.EADDRINUSE: " Choose another port with --listen.",
    errno.EADDRNOTAVAIL: " This machine does not have that address.",
    errno.EACCES: " Choose a port above 1023 with --listen.",
}


class Listener:
    def __init__(
        self, reactor: Any, board: Switchboard, trust: Trust, settings: Settings, folder: Path
    ) -> None:
        """Checks all that it can, so that a bridge that is on is not stopped for bad settings."""
        _check_address(settings.host)
        self._reactor = reactor
        self._board = board
        self._trust = trust
        self._settings = settings
        self._scheme = "https" if settings.tls else "http"
        self._host, *others = address.addresses_of(settings.host)
        self._names = [] if address.is_loopback(settings.host) else address.machine_names()
        self._identity: Identity | None = None
        if settings.certificate:
            key = settings.private_key or settings.certificate
            self._identity = load_identity(settings.certificate, key)
            self._names += self._identity.names
            self._host = _best_name(self._identity.names, self._host)
        elif settings.tls:
            names = [*address.LOOPBACK_NAMES, *self._names, *others]
            names += [address.host_of(settings.public_url)] if settings.public_url else []
            self._identity = own_identity(folder, self._host, names, reactor.seconds())

    def listen(self, port: int) -> int:
        """Return the port, which is a free one if 0 is given."""
        settings = self._settings
        self._door = Door(self._board, self._trust, settings.token_seconds)
        guard = Guard(self._scheme, self._names, settings.public_url)
        factory: Any = Site(Routes(self._door).resource(), guard, self._trust)
        if self._identity:
            factory = TLSMemoryBIOFactory(self._identity.options, False, factory)
        self._connections = Connections(factory)
        try:
            self._port = self._reactor.listenTCP(
                port, self._connections, MAX_CONNECTIONS, settings.host
            )
        except CannotListenError as error:
            self._door.feed.close()
            raise _cannot_listen(f"{settings.host}, port {port}", error.socketError) from None
        return int(self._port.getHost().port)

    def stop(self) -> Deferred[None]:
        self._connections.drop_all()
        self._door.feed.close()
        stopped: Deferred[None] = self._port.stopListening()
        return stopped

    def view(self) -> dict[str, Any]:
        settings, identity, port = self._settings, self._identity, self._port.getHost().port
        direct = address.origin(self._scheme, self._host, port)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        return {
            "url": settings.public_url or direct,
            "directUrl": direct,
            "listen": f"{host}:{port}",
            "certificate": identity and identity.path,
            "fingerprint": identity and identity.fingerprint,
            "selfSigned": bool(identity and not settings.certificate),
            "connections": len(self._connections.protocols),
        }


def _check_address(host: str) -> None:
    """Before a certificate is made for it."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.bind((host, 0))
    except OSError as error:
        raise _cannot_listen(host, error) from None


def _cannot_listen(place: str, cause: OSError) -> FleetError:
    advice = _ADVICE.get(cause.errno or 0, "")
    return FleetError(f"Cannot listen on {place}: {cause.strerror}.{advice}")


def _best_name(certified: list[str], listening_at: str) -> str:
    """A link must use a name that the certificate is for."""
    exact = [
        name for name in certified if address.split_authority(name) or address.is_address(name)
    ]
    return listening_at if listening_at in exact or not exact else exact[0]
