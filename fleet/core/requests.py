"""The command API: one type for each thing that a door can ask of the daemon."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from fleet.core.records import TaskState
from fleet.core.settings import Merge

# SQLite's integers are 64 bits wide.
Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]
PageSize = Annotated[int, Meta(ge=1, le=10_000)]
Umask = Annotated[int, Meta(ge=0, le=0o777)]
Priority = Annotated[int, Meta(ge=-(10**9), le=10**9)]
Time = Annotated[int, Meta(ge=0, le=10**14)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Dropped = Literal["skipped", "cancelled"]


class Request(
    Struct, kw_only=True, rename="camel", forbid_unknown_fields=True, tag_field="command"
):
    changes: ClassVar[bool] = False
    """Whether the request changes anything, and so honours `key`."""

    cwd: str | None = None
    """Selects the project around this folder. Without it, or outside any, all projects."""
    key: Annotated[str, Meta(max_length=200)] | None = None
    """Idempotency key: a repeat gets the first reply and changes nothing."""


class Change(Request):
    changes = True


class Ping(Request, tag="ping"):
    pass


class Handover(Request, tag="daemon.handover"):
    pass


class StartProject(Change, tag="project.start"):
    shell: dict[str, str]
    umask: Umask = 0o022
    config: str | None = None
    only: list[str] = []
    again: bool = False
    workers: Annotated[int, Meta(ge=1, le=1000)] | None = None
    check: str | None = None
    merge: Merge | None = None
    one_shot: bool = False


class StopProject(Change, tag="project.stop"):
    drain: bool = False
    forget: bool = False


class Status(Request, tag="status"):
    brief: bool = False


class Cost(Request, tag="cost"):
    pass


class ListEvents(Request, tag="events.list"):
    worker: str | None = None
    since: Id | None = None
    limit: PageSize = 1000


class FollowEvents(ListEvents, tag="events.follow"):
    pass


class NewTask(Struct, kw_only=True, rename="camel", forbid_unknown_fields=True):
    text: str
    name: Name | None = None
    after: list[Id | Name] = []
    priority: Priority = 0
    check: str | None = None
    base: Name | None = None
    at: Time | None = None
    cron: Name | None = None


class AddTasks(Change, tag="task.add"):
    worker: str
    tasks: list[NewTask]


class ListTasks(Request, tag="task.list"):
    worker: str | None = None
    state: TaskState | None = None
    name: Name | None = None
    since: Id = 0
    before: Id | None = None
    """Given this, the list goes back from it, the newest first."""
    limit: PageSize = 1000


class ShowTask(Request, tag="task.show"):
    task: Id


class RetryTask(Change, tag="task.retry"):
    task: Id


class SkipTask(Change, tag="task.skip"):
    task: Id


class CancelTask(Change, tag="task.cancel"):
    task: Id


class MoveTask(Change, tag="task.move"):
    task: Id
    worker: str


class EditTask(Change, tag="task.edit"):
    task: Id
    text: str | None = None
    after: list[Id | Name] | None = None
    priority: Priority | None = None
    check: str | None = None
    base: Name | None = None
    at: Time | None = None


class ListQueue(Request, tag="task.queue"):
    worker: str
    limit: PageSize = 1000


class ReorderTask(Change, tag="task.reorder"):
    task: Id
    before: Id | None = None


class ReviseTask(Change, tag="task.revise"):
    task: Id
    text: str


class DiscardTask(Change, tag="task.discard"):
    task: Id
    force: bool = False


class MergeTasks(Change, tag="task.merge"):
    tasks: list[Id]


class DiffTask(Request, tag="task.diff"):
    task: Id
    exact: bool = False


class ListWorktrees(Request, tag="worktree.list"):
    pass


class RemoveWorktree(Change, tag="worktree.remove"):
    slug: str
    force: bool = False


class AddWorker(Change, tag="worker.add"):
    instance: dict[str, Any]
    shell: dict[str, str]
    umask: Umask = 0o022


class RemoveWorker(Change, tag="worker.remove"):
    worker: str


class Pause(Change, tag="pause"):
    worker: str | None = None


class Resume(Change, tag="resume"):
    worker: str | None = None


class Interrupt(Change, tag="interrupt"):
    worker: str


class TakeOver(Change, tag="takeover"):
    worker: str
    pid: Annotated[int, Meta(ge=1, le=2**31 - 1)]


class StartTeam(Change, tag="team.start"):
    name: Name
    goal: str
    shell: dict[str, str]
    umask: Umask = 0o022
    coordinator: bool = False
    max: int | None = None
    check: str | None = None
    merge: Merge | None = None


class ShowTeam(Request, tag="team.show"):
    team: str | None = None


class DeleteTeam(Change, tag="team.delete"):
    team: str | None = None


class ListTools(Request, tag="tool.list"):
    pass


class CallTool(Change, tag="tool.call"):
    name: str
    arguments: dict[str, Any] = {}


class ListRules(Request, tag="rule.list"):
    pass


class RevokeRule(Change, tag="rule.revoke"):
    rule: Id


class Wait(Request, tag="wait"):
    tasks: list[Id] = []


class Send(Change, tag="send"):
    worker: str
    text: str


class ListInbox(Request, tag="inbox.list"):
    pass


Action = Literal[
    "allow", "always", "deny", "answer", "retry", "skip", "continue", "dismiss",
    "merge", "revise", "discard",
]  # fmt: skip


class Answer(Change, tag="inbox.answer"):
    request: str
    action: Action
    text: str | None = None
