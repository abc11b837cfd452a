"""What the store keeps. Times are milliseconds since the epoch."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from enum import StrEnum, auto
from typing import Any, Literal

from fleet.core.jobs import Workspace
from fleet.core.lifecycle import State
from fleet.core.remote import Errand, Membership, Offer, Parting
from fleet.core.settings import Merge, ProjectSettings, Route, WorkerSettings
from fleet.core.terminals import Takeover

TaskState = Literal["queued", "running", "done", "failed", "skipped", "cancelled"]
Landing = Literal["review", "landed", "unchanged", "discarded"]
EntryKind = Literal["permission", "question", "notification", "failure", "review", "budget"]


@dataclass(frozen=True)
class Usage:
    model: str
    cost_usd: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def minus(self, other: "Usage") -> "Usage":
        amounts = zip(astuple(self)[1:], astuple(other)[1:], strict=True)
        return Usage(self.model, *(max(mine - theirs, 0) for mine, theirs in amounts))


class Tracked:
    """Tells the store of each assignment, so that it is saved or undone with the transaction."""

    on_assign: Callable[["Tracked", str], None] | None = None

    def __setattr__(self, name: str, value: object) -> None:
        if self.on_assign and getattr(self, name) != value:
            self.on_assign(self, name)
        object.__setattr__(self, name, value)


@dataclass(kw_only=True, eq=False)
class Record(Tracked):
    id: int = 0


@dataclass(kw_only=True, eq=False)
class Project(Record):
    name: str
    root: str
    settings: ProjectSettings
    umask: int
    running: bool = True
    """False once it is stopped, which stops its landings too."""
    notified_seq: int = 0
    """The newest event when the user was last told that all was done."""
    membership: Membership | None = None


@dataclass(kw_only=True, eq=False)
class Peer(Record):
    """For a hub, a node; for a node, the hub. The numbers count packets."""

    project_id: int
    name: str
    identity: str
    sent: int = 0
    confirmed: int = 0
    """Up to here the peer has them in its own store."""
    received: int = 0
    partial: str = ""
    """The start of a dispatch whose end is in the next packet."""
    offers: list[Offer] = field(default_factory=list)
    slots: int = 0
    draining: bool = False
    is_lost: bool = False


class Duty(StrEnum):
    """What the user wants of a worker."""

    ON = auto()
    OFF = auto()
    """Take no further task."""
    REMOVED = auto()
    """As OFF, and no longer in the config."""


@dataclass(kw_only=True, eq=False)
class WorkerRecord(Record):
    project_id: int
    name: str
    settings: WorkerSettings
    duty: Duty = Duty.ON
    paused: bool = False
    lead_id: int | None = None
    """For a teammate, also a former one."""
    color: str | None = None
    model: str | None = None
    """The model that its lead chose for it."""
    chatter: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For a lead, by pair of workers: their messages since either did any work, and in all."""
    terminal: str | None = None
    """The token of the interactive claude that it is for now."""
    headless_duty: Duty = Duty.ON
    """Its duty once that terminal has closed."""
    takeover: Takeover | None = None
    state: State = State.IDLE
    note: str | None = None
    since: int
    last_activity: int
    resumes_at: int | None = None
    session_id: str | None = None
    """The conversation that its own queue keeps."""
    task_id: int | None = None
    """The task that it has taken."""
    failed_task_id: int | None = None
    retry_at: int = 0
    """When the pause after a crash or a stall is over."""
    unanswered: int = 0
    """How many of its attempts in a row have failed before the model said a word."""
    broken: bool = False
    """Whether its ERROR is no task's fault, so that a new config may cure it."""
    cost_usd: float = 0.0

    def assign_duty(self, duty: Duty) -> None:
        """A config has no say over a terminal, only over what follows it."""
        self.headless_duty = duty
        if not (self.terminal and duty is Duty.REMOVED):
            self.duty = duty


