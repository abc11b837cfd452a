"""What is checked of every HTTP request, and the headers of every response."""

from collections.abc import Collection
from typing import Any

from fleet.bridge.address import LOOPBACK_NAMES, host_of, origin, split_authority
from fleet.bridge.refusals import Unauthorized
from fleet.core.errors import Denied, UsageError
from fleet.core.text import one_line

_BEARER_PROTOCOL = "bearer."
_ADVICE = "Behind a tunnel or a proxy, start it with --public-url."
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'{sockets}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "fleet",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Keeps out other sites' pages, and names that were made to resolve to this machine."""

    def __init__(self, scheme: str, names: Collection[str], public_url: str | None) -> None:
        self._scheme = scheme
        self._public = [public_url] if public_url else []
        self._names = {*LOOPBACK_NAMES, *names, *map(host_of, self._public)}

    def admit(self, request: Any) -> None:
        origins: list[str] = []
        try:
            origins = self._origins_of(request)
        finally:
            _add_headers(request, origins)
        claimed = header(request, "Origin")
        if claimed is not None and claimed.lower() not in origins:
            raise Denied(f"Pages from {one_line(claimed, 100)} may not use this bridge. {_ADVICE}")

    def _origins_of(self, request: Any) -> list[str]:
        """Those that the bridge's own page has. Any port will do, since ports get forwarded."""
        parts = split_authority(header(request, "Host") or "")
        if not (parts and parts[0]):
            raise UsageError("The request needs a valid Host header.")
        host, port = parts
        names = {host, f"*.{host.partition('.')[2]}"}
        if self._names.isdisjoint(names) and host != request.getHost().host:
            raise Denied(f"This bridge is not known as {one_line(host, 100)}. {_ADVICE}")
        is_proxied = host in map(host_of, self._public) and host not in LOOPBACK_NAMES
        if is_proxied and self._scheme == "http":
            return self._public
        return [*dict.fromkeys([origin(self._scheme, host, port), *self._public])]


def _add_headers(request: Any, origins: list[str]) -> None:
    # Not every browser counts its own WebSocket as 'self'. A policy cannot name an IPv6 address.
    sockets = "".join(f" ws{url.removeprefix('http')}" for url in origins if "[" not in url)
    request.setHeader("Content-Security-Policy", _POLICY.format(sockets=sockets))
    for name, value in _HEADERS.items():
        request.setHeader(name, value)


def header(request: Any, name: str) -> str | None:
    """A header that is given twice reads as a list, which no check here accepts."""
    values = request.requestHeaders.getRawHeaders(name.encode())
    return None if values is None else b", ".join(values).decode("latin-1")


def bearer_token(request: Any) -> str:
    scheme, _, token = (header(request, "Authorization") or "").partition(" ")
    if scheme.lower() == "bearer" and token.strip():
        return token.strip()
    # A browser cannot set a header on a WebSocket, and a URL would end up in logs.
    for protocol in (header(request, "Sec-WebSocket-Protocol") or "").split(","):
        if (protocol := protocol.strip()).startswith(_BEARER_PROTOCOL):
            return protocol.removeprefix(_BEARER_PROTOCOL)
    raise Unauthorized("This needs a token, as `Authorization: Bearer TOKEN`.")
