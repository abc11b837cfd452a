"""From what the user typed to an `Access`. It needs no NATS client."""

import hashlib
import os
import re
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from fleet.config.paths import Home
from fleet.core.errors import UsageError
from fleet.core.wire import DEFAULT_CLUSTER, Access

_DEFAULT_PORT = 4222
_SHAPE = "A cluster's URL looks like tls://USER@HOST:4222, or nats://127.0.0.1 on one machine."


def read_access(url: str, machine: str, secret: str | None, **files: str | None) -> Access:
    """`secret` is the user's password or, without a user, a token."""
    try:
        parts = urlsplit(url.strip() if "://" in url else f"nats://{url.strip()}")
        host, port = parts.hostname, parts.port or _DEFAULT_PORT
    except ValueError:
        raise UsageError(_SHAPE) from None
    if parts.scheme not in ("nats", "tls") or not host or parts.query or parts.fragment:
        raise UsageError(_SHAPE)
    cluster = parts.path.strip("/") or DEFAULT_CLUSTER
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", cluster):
        raise UsageError("The URL's path names the cluster: up to 64 of a-z, 0-9, _ and -.")
    user = unquote(parts.username or "") or None
    secret = unquote(parts.password or "") or secret or None
    access = Access(
        url=f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}",
        cluster=cluster,
        machine=machine,
        user=user if secret else None,
        password=secret if user else None,
        # As in NATS's own URLs, a lone word before the @ is a token.
        token=None if user and secret else user or secret,
        **files,
    )
    _require_protection(access)
    return access


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def machine_id(home: Home, project: str) -> str:
    """It outlasts a project's records, so that a name can be taken again at once."""
    home.create()
    path = os.path.join(home.path, "machine")
    if not (os.path.exists(path) and os.path.getsize(path)):
        with open(path, "wb") as file:
            file.write(os.urandom(16).hex().encode())
    with open(path, "rb") as file:
        return hashlib.sha256(file.read() + os.fsencode(project)).hexdigest()[:32]


def _require_protection(access: Access) -> None:
    has_tls = access.url.startswith("tls:")
    if (access.ca or access.cert or access.key) and not has_tls:
        raise UsageError("Certificates need a URL that starts with tls://.")
    if is_local(access.url):
        return
    danger = "Whoever can write to a cluster can run commands on its machines"
    if not has_tls:
        raise UsageError(f"{danger}, so over a network it needs TLS: use a tls:// URL.")
    if not (access.password or access.token or access.creds or access.cert):
        raise UsageError(
            f"{danger}, so over a network it needs credentials: USER@ in the URL with "
            "$FLEET_NATS_PASSWORD, --nats-creds, or --nats-cert."
        )
