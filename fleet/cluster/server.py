"""A cluster's place on a NATS server: a stream for packets, and expiring keys for cards."""

import hashlib
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
import nats
import nats.errors
from msgspec.structs import replace
from nats.aio.client import Client, RawCredentials
from nats.js import api
from nats.js import errors as js_errors
from nats.js.kv import KeyValue

from fleet import __version__
from fleet.core.errors import FleetError, UsageError
from fleet.core.remote import HUB
from fleet.core.wire import Access, Card

SECONDS = 3.0
"""How long the server may take to answer."""
_PACKETS_KEPT_SECONDS = 7 * 24 * 3600
_CREDENTIALS = re.compile(r"BEGIN NATS USER JWT.*\n\S+\n(?s:.*)BEGIN USER NKEY SEED.*\nSU\w{56}\b")
_HUNG_UP = (ConnectionResetError, BrokenPipeError, nats.errors.UnexpectedEOF)
_NO_JETSTREAM = (js_errors.ServiceUnavailableError, nats.errors.NoRespondersError)


async def connect_once(access: Access) -> Client:
    async def give_up(error: Exception) -> None:
        # Left to itself, the library would try for two minutes and then forget the cause.
        raise error

    return await connect(access, error_cb=give_up, allow_reconnect=False)


async def connect(access: Access, **options: Any) -> Client:
    context = None
    if access.url.startswith("tls:"):
        context = ssl.create_default_context(cafile=access.ca)
        if access.cert:
            context.load_cert_chain(access.cert, access.key)
    return await nats.connect(
        access.url,
        name="fleet",
        tls=context,
        user=access.user,
        password=access.password,
        token=access.token,
        user_credentials=read_credentials(access.creds) if access.creds else None,
        connect_timeout=SECONDS,
        **options,
    )


def read_credentials(path: str) -> RawCredentials:
    """The library's own reader fails on CRLF, and never returns from a file without a JWT."""
    text = Path(path).read_text(errors="replace")
    if not _CREDENTIALS.search(text):
        raise UsageError(f"{path} is no NATS credentials file, which has a user's JWT and seed.")
    return RawCredentials(text + "\n")


@contextmanager
def explained(access: Access) -> Iterator[None]:
    """Turn what the library raises into a message that names the cause."""
    try:
        yield
    except (OSError, nats.errors.Error) as error:
        raise FleetError(explain(access, error)) from None


def explain(access: Access, error: Exception) -> str:
    url, said = access.url, str(error).removeprefix("nats: ").strip("'")
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The certificate of {url} is not trusted: {error.verify_message.rstrip('.')}. "
            "Name its authority with --nats-ca, and use a host name that it lists."
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS with {url} failed: {said}. Check --nats-ca, --nats-cert and --nats-key."
    if isinstance(error, nats.errors.SecureConnWantedError):
        return f"The server at {url} has no TLS. Add a `tls` block to its config."
    if "authorization" in said.lower() or "authentication" in said.lower():
        hint = "" if access.password or access.creds else " Is $FLEET_NATS_PASSWORD exported?"
        return f"The server at {url} refuses these credentials: {said}.{hint}"
    if isinstance(error, _NO_JETSTREAM):
        return f"The server at {url} has no JetStream. Start it with `nats-server --jetstream`."
    if isinstance(error, js_errors.APIError):
        return f"JetStream at {url} reports: {error.description}."
    if isinstance(error, TimeoutError):
        return f"Cannot reach a NATS server at {url}: it does not answer."
    hint = ""
    if url.startswith("tls:") and isinstance(error, _HUNG_UP):
        hint = " If it asks for a client certificate, check --nats-cert and --nats-key."
    return f"Cannot reach a NATS server at {url}: {said or type(error).__name__}.{hint}"


class Place:
    def __init__(self, client: Client, access: Access) -> None:
        self.jetstream = client.jetstream(timeout=SECONDS)
        self.stream = f"fleet-{access.cluster}"
        self._access = access
        self._cards: KeyValue | None = None

    def subject(self, identity: str) -> str:
        return f"{self.stream}.to.{identity}"

    async def build(self, lease: float) -> None:
        """The hub's job, at first and whenever the server has lost its data."""
        with suppress(js_errors.BucketNotFoundError):
            await self.jetstream.key_value(self.stream)
            await self.refuse_rival(HUB)
            keys = (await self.jetstream.stream_info(f"KV_{self.stream}")).config
            if keys.max_age != lease:
                window = min(lease, keys.duplicate_window)
                await self.jetstream.update_stream(keys, max_age=lease, duplicate_window=window)
        try:
            await self.jetstream.key_value(self.stream)
        except js_errors.BucketNotFoundError:
            await self.jetstream.create_key_value(bucket=self.stream, ttl=lease)
        try:
            await self.jetstream.stream_info(self.stream)
        except js_errors.NotFoundError:
            await self.jetstream.add_stream(
                name=self.stream,
                subjects=[self.subject("*")],
                retention=api.RetentionPolicy.WORK_QUEUE,
                max_age=_PACKETS_KEPT_SECONDS,
            )

    async def subscribe(self, identity: str, inbox: str) -> None:
        """Have the packets for `identity` pushed to `inbox`, until each is acknowledged."""
        await self.jetstream.add_consumer(
            self.stream,
            durable_name=identity,
            filter_subject=self.subject(identity),
            deliver_subject=inbox,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=10,
            inactive_threshold=_PACKETS_KEPT_SECONDS,
        )

    async def card(self, name: str) -> Card | None:
        return (await self._entry(name))[0]

    async def refuse_rival(self, name: str) -> int | None:
        """Return the revision of this machine's own card, if it has one."""
        card, revision = await self._entry(name)
        if card and card.machine != self._access.machine:
            raise self._taken(name)
        return revision

    async def claim(self, name: str, card: Card) -> None:
        revision = await self.refuse_rival(name)
        own = replace(card, machine=self._access.machine, version=__version__, beat=uuid4().hex)
        cards, value = await self._bucket(), msgspec.json.encode(own)
        try:
            await cards.update(_key(name), value, last=revision or 0)
        except js_errors.KeyWrongLastSequenceError:
            await self.refuse_rival(name)

    def _taken(self, name: str) -> UsageError:
        where = self._access.address
        if name == HUB:
            return UsageError(
                f"{where} has a hub already. Join it, stop it and wait for its lease to end, "
                f"or name another cluster, as in {self._access.url}/other."
            )
        return UsageError(f"{where} has a node named {name} already. Choose another --name.")

    async def _bucket(self) -> KeyValue:
        self._cards = self._cards or await self.jetstream.key_value(self.stream)
        return self._cards

    async def _entry(self, name: str) -> tuple[Card | None, int | None]:
        try:
            entry = await (await self._bucket()).get(_key(name))
        except js_errors.NotFoundError:
            return None, None
        return msgspec.json.decode(entry.value or b"{}", type=Card), entry.revision


def _key(name: str) -> str:
    # A name may be in any script, and a key may not.
    return hashlib.sha256(name.encode()).hexdigest()[:32]
