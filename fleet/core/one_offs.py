"""Work that gets a worker of its own: a session's one task, or an editor's conversation."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from fleet.core.requests import Change, Id, Name, Request, Umask

CONVERSATION_PREFIX = "editor-"
Positive = Annotated[float, Meta(gt=0, le=10**9)]
Mode = Literal["auto", "edits", "ask"]


class Source(Struct, kw_only=True, rename="camel", forbid_unknown_fields=True):
    repo: Annotated[str, Meta(description="An https, http or ssh URL, or an absolute path.")]
    ref: Annotated[str, Meta(description="A branch, a tag or a commit.")] | None = None
    token: Annotated[str, Meta(description="For an https URL. It is never stored.")] | None = None
    username: Annotated[str, Meta(description="The user name that goes with the token.")] = (
        "x-access-token"
    )


class StartSession(Change, tag="session.start"):
    """Run one task with a claude process and a worktree of its own."""

    text: str
    source: Source | None = None
    """Without one, the task works on the project's repository."""
    env: dict[str, str] = {}
    mcp_config: dict[str, Any] | None = None
    api_base_url: str | None = None
    api_key: str | None = None
    model: Name | None = None
    project: Name | None = None
    """Needed if the daemon has several, and `cwd` is in none."""
    like: Name | None = None
    """The worker whose settings it starts from; by default the project's first."""
    name: Name | None = None
    check: str | None = None
    permissions: Mode | None = None
    allow: list[str] = []
    task_budget_usd: Positive | None = None
    timeout_seconds: Positive | None = None
    resume: Id | None = None
    """The task of an earlier session, which gets this request's secrets and goes on."""


class OpenConversation(Change, tag="conversation.open"):
    """Make an editor's conversation ready, or find a worker by name, and pass on any `text`."""

    conversation: Name
    shell: dict[str, str]
    umask: Umask = 0o022
    like: Name | None = None
    mcp_config: dict[str, Any] | None = None
    permissions: Mode | None = None
    text: str | None = None


class ListConversations(Request, tag="conversation.list"):
    pass