class Outcome(StrEnum):
    DONE = auto()
    FAILED = auto()
    CRASHED = auto()
    STALLED = auto()
    CANCELLED = auto()
    STOPPED = auto()
    """By `fleet stop`, a reboot or a budget: nobody's fault."""
    INTERRUPTED = auto()
    PARKED = auto()
    LIMITED = auto()
    OUTAGE = auto()
    REJECTED = auto()
    """The key, the login or the balance is no good."""
    BROKEN = auto()
    """Claude does not start."""
    FORGOTTEN = auto()
    """The conversation cannot be resumed."""
    LOST = auto()
    """Its node stayed silent for too long."""


MESSAGE_PRIORITY = 1 << 40
BY_THE_USER = (Outcome.STOPPED, Outcome.INTERRUPTED, Outcome.CANCELLED)


@dataclass(frozen=True)
class Cleanup:
    """The removal of a task's worktree."""

    discard: bool = False
    force: bool = False
    is_sent: bool = False
    """Whether its branch has gone to the hub, and need not be kept."""


@dataclass(kw_only=True, eq=False)
class Task(Record):
    # What was asked for.
    project_id: int
    queue: str
    """A worker's name or a pool's."""
    text: str
    name: str | None = None
    identity: str | None = None
    """Set for a task from the config, so that it is queued once."""
    spec: str | None = None
    """A digest of what the config said of it, by which an edit there is noticed."""
    priority: int = 0
    check: str | None = None
    base: str | None = None
    checked_out: str | None = None
    """The user's branch when it was added, which is its base if nothing else names one."""
    cron: str | None = None
    created_at: int

    # Whether it can start.
    state: TaskState = "queued"
    blockers: int = 0
    """How many of its prerequisites are not done."""
    not_before: int | None = None
    held: Literal["budget", "answer", "resume"] | None = None
    """What it waits for from the user, without a worker."""
    position: float | None = None
    """Its place among the tasks of its priority, if that is not its id."""

    # The work.
    worker: str | None = None
    """The last worker that took it."""
    stopping: Outcome | None = None
    session_id: str | None = None
    needs_turn: bool = True
    """False from the end of a good turn until something is handed back."""
    feedback: str | None = None
    answers: str | None = None
    """What the user said to its parked requests."""
    allowed_calls: list[str] = field(default_factory=list)
    """Digests of the parked calls that the user allowed, each good for one use."""
    interruption: str | None = None
    """Why the last attempt ended early; the next one is told."""
    attempts: int = 0
    setbacks: int = 0
    """Crashes and stalls since the user last queued it."""
    outages: int = 0
    outage_since: int = 0
    rounds: int = 0
    """How often in a row its check has been handed back."""
    returns: int = 0
    """How often the merge queue has handed it back."""
    job_faults: int = 0
    announced: bool = False
    """Whether the log has been told that it is done."""
    result: str | None = None
    error: str | None = None
    check_passed: bool | None = None
    check_output: str | None = None
    cost_usd: float = 0.0
    cost_complete: bool = True
    team_cost_usd: float = 0.0
    """For a lead's task: what the teammates spent meanwhile."""
    budget_base_usd: float = 0.0
    """What it had cost when the user last granted it a new budget."""
    started_at: int | None = None
    finished_at: int | None = None

    # Its branch.
    repository: str | None = None
    workspace: Workspace | None = None
    has_worktree: bool = False
    merge: Merge | None = None
    """What becomes of the branch. The user's approval makes it `auto`."""
    landing: Landing | None = None
    url: str | None = None
    line: str | None = None
    """The merge queue, or the queue of clean-ups, in which it has `place`."""
    place: int = 0
    cleanup: Cleanup | None = None
    cleanup_problem: str | None = None

    # On a node.
    errand: Errand | None = None
    owes_report: bool = False

    @property
    def number(self) -> int:
        """The id by which the user knows it."""
        return self.errand.task if self.errand else self.id

    @property
    def owner(self) -> str:
        """Its queue while it waits there, and then the worker that took it."""
        return self.queue if self.state == "queued" else self.worker or self.queue

    @property
    def place_in_queue(self) -> float:
        return self.id if self.position is None else self.position

    @property
    def is_message(self) -> bool:
        """Whether it carries a message to a worker that was idle."""
        return self.priority == MESSAGE_PRIORITY

    @property
    def satisfies(self) -> bool:
        """Whether the tasks that come after it may start."""
        return self.state == "done" and self.landing != "discarded"

    @property
    def is_dropped(self) -> bool:
        """Whether the user has given it up, so that it will never satisfy anything."""
        return self.state in ("skipped", "cancelled") or self.landing == "discarded"

    @property
    def is_unmerged(self) -> bool:
        return self.workspace is not None and self.landing not in ("landed", "unchanged")

    @property
    def is_landing(self) -> bool:
        return self.line is not None and self.cleanup is None


