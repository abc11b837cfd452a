"""Switches the bridge on and off, and answers the commands that administer it."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from twisted.application.service import Service
from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger

from fleet.bridge import address
from fleet.bridge.state import Settings, StateFile
from fleet.core import bridge as requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.limits import check_path
from fleet.daemon import api
from fleet.daemon.exchange import Switchboard
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json

if TYPE_CHECKING:
    from fleet.bridge.listener import Listener
    from fleet.bridge.trust import Trust

_RETRY_SECONDS = 2

_log = Logger()


class Bridge(Service):
    def __init__(self, reactor: Any, board: Switchboard) -> None:
        self._reactor = reactor
        self._board = board
        self._file = StateFile(board.engine.home)
        self._listener: Listener | None = None
        self._problem: str | None = None
        self._retry: IDelayedCall | None = None
        self._switching = DeferredLock()

    def startService(self) -> None:
        super().startService()
        api.add_handlers(self.start, self.stop, self.show, self.pair, self.devices, self.revoke)
        self._resume()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return self._switching.run(self._close)

    def start(self, scope: Scope, request: requests.StartBridge) -> Deferred[Json]:
        return self._switching.run(self._switch_on, request)

    def stop(self, scope: Scope, request: requests.StopBridge) -> Deferred[Json]:
        return self._switching.run(self._switch_off)

    def show(self, scope: Scope, request: requests.ShowBridge) -> Json:
        return self._view()

    def pair(self, scope: Scope, request: requests.OfferPairing) -> Json:
        if not self._listener:
            raise FleetError(self._problem or "The bridge is off. Run `fleet bridge start`.")
        view, code = self._listener.view(), self._trust.offer_code()
        return {
            "url": view["url"],
            "code": code,
            "link": f"{view['url']}/#code={code}",
            "expiresIn": requests.CODE_SECONDS,
            # Through a proxy, a device sees the proxy's certificate.
            "fingerprint": view["fingerprint"] if view["url"] == view["directUrl"] else None,
        }

    def devices(self, scope: Scope, request: requests.ListDevices) -> list[Json]:
        return self._file.device_views()

    def revoke(self, scope: Scope, request: requests.RevokeDevice) -> Json:
        device = self._file.revoke(request.name)
        if self._listener:
            self._trust.cut_off(device)
        return {"name": device.name}

    @cached_property
    def _trust(self) -> "Trust":
        from fleet.bridge.trust import Trust

        return Trust(self._file, self._reactor)

    def _view(self) -> Json:
        details = self._listener.view() if self._listener else {}
        return self._file.view() | details | {"problem": self._problem}

    async def _switch_on(self, request: requests.StartBridge) -> Json:
        earlier = self._file.state.settings
        settings, ports = _settings_for(request, earlier)
        # The user's certificate is read again, since it may have been renewed.
        if self._listener and settings == earlier and not settings.certificate:
            return self._view()
        listener = self._prepare(settings)
        await self._close()
        try:
            settings = replace(settings, port=_listen_on_first(listener, ports))
            self._listener = listener
            with self._file.change() as state:
                state.is_on, state.settings = True, settings
        except FleetError:
            await self._close()
            self._resume()
            raise
        return self._view()

    async def _switch_off(self) -> Json:
        self._file.switch_off()
        await self._close()
        return self._view()

    async def _close(self) -> None:
        if self._retry and self._retry.active():
            self._retry.cancel()
        listener, self._listener, self._problem = self._listener, None, None
        if listener:
            await listener.stop()

    def _resume(self) -> None:
        """Listen as the state says. Trouble here must not keep the workers from running."""
        try:
            state = self._file.state
            if state.is_on and state.settings:
                listener = self._prepare(state.settings)
                listener.listen(state.settings.port)
                self._listener = listener
            self._problem = None
        except Exception as error:
            problem = str(self._board.explain(error))
            if problem != self._problem:
                _log.warn("The bridge is not listening. {problem}", problem=problem)
            self._problem = problem
            # A VPN's address, say, may come up after the daemon.
            if isinstance(error, FleetError):
                self._retry = self._reactor.callLater(_RETRY_SECONDS, self._resume)

    def _prepare(self, settings: Settings) -> "Listener":
        from fleet.bridge.listener import Listener

        return Listener(self._reactor, self._board, self._trust, settings, self._file.folder)


def _settings_for(
    request: requests.StartBridge, earlier: Settings | None
) -> tuple[Settings, list[int]]:
    """Also the ports to try. Unless one is named, the last is best: devices know it."""
    host, port = address.parse_listen(request.listen)
    check_path(request.certificate, "--cert")
    check_path(request.private_key, "--key")
    if request.private_key and not request.certificate:
        raise UsageError("--key needs --cert.")
    usual = earlier.port if earlier else requests.DEFAULT_PORT
    ports = [usual, 0] if port is None else [port]
    settings = Settings(
        host=host,
        port=ports[0],
        public_url=request.public_url and address.parse_public_url(request.public_url),
        tls=request.tls or bool(request.certificate) or not address.is_loopback(host),
        certificate=request.certificate,
        private_key=request.private_key,
        token_seconds=request.token_seconds,
    )
    return settings, ports


def _listen_on_first(listener: "Listener", ports: list[int]) -> int:
    for port in ports[:-1]:
        with suppress(FleetError):
            return listener.listen(port)
    return listener.listen(ports[-1])
