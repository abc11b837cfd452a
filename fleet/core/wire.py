"""The lines between a daemon and its link, the process that speaks to NATS."""

from msgspec import Struct

DEFAULT_CLUSTER = "default"


class Access(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """How to reach a cluster. It holds secrets, so it stays out of the store."""

    url: str
    cluster: str
    machine: str
    """Tells this daemon from another that wants the same name."""
    user: str | None = None
    password: str | None = None
    token: str | None = None
    creds: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    @property
    def address(self) -> str:
        return self.url if self.cluster == DEFAULT_CLUSTER else f"{self.url}/{self.cluster}"


class Origin(Struct, frozen=True):
    """Where a node finds the hub's project."""

    url: str
    name: str
    """Of the hub's checkout."""
    folder: str
    """The project's, within it."""


class Line(Struct, frozen=True, tag=True):
    pass


class Begin(Line, frozen=True):
    access: Access
    name: str
    identity: str
    lease: float
    peers: list[str]


class Card(Line, frozen=True, kw_only=True):
    """What a machine keeps under its name, in a key that expires unless it is renewed."""

    machine: str = ""
    version: str = ""
    beat: str = ""
    """New at each renewal."""
    identity: str = ""
    received: dict[str, int] = {}
    """By a peer's identity: its last packet that is stored here."""
    lease: float = 0
    origin: Origin | None = None
    pools: list[str] = []
    load: float = 0
    cores: int = 0


class Packet(Line, frozen=True, kw_only=True):
    """A numbered slice of the dispatches from one machine to another."""

    name: str
    sender: str
    recipient: str
    version: str
    seq: int
    text: str
    round: str = ""
    """Set when it is sent anew because NATS has lost it."""
    receipt: str = ""
    """For a packet that came in: where to acknowledge it."""


class Stored(Line, frozen=True):
    receipts: list[str]


class Renew(Line, frozen=True):
    """The daemon's answer to a `Roll`."""

    card: Card
    peers: list[str]


class Roll(Line, frozen=True):
    cards: dict[str, Card | None]
    """By name. None for a key that has expired."""
    steady: float
    """For how many seconds the link has worked without a break."""


class Trouble(Line, frozen=True):
    problem: str


ToLink = Begin | Packet | Stored | Renew
FromLink = Packet | Roll | Trouble


def beat_seconds(lease: float) -> float:
    return min(2, lease / 8)
