"""Where the bridge listens, and the names under which it may be reached."""

import re
import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import psutil

from fleet.core.bridge import DEFAULT_PORT
from fleet.core.errors import UsageError
from fleet.core.text import one_line

LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = ("localhost", LOOPBACK, "::1")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]*))(?::([0-9]{1,5}))?")
_USUAL_PORTS = {"http": 80, "https": 443}
_VIRTUAL_INTERFACES = ("docker", "br-", "veth", "virbr", "bridge")


def split_authority(text: str) -> tuple[str, int | None] | None:
    """The host and the port of `host`, `host:port` or `[::1]:port`, if it is one of those."""
    if not (found := _AUTHORITY.fullmatch(text.lower())):
        return None
    port = int(found[3]) if found[3] else None
    return None if port and port > 65535 else (found[1] or found[2], port)


def origin(scheme: str, host: str, port: int | None) -> str:
    """As a browser writes it."""
    name = f"[{host}]" if ":" in host else host
    return f"{scheme}://{name}{'' if port in (None, _USUAL_PORTS[scheme]) else f':{port}'}"


def parse_listen(text: str | None) -> tuple[str, int | None]:
    text = text or ""
    if parts := split_authority(f":{text}" if text.isdigit() else text):
        host, port = parts
        with suppress(ValueError):
            return str(ip_address(LOOPBACK if host in ("", "localhost") else host)), port
    raise UsageError(
        f"Cannot listen on '{one_line(text, 60)}'. Give an IP address and a port, such as "
        f"{LOOPBACK}:{DEFAULT_PORT}, 0.0.0.0:{DEFAULT_PORT} or [::1]:{DEFAULT_PORT}."
    )


def parse_public_url(text: str) -> str:
    found = re.fullmatch(r"(https?)://([^/]+)/?", text.lower())
    parts = split_authority(found[2]) if found else None
    if not (found and parts and parts[0]):
        raise UsageError(
            "The public URL must be a scheme and a host with no path, such as "
            "https://fleet.example.com."
        )
    if found[1] == "http" and not is_loopback(parts[0]):
        raise UsageError("The public URL must start with https://, or tokens travel in the clear.")
    return origin(found[1], *parts)


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ip_address(host).is_loopback)


def machine_names() -> list[str]:
    name = socket.gethostname().lower()
    names = name, f"{name.partition('.')[0]}.local"
    return [each for each in dict.fromkeys(names) if split_authority(each) == (each, None)]


def addresses_of(listen_host: str) -> list[str]:
    """Those at which a listener is reached, the likeliest first."""
    address = ip_address(listen_host)
    if not address.is_unspecified:
        return [listen_host]
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    state = psutil.net_if_stats()
    ranked = [
        (ip_address(entry.address).is_loopback, name.startswith(_VIRTUAL_INTERFACES), entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == family and not ip_address(entry.address).is_link_local
        if name not in state or state[name].isup
    ]
    return [found for *_, found in sorted(ranked, key=lambda rank: rank[:2])] or ["localhost"]
