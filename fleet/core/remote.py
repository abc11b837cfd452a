"""What a hub and a node store of each other, and of a task that travels between them."""

from typing import Any, Literal

from msgspec import Struct

from fleet.core.jobs import Parcel
from fleet.core.wire import Origin

HUB = "hub"
"""Stands where a node's name would."""
DEFAULT_LEASE_SECONDS = 120


class Membership(Struct, frozen=True, kw_only=True):
    """A project's place in a cluster."""

    url: str
    """Without its credentials."""
    name: str
    identity: str
    """Names this store's side of each exchange, so it is new when the store is."""
    lease: float
    """How long a node may be silent, in seconds."""
    origin: Origin | None = None
    """On a hub: what its nodes clone."""
    draining: bool = False


class Offer(Struct, frozen=True, kw_only=True):
    """A worker that a node puts at the hub's service."""

    name: str
    pool: str
    payer: str
    billed: bool
    model: str | None
    worktree: bool | None
    check: str | None
    task_budget_usd: float | None
    daily_budget_usd: float | None


class Ask(Struct, frozen=True, kw_only=True):
    """An entry of a node's inbox."""

    id: int
    kind: Literal["permission", "question"]
    summary: str
    actions: list[str]
    detail: dict[str, Any]


class Allowance(Struct, frozen=True):
    """What the hub's budgets leave for one attempt, in dollars."""

    total: float | None = None
    billed: float | None = None


class Progress(Struct, frozen=True, kw_only=True):
    """The fields of a task that tell its next turn what has gone before."""

    session_id: str | None
    feedback: str | None
    answers: str | None
    allowed_calls: list[str]
    interruption: str | None


class Parting(Struct, frozen=True, kw_only=True):
    """How a task left a node."""

    outcome: str
    reason: str = ""
    attempts: int = 1
    wait: float = 0
    """For how many seconds the worker can take no other."""
    progress: Progress | None = None
    result: str | None = None
    check_passed: bool | None = None
    check_output: str | None = None
    parked: tuple[Ask, ...] = ()
    last_note: int = 0
    unread: tuple[str, ...] = ()
    """Of the messages up to `last_note`, those that claude has not seen."""
    parcel: Parcel | None = None


class Errand(Struct, frozen=True, kw_only=True):
    """What makes a node's task a guest: one attempt at a task of the hub's."""

    attempt: int
    task: int
    pooled: bool
    briefing: str | None
    allowance: Allowance
    parcel: Parcel | None
    return_ref: str
    last_note: int = 0
    recalled: str | None = None
    """Why the hub wants it back."""
    parting: Parting | None = None
    """Set once it is on its way back."""
