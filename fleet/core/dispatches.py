"""What a hub and a node say to each other. Each arrives once, and in order."""

from msgspec import Struct

from fleet.core.lifecycle import State
from fleet.core.records import Usage
from fleet.core.remote import Allowance, Ask, Errand, Offer, Parting, Progress


class Dispatch(Struct, frozen=True, tag=True):
    pass


class Order(Dispatch, frozen=True):
    """From the hub, about the task that `worker` has for `attempt`."""

    worker: str
    attempt: int


class Welcome(Dispatch, frozen=True):
    """The hub has taken on a new node's workers."""


class Assign(Dispatch, frozen=True, kw_only=True):
    worker: str
    errand: Errand
    text: str
    name: str | None
    priority: int
    check: str | None
    progress: Progress
    rules: tuple[str, ...]


class Recall(Order, frozen=True):
    reason: str


class Tell(Order, frozen=True):
    note: int
    text: str


class Decide(Order, frozen=True):
    ask: int
    action: str
    text: str | None


class Allow(Order, frozen=True):
    allowance: Allowance


class Grant(Dispatch, frozen=True):
    """The user renews the daily budget of the node's own config."""


class Overspent(Dispatch, frozen=True):
    summary: str | None
    """What to ask the user about that budget. None once it has room again."""


class Roster(Dispatch, frozen=True):
    offers: tuple[Offer, ...]
    slots: int


class News(Dispatch, frozen=True):
    """From a node."""

    attempt: int


class Logged(News, frozen=True):
    kind: str
    summary: str


class Stands(News, frozen=True):
    state: State
    note: str | None
    resumes_at: int | None


class Asking(News, frozen=True):
    asks: tuple[Ask, ...]
    """All that are open."""


class Notice(News, frozen=True):
    summary: str
    about: str


class Charged(News, frozen=True):
    usages: tuple[Usage, ...]
    billed: bool
    payer: str
    complete: bool


class Left(News, frozen=True):
    parting: Parting


AnyDispatch = (
    Welcome | Assign | Recall | Tell | Decide | Allow | Grant
    | Roster | Overspent | Logged | Stands | Asking | Notice | Charged | Left
)  # fmt: skip
