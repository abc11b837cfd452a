"""What is checked of every HTTP request, and the headers of every response."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

from twisted.web.http_headers import Headers

from fleet.bridge.address import LOOPBACK_NAMES, host_of, origin, split_authority
from fleet.bridge.refusals import Unauthorized
from fleet.core.errors import Denied, UsageError
from fleet.core.text import one_line

_BEARER_PROTOCOL = "bearer."
_KEPT_HOSTS = 32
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
        self._public = (public_url,) if public_url else ()
        self._names = {*LOOPBACK_NAMES, *names, *map(host_of, self._public)}
        self._origins_at = lru_cache(maxsize=_KEPT_HOSTS)(self._origins)

    def admit(self, request: Any) -> None:
        origins: tuple[str, ...] = ()
        try:
            origins = self._origins_at(header(request, "Host") or "", request.getHost().host)
        finally:
            standing = _standing_headers(origins)
            request.responseHeaders = _ResponseHeaders(request.responseHeaders, standing)
        claimed = header(request, "Origin")
        if claimed is not None and claimed.lower() not in origins:
            raise Denied(f"Pages from {one_line(claimed, 100)} may not use this bridge. {_ADVICE}")

    def _origins(self, authority: str, dialled: str) -> tuple[str, ...]:
        """Those that the bridge's own page has. Any port will do, since ports get forwarded."""
        parts = split_authority(authority)
        if not (parts and parts[0]):
            raise UsageError("The request needs a valid Host header.")
        host, port = parts
        names = {host, f"*.{host.partition('.')[2]}"}
        if self._names.isdisjoint(names) and host != dialled:
            raise Denied(f"This bridge is not known as {one_line(host, 100)}. {_ADVICE}")
        is_proxied = host in map(host_of, self._public) and host not in LOOPBACK_NAMES
        if is_proxied and self._scheme == "http":
            return self._public
        return tuple(dict.fromkeys([origin(self._scheme, host, port), *self._public]))


class _ResponseHeaders(Headers):
    """A response's own, and then the standing ones that it has not replaced."""

    def __init__(self, own: Headers, standing: Headers) -> None:
        super().__init__(dict(own.getAllRawHeaders()))
        self._standing = standing

    def getAllRawHeaders(self) -> Iterator[tuple[bytes, Sequence[bytes]]]:
        merged = dict(self._standing.getAllRawHeaders())
        merged.update(super().getAllRawHeaders())
        return iter(merged.items())


@lru_cache(maxsize=_KEPT_HOSTS)
def _standing_headers(origins: tuple[str, ...]) -> Headers:
    """Cached, since to set them one by one would be a tenth of each long poll's work."""
    # Not every browser counts its own WebSocket as 'self'. A policy cannot name an IPv6 address.
    sockets = "".join(f" ws{url.removeprefix('http')}" for url in origins if "[" not in url)
    headers = {"Content-Security-Policy": _POLICY.format(sockets=sockets), **_HEADERS}
    return Headers({name: [value] for name, value in headers.items()})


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
