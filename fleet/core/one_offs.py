"""A session: one task that brings its own source, environment and endpoint."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from fleet.core.requests import Change, Name

Positive = Annotated[float, Meta(gt=0, le=10**9)]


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
    name: Name | None = None
    check: str | None = None
    permissions: Literal["auto", "edits", "ask"] | None = None
    allow: list[str] = []
    task_budget_usd: Positive | None = None
    timeout_seconds: Positive | None = None