@dataclass(kw_only=True, eq=False)
class Attempt(Record):
    task_id: int
    worker_id: int
    route: Route
    billed: bool
    model: str | None
    delivered: bool = False
    """Whether claude was sent the task."""
    begun: bool = False
    """Whether claude has taken it up."""
    in_terminal: bool = False
    nonce: str | None = None
    """In a terminal: the Stop hook whose reply held the task."""
    asked: list[str] = field(default_factory=list)
    """The tool calls that were put to the user."""
    answered: bool = False
    """Whether the model has replied at all."""
    outcome: Outcome | None = None
    """Set when the attempt starts to end; `finished_at` is set once its process has."""
    error: str | None = None
    parting: Parting | None = None
    """For an attempt on a node: how it ended there."""
    worked_seconds: float = 0.0
    cost_usd: float = 0.0
    cost_complete: bool = True
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    started_at: int
    finished_at: int | None = None


@dataclass(kw_only=True, eq=False)
class Note(Record):
    """Text for a task's conversation. It is kept until a result has answered it."""

    task_id: int
    text: str
    uuid: str | None = None


@dataclass(kw_only=True, eq=False)
class Launch(Record):
    """One claude process. It is recorded before it is spawned."""

    token: str
    worker_id: int
    signature: str
    """A digest of its command, folder and route; work with another needs a new process."""
    offset: int = 0
    session_id: str | None
    used: bool
    """Whether its conversation holds anything."""
    wants_auto: bool
    metered: bool
    """Whether it checks in before each model request, for the sake of a budget."""
    totals: list[Usage] = field(default_factory=list)
    """For a metered launch: claude's running totals when they were last charged."""
    ready: bool = False
    ending: bool = False
    awaited: list[str] = field(default_factory=list)
    """The uuids that no result has named yet."""
    clearing: bool = False
    remark: str | None = None


@dataclass(kw_only=True, eq=False)
class JobRecord(Record):
    """The process of one of a task's jobs. It too is recorded before it is spawned."""

    token: str
    task_id: int
    kind: str


@dataclass(kw_only=True, eq=False)
class Entry(Record):
    """Something in the inbox."""

    project_id: int
    worker_id: int | None
    task_id: int | None
    kind: EntryKind
    summary: str
    actions: list[str]
    detail: dict[str, Any] = field(default_factory=dict)
    reference: str | None = None
    """What it is about: claude's id for a request, or a budget's or an account's name."""
    parked: bool = False
    """Whether the attempt that asked has ended."""
    notified: bool = False
    created_at: int


@dataclass(kw_only=True, eq=False)
class Rule(Record):
    """Something that the user has allowed always, throughout a project."""

    project_id: int
    text: str
    created_at: int


@dataclass(kw_only=True, eq=False)
class Hold(Record):
    """An account that cannot be used for now."""

    account: str
    outcome: Outcome
    reason: str
    until: int
    probes: int = 0
    """How often in a row it was tried in vain, with no word of when it would be back."""
    probing: bool = False
    """Whether `until` only keeps others waiting while one worker tries it."""
